package publish

import (
	"context"
	"errors"

	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
)

// maxRounds ends a contest between two runs that disagree. It leaves room for the pauses of the
// longest honest run.
const maxRounds = 50

var errUnsettled = errors.New("what GitHub holds keeps changing, perhaps because two runs have different settings")

// Round reads the forge and writes what differs. It asks for another round if it wrote anything
// that a racing run may have made wrong, whether or not it also met an error.
type Round func() (again bool, err error)

// Converge runs rounds until one has nothing to write. The forge has no conditional write, so this
// is what makes racing runs safe: whichever writes last also reads last, and sees the other's work.
//
// Every wait is between rounds, so nothing is written on the strength of what was read before it.
// Once ctx has ended there are no more waits, but rounds go on: they have contexts of their own.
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
	return errUnsettled
}
