package evidence

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/nested"
)

// Current is the cluster's copy of a CRD or a hook. Its value is nil when the object does not exist. If rollcall lacks
// permission to read the object, it is left as "not read", with no Problem.
type Current = Fetched[map[string]any]

// CRD is a CustomResourceDefinition in a chart's crds/ directory. Helm creates it at an install, and never upgrades it.
type CRD struct {
	Ref Ref
	// File is the definition's path within the chart.
	File string
	// InDependency means that the file is inside one of the chart's dependencies, so a command cannot refer to it by that
	// path.
	InDependency bool
	// Want is the definition as the chart has it.
	Want map[string]any
	Live Current
}

// KeptHooks holds the hook objects that stay in the cluster after they have run, and so can become out of date.
type KeptHooks struct {
	// Want is the hooks as the chart renders them.
	Want Objects
	// Repeats is Want rendered again with different random numbers and at a different time.
	Repeats []Objects
	Live    map[Ref]Current
}

// objects returns the rendered hooks and the live ones, since either may contain a secret.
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

// DeletedBeforeRun reports whether Helm deletes what is left of a hook before it creates the hook again. It does so by
// default, but never deletes a CRD.
func (o *Object) DeletedBeforeRun() bool {
	policies := o.annotationList("helm.sh/hook-delete-policy")
	return (len(policies) == 0 || slices.Contains(policies, "before-hook-creation")) && o.Body["kind"] != "CustomResourceDefinition"
}

// annotationList returns the items of an annotation whose value is a comma-separated list, in lower case.
func (o *Object) annotationList(name string) []string {
	text := strings.ToLower(nested.String(o.Body, "metadata", "annotations", name))
	return strings.Fields(strings.ReplaceAll(text, ",", " "))
}
