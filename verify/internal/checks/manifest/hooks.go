package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// judgeHooks compares the objects that hooks have left in the cluster with what the chart renders now.
func judgeHooks(release *evidence.Release) (drafts []*finding.Draft, notes []string) {
	hooks := release.Render.Hooks
	for _, ref := range hooks.Want.Refs() {
		live := hooks.Live[ref]
		changes := staleFields(release, ref)
		canTellRandom := slices.ContainsFunc(hooks.Repeats, func(repeat evidence.Objects) bool { return repeat[ref] != nil })
		switch {
		case live.Problem != nil:
			drafts = append(drafts, finding.FromProblem(live.Problem).WithObject(ref))
		case !live.Done:
			notes = append(notes, "rollcall lacks permission to get the hook "+ref.String()+", so it was not compared.")
		case len(changes) == 0:
		case !canTellRandom:
			notes = append(notes, "The hook "+ref.String()+" differs from what Helm last rendered, possibly in random values. "+
				"rollcall needs the chart's source to tell.")
		case servesOnlyHooks(release.Newest(), ref):
			notes = append(notes, "The hook "+ref.String()+" is out of date, but only other hooks use it.")
		default:
			drafts = append(drafts, finding.HookOutdated.New(
				"%s is a Helm hook that still has its original content, but the chart now renders it differently", ref).
				WithObject(ref).WithDifferences(changes).WithRemedy(updateHook(release, ref, changes)...))
		}
	}
	return drafts, notes
}

// staleFields returns the fields in which a hook's live object differs from the current render because the chart or its
// values have changed. It leaves out random fields, and fields that others have changed.
func staleFields(release *evidence.Release, ref evidence.Ref) []drift.Difference {
	hooks := release.Render.Hooks
	want, live := hooks.Want[ref], hooks.Live[ref].Value
	against := func(body map[string]any) []drift.Difference {
		if body == nil {
			return nil
		}
		return drift.Objects(contentOf(ref, want.Body), contentOf(ref, body), schema.Builtin(want.APIVersion, ref.Kind))
	}
	var random, earlier []drift.Difference
	for _, repeat := range hooks.Repeats {
		random = append(random, against(repeat.Body(ref))...)
	}
	installKnown := false
	for _, revision := range release.Revisions {
		earlier = append(earlier, against(revision.Hooks.Body(ref))...)
		installKnown = installKnown || revision.Install && revision.Hooks[ref] != nil
	}
	// Helm may have pruned the revision that installed the hook. If only Helm has written the live object, the object
	// itself still shows what it was created with.
	asCreated := !installKnown && !writtenByOthers(release, live)
	return slices.DeleteFunc(against(live), func(change drift.Difference) bool {
		chartChanged := slices.ContainsFunc(earlier, func(d drift.Difference) bool { return d.Overlaps(change.Path) })
		// The API server and controllers add fields, and fill those that a chart leaves blank.
		declared := change.Kind != drift.Added && change.Want != ""
		stale := chartChanged || asCreated && declared
		return !stale || drift.Volatile(change, random)
	})
}

// contentOf returns the part of a hook's object that is compared. It leaves out labels, which often contain the chart's
// version, and Helm's own annotations.
func contentOf(ref evidence.Ref, body map[string]any) map[string]any {
	content := drift.Comparable(ref, body)
	annotations := map[string]any{}
	maps.Copy(annotations, nested.Map(body, "metadata", "annotations"))
	maps.DeleteFunc(annotations, func(name string, _ any) bool { return strings.Contains(name, "helm.sh/") })
	content["metadata"] = map[string]any{"annotations": annotations}
	return content
}

// writtenByOthers reports whether any field manager other than Helm has written an object, not counting its
// subresources.
func writtenByOthers(release *evidence.Release, live map[string]any) bool {
	tool := release.Unit().Tool
	return slices.ContainsFunc(nested.List(live, "metadata", "managedFields"), func(entry any) bool {
		return nested.Value(entry, "subresource") == nil && !tool.Manages(nested.String(entry, "manager"))
	})
}

// servesOnlyHooks reports whether the spec of some hook refers to an object by name, and no spec in the release's
// manifest does.
func servesOnlyHooks(revision *evidence.Revision, ref evidence.Ref) bool {
	refersTo := func(objects evidence.Objects) bool {
		for _, object := range objects {
			if slices.Contains(slices.Collect(nested.Strings(object.Body["spec"])), ref.Name) {
				return true
			}
		}
		return false
	}
	return refersTo(revision.Hooks) && !refersTo(revision.Objects)
}

// updateHook returns the remedy for a hook's object that is out of date.
func updateHook(release *evidence.Release, ref evidence.Ref, changes []drift.Difference) []string {
	if release.Render.Hooks.Want[ref].RunsOn("upgrade") {
		return []string{remedy.Upgrade(release, "Helm writes it again only in an upgrade. "+
			"Raise the chart's version or change any value, and apply.")}
	}
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path.String())
	}
	return []string{
		"Helm writes it only at an install. Set " + prose.List(paths) +
			" in the object by hand, and restart the pods that read it.",
		remedy.Upgrade(release, "Or add pre-upgrade to its helm.sh/hook annotation, under a new chart version. "+
			"Helm then recreates it in every upgrade, with new values for whatever the chart generates in it."),
	}
}
