package release

import (
	"fmt"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/prose"
)

// idleValues warns of the values that the commit set and that alter no object. It names them and
// quotes none: a secret under a mistyped key reaches no Secret that would mark it as one.
func idleValues(in checks.Input, release *evidence.Release) *finding.Draft {
	declared := release.Declared
	if declared == nil || declared.Effect == nil || len(declared.Effect.Idle) == 0 || declared.Reverted {
		return nil
	}
	var names, reasons []string
	var location *evidence.Block
	for _, value := range declared.Effect.Idle {
		names, reasons = append(names, value.Path.String()), append(reasons, whyIdle(value))
		for _, change := range declared.Changes {
			if location == nil && change.Overlaps(evidence.Field{Argument: evidence.ValuesArgument, Path: value.Path}) {
				location = change.Location
			}
		}
	}
	d := finding.ChangeHadNoEffect.New("Commit %s set %s, which changed no object", evidence.Short(in.Branch.Commit), prose.List(names))
	d.Location = location
	return d.WithRemedy(reasons...)
}

func whyIdle(value evidence.IdleValue) string {
	switch {
	case value.Switch != nil:
		return fmt.Sprintf("%s is probably unused because %s is false. Turn that on, or remove the value.", value.Path, value.Switch)
	case value.Nearest != nil:
		return fmt.Sprintf("The chart does not read %s. Did you mean %s?", value.Path, value.Nearest)
	case value.Unread:
		return fmt.Sprintf("The chart does not read %s, and has no key like it. Remove it, or look up its name in the chart.", value.Path)
	}
	return fmt.Sprintf("The chart renders the same whether or not %s is changed. Another value may override it or turn it off.", value.Path)
}
