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

// An edit takes its field from EKS, so a changed field looks like an added one. This file tells them apart.

var (
	// essentialFields are those that EKS must have set, if it owns what holds them.
	essentialFields = parsePaths(
		"spec.selector", "spec.template.spec.*.*.image",
		"spec.template.spec.*.*.env.*.value", "spec.template.spec.*.*.env.*.valueFrom",
	)
	// usualFields are taken to be EKS's, unless its own revision shows otherwise.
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

// addonDrift is a drift on an add-on's object, with how sure we are of its cause.
type addonDrift struct {
	drift.Drift
	// taken means that EKS had set the field, even if the drift is exempt.
	taken bool
	// doubtful means that it may be of the other kind: an addition a change, or a change harmless.
	doubtful bool
}

// addonObject is one object of an add-on. Its declared body is the fields that EKS still owns.
type addonObject struct {
	object
	owned, live map[string]any
	// signed means that EKS owns some field. written is when it last changed one, and is zero if it
	// only took over what was there.
	signed  bool
	written time.Time
	// foreign holds the outermost fields that EKS does not own.
	foreign []drift.Difference

	// hasRevision means that a workload's history has the pod template as EKS last left it, and
	// sinceEKS is then what has changed. pristine means that nobody had written it before EKS.
	hasRevision, pristine bool
	sinceEKS              []drift.Difference
}

func newAddonObject(o object) addonObject {
	live := o.unit.Live[o.ref]
	a := addonObject{object: o, owned: o.unit.Newest().Objects.Body(o.ref), live: live.Body}
	for _, writer := range writers.Of(a.live, o.unit.Tool) {
		if writer.Role == writers.Tool {
			a.signed, a.written = true, checks.Latest(a.written, writer.Time)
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

// drifts returns what others have done to the object.
func (a addonObject) drifts() []addonDrift {
	var found []addonDrift
	for _, d := range drift.Live(a.unit, a.ref, a.in.State.PartialResources) {
		each := a.classify(d)
		if reason := a.exemption(d); reason != "" && d.Cause != drift.Exempt {
			each.Cause, each.Reason = drift.Exempt, reason
		}
		found = append(found, each)
	}
	// A removal leaves no field manager, and a change to the default value looks like no value.
	for _, d := range a.sinceEKS {
		explained := slices.ContainsFunc(found, func(other addonDrift) bool { return other.Path.Covers(d.Path) })
		if d.Kind != drift.Added && podSpec.Covers(d.Path) && !explained {
			// Someone may have removed what they had added themselves.
			found = append(found, addonDrift{Drift: drift.Drift{Difference: d, Cause: drift.Edited}, taken: true, doubtful: !a.pristine})
		}
	}
	return found
}

// classify turns an addition into a change if EKS had set the field.
func (a addonObject) classify(d drift.Drift) addonDrift {
	found := addonDrift{Drift: d, taken: d.Kind != drift.Added}
	if found.taken || d.Cause == drift.Labelled || a.inForeignItem(d.Path) {
		return found
	}
	within := slices.DeleteFunc(slices.Clone(a.sinceEKS), func(since drift.Difference) bool { return !d.Path.Covers(since.Path) })
	isNew := slices.ContainsFunc(a.sinceEKS, func(since drift.Difference) bool {
		return since.Kind == drift.Added && since.Path.Covers(d.Path)
	})
	switch {
	case anyCovers(essentialFields, d.Path):
		found.taken = true
		// As after `kubectl rollout undo`: the value is back, and EKS does not own it.
		found.doubtful = a.hasRevision && len(within) == 0 && !isNew && a.pristine
	case isNew:
	case len(within) > 0, anyCovers(usualFields, d.Path):
		found.taken = true
	case replicaCount.Covers(d.Path):
		found.taken, found.doubtful = d.Got == int64(0), d.Got != int64(0)
	case dataKey.Covers(d.Path) && len(nested.Map(a.owned, "data")) == 0:
		// EKS does not make a ConfigMap with no data.
		found.taken = true
	default:
		found.doubtful = true
	}
	if found.taken && d.Cause != drift.Exempt {
		found.Cause = drift.Edited
		if len(within) == 1 && within[0].Kind == drift.Changed {
			found.Difference = within[0]
		} else {
			found.Kind = drift.Changed
		}
	}
	return found
}

// inForeignItem reports whether a field is, or is in, an item that EKS does not have in a keyed list.
// EKS would still own the item's key.
func (a addonObject) inForeignItem(path fieldpath.Path) bool {
	isItem := func(step fieldpath.Step) bool { return step.Kind == fieldpath.Item }
	return slices.ContainsFunc(a.foreign, func(outer drift.Difference) bool {
		return outer.Path.Covers(path) && slices.ContainsFunc(path[len(outer.Path)-1:], isItem)
	})
}

// installerNames are the managers with which a new EKS cluster gets its self-managed add-ons.
var installerNames = []string{"kubectl", "kubectl-client-side-apply", "kubectl-create", "before-first-apply"}

// exemption says why a drift is not for the add-on to answer for, or is empty.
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
