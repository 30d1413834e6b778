package forecast

import (
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// withRepeated adds what any upgrade would change in the fields that the commit leaves alone.
func (o *Outcome) withRepeated(ref evidence.Ref, fields []Field) []Field {
	repeated, deployed := o.Repeated[ref], o.Before()[ref]
	if repeated == nil || repeated == deployed {
		return fields
	}
	node, pending := o.LiveObject(ref).Schema, o.pending(ref, repeated)
	own := drift.Objects(form(ref, o.After[ref]), form(ref, o.baseline(ref)), node)
	differences := slices.DeleteFunc(drift.Objects(form(ref, repeated), form(ref, deployed), node), func(d drift.Difference) bool {
		return overlapsAny(d, own) || !d.StillTo(pending)
	})
	return append(fields, hidden(differences)...)
}

// leavesByItself reports whether the deployed chart has stopped rendering an object, as one does that
// makes a Secret only while lookup finds none. A subchart that no metadata lists is absent from any render.
func (o *Outcome) leavesByItself(ref evidence.Ref) bool {
	return o.Repeated != nil && o.Repeated[ref] == nil && !strings.Contains(o.Before()[ref].Template, "/charts/")
}

// withoutKeptKeys allows for the API server, which copies stringData into data and never deletes from that.
func (o *Outcome) withoutKeptKeys(ref evidence.Ref, fields []Field) []Field {
	if !ref.Is("", "Secret") {
		return fields
	}
	wanted, live := nested.Map(form(ref, o.After[ref]), "data"), nested.Map(o.LiveObject(ref).Body, "data")
	kept := slices.DeleteFunc(slices.Sorted(maps.Keys(nested.Map(o.Before().Body(ref), "stringData"))), func(key string) bool {
		_, isWanted := wanted[key]
		return isWanted || live[key] == nil || o.Baseline != nil && nested.Value(o.Baseline.Body(ref), "stringData", key) == nil
	})
	if len(kept) == 0 {
		return fields
	}
	o.KeptKeys[ref] = kept
	return slices.DeleteFunc(fields, func(f Field) bool {
		return f.Kind == drift.Removed && f.Path[0].Name == "data" && (len(f.Path) == 1 || slices.Contains(kept, f.Path[1].Name))
	})
}
