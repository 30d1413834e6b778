package gate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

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
		return evidence.GatedPullRequest{}, ErrNoPullRequest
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

// affectedCache remembers the answers of Affects. It is safe for concurrent use.
type affectedCache struct{ answers sync.Map }

// affectedKey holds everything that an answer depends on.
type affectedKey struct{ head, base, watched string }

func keyOf(pull evidence.GatedPullRequest, watched evidence.Paths) affectedKey {
	return affectedKey{head: pull.Head, base: pull.Base, watched: strings.Join(watched, "\n")}
}

func (c *affectedCache) lookUp(pull evidence.GatedPullRequest, watched evidence.Paths) (affected, known bool) {
	answer, known := c.answers.Load(keyOf(pull, watched))
	return answer == true, known
}

func (c *affectedCache) affects(
	ctx context.Context, pulls forge.PullRequests, pull evidence.GatedPullRequest, watched evidence.Paths,
) (bool, error) {
	if affected, known := c.lookUp(pull, watched); known {
		return affected, nil
	}
	affected, err := Affects(ctx, pulls, pull.Number, watched)
	if err == nil {
		c.answers.Store(keyOf(pull, watched), affected)
	}
	return affected, err
}
