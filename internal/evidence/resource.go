package evidence

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Resource is an instance in state, other than a helm_release, that writes to a cluster.
type Resource struct {
	Address, Type string
	// Alias is the provider configuration, spelled as an Intent's.
	Alias   string
	Tainted bool
}

// Provider is the name that begins the resource's type, such as kubectl.
func (r *Resource) Provider() string {
	name, _, _ := strings.Cut(r.Type, "_")
	return name
}

// Refreshed is what there is to know of an object whose resource keeps no intent, because each
// refresh copies the cluster into state.
type Refreshed struct {
	// InState is the object as state has it.
	InState map[string]any
	// Configured is Held with all that the configuration is known to ask for, even where the apply may
	// have had other inputs. It is nil without a configuration.
	Configured map[string]any
	// NeverUpdates, which is set for a typed resource, reports whether its provider never sends a change to a field.
	NeverUpdates func(fieldpath.Path) bool
}

// NeverUpdates reports whether no apply would change a field of a resource's object.
func (u *Unit) NeverUpdates(path fieldpath.Path) bool {
	_, object := u.SoleObject()
	return object != nil && object.Refreshed != nil && object.Refreshed.NeverUpdates != nil && object.Refreshed.NeverUpdates(path)
}

// IgnoredField is a field that a resource is told to leave to others, with all that is beneath it.
type IgnoredField struct {
	// Path has the keys and positions that lead to it, joined by dots. It is empty for the whole object.
	Path string
	// By is the argument that says so.
	By string
}

// Covers reports whether a path in the same form leads to the field, or into it.
func (f IgnoredField) Covers(path string) bool {
	return f.Path == "" || path == f.Path || strings.HasPrefix(path, f.Path+".")
}

// ConfiguredObject is the object of a resource, in the versions that its Declared compares. Each is
// nil if there is none, and has state's values where the configuration's are not known.
type ConfiguredObject struct {
	// Configured is what the configuration asks for, and InState what state has.
	Configured, InState map[string]any
	// Before and After are on either side of the commit, if that changed it.
	Before, After map[string]any
}

// Touched reports whether the commit changed the resource, knowably or not.
func (d *ConfiguredResource) Touched() bool {
	return len(d.Changes) > 0 || slices.ContainsFunc(d.Unevaluated, func(each Unevaluated) bool { return each.Changed })
}

// All returns the releases, and then the other resources.
func (c Configuration) All() []*ConfiguredResource { return slices.Concat(c.Releases, c.Resources) }

// Direct reports whether Terraform writes the unit's one object itself, and not through Helm or EKS.
func (u *Unit) Direct() bool { return u.Resource != nil }

// SoleObject returns the object of a direct unit. It is nil for any other, and for one that could not be read.
func (u *Unit) SoleObject() (Ref, *Object) {
	if u.Direct() && len(u.History) > 0 {
		for ref, object := range u.Newest().Objects {
			return ref, object
		}
	}
	return Ref{}, nil
}

// IsCertain reports whether what has changed in it follows from the commit and from --var alone.
func (d *ConfiguredResource) IsCertain() bool {
	return !slices.ContainsFunc(d.Changes, func(c Change) bool { return c.InputSource != FromCommit })
}
