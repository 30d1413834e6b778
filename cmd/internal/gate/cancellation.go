package gate

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/httpx"
)

// A GitHub Actions runner kills a cancelled step after 10 seconds. Within that time a cancelled run closes gates until
// closingGrace has passed, comments until commentGrace has passed, and then prints its report.
const (
	closingGrace = 5 * time.Second
	commentGrace = 7 * time.Second
)

// withGracePeriod returns a context that does not end together with ctx, but the given time after it.
func (g *Gate) withGracePeriod(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		defer cancel()
		_ = httpx.Sleep(longer, g.Retry.Clock, grace) // it ends early only if there is nothing left to cancel
	})
	return longer, func() {
		stop()
		cancel()
	}
}
