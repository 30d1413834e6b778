package evidence

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/nested"
)

// Current is an object as the cluster has it. Its value is nil when the object does not exist.
// Without the right to read it, it is not read and has no problem.
type Current = Fetched[map[string]any]

// CRD is a definition in a chart's crds/, which Helm creates at an install and never changes.
type CRD struct {
	Ref Ref
	// File is its path within the chart. Packed means that it lies in a dependency, and not at that path.
	File   string
	Packed bool
	Want   map[string]any
	Live   Current
}

// KeptHooks are hook objects that stay in the cluster after they have run, and may be out of date.
type KeptHooks struct {
	// Want is what the chart renders now. Twins repeat it with other random numbers and another time.
	Want    Objects
	Repeats []Objects
	Live    map[Ref]Current
}

// objects returns everything that may hold a secret.
func (h KeptHooks) objects() []Objects {
	if len(h.Want) == 0 {
		return nil
	}
	live := Objects{}
	for ref, current := range h.Live {
		live[ref] = &Object{Body: current.Value}
	}
	return []Objects{h.Want, live}
}

// RunsOn reports whether an object is a hook that Helm runs before or after an operation, such as "install".
func (o *Object) RunsOn(operation string) bool {
	events := o.annotationList("helm.sh/hook")
	return slices.Contains(events, "pre-"+operation) || slices.Contains(events, "post-"+operation)
}

// DeletedAfterRun reports whether Helm deletes a hook once it has succeeded.
func (o *Object) DeletedAfterRun() bool {
	return slices.Contains(o.annotationList("helm.sh/hook-delete-policy"), "hook-succeeded")
}

func (o *Object) annotationList(name string) []string {
	text := strings.ToLower(nested.String(o.Body, "metadata", "annotations", name))
	return strings.Fields(strings.ReplaceAll(text, ",", " "))
}
