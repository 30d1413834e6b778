package evidence

import "github.com/rollcall/rollcall/internal/fieldpath"

// ControllingResource is the outcome of looking for a custom resource that puts a field manager in charge of
// an object: one that belongs to the manager, and names the object.
type ControllingResource struct {
	// Resource is zero if none was found.
	Resource Ref
	// NoneExist means that the kinds which the manager is named after were read, and hold none.
	NoneExist bool
	// Problem says why one of those kinds could not be read.
	Problem *Problem
}

// PartialResource is a Terraform resource that owns some fields of an object, such as kubernetes_annotations.
type PartialResource struct {
	Address string
	// Object has a namespace even if its kind has none, which the state does not show.
	Object Ref
	// Manager is the field manager that it applies as.
	Manager string
	Paths   []fieldpath.Path
	// Cluster is set if it is a unit of its own, which answers for those fields.
	Cluster *Cluster
}

// Targets reports whether the resource writes to an object.
func (p PartialResource) Targets(ref Ref) bool {
	target := p.Object
	if ref.Namespace == "" {
		target.Namespace = ""
	}
	return target == ref
}
