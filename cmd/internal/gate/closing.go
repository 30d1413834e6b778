package gate

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// closingsAtOnce is how many gates are closed in parallel. It is enough to make all the writes that GitHub allows
	// in a minute within the few seconds that a cancelled run has left.
	closingsAtOnce = 8
	// commentCost is how many requests it takes to find a commit's pull request and comment on it.
	commentCost = 4
)

var errInternal = errors.New("rollcall had an internal error while closing a gate")

// closeGates makes the urgent writes, which are those that close a gate (see mustClose). It reports whether another
// round is needed to check them.
func (r *refresh) closeGates(ctx context.Context) (bool, error) {
	// Pull requests that are known to be affected go first. For the others the files must be listed, which is slow, and
	// most of them turn out not to be affected.
	var knownAffected, maybeAffected []*gatedCommit
	for _, gated := range r.commits {
		_, known := r.affected(gated)
		switch {
		case !r.mustClose(gated):
		case known:
			knownAffected = append(knownAffected, gated)
		default:
			maybeAffected = append(maybeAffected, gated)
		}
	}
	open := slices.Concat(knownAffected, maybeAffected)
	// If the rate limit is too low to close every gate, the last few requests are better spent on a comment that says
	// which gates are still open.
	savesForComment := r.willComment && !r.gate.Forge.HasQuota(len(knownAffected)-1)
	var closed atomic.Bool
	var group errgroup.Group
	group.SetLimit(closingsAtOnce)
	if savesForComment {
		group.SetLimit(1) // so that each write sees how many requests the previous one has left
	}
	for _, gated := range open {
		group.Go(func() (err error) {
			// Nothing else can recover a panic in this goroutine, and it would end the process with every gate in it.
			defer func() {
				if recover() != nil {
					err = errInternal
				}
			}()
			if savesForComment && !r.gate.Forge.HasQuota(commentCost) {
				return errQuotaReserved
			}
			decision, err := r.decide(ctx, gated)
			if err != nil || !r.blocks(decision) {
				return err
			}
			// A status that cannot be read must not ask for another round, or it would be written again in every round.
			err = r.post(ctx, gated, decision)
			if err == nil && gated.readErr == nil {
				closed.Store(true)
			}
			return err
		})
	}
	err := group.Wait()
	// Another round would use up the requests that were saved for the comment.
	return closed.Load() && !savesForComment, err
}
