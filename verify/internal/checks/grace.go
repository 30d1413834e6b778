package checks

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Overdue reports whether a condition that began at the given time has lasted for longer than --node-grace. A zero time
// means that the beginning is not known, and the condition is then timed from the start of the verification.
func (in Input) Overdue(since time.Time) bool {
	return in.Now.Sub(cmp.Or(since, in.Started)) >= in.NodeGrace
}

// WithGrace gives a failure time to clear by itself. Until --node-grace has passed, it replaces the draft's code with
// the pending code. After that the draft still fails, and its summary gains a suffix such as ", for 20m" if the start
// is known, so the summary must read well with and without that suffix.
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

// Latest returns the latest of the given times. It needs at least one.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
