package evidence

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/nested"
)

// Ref identifies a Kubernetes object. It has no API version, because an object is the same at every version.
type Ref struct{ Group, Kind, Namespace, Name string }

// String is KIND/NAMESPACE/NAME, or KIND/NAME for a cluster-scoped object.
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + "/" + r.Name
	}
	return r.Kind + "/" + r.Namespace + "/" + r.Name
}

// Is reports whether the object is of the given API group and kind.
func (r Ref) Is(group, kind string) bool { return r.Group == group && r.Kind == kind }

// Resource returns the object's name in the form that kubectl takes, such as deployment.apps/web.
func (r Ref) Resource() string {
	return strings.TrimSuffix(strings.ToLower(r.Kind)+"."+r.Group, ".") + "/" + r.Name
}

// Object is one Kubernetes object as a chart or a Terraform resource defines it. LiveObject is its counterpart in the
// cluster.
type Object struct {
	APIVersion string
	Body       map[string]any
	// Template is the path of the chart's template that produced the object.
	Template string
	// DuplicateKeys means that the YAML document repeats a key. Helm uses the last occurrence.
	DuplicateKeys bool

	// The remaining fields are set only for an object that a Terraform resource writes directly, without Helm.

	// Partial means that Body holds only some fields of an object that something else creates, as with
	// kubernetes_labels.
	Partial bool
	// Refreshed is set for a resource whose state Terraform overwrites from the cluster on each refresh. Body then has
	// the configured value for each field where that value is certain, and the value in state for the others.
	Refreshed *Refreshed
	// Ignored lists the fields that the resource is configured not to manage.
	Ignored []IgnoredField
	// WriteOnly means that the resource has written data through a write-only argument. Neither state nor Body shows
	// that data.
	WriteOnly bool
	// UID is the object's UID as state records it, or empty if state has none.
	UID string
	// DroppedDocuments names the YAML documents that follow this object in a kubectl_manifest's yaml_body. The provider
	// applies only the first document, and silently drops these.
	DroppedDocuments []string
}

var subchartTemplate = regexp.MustCompile(`^[^/]+/charts/([^/]+)/`)

// Subchart returns the name of the subchart whose template made the object, or "".
func (o *Object) Subchart() string {
	if match := subchartTemplate.FindStringSubmatch(o.Template); match != nil {
		return match[1]
	}
	return ""
}

// Objects is a set of objects, such as everything that a chart renders.
type Objects map[Ref]*Object

// Refs returns the references of all the objects, sorted by kind, namespace and name.
func (o Objects) Refs() []Ref {
	return slices.SortedFunc(maps.Keys(o), func(a, b Ref) int {
		return cmp.Or(
			cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Group, b.Group),
		)
	})
}

// Body returns an object's content, or nil if the set does not have the object.
func (o Objects) Body(ref Ref) map[string]any {
	if object := o[ref]; object != nil {
		return object.Body
	}
	return nil
}

// PodSpec returns the spec in the pod template of a workload or a CronJob, or nil if the object has none.
func PodSpec(body map[string]any) map[string]any {
	if spec := nested.Map(body, "spec", "template", "spec"); spec != nil {
		return spec
	}
	return nested.Map(body, "spec", "jobTemplate", "spec", "template", "spec")
}

// StorageClassOf returns the StorageClass that a PersistentVolumeClaim names. ok is false for a claim with no class, and
// for an object of any other kind.
func StorageClassOf(ref Ref, claim map[string]any) (class Ref, ok bool) {
	name := nested.String(claim, "spec", "storageClassName")
	return Ref{Group: "storage.k8s.io", Kind: "StorageClass", Name: name}, ref.Is("", "PersistentVolumeClaim") && name != ""
}
