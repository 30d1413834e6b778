package evidence

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/nested"
)

// Unit is one thing that Terraform deploys as a set of Kubernetes objects: a Helm release, an EKS add-on, or a resource
// that writes a single object. The checks of live objects and of pods work on units, so they do not need to know which
// kind of Terraform resource is behind one.
type Unit struct {
	// ID is the name by which findings refer to the unit. It is NAMESPACE/NAME for a Helm release, and otherwise the
	// Terraform address.
	ID string
	// Address is the address of the Terraform resource. It is empty when rollcall runs without a state.
	Address string
	// Resource is set for a resource that writes one object directly, such as a kubectl_manifest.
	Resource *Resource
	// Problem says why rollcall could not look for the objects of such a resource or of an add-on.
	Problem *Problem
	// Noun is the word that messages use for the unit, such as "release".
	Noun    string
	Cluster *Cluster
	// Block is where the configuration declares the unit, or nil.
	Block *Block

	// Tool describes the program that writes the unit's objects.
	Tool Tool
	// History holds the recent versions of the unit's objects, newest first. For a Helm release these are its
	// revisions. It is empty only if the unit is not deployed or could not be read, and Evidence.Units leaves out such
	// a unit.
	History []*Manifest
	// HistoryMayBeIncomplete means that History may be incomplete: the tool may have written ConfigMap or Secret data that History
	// does not show. That happens, for example, when the data comes from a variable, whose past values are not in git.
	HistoryMayBeIncomplete bool
	// Live holds the cluster's copy of each object in History.
	Live map[Ref]*LiveObject
	// Inputs holds the values that the objects were made from, which may include secrets.
	Inputs Inputs
	// HelmRevision is set for an installed Helm release, and identifies its newest revision.
	HelmRevision *HelmRevision
	// Addon is set for an EKS add-on. The unit's Cluster is nil if no kube context leads to the add-on's cluster.
	Addon *Addon
}

// HelmRevision identifies one revision of a Helm release within its cluster.
type HelmRevision struct {
	Namespace, Name string
	Number          int
}

// UnitKey identifies a unit, and can be used as a map key. A *Unit cannot, because Release.Unit returns a new one on
// each call.
type UnitKey struct {
	Cluster     *Cluster
	ID, Address string
}

// Manifest is one version of the objects that a unit should have in the cluster, such as one Helm revision.
type Manifest struct {
	// Name is what messages call the version, such as "revision 3".
	Name string
	// Created is when the version was written. It comes from the API server's clock where possible, so it can be
	// compared with the creation times of pods.
	Created time.Time
	// Committed is the time of the commit that introduced the version. It is zero unless the version was found in git.
	Committed time.Time
	// First means that the unit did not exist before this version.
	First   bool
	Objects Objects
	// Hooks holds Helm's hook objects. Helm creates them during an install or upgrade, but does not keep them up to
	// date.
	Hooks Objects

	// Applied means that every object was written. Aborted means that the tool stopped before it wrote any. If neither
	// is set, the tool wrote every object except those in Rejected.
	Applied, Aborted bool
	Rejected         []Ref
}

// Tool describes the program that writes a unit's objects: Helm, a Terraform provider or EKS.
type Tool struct {
	// Name is what messages call the tool, such as "Helm". Source tells the user where to make a change that will last,
	// such as "the chart or its values".
	Name, Source string
	// Managers matches the names of the tool's field managers.
	Managers *regexp.Regexp
	// Signature is an annotation that only this tool writes. A field manager that owns the annotation is taken to be
	// the tool, whatever its name.
	Signature string
	// Labels and Annotations are added by the tool to every object, and override those in the manifest.
	Labels, Annotations map[string]string
	// KeepAnnotation is the annotation that, with the value "keep", stops the tool from deleting an object which was
	// removed from the manifest.
	KeepAnnotation string
	// ServerSide means that the tool uses server-side apply. A field that someone patches by hand can then cause a
	// conflict at the next apply.
	ServerSide bool
	// Manager is the field manager that a Terraform resource uses for server-side apply.
	Manager string
	// MissingForceSetting is the setting that the resource would need in order to override such a conflict, such as "force = true".
	// It is empty if the resource already has that setting.
	MissingForceSetting string
}

// Key returns the unit's identity.
func (u *Unit) Key() UnitKey { return UnitKey{Cluster: u.Cluster, ID: u.ID, Address: u.Address} }

// Newest returns the version that the cluster should have. History must not be empty.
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

// Config returns the content of a ConfigMap or Secret among the version's objects or hooks, or nil.
func (m *Manifest) Config(ref Ref) map[string]any {
	if body := m.Objects.Body(ref); body != nil {
		return body
	}
	return m.Hooks.Body(ref)
}

// Wrote reports whether the tool wrote the given object when it applied this version.
func (m *Manifest) Wrote(ref Ref) bool {
	return m.Applied || !m.Aborted && !slices.Contains(m.Rejected, ref)
}

// Manages reports whether the name of a field manager is one of the tool's.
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

// Keeps reports whether the tool would leave an object in the cluster after it is removed from the manifest.
func (t Tool) Keeps(body map[string]any) bool {
	policy := nested.String(body, "metadata", "annotations", t.KeepAnnotation)
	return strings.EqualFold(strings.TrimSpace(policy), "keep")
}

// AllUnits returns every unit, deployed or not. Each call builds new Unit values for the releases.
func (e *Evidence) AllUnits() []*Unit {
	var units []*Unit
	for _, release := range e.Releases {
		units = append(units, release.Unit())
	}
	return append(units, e.Resources...)
}

// Units returns the units that are deployed and could be read, which are those that have a History.
func (e *Evidence) Units() []*Unit {
	return slices.DeleteFunc(e.AllUnits(), func(unit *Unit) bool { return len(unit.History) == 0 })
}
