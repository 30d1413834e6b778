package release

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
)

// unusedValues warns about values that the commit set and that change no object. It shows their keys and never their
// contents: a secret under a mistyped key reaches no Secret, so nothing would mark it for redaction.
func unusedValues(in checks.Input, release *evidence.Release) *finding.Draft {
	configured := release.Configured
	if configured == nil || configured.Effect == nil || len(configured.Effect.UnusedValues) == 0 || configured.Reverted {
		return nil
	}
	var names, reasons []string
	var location *evidence.Block
	for _, value := range configured.Effect.UnusedValues {
		names, reasons = append(names, value.Path.String()), append(reasons, releasediff.WhyUnused(value))
		for _, change := range configured.Changes {
			if location == nil && change.Overlaps(evidence.Field{Argument: evidence.ValuesArgument, Path: value.Path}) {
				location = change.Location
			}
		}
	}
	d := finding.ChangeHadNoEffect.New("Commit %s set %s, which changed no object", evidence.Short(in.Branch.Commit), prose.List(names))
	d.Location = location
	return d.WithRemedy(reasons...)
}
