// Package drift compares objects and says who is behind each difference.
package drift

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
)

// Kind is how got departs from want.
type Kind string

// The kinds of difference.
const (
	Added   Kind = "added"
	Removed Kind = "removed"
	Changed Kind = "changed"
)

// KindOf returns the kind of a difference in which either side may lack the field.
func KindOf(wantAbsent, gotAbsent bool) Kind {
	switch {
	case wantAbsent:
		return Added
	case gotAbsent:
		return Removed
	}
	return Changed
}

// Reversed returns the kind that the difference has from the other side. If got has a field that want lacks, the field
// was added to got, and going from got to want removes it.
func (k Kind) Reversed() Kind {
	switch k {
	case Added:
		return Removed
	case Removed:
		return Added
	default:
		return k
	}
}

// Difference is one field in which two values disagree.
type Difference struct {
	Path      fieldpath.Path
	Kind      Kind
	Want, Got any

	// at is Path with list items given by their position in got.
	at     fieldpath.Path
	schema *schema.Node
	// wantIn and gotIn are the structures that hold the field.
	wantIn, gotIn map[string]any
}

// isDefault allows for a default that was derived from a sibling before someone changed that.
func (d Difference) isDefault() bool {
	return d.schema.IsDefault(d.Got, d.gotIn) || d.wantIn != nil && d.schema.IsDefault(d.Got, d.wantIn)
}

// Objects compares two forms of one object, allowing for what the API server normalises.
func Objects(want, got map[string]any, node *schema.Node) []Difference {
	var d differ
	d.compare(Difference{Want: want, Got: got, schema: node})
	return d.found
}

// Values compares two sets of Helm values, in which null and empty are not the same as absent.
func Values(want, got map[string]any) []Difference {
	d := differ{exact: true}
	d.compare(Difference{Want: want, Got: got})
	return d.found
}

type differ struct {
	exact bool
	found []Difference
	// mismatch means that got lacks something that want declares. With untilMismatch, that ends the comparison.
	mismatch, untilMismatch bool
}

func (d *differ) report(here Difference, kind Kind) {
	here.Kind = kind
	if d.mismatch = d.mismatch || d.exact || kind != Added; d.untilMismatch {
		return
	}
	here.Path, here.at = slices.Clone(here.Path), slices.Clone(here.at)
	d.found = append(d.found, here)
}

func (d *differ) compare(here Difference) {
	if d.untilMismatch && d.mismatch {
		return
	}
	switch want := here.Want.(type) {
	case map[string]any:
		if got, ok := here.Got.(map[string]any); ok {
			d.compareMaps(here, want, got)
			return
		}
	case []any:
		if got, ok := here.Got.([]any); ok {
			d.compareLists(here, want, got)
			return
		}
	default:
		if sameScalar(want, here.Got) || !d.exact && equivalent(here) {
			return
		}
	}
	d.report(here, Changed)
}

// field shares its parent's slices; report copies them.
func (d Difference) field(name string, want, got map[string]any) Difference {
	step := fieldpath.Step{Name: name}
	return Difference{
		Path: append(d.Path, step), at: append(d.at, step),
		Want: want[name], Got: got[name], schema: d.schema.Field(name), wantIn: want, gotIn: got,
	}
}

func (d *differ) compareMaps(here Difference, want, got map[string]any) {
	var names []string
	for name, value := range want {
		if other, ok := got[name]; !ok || !identical(value, other) {
			names = append(names, name)
		}
	}
	for name := range got {
		if _, ok := want[name]; !ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		child := here.field(name, want, got)
		_, wanted := want[name]
		_, present := got[name]
		// The server stores a null in a map as the zero value.
		if !d.exact && wanted && child.Want == nil && here.schema.IsMap() && (child.Got == "" || child.Got == "0") {
			continue
		}
		if !d.exact {
			wanted, present = !unset(child.Want, child.schema), !unset(child.Got, child.schema)
		}
		switch {
		case wanted && present:
			d.compare(child)
		case wanted:
			d.oneSided(child, Removed)
		case present:
			child.Want = nil
			d.oneSided(child, Added)
		}
	}
}

// identical reports whether two values are the same with no allowance made. Most of an object is,
// and this is much quicker than a comparison that keeps track of paths.
func identical(want, got any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		return ok && maps.EqualFunc(want, got, identical)
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(want, got, identical)
	case nil, string, bool, int64, float64:
		return want == got
	}
	return false
}

// oneSided reports a free-form map key by key, so that a label has one path whether or not it is
// the only one.
func (d *differ) oneSided(here Difference, kind Kind) {
	want, isWantMap := here.Want.(map[string]any)
	got, isGotMap := here.Got.(map[string]any)
	byKey := here.schema.IsMap() || here.schema != nil && here.schema.ZeroIsUnset || d.exact && len(want)+len(got) > 0
	switch {
	case byKey && (isWantMap || isGotMap):
		d.compareMaps(here, want, got)
	case kind == Removed:
		here.Got = nil
		d.report(here, kind)
	default:
		d.report(here, kind)
	}
}

// unset reports whether the API server would treat value as if it had been left out.
func unset(value any, node *schema.Node) bool {
	switch value := value.(type) {
	case nil:
		return true
	case []any:
		return len(value) == 0
	case map[string]any:
		if node == nil || !node.ZeroIsUnset {
			return false
		}
		for name, child := range value {
			if !unset(child, node.Field(name)) {
				return false
			}
		}
		return true
	}
	return node != nil && node.ZeroIsUnset && isZero(value)
}

func isZero(value any) bool {
	if fields, ok := value.(map[string]any); ok {
		for _, child := range fields {
			if !unset(child, nil) && !isZero(child) {
				return false
			}
		}
		return true
	}
	return value == "" || value == false || sameScalar(value, 0)
}

// Overlaps reports whether the difference is at, above or within a path.
func (d Difference) Overlaps(path fieldpath.Path) bool {
	return d.Path.Covers(path) || path.Covers(d.Path)
}

// OnlyDefaults reports whether the difference is an addition of nothing but the API server's defaults.
func (d Difference) OnlyDefaults() bool { return d.Kind == Added && d.allDefaults() }
