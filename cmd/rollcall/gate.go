package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// decisionTimeouts is how many times --request-timeout the whole of a gate's decision may take.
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
			return s.gate(command.Context(), c)
		},
	}
	s.AddFlags(command.Flags(), config.Gate)
	return command
}

// gate runs `rollcall gate`.
func (s *settings) gate(ctx context.Context, c *console) error {
	if err := cmp.Or(s.loadVariables(c), s.check(c)); err != nil {
		return err
	}
	g, err := s.newGate(c)
	if err != nil {
		return err
	}
	g.Configure = configureFromBase(s.Settings)
	if !s.NamesOneRoot() {
		// There is one gate for all the targets, so --name can pick one only in a question.
		picked := s.Policy.Name
		if s.GitHub {
			picked = ""
		}
		g.Targets = gateTargets(s.Settings, picked)
	}
	event := c.job.Event
	if event.OfBranch && s.Sources.PullRequest == 0 && s.GitHub {
		return s.refreshGates(ctx, g, c)
	}
	decide := g.Decide
	if s.GitHub {
		decide = g.Enforce
	}
	report, postErr := decide(ctx, s.Sources.PullRequest, event)
	if errors.Is(postErr, gate.ErrNoPullRequest) {
		return postErr
	}
	s.Policy.ReportOnly = report.ReportOnly // the base branch's file may have set it
	outputErr := c.jobReporter().SetOutput("posted", s.GitHub && postErr == nil)
	s.setExitCode(c, report, s.writeReport(c, report), postErr, outputErr)
	return nil
}

// refreshGates runs `rollcall gate` for an event that is about a branch, and not about one pull request.
func (s *settings) refreshGates(ctx context.Context, g *gate.Gate, c *console) error {
	used, left, err := g.RefreshAfter(ctx, c.job.Event)
	s.Policy.ReportOnly = used.Policy.ReportOnly
	if err == nil {
		_, err = fmt.Fprintf(c.out, "Refreshed the gates of %s.\n", used.Branch)
	}
	posted := err == nil && len(left.LeftOpen) == 0 && !left.Unconfirmed
	s.endRefresh(c, left, err, c.jobReporter().SetOutput("posted", posted))
	return nil
}

// endRefresh logs the gates that were left wrong, and sets the exit code.
func (s *settings) endRefresh(c *console, left evidence.GateRefresh, outputErrors ...error) {
	left.Tokens = s.Policy.Tokens
	report := verify.Report{Verdict: verify.Pass}.WithGateRefresh(left)
	for _, finding := range report.Findings {
		c.log("%s. %s", finding.Summary, finding.Remedy)
	}
	s.setExitCode(c, report, outputErrors...)
}

// newGate returns a gate that posts to GitHub, and reads branches from the git remote that the settings name.
func (s *settings) newGate(c *console) (*gate.Gate, error) {
	network := s.Sources.Network
	s.Policy.Tokens = s.sourceOptions(c).Tokens()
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
		Configure:  configureRules,
		TopTargets: topTargets(c),
		Settings:   gateSettings(s.Settings),
		Links:      c.links(),
		Clock:      network.Clock,
		Retry:      network.Retry(),
		Warn:       c.printError,

		DecisionTimeout: decisionTimeouts * s.RequestTimeout,
	}, nil
}

func gateSettings(s config.Settings) gate.Settings {
	return gate.Settings{
		Policy: s.Policy, Branch: s.Sources.Branch, ConfigFile: s.ConfigFile, Paths: s.GatePaths, Variables: s.Variables(),
		Subject: s.Listing.Subject,
	}
}

// gateTargets returns the function with which a gate finds the targets that the base branch's configuration file lists. given holds
// the flags and variables. If picked is not empty, it names the only target to return.
func gateTargets(given config.Settings, picked string) func(data []byte) ([]gate.Settings, error) {
	parse := func(data []byte) (listed []gate.Settings, err error) {
		targets, err := given.Targets(cmp.Or(given.ConfigFile, config.FileName), data, config.GateBase)
		if len(targets) > 0 {
			targets, err = config.Pick(targets, picked)
		}
		for _, target := range targets {
			settings := gateSettings(target)
			settings.Dir, settings.Policy.ReportOnly = target.Sources.Dir, given.Policy.ReportOnly || target.Policy.ReportOnly
			listed = append(listed, settings)
		}
		return listed, err
	}
	// Every target asks about the same file, so each version of it is parsed once.
	var versions parallel.Memo[string, []gate.Settings]
	return func(data []byte) ([]gate.Settings, error) {
		listed, err := versions.Get(string(data), func() ([]gate.Settings, error) { return parse(data) })
		return slices.Clone(listed), err
	}
}

// topTargets returns gate.Gate.TopTargets. It warns once that the run's own root does not decide the gate.
func topTargets(c *console) func(data []byte) ([]gate.Settings, error) {
	var warned sync.Once
	return func(data []byte) ([]gate.Settings, error) {
		listed, err := gateTargets(config.Defaults(config.Gate), "")(data)
		if len(listed) > 0 {
			warned.Do(func() {
				c.log("warning: rollcall/gate follows the targets in the %s at the top of the repository, and not this run's root; "+
					"list the root there and run at the top, or give it a gate of its own with --name", config.FileName)
			})
		}
		return listed, err
	}
}

// configureFromBase returns the function with which `rollcall gate` applies the base branch's configuration file. Each
// call starts again from the flags and variables, because a merge can change the file between two reads.
func configureFromBase(given config.Settings) gate.ConfigureFunc {
	return func(into *gate.Settings, file string, data []byte) error {
		configured, err := withFile(given, file, data, config.GateBase)
		*into = gateSettings(configured)
		return cmp.Or(err, configured.Validate())
	}
}

// configureRules is the function with which verify and record apply the base branch's configuration file. They take the
// gate's rules from the file, but keep the --name and --report-only that they started with.
func configureRules(into *gate.Settings, file string, data []byte) error {
	rules := config.Defaults(config.Gate)
	rules.Policy.Name = into.Policy.Name
	rules, err := withFile(rules, file, data, config.RefreshBase)
	if err == nil {
		into.Policy.Ignore, into.Policy.WarnOnly = rules.Policy.Ignore, rules.Policy.WarnOnly
		into.Policy.GateGrace = rules.Policy.GateGrace
		into.Paths, into.Variables = rules.GatePaths, rules.Variables()
	}
	return err
}
