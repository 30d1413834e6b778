package change

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Pending lists how a live object differs from a manifest, and so what writing that manifest would still change.
type Pending struct {
	Differences []drift.Difference
	byPath      *fieldpath.Lookup[drift.Difference]
}

func newPending(differences []drift.Difference) Pending {
	return Pending{differences, ByPath(differences)}
}

// Pending compares the body of a live object with the object in a manifest.
func (o Object) Pending(manifest evidence.Objects, live map[string]any) Pending {
	return newPending(drift.Objects(o.comparable(manifest), drift.Comparable(o.ref, live), o.schema))
}

// Includes reports whether a change is still missing from the live object. The change's Kind says what the apply does.
func (p Pending) Includes(change drift.Difference) bool {
	if change.Kind == drift.Removed {
		return p.hasExtra(change.Path)
	}
	return p.lacks(change.Path)
}

// Touches reports whether anything at a path would change. A default that the manifest leaves out would not.
func (p Pending) Touches(path fieldpath.Path) bool {
	return p.byPath.Any(path, func(d drift.Difference) bool { return !d.OnlyDefaults() })
}

// lacks reports whether the live object lacks the manifest's value at a path.
func (p Pending) lacks(path fieldpath.Path) bool {
	return p.byPath.Any(path, func(d drift.Difference) bool { return d.Kind != drift.Added })
}

// hasExtra reports whether the live object has a value at a path that is neither in the manifest nor a default. For a list
// item without a key it searches the whole list, because the item may have moved.
func (p Pending) hasExtra(path fieldpath.Path) bool {
	if path.Last().Kind == fieldpath.Index {
		path = path[:len(path)-1]
	}
	return p.byPath.Any(path, func(d drift.Difference) bool { return d.Kind == drift.Added && !d.OnlyDefaults() })
}

// Position says whether a field of a live object has its value from before the apply, or from after it. It may have
// neither.
type Position struct{ Before, After bool }

// Locate returns a Position for each of the fields, in the same order.
func (o Object) Locate(fields []Field, live map[string]any) []Position {
	random := o.Random()
	fromBefore, fromAfter := o.Pending(o.renders.Before, live), o.Pending(o.renders.After, live)
	fromAfter = newPending(slices.DeleteFunc(fromAfter.Differences, func(d drift.Difference) bool { return drift.Volatile(d, random) }))
	positions := make([]Position, len(fields))
	for i, field := range fields {
		p := Position{Before: !fromBefore.lacks(field.Path), After: !fromAfter.lacks(field.Path)}
		switch field.Kind {
		case drift.Removed:
			p.After = !p.Before || !fromAfter.hasExtra(field.Path)
		case drift.Added:
			p.Before = !p.After && !fromBefore.hasExtra(field.Path)
		case drift.Changed:
		}
		positions[i] = p
	}
	return positions
}
