package verify

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Recheck returns the parts of the evidence that are behind a report's waiting and unknown findings.
func Recheck(report Report) evidence.Scope {
	var scope evidence.Scope
	unknown := report.Findings.Where(func(f Finding) bool { return f.Verdict == Unknown })
	for _, f := range slices.Concat(report.Waiting(), unknown) {
		switch f.Check {
		case checkRun:
			scope.Runs = true
		case checkNodes, checkRancher:
			scope.Infrastructure = true
		case checkRelease, checkManifest, checkLive, checkRollout:
			scope.AllUnits = scope.AllUnits || f.Subject == ""
			scope.Units = append(scope.Units, f.Subject)
		}
	}
	return scope
}
