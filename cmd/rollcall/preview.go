package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

func previewCommand(c *console) *cobra.Command {
	s := &settings{}
	command := &cobra.Command{
		Use:   "preview",
		Short: "Say before the merge what the apply will really do",
		Long: `Say what applying a commit would do to the cluster, and whether that is what it asks for.

The commit is the pull request as it would merge, or else HEAD. It is not trusted: settings come from
the base branch, and its templates and expressions see no secret. Flags and exit codes are as verify's.`,
		Example: `  rollcall preview                                      # in a Terraform root with a cloud block
  rollcall preview --pr 42
  terraform state pull | rollcall preview --state -`,
		Args: onlyFlags("--dir DIRECTORY"),
		RunE: func(command *cobra.Command, _ []string) error {
			return s.preview(command.Context(), command.Flags(), c)
		},
	}
	s.verifyFlags(command.Flags())
	// These are accepted, so that both commands can share their settings, and have nothing to act on.
	for _, name := range []string{"run", "apply-result", "job-status", "expect-rollout", "settle", "aws", "rancher-kubeconfig", "rancher-context", "rancher-cluster", "node-grace"} {
		command.Flags().Lookup(name).Hidden = true
	}
	command.Flags().Lookup("commit").Usage = "the `SHA`, tag or branch to preview (default: the Actions event's pull request, else HEAD)"
	command.Flags().Lookup("timeout").Usage = "how long the preview may take"
	return command
}

func (s *settings) preview(ctx context.Context, flags *pflag.FlagSet, c *console) error {
	if err := cmp.Or(applyEnvironment(flags, c.vars), s.check()); err != nil {
		return err
	}
	renderer, err := ownRenderer()
	if err != nil {
		return err
	}
	deliver := func(report verify.Report) {
		s.setExitCode(c, report, s.writeReport(c, report), s.postPreview(ctx, c, report))
	}
	base, err := sources.OpenBaseBranch(ctx, s.baseOptions(c), evidence.Workspace{})
	if err != nil {
		s.hideValuesIfPublic(ctx, c)
		deliver(engine.UnreadPreview(engine.Request{Sources: s.sourceOptions(c), Policy: s.policy}, evidence.AsProblem(err)))
		return nil
	}
	defer base.Close()
	// Whoever opens a pull request chooses its base, which may be a branch that they wrote themselves.
	if s.sources.Branch == "" && !base.IsDefault() {
		s.sources.Untrusted = true
		c.log("the base branch is not the default one, so it may not choose hosts or credentials; if it is deployed, name it with --branch")
	}
	s.sources.Preview, s.sources.Renderer = &sources.Previewing{Base: base}, renderer
	if s.sources.RootFiles, err = base.PreviewRoot(); err != nil {
		return err
	}

	verification, err := s.prepare(ctx, c, func(dir string) (bool, error) { return s.loadBaseConfig(flags, base, dir, c.vars) })
	if err != nil {
		return err
	}
	defer verification.Close()
	deliver(verification.Preview(ctx))
	return nil
}

// baseOptions names the branch that the settings come from: the one that was given, or else the one
// that the event's pull request is for.
func (s *settings) baseOptions(c *console) sources.Options {
	options := s.sourceOptions(c)
	if pull := github.ReadEvent(c.vars).PullRequest; pull != nil {
		options.Branch = cmp.Or(options.Branch, pull.Base)
	}
	return options
}

// loadBaseConfig is loadConfig for the base branch's copy of the file.
func (s *settings) loadBaseConfig(flags *pflag.FlagSet, base *sources.BaseBranch, dir string, vars env.Vars) (found bool, err error) {
	name := cmp.Or(s.config, filepath.Join(dir, config.FileName))
	if s.config != "" && !base.InCheckout(name) {
		found, err = s.loadConfig(flags, dir)
	} else if data, file, readErr := base.Config(name); readErr == nil {
		var only []string
		if s.sources.Untrusted {
			only = []string{"name", "branch", "strict", "report-only", "timeout"}
		}
		found, err = true, s.applyConfig(flags, name, data, only...)
	} else if s.config != "" || !errors.Is(readErr, os.ErrNotExist) {
		err = fmt.Errorf("%s: %w", file, readErr)
	}
	// A kubeconfig can name a program to run, and a certificate authority lets a server pass for another.
	for _, file := range append(filepath.SplitList(cmp.Or(s.sources.Kubeconfig, vars["KUBECONFIG"])), s.caFile, vars["SSL_CERT_FILE"]) {
		if err == nil && file != "" && !base.Vouches(file) {
			err = fmt.Errorf("%s is not as %s has it, and a preview takes no setting from the commit", file, base.Name())
		}
	}
	return found, err
}

func (s *settings) postPreview(ctx context.Context, c *console, report verify.Report) error {
	if !s.github {
		return nil
	}
	// A run that could not even find its commit still must not leave the last one's pass standing.
	if report.Commit = cmp.Or(report.Commit, github.ReadEvent(c.vars).Commit); report.Commit == "" {
		return errors.New("there is no commit to post the preview on")
	}
	client, err := github.New(c.vars, s.sources.Network)
	if err != nil {
		return fmt.Errorf("--github: %w", err)
	}
	links := reporters.LinksFrom(c.vars)
	poster := publish.Poster{
		Forge: client, Name: s.policy.Name, ReportOnly: s.policy.ReportOnly, RunURL: links.WorkflowRun(), Retry: s.sources.Network.Retry(),
	}
	return poster.PostPreview(ctx, report, publish.Summary(reporters.Summarize(report, links, publish.MaxComment)))
}
