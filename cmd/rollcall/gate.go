package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/githubapi"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

func gateCommand(c *console) *cobra.Command {
	s := &settings{}
	command := &cobra.Command{
		Use:   "gate",
		Short: "Decide whether a pull request may merge",
		Long: `Decide whether a pull request may merge, and post that as the status rollcall/gate.

The gate is open when the newest verified commit on the base branch passed and no watched file has
changed since. It needs only GITHUB_TOKEN, and never reads the pull request's own files.`,
		Example: `  rollcall gate --dir infra                           # on pull_request_target or merge_group
  rollcall gate --dir infra --pr 42 --github=false    # ask without posting`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return s.gate(command.Context(), command.Flags(), c) },
	}
	s.commonFlags(command.Flags(), true)
	return command
}

func (s *settings) gate(ctx context.Context, flags *pflag.FlagSet, c *console) error {
	if err := cmp.Or(applyEnvironment(flags), s.check()); err != nil {
		return err
	}
	api, err := githubapi.FromEnvironment(s.sources.Network)
	if err != nil {
		return err
	}
	reading, cancel := context.WithTimeout(ctx, 2*lastLook*s.requestTimeout)
	defer cancel()
	proposal, err := sources.ReadProposal(reading, api, s.sources.PullRequest)
	if err != nil {
		return err
	}
	deployment := s.readDeployment(reading, flags, api, &proposal)
	report := verify.Gate(deployment, proposal, s.policy)
	tellErr := s.tell(c, report)
	// A cancelled run has usually been replaced by a newer one, whose status it must not overwrite.
	if s.github && proposal.Head != "" && ctx.Err() == nil {
		github := &reporters.GitHub{API: api, Name: s.policy.Name, ReportOnly: s.policy.ReportOnly}
		err = s.persist(ctx, func() error {
			current, _ := github.ReadGate(ctx, proposal.Head) // if it cannot be read, it is written regardless
			// A status belongs to a commit, which may also head a pull request against the deployed branch.
			if current.Posted() && proposal.Problem == nil && proposal.Base != deployment.Branch {
				return nil
			}
			return github.PostGate(ctx, current, report, deployment.Watched)
		})
	}
	s.finish(c, report, tellErr, err)
	return nil
}

// readDeployment takes its settings from the base branch, so that a pull request cannot loosen its own gate.
func (s *settings) readDeployment(ctx context.Context, flags *pflag.FlagSet, api *githubapi.Client, proposal *evidence.Proposal) evidence.Deployment {
	unread := func(err error) evidence.Deployment {
		return evidence.Deployment{Branch: cmp.Or(s.sources.Branch, proposal.Base), Now: time.Now(), Problem: evidence.AsProblem(err)}
	}
	options := s.sources
	if options.Branch = cmp.Or(options.Branch, proposal.Base); proposal.Problem != nil || options.Branch != proposal.Base {
		return unread(nil)
	}
	base, err := sources.OpenBase(ctx, options, api)
	if err != nil {
		return unread(err)
	}
	defer base.Close()
	data, name, err := base.Config(s.config)
	if err == nil {
		err = cmp.Or(s.applyConfig(flags, name, data, "name", "branch", "report-only"), s.check())
	}
	if err != nil || cmp.Or(s.sources.Branch, proposal.Base) != proposal.Base {
		return unread(err)
	}
	deployment := base.Watch(s.gatePaths)
	if deployment.Problem != nil {
		return deployment
	}
	proposal.Affected, err = base.Affects(ctx, proposal.Number, deployment.Watched)
	if proposal.Problem = evidence.AsProblem(err); !proposal.Affected {
		return deployment
	}
	return base.Follow(ctx, deployment, s.policy.Name)
}
