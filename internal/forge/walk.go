package forge

import (
	"context"
	"iter"
)

// StatusWalk reads the statuses of a series of commits, usually a branch from its tip backwards. It sends a request
// only when the caller reaches a commit that has not been read, and it caches the results. S is the type that holds the
// statuses of one commit.
type StatusWalk[S any] struct {
	// Read makes one request, and returns the statuses of the first commits in the list. It must cover at least one.
	Read func(ctx context.Context, commits []string) ([]S, error)
	// Commits holds the commits that are known so far.
	Commits []string
	// Next, if set, returns the commit that follows the last of Commits, or "" at the end.
	Next func(ctx context.Context) (string, error)
	// BatchSizes says how many commits to collect from Next for the first request, for the second, and so on. The last
	// size repeats. Small first batches save work, because most walks end early and listing older commits may need a
	// git fetch.
	BatchSizes []int
	// Skip, if set, reports whether the commit at an index is not worth a request. The zero S is then yielded for it.
	Skip func(index int) bool
	// MaxRequests ends the walk when Requests reaches it. 0 means no limit.
	MaxRequests int
	// Requests counts the calls of Read. A caller may add requests of its own, so that both share the limit.
	Requests int

	answers []S
	batches int
	err     error
}

// All yields the index of each commit in Commits with its statuses, starting from the first. Check Err afterwards.
func (w *StatusWalk[S]) All(ctx context.Context) iter.Seq2[int, S] {
	return func(yield func(int, S) bool) {
		for i := 0; ; i++ {
			if i == len(w.answers) && w.err == nil && w.HasBudget() {
				w.err = w.readMore(ctx)
			}
			if i == len(w.answers) || !yield(i, w.answers[i]) {
				return
			}
		}
	}
}

// Err returns the error that ended the walk, if one did.
func (w *StatusWalk[S]) Err() error { return w.err }

// HasBudget reports whether another request is allowed.
func (w *StatusWalk[S]) HasBudget() bool { return w.MaxRequests == 0 || w.Requests < w.MaxRequests }

// readMore collects the next batch of commits, and makes at most one request for their statuses.
func (w *StatusWalk[S]) readMore(ctx context.Context) error {
	first := len(w.answers)
	for w.Next != nil && len(w.Commits)-first < w.BatchSizes[min(w.batches, len(w.BatchSizes)-1)] {
		commit, err := w.Next(ctx)
		if err != nil {
			return err
		}
		if commit == "" {
			break
		}
		w.Commits = append(w.Commits, commit)
	}
	if first == len(w.Commits) {
		return nil
	}
	if w.Skip != nil && w.Skip(first) {
		w.answers = append(w.answers, *new(S))
		return nil
	}
	w.batches++
	w.Requests++
	answers, err := w.Read(ctx, w.Commits[first:])
	if err == nil {
		w.answers = append(w.answers, answers...)
	}
	return err
}
