package engine

import (
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// When says what has to happen before it is worth reading again.
type When int

const (
	// Never means that nothing is pending and everything could be read.
	Never When = iota
	// AfterSettling means that only time has to pass: new pods are ready, and must stay up for the settle time.
	AfterSettling
	// OnChange means that something is pending until a cluster, a run or AWS changes.
	OnChange
	// AfterBackoff means that nothing is pending, but something could not be read.
	AfterBackoff
)

// Next says when to read again after a result, and what to read. Run follows this advice until its timeout, and the
// service follows it for as long as it runs.
type Next struct {
	When When
	// Scope is what is pending or could not be read.
	Scope evidence.Scope
	// SettlesAt is when the last pending finding will end. It is zero unless every pending finding only waits for time
	// to pass.
	SettlesAt time.Time
}

// Next returns when and what to read after the result.
func (r Result) Next() Next {
	next := Next{Scope: verify.Recheck(r.Report), SettlesAt: r.Report.SettlesAt()}
	isPending, isUnread := len(r.Report.Waiting()) > 0, len(r.Report.Unread()) > 0
	switch {
	case isPending && !isUnread && !next.SettlesAt.IsZero():
		next.When = AfterSettling
	case isPending:
		next.When = OnChange
	case isUnread:
		next.When = AfterBackoff
	}
	return next
}

// Watch returns a watch on the cluster objects that the result was read from, for a caller that verifies again when
// they change. The watch stays usable after the verification is closed. If the read did not finish, the watch sees no
// changes, and only waits for its context to end.
func (r Result) Watch() *sources.Watch {
	if r.snapshot == nil {
		return &sources.Watch{}
	}
	return r.snapshot.WatchAll()
}
