package evidence

import "github.com/rollcall/rollcall/internal/fieldpath"

// ControllingResource is the result of looking for a custom resource that entitles a field manager to write to an
// object. Such a resource belongs to the manager, and refers to the object. For example, a Canary entitles flagger to
// scale the Deployment that the Canary targets.
type ControllingResource struct {
	// Resource is the custom resource, or the zero Ref if none was found.
	Resource Ref
	// NoneExist means that rollcall listed the kinds which the manager is named after, such as Canary for flagger, and
	// that no resource of those kinds refers to the object.
	NoneExist bool
	// Problem says why one of those kinds could not be listed.
	Problem *Problem
}

// PartialResource is a Terraform resource that manages only some fields of an object, such as kubernetes_annotations.
type PartialResource struct {
	Address string
	// Object is the object that the resource writes to. It has a namespace even if its kind is cluster-scoped, because
	// state does not show the scope of a kind.
	Object Ref
	// Manager is the field manager that the resource writes as.
	Manager string
	// Paths lists the fields that the resource manages.
	Paths []fieldpath.Path
	// Cluster is set if the resource is verified as a unit of its own. Drift in its fields is then reported on that
	// unit.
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
