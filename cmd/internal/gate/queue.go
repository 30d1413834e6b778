package gate

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// placeInQueue returns a pull request's commit with what the merge queue says of it. Queued is set if the pull request has an entry.
// It is behind another only if pull.Head is the head of a queue entry, and not the pull request's own head.
func (r *refresh) placeInQueue(ctx context.Context, pull evidence.GatedPullRequest, entries []forge.QueueEntry) *gatedCommit {
	gated := &gatedCommit{pull: pull}
	for _, entry := range entries {
		gated.pull.Queued = gated.pull.Queued || entry.PullRequest == pull.Number
		if entry.Head != pull.Head {
			continue
		}
		gated.pull.QueuedBehind = r.affectedAhead(ctx, entry, entries, r.rules.watches)
		gated.queuedBehind = map[string]int{}
		for _, target := range r.rules.targets {
			gated.queuedBehind[target.policy.Name] = r.affectedAhead(ctx, entry, entries, target.watches)
		}
	}
	return gated
}

// affectedAhead returns the nearest pull request ahead of an entry that touches a watched file, or 0. A pull request
// whose files cannot be listed counts as affected.
func (r *refresh) affectedAhead(ctx context.Context, entry forge.QueueEntry, entries []forge.QueueEntry, watches func(string) bool) int {
	for range entries {
		at := slices.IndexFunc(entries, func(ahead forge.QueueEntry) bool { return ahead.Head == entry.Parent })
		// Stop at the front of the queue. An entry whose head is the branch's tip has merged already, although its git
		// branch remains for a moment.
		if at < 0 || entry.Parent == r.base.Tip() {
			break
		}
		entry = entries[at]
		ahead := evidence.GatedPullRequest{Number: entry.PullRequest, Head: entry.Head, Base: r.base.Name()}
		affected, err := r.files.affects(ctx, r.gate.Forge, ahead, watches)
		if affected || err != nil {
			return entry.PullRequest
		}
	}
	return 0
}
