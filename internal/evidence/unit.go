package evidence

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/nested"
)

// Unit is anything that Terraform deploys as a set of objects. The checks of live objects and of
// pods work on units, and do not know which kind of resource is behind one.
type Unit struct {
	// ID is the subject of its findings: NAMESPACE/NAME for a Helm release, else its Terraform address.
	ID string
	// Address is the Terraform resource behind it. It is empty when there is no state.
	Address string
	// Resource is set for a resource that writes one object itself. Problem says why its object, or an
	// add-on's, cannot be looked for.
	Resource *Resource
	Problem  *Problem
	// Noun is what messages call it, such as "release".
	Noun    string
	Cluster *Cluster
	// Block is where the configuration declares it, or nil.
	Block *Block

	Tool Tool
	// History is what the unit has asked for, newest first. It is empty only for a unit that
	// is not deployed or could not be read, which Units leaves out.
	History []*Manifest
	// Unrecorded means that the tool may have written other data than History shows, as it does when
	// that comes from a variable.
	Unrecorded bool
	// Live holds the objects of the recent history, as the cluster has them.
	Live map[Ref]*LiveObject
	// Inputs is what its objects were made from, which may hold secrets.
	Inputs Inputs
	// HelmRevision is set for an installed Helm release, and identifies its newest revision.
	HelmRevision *HelmRevision
	// Addon is set for an EKS add-on. Its Cluster is nil if no kube context leads there.
	Addon *Addon
}

// HelmRevision identifies one revision of a Helm release within its cluster.
type HelmRevision struct {
	Namespace, Name string
	Number          int
}

// UnitKey identifies a unit. Pointers do not, since a release's unit is made anew on each call.
type UnitKey struct {
	Cluster     *Cluster
	ID, Address string
}

// Manifest is one version of the objects that a unit asks for.
type Manifest struct {
	// Name is what messages call it, such as "revision 3".
	Name string
	// Created is by the API server's clock, and so compares with pods' times.
	Created time.Time
	// Committed is when git first asked for it, if it was taken from there.
	Committed time.Time
	// First means that the unit did not exist before this version.
	First   bool
	Objects Objects
	// Hooks are written along with Objects, and are not kept in step with the cluster.
	Hooks Objects

	// Applied means that all of it was written. Otherwise it wrote all but what is Rejected,
	// unless it Aborted before writing anything.
	Applied, Aborted bool
	Rejected         []Ref
}

// Tool is what writes a unit's objects.
type Tool struct {
	// Name is what messages call it, such as "Helm", and Source where to make a lasting change.
	Name, Source string
	// Managers matches the names of its field managers.
	Managers *regexp.Regexp
	// Signature is an annotation that only this tool writes, so that whoever owns it is the tool.
	Signature string
	// Labels and Annotations are what it puts on every object, over anything that is declared.
	Labels, Annotations map[string]string
	// KeepAnnotation, set to "keep", has it leave an object that the unit no longer asks for.
	KeepAnnotation string
	// ServerSide means server-side apply, with which a patch by hand would conflict.
	ServerSide bool
	// Manager is the name that a resource applies under, and Force the argument that it lacks to win a conflict.
	Manager, Force string
}

// Key returns the unit's identity.
func (u *Unit) Key() UnitKey { return UnitKey{Cluster: u.Cluster, ID: u.ID, Address: u.Address} }

// Newest returns the version that the cluster should have.
func (u *Unit) Newest() *Manifest { return u.History[0] }

// Before returns the last version before the given one that was applied in full, or nil.
func (u *Unit) Before(version *Manifest) *Manifest {
	for _, earlier := range u.History[slices.Index(u.History, version)+1:] {
		if earlier.Applied {
			return earlier
		}
	}
	return nil
}

// Config returns a ConfigMap or Secret of the version, which may be a hook, or nil.
func (d *Manifest) Config(ref Ref) map[string]any {
	if body := d.Objects.Body(ref); body != nil {
		return body
	}
	return d.Hooks.Body(ref)
}

// Wrote reports whether the version got as far as writing an object.
func (d *Manifest) Wrote(ref Ref) bool {
	return d.Applied || !d.Aborted && !slices.Contains(d.Rejected, ref)
}

// Manages reports whether a field manager has one of the tool's names.
func (t Tool) Manages(manager string) bool {
	return t.Managers != nil && t.Managers.MatchString(manager)
}

// Marked reports whether an object has all of the tool's annotations.
func (t Tool) Marked(body map[string]any) bool {
	for name, value := range t.Annotations {
		if nested.Value(body, "metadata", "annotations", name) != value {
			return false
		}
	}
	return true
}

// Keeps reports whether the tool leaves an object in the cluster once it is no longer asked for.
func (t Tool) Keeps(body map[string]any) bool {
	policy := nested.String(body, "metadata", "annotations", t.KeepAnnotation)
	return strings.EqualFold(strings.TrimSpace(policy), "keep")
}

// AllUnits returns every unit, deployed or not. Each call makes the releases' units anew.
func (e *Evidence) AllUnits() []*Unit {
	var units []*Unit
	for _, release := range e.Releases {
		units = append(units, release.Unit())
	}
	return append(units, e.Resources...)
}

// Units returns every unit that has desired objects.
func (e *Evidence) Units() []*Unit {
	return slices.DeleteFunc(e.AllUnits(), func(unit *Unit) bool { return len(unit.History) == 0 })
}
