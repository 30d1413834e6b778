package live

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// When someone edits a field of an add-on, EKS stops being the field's manager. A changed field therefore looks the
// same as an added one: EKS owns neither. The code in this file tells the two apart.

var (
	// essentialFields are fields that EKS must have set if it owns their parent. For example, every container has an
	// image.
	essentialFields = parsePaths(
		"spec.selector", "spec.template.spec.*.*.image",
		"spec.template.spec.*.*.env.*.value", "spec.template.spec.*.*.env.*.valueFrom",
	)
	// usualFields are assumed to have been set by EKS, unless the pod template that EKS wrote shows otherwise.
	usualFields = parsePaths("spec.template.spec.*.*.command", "spec.template.spec.*.*.args")

	podSpec      = fieldpath.MustParse("spec.template.spec")
	replicaCount = fieldpath.MustParse("spec.replicas")
	dataKey      = fieldpath.MustParse("data.*")
)

func parsePaths(texts ...string) (paths []fieldpath.Path) {
	for _, text := range texts {
		paths = append(paths, fieldpath.MustParse(text))
	}
	return paths
}

func anyCovers(paths []fieldpath.Path, path fieldpath.Path) bool {
	return slices.ContainsFunc(paths, func(each fieldpath.Path) bool { return each.Covers(path) })
}

// addonDrift is a drift on an add-on's object, together with how certain its cause is.
type addonDrift struct {
	drift.Drift
	// takenFromEKS means that EKS had set the field before someone changed it. It is set even if the drift is exempt.
	takenFromEKS bool
	// uncertain means that the classification may be wrong: what looks like an addition may be a change to a value of
	// EKS's, and what looks like a change may only have undone an earlier edit.
	uncertain bool
}

// addonObject is one object of an add-on.
type addonObject struct {
	object
	// live is the object in the cluster, and owned is the part of it that EKS still owns.
	owned, live map[string]any
	// ownedByEKS means that EKS owns at least one field. written is when EKS last changed a field. It is zero if EKS
	// only took over values that were already there.
	ownedByEKS bool
	written    time.Time
	// foreign holds the outermost fields that EKS does not own.
	foreign []drift.Difference

	// hasRevision means that the workload's rollout history still has the pod template as EKS last wrote it. sinceEKS
	// then holds the changes made to that template since. pristine means that it is the workload's first template, so
	// that nobody had edited the workload before EKS wrote it.
	hasRevision, pristine bool
	sinceEKS              []drift.Difference
}

// newAddonObject works out which fields EKS owns, and looks in the rollout history for the pod template that EKS wrote.
func newAddonObject(o object) addonObject {
	live := o.unit.Live[o.ref]
	a := addonObject{object: o, owned: o.unit.Newest().Objects.Body(o.ref), live: live.Body}
	for _, writer := range writers.Of(a.live, o.unit.Tool) {
		if writer.Role == writers.Tool {
			a.ownedByEKS, a.written = true, checks.Latest(a.written, writer.Time)
		}
	}
	a.foreign = drift.Objects(drift.Comparable(o.ref, a.owned), drift.Comparable(o.ref, a.live), live.Schema)
	compare := func(want, got any) []drift.Difference {
		inObject := func(template any) map[string]any { return map[string]any{"spec": map[string]any{"template": template}} }
		return drift.Objects(inObject(want), inObject(got), live.Schema)
	}
	lacksEKSField := func(d drift.Difference) bool { return d.Kind != drift.Added }
	for _, r := range revisionsSince(live.Workload, a.written) {
		if !slices.ContainsFunc(compare(nested.Value(a.owned, "spec", "template"), r.template), lacksEKSField) {
			a.hasRevision, a.pristine = true, r.first
			a.sinceEKS = compare(r.template, nested.Value(a.live, "spec", "template"))
			break
		}
	}
	return a
}

// drifts returns the changes that anyone other than EKS has made to the object.
func (a addonObject) drifts() []addonDrift {
	var found []addonDrift
	for _, d := range drift.Live(a.unit, a.ref, a.in.State.PartialResources) {
		each := a.classify(d)
		if reason := a.exemption(d); reason != "" && d.Cause != drift.Exempt {
			each.Cause, each.Reason = drift.Exempt, reason
		}
		found = append(found, each)
	}
	// The rollout history reveals two more kinds of edit: a removed field, which leaves no field manager behind, and a
	// field set to its default value, which looks the same as an unset field.
	for _, d := range a.sinceEKS {
		explained := slices.ContainsFunc(found, func(other addonDrift) bool { return other.Path.Covers(d.Path) })
		if d.Kind != drift.Added && podSpec.Covers(d.Path) && !explained {
			// Unless the template was pristine, the user may only have removed a field that they had added earlier.
			edit := drift.Drift{Difference: d, Cause: drift.Edited}
			found = append(found, addonDrift{Drift: edit, takenFromEKS: true, uncertain: !a.pristine})
		}
	}
	return found
}

// classify decides whether a field that EKS does not own was added, or was set by EKS and then changed.
func (a addonObject) classify(d drift.Drift) addonDrift {
	found := addonDrift{Drift: d, takenFromEKS: d.Kind != drift.Added}
	if found.takenFromEKS || d.Cause == drift.Labelled || a.inForeignItem(d.Path) {
		return found
	}
	within := slices.DeleteFunc(slices.Clone(a.sinceEKS), func(since drift.Difference) bool { return !d.Path.Covers(since.Path) })
	isNew := slices.ContainsFunc(a.sinceEKS, func(since drift.Difference) bool {
		return since.Kind == drift.Added && since.Path.Covers(d.Path)
	})
	switch {
	case anyCovers(essentialFields, d.Path):
		found.takenFromEKS = true
		// After `kubectl rollout undo`, for example, the field has EKS's value again although EKS does not own it.
		found.uncertain = a.hasRevision && len(within) == 0 && !isNew && a.pristine
	case isNew:
	case len(within) > 0, anyCovers(usualFields, d.Path):
		found.takenFromEKS = true
	case replicaCount.Covers(d.Path):
		found.takenFromEKS, found.uncertain = d.Got == int64(0), d.Got != int64(0)
	case dataKey.Covers(d.Path) && len(nested.Map(a.owned, "data")) == 0:
		// EKS never creates an empty ConfigMap, so if it owns no key, someone has overwritten its keys.
		found.takenFromEKS = true
	default:
		found.uncertain = true
	}
	if found.takenFromEKS && d.Cause != drift.Exempt {
		found.Cause = drift.Edited
		if len(within) == 1 && within[0].Kind == drift.Changed {
			found.Difference = within[0]
		} else {
			found.Kind = drift.Changed
		}
	}
	return found
}

// inForeignItem reports whether a path leads to or into a list item that someone else added, such as an extra
// container. If EKS had created the item, it would still own the item's key, even after an edit.
func (a addonObject) inForeignItem(path fieldpath.Path) bool {
	isItem := func(step fieldpath.Step) bool { return step.Kind == fieldpath.Item }
	return slices.ContainsFunc(a.foreign, func(outer drift.Difference) bool {
		return outer.Path.Covers(path) && slices.ContainsFunc(path[len(outer.Path)-1:], isItem)
	})
}

// installerNames are the field managers under which a new EKS cluster installs its default, self-managed add-ons.
var installerNames = []string{"kubectl", "kubectl-client-side-apply", "kubectl-create", "before-first-apply"}

// exemption returns the reason why a drift on an add-on's object is expected, or "" if it is not.
func (a addonObject) exemption(d drift.Drift) string {
	if replicaCount.Covers(d.Path) && a.unit.Addon.Autoscaled() && d.Got != int64(0) {
		return "EKS sets the replicas"
	}
	for _, other := range a.in.Deployed {
		declared := other.Newest().Objects.Body(a.ref)
		if other.Addon != nil || other.Cluster != a.unit.Cluster || declared == nil {
			continue
		}
		undeclared := drift.Objects(drift.Comparable(a.ref, declared), drift.Comparable(a.ref, a.live), a.unit.Live[a.ref].Schema)
		if !slices.ContainsFunc(undeclared, func(u drift.Difference) bool { return u.Kind == drift.Added && u.Path.Covers(d.Path) }) {
			return other.ID + " declares it"
		}
	}
	created, _ := time.Parse(time.RFC3339, nested.String(a.live, "metadata", "creationTimestamp"))
	atCreation := !d.Time.IsZero() && d.Time.Sub(created).Abs() <= time.Second
	beforeEKS := a.written.IsZero() || !a.written.Before(d.Time)
	if slices.Contains(installerNames, d.Manager) && atCreation && beforeEKS {
		return "the object was created with it, before EKS took the object over"
	}
	return ""
}
