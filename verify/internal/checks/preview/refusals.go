package preview

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
)

// refusals reports what would make the apply fail.
func refusals(in Input, o *forecast.Outcome) []*finding.Draft {
	whole := cmp.Or(refusedPlan(o), preventedDestroy(o), blockedDeletion(in, o), noLongerServed(o),
		cannotInstall(in, o), nothingToPatch(in, o))
	if whole != nil {
		return finding.List(whole)
	}
	var drafts []*finding.Draft
	add := func(ref evidence.Ref, found ...*finding.Draft) {
		if d := cmp.Or(found...); d != nil {
			drafts = append(drafts, d.WithObject(ref))
		}
	}
	// The provider sends no request for a resource that has no changes, so an unserved kind would not fail the apply.
	if !o.Unit.WrittenDirectly() || len(o.Objects) > 0 || o.ChangedByCommit {
		for _, ref := range o.Unserved {
			add(ref, unserved(in, o, ref))
		}
	}
	lacking := map[string]bool{}
	for _, object := range o.Objects {
		ref := object.Ref
		switch {
		case slices.Contains(o.Unserved, ref):
		case object.Kind == drift.Added && lacksNamespace(in.Outcomes, o, ref.Namespace):
			if !lacking[ref.Namespace] {
				add(ref, missingNamespace(ref.Namespace))
			}
			lacking[ref.Namespace] = true
		case object.Kind == drift.Added:
			add(ref, alreadyOwned(in, o, ref))
		case o.Deployed()[ref] == nil && o.After[ref] != nil && !o.After[ref].Partial:
			add(ref, alreadyOwned(in, o, ref), immutableChange(o, object))
		default:
			add(ref, immutableChange(o, object), claimCannotGrow(o, object))
		}
	}
	for _, ref := range o.HookRenders.After.Refs() {
		add(ref, hookInTheWay(o, ref))
	}
	return drafts
}

func paths(fields []forecast.Field) string {
	var names []string
	for _, field := range fields {
		names = append(names, field.Path.String())
	}
	return prose.List(names)
}

// immutableChange reports a change to fields that the API server does not allow to change, or returns nil.
func immutableChange(o *forecast.Outcome, object forecast.Object) *finding.Draft {
	if len(object.Immutable) == 0 {
		return nil
	}
	fix := "Revert the change, give the object another name, or delete the object just before the apply."
	switch {
	case object.Ref.Kind == "StatefulSet":
		fix += " kubectl delete --cascade=orphan leaves its pods running."
	case o.Unit.WrittenDirectly() && o.Unit.Resource.Type == "kubectl_manifest":
		fix += " With force_new = true, the provider replaces it by itself."
	}
	return finding.FieldImmutable.New("The API server will refuse to change %s of %s", paths(object.Immutable), object.Ref).
		WithRemedy(fix)
}

// claimCannotGrow reports a claim that the commit enlarges, although the API server will not let it grow. Otherwise it returns
// nil.
func claimCannotGrow(o *forecast.Outcome, object forecast.Object) *finding.Draft {
	live := o.LiveObject(object.Ref).Body
	class, hasClass := evidence.StorageClassOf(object.Ref, live)
	isResized := func(f forecast.Field) bool { return f.Path.String() == "spec.resources.requests.storage" && !f.Unknown }
	if !object.Ref.Is("", "PersistentVolumeClaim") || object.Kind != drift.Changed || !slices.ContainsFunc(object.Fields, isResized) {
		return nil
	}
	const migrate = "leave the size as it is, and copy the data to a new claim."
	switch found := o.LiveObject(class); {
	case nested.String(live, "status", "phase") != "Bound":
		return finding.FieldImmutable.New("%s is not bound, so the API server will refuse to resize it", object.Ref).
			WithRemedy("Wait until it is bound. It has no data yet, so you can also delete it just before the apply.")
	case !hasClass:
		return finding.FieldImmutable.New("%s has no storage class, so the API server will refuse to resize it", object.Ref).
			WithRemedy(prose.Capitalize(migrate))
	case found.Problem != nil:
		return finding.FromProblem(found.Problem)
	case found.Body["allowVolumeExpansion"] != true:
		return finding.FieldImmutable.New("%s does not allow volume expansion, so the API server will refuse to resize %s", class, object.Ref).
			WithRemedy("If its driver can expand volumes, set allowVolumeExpansion: true on the class in an earlier change. Otherwise " + migrate)
	}
	return nil
}

// hookInTheWay reports a hook that Helm cannot create, because an earlier run left an object of its name. Otherwise it
// returns nil.
func hookInTheWay(o *forecast.Outcome, ref evidence.Ref) *finding.Draft {
	live := o.LiveObject(ref)
	switch {
	case o.HookRenders.After[ref].DeletedBeforeRun():
		return nil
	case live.Problem != nil:
		return finding.FromProblem(live.Problem)
	case live.Body == nil:
		return nil
	}
	d := finding.ObjectTaken.New("The hook %s already exists, and Helm will not delete it before it creates it again", ref).
		WithRemedy("Delete it before the apply, or add before-hook-creation to its annotation helm.sh/hook-delete-policy.")
	if nested.Value(live.Body, "spec", "ttlSecondsAfterFinished") != nil {
		d.Verdict = finding.Warn
		d.WithNotes("It has ttlSecondsAfterFinished, so it may be gone by the time of the apply.")
	}
	return d
}

// noLongerServed reports that Helm cannot upgrade or uninstall a release, because it cannot read the manifest that it stored.
// Otherwise it returns nil.
func noLongerServed(o *forecast.Outcome) *finding.Draft {
	if len(o.NoLongerServed) == 0 {
		return nil
	}
	ref := o.NoLongerServed[0]
	return finding.KindNotServed.New(
		"Helm's stored manifest has %s at %s, which the cluster no longer serves, so Helm will refuse the release",
		ref, o.LastApplied()[ref].APIVersion).WithObject(ref).
		WithRemedy("Before the apply, rewrite the stored manifest with the plugin mapkubeapis, or install the missing CRD again.")
}

// conflicts reports whether a resource uses server-side apply without forcing conflicts.
func conflicts(o *forecast.Outcome) bool {
	return o.Unit.WrittenDirectly() && o.Unit.Tool.MissingForceSetting != ""
}

// unserved reports an object whose kind or API version the cluster does not serve. It returns nil if the same apply
// installs the CRD early enough.
func unserved(in Input, o *forecast.Outcome, ref evidence.Ref) *finding.Draft {
	apiVersion := cmp.Or(o.After[ref], o.HookRenders.After[ref]).APIVersion
	defines := func(crd map[string]any) bool {
		return nested.String(crd, "spec", "names", "kind") == ref.Kind &&
			slices.ContainsFunc(nested.List(crd, "spec", "versions"), func(version any) bool {
				return nested.String(crd, "spec", "group")+"/"+nested.String(version, "name") == apiVersion
			})
	}
	// kubernetes_manifest fetches the kind's schema at plan time, so a CRD from the same apply comes too late.
	neededAtPlan := o.Unit.WrittenDirectly() && o.Unit.Resource.Type == "kubernetes_manifest"
	mayBeInstalled := false
	for _, other := range in.Outcomes {
		isSame := other.Unit == o.Unit
		inCRDs := installs(other) && slices.ContainsFunc(other.CRDs, func(crd evidence.CRD) bool { return defines(crd.Want) })
		// Helm reads a hook only when it is about to run it, which may be after it has applied the manifest.
		inManifest := (!isSame || o.After[ref] == nil) && slices.ContainsFunc(other.After.Refs(), func(at evidence.Ref) bool {
			return defines(other.After.Body(at))
		})
		if (inCRDs || inManifest) && !neededAtPlan {
			return nil
		}
		mayBeInstalled = mayBeInstalled || len(other.NotPreviewed) > 0 && !neededAtPlan
	}
	d := finding.KindNotServed.New("The cluster does not serve %s at %s", ref.Kind, apiVersion).
		WithRemedy("Correct the API version, or install the CRD in an earlier change. " +
			"`kubectl api-resources` lists what is served.")
	// A resource that could not be previewed may install the CRD, as some operators do once they run.
	if mayBeInstalled {
		d.Verdict = finding.Warn
		d.WithNotes("A resource that could not be previewed may install the CRD.")
	}
	return d
}

// alreadyOwned reports an object that a resource is about to create, although another resource declares it or it
// already exists in the cluster. It returns nil if the resource may adopt the object.
func alreadyOwned(in Input, o *forecast.Outcome, ref evidence.Ref) *finding.Draft {
	if o.Deployed()[ref] != nil {
		return nil
	}
	for _, other := range in.declaredBy[placed{o.Unit.Cluster, ref}] {
		if theirs := other.After[ref]; other.Unit != o.Unit && theirs != nil && !theirs.Partial {
			return finding.ObjectTaken.New("%s is also declared by %s", ref, other.Unit.Address).
				WithRemedy("Declare it in only one of them.")
		}
	}
	live := o.LiveObject(ref)
	owner := live.Release()
	inOtherRelease := owner != "" && owner != o.Unit.ID
	switch {
	case live.Body == nil, owner == o.Unit.ID, o.Adopts && (!o.Unit.WrittenDirectly() || !inOtherRelease):
		return nil
	case inOtherRelease:
		return finding.ObjectTaken.New("%s belongs to the release %s", ref, owner).
			WithRemedy("Give it another name. To move it, take it out of that release in an earlier change.")
	case o.Unit.WrittenDirectly():
		return finding.ObjectTaken.New("%s already exists, so creating it will fail", ref).
			WithRemedy("Import it with an import block, or give it another name.")
	}
	return finding.ObjectTaken.New("%s already exists and belongs to no release, so Helm will refuse it", ref).
		WithRemedy("Give it another name, delete it first, or give the release take_ownership = true.")
}
