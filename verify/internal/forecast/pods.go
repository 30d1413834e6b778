package forecast

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/impact"
)

// Fate says what an apply does to a workload's pods.
type Fate string

// The possible fates. A Fate is empty if nothing happens to any pod.
const (
	Started      Fate = "started"
	Stopped      Fate = "stopped"
	PodsReplaced Fate = "replaced"
	// MayBeReplaced means that the only changes to the pod template are values that are known only after the apply.
	MayBeReplaced Fate = "may-be-replaced"
	// NotReplaced means that the pod template changes, but the existing pods keep running.
	NotReplaced Fate = "not-replaced"
)

// Pods says what an apply does to a workload's pods. Count is how many pods the workload has now.
type Pods struct {
	Fate  Fate
	Count int
	// HeldBy describes the setting that keeps the pods from being replaced, such as "it is paused".
	HeldBy string
}

// InTemplate reports whether a field is in a pod template.
func (f Field) InTemplate() bool { return impact.InTemplate(f.Difference) }

func (o *Outcome) podsOf(object Object) Pods {
	if !impact.RunsPods(object.Ref) || len(object.Immutable) > 0 {
		return Pods{}
	}
	live := o.LiveObject(object.Ref)
	var pods Pods
	if live.Workload != nil {
		isTerminating := func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }
		pods.Count = len(slices.DeleteFunc(slices.Clone(live.Workload.Pods), isTerminating))
	}
	changed := slices.DeleteFunc(slices.Clone(object.Fields), func(f Field) bool { return !f.InTemplate() })
	// A value that changes in every render is certain to differ. A value that is known only after the apply may stay the
	// same.
	isCertain := func(f Field) bool { return !f.Unknown || len(o.Unknown) == 0 || f.Kind != drift.Changed }
	pods.HeldBy = impact.HeldBy(object.result)
	switch {
	case object.Kind == drift.Added:
		return Pods{Fate: Started}
	case object.Kind == drift.Removed:
		pods.Fate = Stopped
	case object.Kind == Replaced, o.deletesPodsOf(object):
		pods.Fate = PodsReplaced
	case len(changed) == 0:
		return Pods{}
	case pods.HeldBy != "":
		pods.Fate = NotReplaced
	case slices.ContainsFunc(changed, isCertain):
		pods.Fate = PodsReplaced
	default:
		pods.Fate = MayBeReplaced
	}
	return pods
}

// deletesPodsOf reports whether recreate_pods makes Helm delete a workload's pods after the upgrade, whether or not the
// workload changes.
func (o *Outcome) deletesPodsOf(object Object) bool {
	existsThroughout := o.After[object.Ref] != nil && o.LiveObject(object.Ref).Body != nil
	return o.DeletesPods && o.Action == evidence.Update && impact.RunsPods(object.Ref) && existsThroughout
}
