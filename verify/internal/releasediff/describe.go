package releasediff

import (
	"fmt"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Describe adds mismatches to a draft. Helm values become a diff, and other arguments become details. has is the phrase
// that introduces the value which the configuration is compared with, such as "state has".
func Describe(d *finding.Draft, mismatches []evidence.Mismatch, has string) *finding.Draft {
	for _, m := range mismatches {
		switch {
		case m.IsWholeResource():
		case m.Argument == evidence.ValuesArgument:
			d.DriftsInValues = true
			d.WithDifferences([]drift.Difference{{Path: m.Path, Kind: drift.KindOf(m.WantAbsent, m.GotAbsent), Want: m.Want, Got: m.Got}})
		case m.Sensitive || m.Argument == "postrender": // A post-renderer's arguments may hold secrets.
			d.WithDetails(m.Argument + " differs")
		default:
			d.WithDetails(fmt.Sprintf("%s: the configuration has %q, and %s %q", m.Argument, fmt.Sprint(m.Want), has, fmt.Sprint(m.Got)))
		}
	}
	return d
}
