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

// withRepeated adds what any upgrade would change in the fields that the commit leaves alone.
func (o *Outcome) withRepeated(ref evidence.Ref, fields []Field) []Field {
	repeated, deployed := o.UpgradeWithoutChanges[ref], o.Deployed()[ref]
	if repeated == nil || repeated == deployed {
		return fields
	}
	object, pending := o.change(ref), o.pending(ref, o.UpgradeWithoutChanges)
	byCommit := object.Between(o.After, o.Before)
	differences := slices.DeleteFunc(object.Between(o.UpgradeWithoutChanges, o.Deployed()), func(d drift.Difference) bool {
		return change.AnyOverlaps(byCommit, d.Path) || !pending.Includes(change.Undo(d))
	})
	return append(fields, hidden(differences)...)
}

// leavesByItself reports whether the deployed chart has stopped rendering an object, as one does that
// makes a Secret only while lookup finds none. A subchart that no metadata lists is absent from any render.
func (o *Outcome) leavesByItself(ref evidence.Ref) bool {
	return o.UpgradeWithoutChanges != nil && o.UpgradeWithoutChanges[ref] == nil && !strings.Contains(o.Deployed()[ref].Template, "/charts/")
}

// withoutKeptKeys allows for the API server, which copies stringData into data and never deletes from that.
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
