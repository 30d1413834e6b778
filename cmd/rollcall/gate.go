package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// decisionTimeouts is how many request timeouts the whole of the gate's decision may take.
const decisionTimeouts = 8

func gateCommand(c *console) *cobra.Command {
	s := &settings{}
	command := &cobra.Command{
		Use:   "gate",
		Short: "Decide whether a pull request may merge",
		Long: `Decide whether a pull request may merge, and post that as the status rollcall/gate.

The gate is open when the newest verified commit on the base branch passed and no watched file has
changed since. It needs only GITHUB_TOKEN, and never reads the pull request's own files.

On a push, a schedule or a dispatch without --pr, it brings the gate of every open pull request up to date.`,
		Example: `  rollcall gate --dir infra                           # on a pull request's event, or merge_group
  rollcall gate --dir infra --pr 42 --github=false    # ask without posting`,
		Args: onlyFlags("--dir DIRECTORY"),
		RunE: func(command *cobra.Command, _ []string) error {
			return s.gate(command.Context(), command.Flags(), c)
		},
	}
	s.commonFlags(command.Flags(), true)
	return command
}

func (s *settings) gate(ctx context.Context, flags *pflag.FlagSet, c *console) error {
	if err := cmp.Or(applyEnvironment(flags, c.vars), s.check()); err != nil {
		return err
	}
	g, err := s.newGate(c)
	if err != nil {
		return err
	}
	// The flags are bound to s, so the base branch's file is applied there and copied over.
	g.Configure = func(into *gate.Settings, file string, data []byte) error {
		err := cmp.Or(s.applyConfig(flags, file, data, "name", "branch", "report-only", "var-file", "var"), s.check())
		*into = s.gateSettings()
		return err
	}
	event := github.ReadEvent(c.vars)
	if event.OfBranch && s.sources.PullRequest == 0 && s.github {
		return s.refreshGates(ctx, g, event, c)
	}
	decide := g.Decide
	if s.github {
		decide = g.Enforce
	}
	report, postErr := decide(ctx, s.sources.PullRequest, event)
	if errors.Is(postErr, gate.ErrNoPullRequest) {
		return postErr
	}
	outputErr := setOutput(c.vars, "posted", s.github && postErr == nil)
	s.setExitCode(c, report, s.writeReport(c, report), postErr, outputErr)
	return nil
}

func (s *settings) refreshGates(ctx context.Context, g *gate.Gate, event forge.Event, c *console) error {
	branch, left, err := g.RefreshAfter(ctx, event)
	if err == nil {
		_, err = fmt.Fprintf(c.out, "Refreshed the gates of %s.\n", branch)
	}
	s.endRefresh(c, left, err, setOutput(c.vars, "posted", err == nil && len(left.LeftOpen) == 0 && !left.Unconfirmed))
	return nil
}

// endRefresh names the gates that were left wrong, and sets the exit code.
func (s *settings) endRefresh(c *console, left evidence.GateRefresh, undelivered ...error) {
	left.Tokens = s.policy.Tokens
	report := verify.Report{Verdict: verify.Pass}.WithGateRefresh(left)
	for _, finding := range report.Findings {
		c.log("%s. %s", finding.Summary, finding.Remedy)
	}
	s.setExitCode(c, report, undelivered...)
}

// newGate wires a gate to GitHub and to the git remote that the settings name.
func (s *settings) newGate(c *console) (*gate.Gate, error) {
	network := s.sources.Network
	s.policy.Tokens = s.sourceOptions(c).Tokens()
	client, err := github.New(c.vars, network)
	if err != nil {
		return nil, err
	}
	return &gate.Gate{
		Forge: client,
		OpenBase: func(ctx context.Context, branch string) (gate.Base, error) {
			options := s.sourceOptions(c)
			options.Branch = cmp.Or(branch, options.Branch)
			return sources.OpenBaseBranch(ctx, options, evidence.Workspace{})
		},
		Configure: gate.ConfigureRules(vocabulary()),
		Settings:  s.gateSettings(),
		Links:     reporters.LinksFrom(c.vars),
		Clock:     network.Clock,
		Retry:     network.Retry(),
		Warn:      c.printError,

		DecisionTimeout: decisionTimeouts * s.requestTimeout,
	}, nil
}

func (s *settings) gateSettings() gate.Settings {
	return gate.Settings{
		Policy: s.policy, Branch: s.sources.Branch, ConfigFile: s.config, Paths: s.gatePaths,
		Variables: evidence.Variables{Files: s.sources.VarFiles, Assignments: s.sources.Vars},
	}
}
