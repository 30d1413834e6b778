package checks

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Overdue reports whether something has lasted for longer than --node-grace. With no date, it has
// lasted at least since the verification started.
func (in Input) Overdue(since time.Time) bool {
	return in.Now.Sub(cmp.Or(since, in.Started)) >= in.NodeGrace
}

// WithGrace turns a failure into the given pending code until it is overdue.
func (in Input) WithGrace(d *finding.Draft, since time.Time, pending finding.Code) *finding.Draft {
	switch {
	case !in.Overdue(since):
		d.Code, d.Verdict = pending, pending.Verdict
		d.WithNotes(fmt.Sprintf("This fails once it has lasted for %s (--node-grace).", prose.Duration(in.NodeGrace)))
	case !since.IsZero():
		d.Summary += ", for " + prose.Duration(in.Now.Sub(since))
	}
	return d
}

// Latest returns the latest of some times.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
