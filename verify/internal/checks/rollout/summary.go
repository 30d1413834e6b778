package rollout

import (
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/tolerations"
)

// rolledOut returns the passing finding for a unit, with notes on anything that was unusual or not verified.
func rolledOut(in checks.Input, unit *evidence.Unit, workloads []*workload, unverified []finding.Exemption) *finding.Draft {
	d := finding.RolledOut.New("%s", summarize(in, unit, workloads))
	d.Exemptions = unverified
	for _, w := range workloads {
		d.WithNotes(caveats(w)...).WithNotes(restartNote(w)...)
	}
	d.WithNotes(unsettledNote(workloads)...)
	if len(unverified) == 1 {
		d.WithNotes(fmt.Sprintf("The readiness of %s is not verified: %s.", unverified[0].Object, unverified[0].Reason))
	} else if len(unverified) > 1 {
		d.WithNotes(fmt.Sprintf("The readiness of %d objects is not verified; --verbose says why.", len(unverified)))
	}
	newest := unit.Newest()
	if before := unit.Before(newest); before != nil {
		for _, ref := range newest.Objects.Refs() {
			if earlier := before.Objects[ref]; earlier != nil && earlier != newest.Objects[ref] {
				d.WithNotes(tolerations.NoEffectNotes(unit.Cluster, newest.Objects.Body(ref), earlier.Body)...)
			}
		}
	}
	return d
}

// caveats says why a workload that passed has fewer ready pods than one would expect.
func caveats(w *workload) []string {
	switch {
	case w.job != nil && ptr.Deref(w.job.Spec.Suspend, false) && jobResult(w.job) == nil:
		return []string{fmt.Sprintf("%s is suspended, so it has not run.", w.ref)}
	case w.ref.Kind == "DaemonSet" && w.wanted == 0:
		return []string{fmt.Sprintf("%s matches no node, so it runs no pod.", w.ref)}
	case w.job == nil && w.wanted == 0:
		return []string{fmt.Sprintf("%s is scaled to zero, so it runs no pod.", w.ref)}
	case w.availablePods() < w.wanted:
		return []string{fmt.Sprintf("%s has rolled out and is scaling up: %s.", w.ref, w.state())}
	}
	return nil
}

// summarize says what the unit's newest version did, as in "revision 3 replaced 2 pods, 5m ago".
func summarize(in checks.Input, unit *evidence.Unit, workloads []*workload) string {
	newest := unit.Newest()
	before := unit.Before(newest)
	pods := 0
	for _, w := range workloads {
		if before == nil || mayReplacePods(unit, newest, before, w.declared) {
			pods += countPods(w.current, func(pod *corev1.Pod) bool {
				return !pod.CreationTimestamp.Time.Before(newest.Created)
			})
		}
	}
	var did string
	switch {
	case newest.First && pods > 0:
		// A reinstall erases the history, so it looks the same as a first install.
		did = "started or replaced " + prose.Count(pods, "pod")
	case newest.First:
		did = "installed " + prose.Count(len(newest.Objects), "object")
	case pods > 0:
		did = "replaced " + prose.Count(pods, "pod")
	case before == nil:
		did = "replaced no pods"
	default:
		changed := changedObjects(unit, newest, before)
		if changed == 0 {
			return newest.Name + " changed nothing"
		}
		did = "changed " + prose.Count(changed, "object") + " and no pods"
		if resized := resizes(newest, before); len(resized) > 0 {
			did = "scaled " + prose.List(resized)
			if others := changed - len(resized); others > 0 {
				did += ", and changed " + prose.Count(others, "other object")
			}
		}
	}
	return fmt.Sprintf("%s %s, %s", newest.Name, did, in.Ago(newest.Created))
}

// resizes describes each object whose spec.replicas differs between two versions.
func resizes(version, before *evidence.Manifest) (resized []string) {
	size := func(of *evidence.Manifest, ref evidence.Ref) string {
		if replicas := nested.Value(of.Objects.Body(ref), "spec", "replicas"); replicas != nil {
			return fmt.Sprint(replicas)
		}
		return "an unset number of replicas"
	}
	for _, ref := range version.Objects.Refs() {
		from, to := size(before, ref), size(version, ref)
		if before.Objects[ref] != nil && from != to {
			resized = append(resized, fmt.Sprintf("%s from %s to %s", ref, from, to))
		}
	}
	return resized
}

// changedObjects counts the objects that a version created, changed or deleted.
func changedObjects(unit *evidence.Unit, version, before *evidence.Manifest) (changed int) {
	for ref, object := range version.Objects {
		if object == before.Objects[ref] {
			continue
		}
		now, then := drift.Comparable(ref, object.Body), drift.Comparable(ref, before.Objects.Body(ref))
		if len(drift.Objects(now, then, unit.Live[ref].Schema)) > 0 {
			changed++
		}
	}
	for ref := range before.Objects {
		if version.Objects[ref] == nil {
			changed++
		}
	}
	return changed
}

// mayReplacePods reports whether a version changed an object in a way that can replace its pods. For a built-in
// workload that is a change to the pod template, and for a custom resource any change to the spec.
func mayReplacePods(unit *evidence.Unit, version, before *evidence.Manifest, ref evidence.Ref) bool {
	if !unit.Live[ref].Custom {
		return templateChanged(unit, version, before, ref)
	}
	return !reflect.DeepEqual(version.Objects.Body(ref)["spec"], before.Objects.Body(ref)["spec"])
}

// templateChanged reports whether a workload's pod template differs between two versions.
func templateChanged(unit *evidence.Unit, version, before *evidence.Manifest, ref evidence.Ref) bool {
	object := version.Objects[ref]
	if nested.Map(object.Body, "spec", "template", "spec") == nil || object == before.Objects[ref] {
		return false
	}
	template := func(body map[string]any) map[string]any { return nested.Map(body, "spec", "template") }
	node := unit.Live[ref].Schema.Field("spec").Field("template")
	return len(drift.Objects(template(object.Body), template(before.Objects.Body(ref)), node)) > 0
}
