package gate

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// placeInQueue returns a pull request with its place in the merge queue. If its head is not that of an entry,
// it only learns whether it has one.
func (r *refresh) placeInQueue(ctx context.Context, pull evidence.GatedPullRequest, entries []forge.QueueEntry) evidence.GatedPullRequest {
	for _, entry := range entries {
		pull.Queued = pull.Queued || entry.PullRequest == pull.Number
		if entry.Head == pull.Head {
			pull.Behind = r.affectedAhead(ctx, entry, entries)
		}
	}
	return pull
}

// affectedAhead returns the nearest pull request ahead of an entry that touches a watched file, or 0. One whose files
// cannot be listed counts as affected.
func (r *refresh) affectedAhead(ctx context.Context, entry forge.QueueEntry, entries []forge.QueueEntry) int {
	for range entries {
		at := slices.IndexFunc(entries, func(ahead forge.QueueEntry) bool { return ahead.Head == entry.Parent })
		// The branch of an entry outlasts its merge by a moment.
		if at < 0 || entry.Parent == r.base.Tip() {
			break
		}
		entry = entries[at]
		ahead := evidence.GatedPullRequest{Number: entry.PullRequest, Head: entry.Head, Base: r.base.Name()}
		affected, err := r.files.affects(ctx, r.gate.Forge, ahead, r.rules.deployment.Watched)
		if affected || err != nil {
			return entry.PullRequest
		}
	}
	return 0
}
