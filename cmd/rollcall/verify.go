package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
)

func verifyCommand(c *console) *cobra.Command {
	s := &settings{}
	command := &cobra.Command{
		Use:   "verify",
		Short: "Follow a commit from its branch to the pods",
		Long: `Follow a commit from its branch to the pods, and name the first broken link.

Exit codes: 0 pass or warn, 1 fail, 2 unknown or bad usage, 3 still pending at the timeout.
Each flag is also a variable (--report-only is ROLLCALL_REPORT_ONLY) and a key in .rollcall.yaml.`,
		Example: `  rollcall verify                                      # in a Terraform root with a cloud block
  terraform state pull | rollcall verify --state -     # any other backend
  rollcall verify --release 'kube-system/*'            # with only a kubeconfig`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return s.verify(command.Context(), command.Flags(), c) },
	}
	s.verifyFlags(command.Flags())
	return command
}

func (s *settings) verify(ctx context.Context, flags *pflag.FlagSet, c *console) error {
	started := time.Now()
	if err := applyEnvironment(flags); err != nil {
		return err
	}
	post := &poster{settings: s, console: c, vars: env.Parse(os.Environ())}
	s.sources.Stdin = c.in
	s.sources.OnCommit = func(commit, branch string) { post.begin(ctx, commit, branch) }
	s.sources.Progress = func(stage string) {
		if s.verbose || time.Since(started) > 2*time.Second && !post.waiting.Load() {
			c.say("%s", stage)
		}
	}
	gatherer, err := s.open(ctx, flags)
	// A merge can break the file, and that commit must not leave the gate open.
	if errors.Is(err, errConfig) && s.check() == nil && post.connect(nil) == nil {
		problem := &evidence.Problem{Summary: "The configuration file cannot be used", Detail: err.Error()}
		_ = post.end(ctx, outcome{report: s.blank(problem), looked: started}) // the file's error is the one to show
	}
	if err != nil {
		return err
	}
	defer gatherer.Close()
	if err := post.connect(gatherer); err != nil {
		return err
	}
	result := (&waiter{settings: s, console: c, gatherer: gatherer, started: started, waiting: &post.waiting}).run(ctx)
	s.setExitCode(c, result.report, s.writeReport(c, post.vars, result.report), post.end(ctx, result))
	return nil
}

// open reads the configuration and makes the gatherer. Where only the workspace knows the
// Terraform root, the file is found after the workspace has been read.
func (s *settings) open(ctx context.Context, flags *pflag.FlagSet) (*sources.Gatherer, error) {
	found, err := s.loadConfig(flags, s.sources.Dir)
	if err != nil {
		return nil, err
	}
	gatherer, err := s.newGatherer()
	if err != nil || found || s.sources.Dir != "" {
		return gatherer, err
	}
	var dir string
	findRoot := func() (err error) {
		dir, err = gatherer.Directory(ctx)
		return err
	}
	// The look will report a workspace that cannot be read.
	if findRoot() != nil && s.timeout > 0 {
		_ = s.sources.Network.Retry().Do(ctx, findRoot)
	}
	if found, err = s.loadConfig(flags, dir); err != nil || !found {
		return gatherer, err
	}
	return s.newGatherer()
}

func (s *settings) newGatherer() (*sources.Gatherer, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	return sources.New(s.sources)
}
