package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

var errNoPullRequest = errors.New(
	"there is no pull request to decide on: run the gate on pull_request_target or merge_group, or give --pr")

// ReadPullRequest reads the pull request with the given number, or the event's if that is 0. Its
// labels come from the API, because a job that is run again gets its old event.
//
// The only error is that neither names a pull request. One that cannot be read has a Problem, and
// the head that the event gives it, so that its gate can still be closed.
func ReadPullRequest(
	ctx context.Context, pulls forge.PullRequests, number int, event forge.Event,
) (evidence.GatedPullRequest, error) {
	if number != 0 {
		event = forge.Event{} // it may be about another pull request
	}
	number = cmp.Or(number, event.PullRequestNumber())
	if number == 0 {
		return evidence.GatedPullRequest{}, errNoPullRequest
	}
	pull, err := pulls.PullRequest(ctx, number)
	if err != nil {
		pull = cmp.Or(event.PullRequest, &evidence.PullRequest{})
	}
	gated := pull.Gated()
	gated.Number = number
	gated.Problem = evidence.AsProblem(err)
	if event.QueueEntry != nil {
		gated.Head = cmp.Or(event.QueueEntry.Head, gated.Head)
	}
	return gated, nil
}

// Affects reports whether a pull request touches a watched file, or has too many files to tell.
func Affects(ctx context.Context, pulls forge.PullRequests, number int, watched evidence.Paths) (bool, error) {
	files, err := pulls.ChangedFiles(ctx, number)
	if err != nil {
		return false, err
	}
	return files.Truncated || slices.ContainsFunc(files.Paths, watched.Has), nil
}
