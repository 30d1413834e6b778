package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/gate"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/sources"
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
changed since. It needs only GITHUB_TOKEN, and never reads the pull request's own files.`,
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
	decide := g.Decide
	if s.github {
		decide = g.Enforce
	}
	report, postErr := decide(ctx, s.sources.PullRequest, github.ReadEvent(c.vars))
	if errors.Is(postErr, gate.ErrNoPullRequest) {
		return postErr
	}
	outputErr := setOutput(c.vars, "posted", s.github && postErr == nil)
	s.setExitCode(c, report, s.writeReport(c, report), postErr, outputErr)
	return nil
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
