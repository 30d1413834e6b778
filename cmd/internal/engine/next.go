package engine

import (
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// When is the occasion on which another read may settle a result.
type When int

const (
	// Never means that nothing is pending and everything could be read.
	Never When = iota
	// AfterSettling means that only time has to pass.
	AfterSettling
	// OnChange means that something is pending until a cluster, a run or AWS changes.
	OnChange
	// AfterBackoff means that nothing is pending, but something could not be read.
	AfterBackoff
)

// Next says when to read again after a result, and what. Run follows it until its timeout, and the service for ever.
type Next struct {
	When When
	// Scope is what is pending or could not be read.
	Scope evidence.Scope
	// SettlesAt is when every pending finding will have ended. It is zero unless they only wait for time to pass.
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

// Watch returns a watch on what the result's read saw in the clusters, for a caller that verifies
// again when that changes. It outlives the verification. After a read that did not finish, it
// waits only for its context.
func (r Result) Watch() *sources.Watch {
	if r.snapshot == nil {
		return &sources.Watch{}
	}
	return r.snapshot.WatchAll()
}
