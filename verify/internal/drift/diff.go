// Package drift compares Kubernetes objects, and says who caused each difference.
//
// Objects and Values return the plain differences between a wanted value (want) and an actual value (got). Live builds on
// them to compare a live object with its manifest: it uses managedFields to attribute each difference to a field manager,
// and marks the harmless ones as exempt. Patch writes the JSON patch that undoes the rest.
//
// In this package, "declared" describes what the deployed manifest contains, and "the tool" is whatever deploys the unit,
// such as Helm or a Terraform provider.
package drift

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
)

// Kind says how got differs from want. For example, Added means that only got has the field.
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

	// indexPath is Path with each list item given by its index in got, rather than by its key.
	indexPath fieldpath.Path
	schema    *schema.Node
	// wantParent and gotParent are the maps that contain the field.
	wantParent, gotParent map[string]any
}

// isDefault reports whether Got is the API server's default for the field. Some defaults depend on a sibling field, which
// someone may have edited since, so both the actual and the wanted siblings are tried.
func (d Difference) isDefault() bool {
	return d.schema.IsDefault(d.Got, d.gotParent) || d.wantParent != nil && d.schema.IsDefault(d.Got, d.wantParent)
}

// Objects compares two versions of one object. It ignores what the API server normalises, such as the spelling of a
// quantity.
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

// differ walks two values and collects their differences.
type differ struct {
	// exact turns off the allowances for what the API server normalises.
	exact bool
	found []Difference
	// mismatch is set once got lacks something that want has. If untilMismatch is set, the comparison stops there and
	// collects no differences.
	mismatch, untilMismatch bool
}

func (d *differ) report(here Difference, kind Kind) {
	here.Kind = kind
	d.mismatch = d.mismatch || d.exact || kind != Added
	if d.untilMismatch {
		return
	}
	here.Path, here.indexPath = slices.Clone(here.Path), slices.Clone(here.indexPath)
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

// field returns the comparison for one field of a map. Its paths share memory with the parent's paths, so report copies
// them.
func (d Difference) field(name string, want, got map[string]any) Difference {
	step := fieldpath.Step{Name: name}
	return Difference{
		Path: append(d.Path, step), indexPath: append(d.indexPath, step),
		Want: want[name], Got: got[name], schema: d.schema.Field(name), wantParent: want, gotParent: got,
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
		// The API server stores a null in a map as the zero value.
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
			d.oneSided(child, Added)
		}
	}
}

// identical reports whether two values are exactly equal. Most of an object is unchanged, and this test is much faster
// than a comparison that keeps track of paths.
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

// oneSided reports a field that only one side has. It reports a free-form map key by key, so that a label has the same
// path whether or not it is the object's only label.
func (d *differ) oneSided(here Difference, kind Kind) {
	want, isWantMap := here.Want.(map[string]any)
	got, isGotMap := here.Got.(map[string]any)
	byKey := here.schema.IsMap() || here.schema != nil && here.schema.ZeroIsUnset || d.exact && len(want)+len(got) > 0
	switch {
	case byKey && (kind == Removed && isWantMap || kind == Added && isGotMap):
		d.compareMaps(here, want, got)
	case kind == Removed:
		here.Got = nil
		d.report(here, kind)
	default:
		here.Want = nil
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

// isZero reports whether a value is "", false, 0, or a map that holds only such values and unset ones.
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

// Overlaps reports whether the difference is at a path, contains it or lies within it.
func (d Difference) Overlaps(path fieldpath.Path) bool {
	return d.Path.Covers(path) || path.Covers(d.Path)
}

// OnlyDefaults reports whether the difference only adds values that are the API server's defaults.
func (d Difference) OnlyDefaults() bool { return d.Kind == Added && d.allDefaults() }

// DefaultValue returns what the API server fills in when the field is left out, or nil if that is nothing or not known.
func (d Difference) DefaultValue() any { return d.schema.DefaultValue() }
