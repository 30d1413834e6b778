package evidence

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/nested"
)

// Ref names an object, whichever API version it is read at.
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

// Resource is the object's name for kubectl.
func (r Ref) Resource() string {
	return strings.TrimSuffix(strings.ToLower(r.Kind)+"."+r.Group, ".") + "/" + r.Name
}

// Object is one document of a manifest.
type Object struct {
	APIVersion string
	Body       map[string]any
	// Template is the chart file that made it.
	Template string
	// DuplicateKeys means that the document repeats a key, of which Helm keeps the last.
	DuplicateKeys bool

	// The rest is only for an object that Terraform writes itself.

	// Partial means that Body has only some keys of an object that something else makes.
	Partial bool
	// Refreshed is set when state is a copy of the cluster. Body then has the configuration's values
	// where those are certain, and state's for the rest.
	Refreshed *Refreshed
	Ignored   []IgnoredField
	// WriteOnly means that the resource has written data which neither state nor Body shows.
	WriteOnly bool
	// UID is the one that state has, if it has one.
	UID string
	// Unapplied names the documents that follow it in one text, and that the provider never reads.
	Unapplied []string
}

var subchartTemplate = regexp.MustCompile(`^[^/]+/charts/([^/]+)/`)

// Subchart returns the name of the subchart whose template made the object, or "".
func (o *Object) Subchart() string {
	if match := subchartTemplate.FindStringSubmatch(o.Template); match != nil {
		return match[1]
	}
	return ""
}

// Objects is a manifest.
type Objects map[Ref]*Object

// Refs returns the manifest's objects in a fixed order.
func (o Objects) Refs() []Ref {
	return slices.SortedFunc(maps.Keys(o), func(a, b Ref) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
	})
}

// Body returns an object's content, or nil when the manifest lacks it.
func (o Objects) Body(ref Ref) map[string]any {
	if object := o[ref]; object != nil {
		return object.Body
	}
	return nil
}

// PodSpec returns the pod template's spec of a workload, or nil.
func PodSpec(body map[string]any) map[string]any {
	if spec := nested.Map(body, "spec", "template", "spec"); spec != nil {
		return spec
	}
	return nested.Map(body, "spec", "jobTemplate", "spec", "template", "spec")
}
