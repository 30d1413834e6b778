package gate

import (
	"cmp"
	"context"
	"errors"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// Record posts how an apply ended, or that it has started, and brings the gates of a branch up to date. An empty branch
// name means the deployed branch. It returns the gates that it had to leave wrong.
func (g *Gate) Record(ctx context.Context, record evidence.Record, branch string) (evidence.GateRefresh, error) {
	refreshing, stopRefreshing := context.WithTimeout(ctx, refreshTimeout)
	defer stopRefreshing()
	// A job that is being cancelled must still record the cancellation, and has only seconds to do so.
	working, stopWorking := g.withGracePeriod(refreshing, closingGrace)
	defer stopWorking()

	refresh := g.newRefresh(branch, finalRefreshReserve)
	refresh.recorded = &record
	recordErr := g.poster(g.Settings.Policy).PostRecord(working, record)
	if recordErr != nil {
		refresh.unposted = unpostedVerification(record.Commit, verify.Unknown)
	}
	left, err := refresh.run(refreshing, working)
	if errors.Is(err, ErrNothingWatched) {
		g.Warn(err)
		err = nil
	}
	return left, cmp.Or(recordErr, err)
}
