package rollout

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// judgeBarePod judges a Pod that the unit declares directly, with no controller. The kstatus library is not enough for
// this, because it accepts a failed Pod and ignores restarts.
func (j *judgement) judgeBarePod(live *evidence.LiveObject) {
	var pod corev1.Pod
	err := nested.Convert(live.Body, &pod)
	switch {
	case err != nil:
		j.add(finding.Unreadable.New("%s could not be parsed as a valid object of its kind", j.ref).WithDetails(err.Error()))
	case pod.Status.Phase == corev1.PodFailed:
		j.add(finding.ObjectFailed.New("%s has failed, and nothing replaces it", j.ref).
			WithDetails(withReason(pod.Status.Reason, pod.Status.Message)).
			WithRemedy("See how it ended:", describeObject(j.unit, j.ref)))
	case pod.Spec.RestartPolicy != corev1.RestartPolicyAlways, pod.DeletionTimestamp != nil, finished(&pod):
		j.judgeResource(live)
	default:
		w := j.newWorkload(j.ref, live, &evidence.Workload{Pods: []corev1.Pod{pod}})
		w.current, w.wanted, w.enough = []*corev1.Pod{&pod}, 1, 1
		j.judgePods(w)
	}
}
