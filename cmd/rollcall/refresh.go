package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/githubapi"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// A refresh stops when only this much of the hourly limit is left. The first one of a run stops
// early, so that the verdicts of this and other environments can still be posted.
const (
	reserveAtStart = 600
	reserveAtEnd   = 100
)

// errNoGate is no failure of a verification, which may have been given no Terraform root.
var errNoGate = errors.New("the gate was not refreshed")

// maxRefusals is how many pull requests may meet an error before the rest are not worth trying.
const maxRefusals = 5

// refresh brings each open pull request's gate up to date, and returns those that it had to leave.
// Gates are closed as they are found and opened last, so a limit costs time and never safety.
// With configErr, the base branch's configuration is broken, and the gate unknown.
func (s *settings) refresh(ctx context.Context, base *sources.Base, github *reporters.GitHub, reserve int, configErr error) (left []int, err error) {
	proposals, err := base.Proposals(ctx)
	if err != nil || len(proposals) == 0 {
		return nil, err
	}
	deployment := base.Watch(s.gatePaths)
	if deployment.Problem != nil {
		return nil, fmt.Errorf("%w: %w", errNoGate, deployment.Problem)
	}
	deployment.Problem = evidence.AsProblem(configErr)
	if deployment = base.Follow(ctx, deployment, s.policy.Name); deployment.Problem != nil && configErr == nil {
		return nil, deployment.Problem
	}
	exhausted, refusals := false, 0
	within := func(number int, work func() error) {
		if exhausted = exhausted || refusals == maxRefusals || !github.API.Spare(reserve); exhausted {
			left = append(left, number)
		} else if failure := work(); failure != nil {
			left, exhausted = append(left, number), githubapi.Limited(failure) || ctx.Err() != nil
			if !exhausted {
				err, refusals = cmp.Or(err, failure), refusals+1
			}
		}
	}
	var openings []func()
	for _, proposal := range proposals {
		within(proposal.Number, func() error {
			current, decision, err := s.decideAgain(ctx, base, github, deployment, proposal)
			post := func() error { return github.PostGate(ctx, current, decision, deployment.Watched) }
			switch {
			case err != nil:
				return err
			// An enforcing gate closed this, and a verification that only reports must not open it.
			case decision.Verdict.Blocks() && s.policy.ReportOnly && current.Closed():
			case decision.Verdict.Blocks():
				return post()
			case github.Changes(current, decision, deployment.Watched):
				openings = append(openings, func() { within(proposal.Number, post) })
			}
			return nil
		})
	}
	for _, open := range openings {
		open()
	}
	return left, err
}

func (s *settings) decideAgain(ctx context.Context, base *sources.Base, github *reporters.GitHub, deployment evidence.Deployment, proposal evidence.Proposal) (reporters.GateStatus, verify.Report, error) {
	current, err := github.ReadGate(ctx, proposal.Head)
	var known bool
	if proposal.Affected, known = current.Affected(deployment.Watched); err == nil && !known {
		proposal.Affected, err = base.Affects(ctx, proposal.Number, deployment.Watched)
	}
	return current, verify.Gate(deployment, proposal, s.policy), err
}

func numbers(pulls []int) string {
	names := make([]string, len(pulls))
	for i, number := range pulls {
		names[i] = fmt.Sprintf("#%d", number)
	}
	return strings.Join(names, " ")
}
