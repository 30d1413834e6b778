package evidence

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Resource is a resource instance in state, other than a helm_release, that writes to a cluster.
type Resource struct {
	Address, Type string
	// Alias identifies the provider configuration, in the same form as ReleaseInState.Alias.
	Alias   string
	Tainted bool
}

// Provider returns the first word of the resource's type, such as "kubectl" for kubectl_manifest.
func (r *Resource) Provider() string {
	name, _, _ := strings.Cut(r.Type, "_")
	return name
}

// Refreshed describes the object of a resource such as kubernetes_deployment_v1, for which each refresh copies the live
// object into state. The state of such a resource does not show what Terraform applied, because it includes any drift.
type Refreshed struct {
	// InState is the object as state has it.
	InState map[string]any
	// Configured is InState with every value that could be evaluated from the configuration laid over it. Unlike
	// Object.Body, it includes values for which the real apply may have had other inputs. It is nil if there is no
	// configuration.
	Configured map[string]any
	// NeverUpdates reports whether the provider never sends a change to a field. It is set only for a typed resource,
	// which is one that has an argument for each field of its kind.
	NeverUpdates func(fieldpath.Path) bool
}

// NeverUpdates reports whether the provider never sends a change to the given field of the unit's object.
func (u *Unit) NeverUpdates(path fieldpath.Path) bool {
	_, object := u.SoleObject()
	return object != nil && object.Refreshed != nil && object.Refreshed.NeverUpdates != nil && object.Refreshed.NeverUpdates(path)
}

// IgnoredField is a field that a resource is configured not to manage, along with everything inside that field.
type IgnoredField struct {
	// Path is the map keys and list positions that lead to the field, joined by dots, as in spec.ports.0.name. It is
	// empty for the whole object.
	Path string
	// By is the argument that lists the field, such as ignore_changes.
	By string
}

// Covers reports whether a dotted path leads to the field, or to something inside it.
func (f IgnoredField) Covers(path string) bool {
	return f.Path == "" || path == f.Path || strings.HasPrefix(path, f.Path+".")
}

// ConfiguredObject holds the versions of a Kubernetes object that a ConfiguredResource compares. A version that does
// not exist is nil. Where a configured value could not be evaluated, the value in state is used.
type ConfiguredObject struct {
	// Configured is what the configuration asks for, and InState what state has.
	Configured, InState map[string]any
	// Before and After are the configured object before and after the commit. They are set only if the commit changed
	// it.
	Before, After map[string]any
}

// Touched reports whether the commit changed the resource, even in a way that could not be evaluated.
func (r *ConfiguredResource) Touched() bool {
	return len(r.Changes) > 0 || slices.ContainsFunc(r.Unevaluated, func(each Unevaluated) bool { return each.Changed })
}

// All returns the releases, and then the other resources.
func (c Configuration) All() []*ConfiguredResource { return slices.Concat(c.Releases, c.Resources) }

// WrittenDirectly reports whether Terraform writes the unit's one object itself, and not through Helm or EKS.
func (u *Unit) WrittenDirectly() bool { return u.Resource != nil }

// SoleObject returns the one object of a unit that Terraform writes directly. The object is nil for any other unit, and for a
// unit that could not be read.
func (u *Unit) SoleObject() (Ref, *Object) {
	if u.WrittenDirectly() && len(u.History) > 0 {
		for ref, object := range u.Newest().Objects {
			return ref, object
		}
	}
	return Ref{}, nil
}

// IsCertain reports whether all of the resource's Changes depend only on the files of the commit and on --var.
func (r *ConfiguredResource) IsCertain() bool {
	return !slices.ContainsFunc(r.Changes, func(c Change) bool { return c.InputSource != FromCommit })
}
