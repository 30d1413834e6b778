package effect

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/checks"
)

// describeResource returns what the commit did to a resource that is not a Helm release.
func describeResource(in checks.Input, configured *evidence.ConfiguredResource) Release {
	r, c := newRelease(in, configured)
	whole := slices.IndexFunc(configured.Changes, evidence.Change.IsWholeResource)
	switch {
	case whole >= 0:
		r.describeWhole(in, c, configured.Changes[whole])
		return r.complete(in, c)
	case configured.Object == nil:
		r.listInputs(c)
	case len(configured.Changes) > 0:
		r.Parts = c.compare(evidence.Renders{Before: c.objectsOf(configured.Object.Before), After: c.objectsOf(configured.Object.After)})
		for i := range r.Parts {
			// Without the unit, rollcall cannot tell which fields hold secrets, so it hides them all.
			r.Parts[i].Sensitive = r.Parts[i].Sensitive || c.unit == nil
		}
		if len(r.Parts) == 0 && slices.ContainsFunc(configured.Changes, func(c evidence.Change) bool { return !c.InState }) {
			r.Status = NotLive
		}
	}
	r.noteUnevaluated()
	return r.complete(in, c)
}

// objectsOf wraps one version of a resource's object in a manifest. The body does not say whether its kind is namespaced,
// so objectsOf takes that from the deployed unit.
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
		deployed, _ := c.unit.SoleObject()
		switch {
		case !deployed.Is(ref.Group, ref.Kind):
		case deployed.Namespace == "":
			ref.Namespace = ""
		default:
			ref.Namespace = cmp.Or(ref.Namespace, "default")
		}
	}
	return evidence.Objects{ref: {APIVersion: apiVersion, Body: body}}
}
