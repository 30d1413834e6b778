package forecast

import (
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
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
	byCommit := object.Between(o.After, o.Before)
	differences := slices.DeleteFunc(object.Between(o.UpgradeWithoutChanges, o.Deployed()), func(d drift.Difference) bool {
		return change.AnyOverlaps(byCommit, d.Path) || !pending.Includes(change.Undo(d))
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

// withoutKeptKeys drops the removal of keys from a Secret's stringData, and records those keys in KeptKeys. The API server
// copies stringData into data, so removing a key from stringData does not remove it from the Secret.
func (o *Outcome) withoutKeptKeys(ref evidence.Ref, fields []Field) []Field {
	if !ref.Is("", "Secret") {
		return fields
	}
	wanted, live := nested.Map(drift.Comparable(ref, o.After.Body(ref)), "data"), nested.Map(o.LiveObject(ref).Body, "data")
	kept := slices.DeleteFunc(slices.Sorted(maps.Keys(nested.Map(o.Deployed().Body(ref), "stringData"))), func(key string) bool {
		_, isWanted := wanted[key]
		return isWanted || live[key] == nil || nested.Value(o.Before.Body(ref), "stringData", key) == nil
	})
	if len(kept) == 0 {
		return fields
	}
	o.KeptKeys[ref] = kept
	return slices.DeleteFunc(fields, func(f Field) bool {
		return f.Kind == drift.Removed && f.Path[0].Name == "data" && (len(f.Path) == 1 || slices.Contains(kept, f.Path[1].Name))
	})
}
