package preview

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
)

// isAbsent reports whether an object was looked for in the cluster, and is not there.
func isAbsent(o *forecast.Outcome, ref evidence.Ref) bool {
	live := o.Live[ref]
	return live != nil && live.Body == nil && live.Problem == nil
}

// lacksNamespace reports whether a namespace is known not to exist, and none of some outcomes could create it.
func lacksNamespace(creators []*forecast.Outcome, o *forecast.Outcome, name string) bool {
	ref := evidence.Ref{Kind: "Namespace", Name: name}
	return isAbsent(o, ref) && !slices.ContainsFunc(creators, func(other *forecast.Outcome) bool {
		isItsOwn := other.MakesNamespace && other.InstallsInto == name
		return isItsOwn || other.After[ref] != nil || other.HookRenders.After[ref] != nil || len(other.NotPreviewed) > 0
	})
}

func missingNamespace(name string) *finding.Draft {
	return finding.ApplyRefused.New("The namespace %s does not exist, and nothing in the commit creates it", name).
		WithRemedy("Declare the namespace, or give a release create_namespace = true.")
}

// others returns the outcomes of the other resources.
func others(in Input, o *forecast.Outcome) []*forecast.Outcome {
	return slices.DeleteFunc(slices.Clone(in.Outcomes), func(other *forecast.Outcome) bool { return other.Unit == o.Unit })
}

// cannotInstall reports an install that will fail over the release's own namespace, or returns nil. Helm stores the release
// there before it creates any of the chart's objects.
func cannotInstall(in Input, o *forecast.Outcome) *finding.Draft {
	ref := evidence.Ref{Kind: "Namespace", Name: o.InstallsInto}
	switch {
	case !isAbsent(o, ref), !lacksNamespace(others(in, o), o, ref.Name):
	case o.After[ref] != nil && !o.PostRendered:
		return finding.ApplyRefused.New("Helm cannot install a chart into the namespace %s, which the chart itself creates", ref.Name).
			WithObject(ref).WithRemedy("Leave the Namespace out of the chart, and give the release create_namespace = true.")
	case !o.MakesNamespace:
		return missingNamespace(ref.Name).WithObject(ref)
	}
	return nil
}

// nothingToPatch reports a new resource such as kubernetes_labels whose object does not exist, or returns nil. If the apply
// creates anything at all, a controller may make the object from that.
func nothingToPatch(in Input, o *forecast.Outcome) *finding.Draft {
	mayCreate := func(other *forecast.Outcome) bool {
		return len(other.NotPreviewed)+len(other.Hooks) > 0 ||
			slices.ContainsFunc(other.Objects, func(object forecast.Object) bool { return object.Kind == drift.Added })
	}
	for ref, object := range o.After {
		if object.Partial && o.Action == evidence.Create && isAbsent(o, ref) && !slices.ContainsFunc(others(in, o), mayCreate) {
			return finding.ApplyRefused.New("%s does not exist, and this resource can only change an object that does", ref).
				WithObject(ref).WithRemedy("Correct its name or its namespace, or create it first.")
		}
	}
	return nil
}
