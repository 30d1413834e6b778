package checks

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// NodeGraceExpired reports whether a condition that began at the given time has lasted for --node-grace or longer. A
// zero time means that the beginning is not known, and the condition is then timed from Evidence.Started.
func (in Input) NodeGraceExpired(since time.Time) bool {
	return in.Now.Sub(cmp.Or(since, in.Started)) >= in.NodeGrace
}

// WithNodeGrace gives a failure time to clear by itself, as when a node is still joining. d is the failing draft, and
// since is when its condition began. Until --node-grace has passed, the draft gets the code pending, and that code's
// verdict. After that it keeps its own code, and its summary gains a suffix such as ", for 20m" if since is not zero.
// So the summary must read well with and without that suffix.
func (in Input) WithNodeGrace(d *finding.Draft, since time.Time, pending finding.Code) *finding.Draft {
	switch {
	case !in.NodeGraceExpired(since):
		d.Code, d.Verdict = pending, pending.Verdict
		d.WithNotes(fmt.Sprintf("This fails once it has lasted for %s (--node-grace).", prose.Duration(in.NodeGrace)))
	case !since.IsZero():
		d.Summary += ", for " + prose.Duration(in.Now.Sub(since))
	}
	return d
}

// Latest returns the latest of the given times. It needs at least one.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
