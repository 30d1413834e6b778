package effect

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/checks"
)

// describeResource is describe for a resource that is not a Helm release.
func describeResource(in checks.Input, declared *evidence.ConfiguredResource) Release {
	r, c := begin(in, declared)
	switch whole := slices.IndexFunc(declared.Changes, func(c evidence.Change) bool { return c.Whole() }); {
	case whole >= 0:
		r.describeWhole(in, c, declared.Changes[whole])
		return r.withStatusOfParts()
	case declared.Object == nil:
		r.listInputs(c)
	case len(declared.Changes) > 0:
		r.Parts = c.compare(evidence.Renders{Before: c.objectsOf(declared.Object.Before), After: c.objectsOf(declared.Object.After)})
		for i := range r.Parts {
			// Only the unit knows where its secrets went.
			r.Parts[i].Sensitive = r.Parts[i].Sensitive || c.unit == nil
		}
		if len(r.Parts) == 0 && slices.ContainsFunc(declared.Changes, func(c evidence.Change) bool { return !c.InState }) {
			r.Status = NotLive
		}
	}
	r.noteUnevaluated()
	return r.withStatusOfParts()
}

// objectsOf names a version of a resource's object. Only the cluster knows whether its kind has namespaces.
func (c cluster) objectsOf(body map[string]any) evidence.Objects {
	if body == nil {
		return nil
	}
	apiVersion := nested.String(body, "apiVersion")
	kind := schema.FromAPIVersionAndKind(apiVersion, nested.String(body, "kind"))
	ref := evidence.Ref{
		Group: kind.Group, Kind: kind.Kind,
		Namespace: nested.String(body, "metadata", "namespace"), Name: nested.String(body, "metadata", "name"),
	}
	if c.unit != nil {
		switch own, _ := c.unit.SoleObject(); {
		case !own.Is(ref.Group, ref.Kind):
		case own.Namespace == "":
			ref.Namespace = ""
		default:
			ref.Namespace = cmp.Or(ref.Namespace, "default")
		}
	}
	return evidence.Objects{ref: {APIVersion: apiVersion, Body: body}}
}
