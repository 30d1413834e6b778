package gate

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// closingsAtOnce is enough to make a minute's writes in the seconds that a cancelled run has.
	closingsAtOnce = 8
	// commentCost is the requests that it takes to find a commit's pull request and comment on it.
	commentCost = 4
)

var errInternal = errors.New("rollcall had an internal error while closing a gate")

// closeGates makes the writes that cannot wait, and reports whether they call for another round.
func (r *refresh) closeGates(ctx context.Context) (bool, error) {
	// Listing files is slow, and most pull requests that need it turn out not to be affected.
	var certain, doubtful []*target
	for _, t := range r.targets {
		switch _, known := r.affected(t); {
		case !r.mustClose(t):
		case known:
			certain = append(certain, t)
		default:
			doubtful = append(doubtful, t)
		}
	}
	open := slices.Concat(certain, doubtful)
	// If some gates will stay open whatever we do, a few requests are better spent on saying which.
	savesForComment := r.willComment && !r.gate.Forge.HasQuota(len(certain)-1)
	var closed atomic.Bool
	var group errgroup.Group
	group.SetLimit(closingsAtOnce)
	if savesForComment {
		group.SetLimit(1) // so that each sees what the one before has left
	}
	for _, t := range open {
		group.Go(func() (err error) {
			// Nothing else could catch it here, and it would end every gate in the process.
			defer func() {
				if recover() != nil {
					err = errInternal
				}
			}()
			if savesForComment && !r.gate.Forge.HasQuota(commentCost) {
				return errQuotaReserved
			}
			decision, err := r.decide(ctx, t)
			if err != nil || !r.blocks(decision) {
				return err
			}
			// A status that cannot be read would be written again in every round.
			if err = r.post(ctx, t, decision); err == nil && t.readErr == nil {
				closed.Store(true)
			}
			return err
		})
	}
	err := group.Wait()
	// Another survey would use up what was saved.
	return closed.Load() && !savesForComment, err
}
