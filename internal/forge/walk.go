package forge

import (
	"context"
	"iter"
)

// StatusWalk reads the statuses of a series of commits, usually a branch from its tip backwards. It sends a request
// only when the caller gets to a commit that has not been read, and it remembers the answers. S is what is read
// of one commit.
type StatusWalk[S any] struct {
	// Read answers for as many of the first commits as one request can, which is at least one.
	Read func(ctx context.Context, commits []string) ([]S, error)
	// Commits holds the commits that are known so far.
	Commits []string
	// Next, if set, returns the commit that follows the last of Commits, or "" at the end.
	Next func(ctx context.Context) (string, error)
	// BatchSizes says how many commits Next should have ready for the first request, the second, and so on. The last
	// size repeats. Most walks end early, and listing older commits may take a fetch from git.
	BatchSizes []int
	// Skip, if set, reports whether the commit at an index is not worth a request. It then gets the zero S.
	Skip func(index int) bool
	// MaxRequests ends the walk when Requests gets there. 0 is no limit.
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
