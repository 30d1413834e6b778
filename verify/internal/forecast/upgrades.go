package forecast

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// withChangesOfAnyUpgrade adds the fields that any Helm upgrade would change, even one with the same chart and values. An
// example is a checksum of something that the chart reads with lookup. These fields come from real secrets, so they are
// hidden.
func (o *Outcome) withChangesOfAnyUpgrade(ref evidence.Ref, fields []Field) []Field {
	upgraded, deployed := o.UpgradeWithoutChanges[ref], o.Deployed()[ref]
	if upgraded == nil || upgraded == deployed {
		return fields
	}
	object, pending := o.change(ref), o.pending(ref, o.UpgradeWithoutChanges)
	byCommit := change.ByPath(object.Between(o.After, o.Before))
	differences := slices.DeleteFunc(object.Between(o.UpgradeWithoutChanges, o.Deployed()), func(d drift.Difference) bool {
		return byCommit.Overlaps(d.Path) || !pending.Includes(change.Undo(d))
	})
	return append(fields, hidden(differences)...)
}

// removedByAnyUpgrade reports whether the deployed chart and values no longer render an object. For example, some charts
// render a Secret only while lookup finds none. Objects of subcharts do not count, because a subchart that the chart's
// metadata does not list is missing from all of rollcall's renders.
func (o *Outcome) removedByAnyUpgrade(ref evidence.Ref) bool {
	isMissing := o.UpgradeWithoutChanges != nil && o.UpgradeWithoutChanges[ref] == nil
	return isMissing && !strings.Contains(o.Deployed()[ref].Template, "/charts/")
}
