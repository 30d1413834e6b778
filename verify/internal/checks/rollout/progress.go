package rollout

import (
	"cmp"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// progress returns the main reason why a workload has not finished rolling out, or nil if it has.
func progress(in checks.Input, w *workload) *finding.Draft {
	switch {
	case w.unobserved:
		return finding.RolloutInProgress.New("The controller has not yet seen the newest spec of %s", w.ref).
			WithRemedy(remedy.Wait)
	case w.awaitsOperator():
		return cmp.Or(broken(w), operatorProgress(in, w))
	case w.paused:
		return finding.RolloutPaused.New("%s is paused, with %s on an old template", w.ref, prose.Count(len(w.old), "pod")).
			WithDetails(w.ages(w.old)).WithRemedy("Resume it:", w.kubectl("rollout", "resume", w.ref.Resource()))
	case w.onDelete && len(w.old) > 0:
		return finding.RestartNeeded.New("%s uses the OnDelete update strategy, and has %s on an old template",
			w.ref, prose.Count(len(w.old), "pod")).
			WithDetails(w.ages(w.old)).WithRemedy(w.deletePods(w.old)...)
	// A Job retries pods that crash, so crashes are not reported here. Only the Job's status can say that it failed.
	case w.job != nil:
		return cmp.Or(failedPull(w), cannotStart(w), jobProgress(w))
	}
	fault := cmp.Or(broken(w), blockedByOldPod(w))
	switch {
	case fault != nil:
		return fault
	case len(w.old) == 0 && w.availablePods() >= w.enough:
		return cmp.Or(failingProbe(w), recentRestart(w))
	case w.deadlineMessage != "":
		_, reason := unscheduled(w.current)
		return finding.DeadlineExceeded.New("%s passed its progress deadline with %s", w.ref, w.state()).
			WithDetails(w.deadlineMessage, reason).WithDetails(w.recentEvents()...).WithRemedy(describe(w)...)
	}
	return stillRollingOut(w, fmt.Sprintf("%s has %s", w.ref, w.state()))
}

// jobProgress reports a Job that is still running or has failed. It returns nil for a Job that has succeeded or is
// suspended.
func jobProgress(w *workload) *finding.Draft {
	result := jobResult(w.job)
	switch {
	case result == nil && !ptr.Deref(w.job.Spec.Suspend, false):
		return stillRollingOut(w, fmt.Sprintf("%s has not finished", w.ref))
	case result != nil && (result.Type == batchv1.JobFailed || result.Type == batchv1.JobFailureTarget):
		return finding.JobFailed.New("%s has failed", w.ref).
			WithDetails(result.Reason+": "+result.Message).WithDetails(w.recentEvents()...).
			WithRemedy("Read its log:", w.kubectl("logs", w.ref.Resource()))
	}
	return nil
}

// jobResult returns the condition that says whether a Job succeeded or failed, or nil while that is undecided.
func jobResult(job *batchv1.Job) *batchv1.JobCondition {
	final := []batchv1.JobConditionType{
		batchv1.JobComplete, batchv1.JobSuccessCriteriaMet, batchv1.JobFailed, batchv1.JobFailureTarget,
	}
	for _, condition := range job.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && slices.Contains(final, condition.Type) {
			return &condition
		}
	}
	return nil
}

// stillRollingOut returns the pending finding for an unfinished rollout, with whatever explains the delay.
func stillRollingOut(w *workload, summary string) *finding.Draft {
	if pods, reason := unscheduled(w.current); pods > 0 {
		return finding.PodsUnschedulable.New("%s; %s cannot be scheduled", summary, prose.Count(pods, "pod")).
			WithDetails(reason).
			WithRemedy("Add capacity, or correct the pods' requests, node selector, affinity or tolerations.")
	}
	return finding.RolloutInProgress.New("%s", summary).
		WithDetails(whyNotStarted(w), w.ages(w.old)).WithDetails(w.recentEvents()...).
		WithRemedy(describe(w)...)
}

// describe returns the remedy that describes the first unready pod, or the workload if no pod is unready.
func describe(w *workload) []string {
	target := w.ref.Resource()
	if at := slices.IndexFunc(w.current, func(pod *corev1.Pod) bool { return !ready(pod) }); at >= 0 {
		target = "pod/" + w.current[at].Name
	}
	return []string{"See what is blocking it:", w.kubectl("describe", target)}
}

// unscheduled counts the pods that cannot be scheduled, and returns the scheduler's message for the last of them.
func unscheduled(pods []*corev1.Pod) (n int, reason string) {
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				n, reason = n+1, condition.Message
			}
		}
	}
	return n, reason
}

// partition warns about pods that a StatefulSet's partition keeps on the old template, unless an operator manages the
// partition.
func partition(w *workload) *finding.Draft {
	if len(w.heldBack) == 0 || w.operated {
		return nil
	}
	return finding.RolloutPartitioned.New("The partition of %s holds %s on an old template",
		w.ref, prose.Count(len(w.heldBack), "pod")).
		WithDetails(w.ages(w.heldBack)).
		WithRemedy("Lower the partition in " + w.unit.Tool.Source + " when the remaining pods should be updated.")
}
