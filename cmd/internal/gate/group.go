package gate

import (
	"context"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/reporters/publish"
)

// Group is what the listed targets of one process share when they publish. Each target publishes as soon as it has a result, so that a
// slow one holds up no other. But they have one gate, so their refreshes take turns, and one refresh serves all that were waiting for it.
type Group struct {
	// Comment is the one comment of the targets.
	Comment publish.SharedComment
	// turn is a lock that a caller can stop waiting for. It is held during a refresh, and guards finished.
	turn     chan struct{}
	finished map[string]finishedRefresh

	mutex sync.Mutex
	// requests counts the refreshes that have been asked for.
	requests int
	// unposted holds refresh.unposted for each target, by name.
	unposted map[string]*evidence.Verification
	// recorded holds the records that repeatRecord has yet to deal with.
	recorded []*targetRecord
}

// finishedRefresh is the last refresh of a branch that ended without an error.
type finishedRefresh struct {
	// serves is how many refreshes had been asked for when it began.
	serves     int
	onlyClosed bool
	left       evidence.GateRefresh
}

type targetRecord struct {
	evidence.Record
	of     *Gate
	branch string
}

// NewGroup returns a Group with nothing to do.
func NewGroup() *Group {
	return &Group{turn: make(chan struct{}, 1), finished: map[string]finishedRefresh{}, unposted: map[string]*evidence.Verification{}}
}

// request notes what a refresh knows of its own target, for whichever refresh runs next, and returns the number of the request.
func (g *Group) request(r *refresh) int {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.unposted[r.gate.Settings.Policy.Name] = r.unposted
	if r.recorded != nil {
		g.recorded, r.recorded = append(g.recorded, &targetRecord{Record: *r.recorded, of: r.gate, branch: r.branch}), nil
	}
	g.requests++
	return g.requests
}

// run runs a refresh, unless another target's refresh has begun since it was asked for, and has done the same work.
func (g *Group) run(ctx, working context.Context, r *refresh) (evidence.GateRefresh, error) {
	number := g.request(r)
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-working.Done():
		err := context.Cause(working)
		return evidence.GateRefresh{Unconfirmed: !r.poster.ReportOnly && !r.wroteNothing, Problem: evidence.AsProblem(err)}, err
	}
	last, found := g.finished[r.branch]
	switch {
	case found && r.wroteNothing:
		return evidence.GateRefresh{}, nil
	case found && last.serves >= number && (r.onlyCloses || !last.onlyClosed):
		return last.left, nil
	}
	g.mutex.Lock()
	serves := g.requests
	g.mutex.Unlock()
	left, err := r.runAlone(ctx, working)
	// A refresh that was stopped early may have left work that others wait for.
	if err == nil && ctx.Err() == nil {
		g.finished[r.branch] = finishedRefresh{serves: serves, onlyClosed: r.onlyCloses, left: left}
	}
	return left, err
}

// repeatRecords has a refresh repeat the records of its branch.
func (g *Group) repeatRecords(ctx context.Context, r *refresh) error {
	g.mutex.Lock()
	due := slices.DeleteFunc(slices.Clone(g.recorded), func(record *targetRecord) bool { return record.branch != r.branch })
	g.mutex.Unlock()
	for _, record := range due {
		if err := r.repeatRecord(ctx, record.of, record.Record); err != nil {
			return err
		}
		g.mutex.Lock()
		g.recorded = slices.DeleteFunc(g.recorded, func(other *targetRecord) bool { return other == record })
		g.mutex.Unlock()
	}
	return nil
}

// unpostedOf returns the verdict of an environment or a target whose status could not be posted, or nil.
func (r *refresh) unpostedOf(name string) *evidence.Verification {
	group := r.gate.Group
	if group == nil {
		if name != r.gate.Settings.Policy.Name {
			return nil
		}
		return r.unposted
	}
	group.mutex.Lock()
	defer group.mutex.Unlock()
	return group.unposted[name]
}
