package publish

import (
	"context"
	"errors"

	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
)

// maxRounds stops two runs that disagree from overwriting each other for ever. It is high enough for all the rounds and
// pauses that a run with no such conflict can need.
const maxRounds = 50

var errNotConverging = errors.New("the statuses or comments on GitHub keep changing, perhaps because two runs have different settings")

// Round reads the forge and writes what differs. It asks for another round if it wrote anything that a concurrent run
// may have made wrong, even if it also returns an error.
type Round func() (again bool, err error)

// Converge runs rounds until a round has nothing to write. The forge has no conditional write, so this is what makes
// concurrent runs safe: whichever run writes last also reads last, and sees what the other wrote.
//
// It waits for rate limits and retries only between rounds, so a write is never based on a read from before a wait.
// Once ctx has ended there are no more waits, but rounds go on, because they have contexts of their own.
func Converge(ctx context.Context, retry httpx.Retry, round Round) error {
	failures := 0
	for range maxRounds {
		again, err := round()
		pause := forge.WaitFor(err)
		switch {
		case again:
			continue
		case err == nil:
			return nil
		case pause > 0:
			if httpx.Sleep(ctx, retry.Clock, pause) != nil {
				return err
			}
			continue
		}
		failures++
		if failures == httpx.Attempts || errors.Is(err, httpx.ErrRateLimited) {
			return err
		}
		_ = httpx.Sleep(ctx, retry.Clock, retry.Backoff(failures)) // an ended ctx only shortens the pause
	}
	return errNotConverging
}
