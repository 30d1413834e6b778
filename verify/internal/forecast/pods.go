package forecast

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Fate is what becomes of a workload's pods.
type Fate string

// The fates. It is empty where nothing happens to any pod.
const (
	Started      Fate = "started"
	Stopped      Fate = "stopped"
	PodsReplaced Fate = "replaced"
	// MayBeReplaced is for a template in which only values change that are known after the apply.
	MayBeReplaced Fate = "may-be-replaced"
	// Held pods keep running on a template that has changed.
	Held Fate = "not-replaced"
)

// Pods is what becomes of an object's pods. Count is of those that it has now.
type Pods struct {
	Fate  Fate
	Count int
	// HeldBy is the setting that holds them.
	HeldBy string
}

var podTemplate = fieldpath.MustParse("spec.template")

func runsPods(ref evidence.Ref) bool {
	return ref.Is("apps", "Deployment") || ref.Is("apps", "StatefulSet") || ref.Is("apps", "DaemonSet") || ref.Is("argoproj.io", "Rollout")
}

// InTemplate reports whether a field is in a pod template.
func (f Field) InTemplate() bool { return f.Overlaps(podTemplate) }

func (o *Outcome) podsOf(object Object) Pods {
	if !runsPods(object.Ref) || len(object.Immutable) > 0 {
		return Pods{}
	}
	live := o.LiveObject(object.Ref)
	var pods Pods
	if live.Workload != nil {
		pods.Count = len(slices.DeleteFunc(slices.Clone(live.Workload.Pods), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }))
	}
	changed := slices.DeleteFunc(slices.Clone(object.Fields), func(f Field) bool { return !f.InTemplate() })
	// What varies from render to render is sure to differ, and an unknown value is not.
	isCertain := func(f Field) bool { return !f.Unknown || len(o.Unknown) == 0 || f.Kind != drift.Changed }
	switch pods.HeldBy = heldBy(o.Deployed().Body(object.Ref), o.After.Body(object.Ref), live.Body); {
	case object.Kind == drift.Added:
		return Pods{Fate: Started}
	case object.Kind == drift.Removed:
		pods.Fate = Stopped
	case object.Kind == Replaced, o.deletesPodsOf(object):
		pods.Fate = PodsReplaced
	case len(changed) == 0:
		return Pods{}
	case pods.HeldBy != "":
		pods.Fate = Held
	case slices.ContainsFunc(changed, isCertain):
		pods.Fate = PodsReplaced
	default:
		pods.Fate = MayBeReplaced
	}
	return pods
}

// deletesPodsOf reports whether Helm deletes a workload's pods after the upgrade, whether or not the workload changes.
func (o *Outcome) deletesPodsOf(object Object) bool {
	return o.DeletesPods && o.Action == evidence.Update && runsPods(object.Ref) && o.After[object.Ref] != nil && o.LiveObject(object.Ref).Body != nil
}

// heldBy names the setting with which a workload leaves its pods as they are, or is empty.
func heldBy(before, after, live map[string]any) string {
	setting := func(keys ...string) any {
		// One that is deleted from the manifest goes, and one that was set by hand stays.
		if value := nested.Value(after, keys...); value != nil || nested.Value(before, keys...) != nil {
			return value
		}
		return nested.Value(live, keys...)
	}
	switch {
	case setting("spec", "updateStrategy", "type") == "OnDelete":
		return "its update strategy is OnDelete"
	case setting("spec", "paused") == true:
		return "it is paused"
	}
	return ""
}
