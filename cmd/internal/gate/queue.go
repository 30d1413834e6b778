package gate

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// queue is the merge queue of a branch.
type queue struct {
	base    Base
	pulls   forge.PullRequests
	files   *affectedCache
	watched evidence.Paths
}

// place returns a pull request with its place in the queue. If its head is not that of an entry, it only learns
// whether it has one.
func (q queue) place(ctx context.Context, pull evidence.GatedPullRequest, entries []forge.QueueEntry) evidence.GatedPullRequest {
	for _, entry := range entries {
		pull.Queued = pull.Queued || entry.PullRequest == pull.Number
		if entry.Head == pull.Head {
			pull.Behind = q.affectedAhead(ctx, entry, entries)
		}
	}
	return pull
}

// affectedAhead returns the nearest pull request ahead of an entry that touches a watched file, or 0. One whose files
// cannot be listed counts as affected.
func (q queue) affectedAhead(ctx context.Context, entry forge.QueueEntry, entries []forge.QueueEntry) int {
	for range entries {
		at := slices.IndexFunc(entries, func(ahead forge.QueueEntry) bool { return ahead.Head == entry.Parent })
		// The branch of an entry outlasts its merge by a moment.
		if at < 0 || entry.Parent == q.base.Tip() {
			break
		}
		entry = entries[at]
		ahead := evidence.GatedPullRequest{Number: entry.PullRequest, Head: entry.Head, Base: q.base.Name()}
		if affected, err := q.files.affects(ctx, q.pulls, ahead, q.watched); affected || err != nil {
			return entry.PullRequest
		}
	}
	return 0
}
