package rollout

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

const (
	// startGrace is how long a pod may wait for a Secret or a ConfigMap that a controller has yet to write.
	startGrace = time.Minute
	// slowMountGrace is how long a mount may keep timing out. A disk may still be moving from another node, or the CSI
	// driver of a new node may still be starting.
	slowMountGrace = 5 * time.Minute
	// longestEventGap is the longest interval at which the kubelet repeats an event once it is rate-limited.
	longestEventGap = 6 * time.Minute
)

// slowMount matches the mount errors that get slowMountGrace instead of startGrace.
var slowMount = regexp.MustCompile(
	`timed out waiting|registered CSI drivers|deadline exceeded|DeadlineExceeded|already exists|in progress`)

// broken reports the first current pod with a problem that waiting will not fix, or returns nil.
func broken(w *workload) *finding.Draft { return cmp.Or(failedPull(w), cannotStart(w), crashLoop(w)) }

// cannotStart reports the first container that has a configuration error or a failed mount, once that has outlasted its
// grace period.
func cannotStart(w *workload) *finding.Draft {
	for _, c := range containersOf(w.current...) {
		reason, mount := c.waiting().Reason, c.failedMount(w)
		createFailed := reason == "CreateContainerConfigError" || reason == "CreateContainerError"
		var d *finding.Draft
		switch {
		case createFailed && w.now.Sub(c.startingSince()) >= startGrace:
			d = finding.PodCannotStart.New("Container %s of pod %s cannot be created", c.Name, c.pod.Name).WithDetails(c.whyWaiting())
		case mount != nil && mountPersists(*mount):
			d = finding.PodCannotStart.New("Pod %s cannot mount a volume", c.pod.Name).
				WithDetails(withReason(mount.Reason, mount.Message))
		default:
			continue
		}
		return d.WithRemedy("Create what is missing, or correct the pod's template in "+w.unit.Tool.Source+
			". The kubelet keeps trying. To see its attempts:",
			w.kubectl("describe", "pod/"+c.pod.Name))
	}
	return nil
}

// failedMount returns the FailedMount event that still keeps a container from being created, or nil.
//
// A pod's status looks the same while its image is being pulled, so the status cannot show that the mount has since
// succeeded. An event therefore counts only until the next attempt should have repeated it. The kubelet doubles its
// delay after each attempt, so that delay is no longer than the failures have lasted so far.
func (c container) failedMount(w *workload) *corev1.Event {
	if !slices.Contains([]string{"ContainerCreating", "PodInitializing"}, c.waiting().Reason) {
		return nil
	}
	const slack = 10 * time.Second
	failures := c.events(w, func(event corev1.Event) bool {
		return event.Reason == "FailedMount" && w.now.Sub(evidence.LastSeen(event)) <= min(lasted(event), longestEventGap)+slack
	})
	if len(failures) == 0 || podCondition(c.pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
		return nil
	}
	return new(slices.MaxFunc(failures, func(a, b corev1.Event) int { return cmp.Compare(lasted(a), lasted(b)) }))
}

// lasted returns for how long an event has been repeated.
func lasted(event corev1.Event) time.Duration {
	return evidence.LastSeen(event).Sub(cmp.Or(event.FirstTimestamp.Time, evidence.LastSeen(event)))
}

// mountPersists reports whether a mount has been failing for longer than its grace period.
func mountPersists(failure corev1.Event) bool {
	if slowMount.MatchString(failure.Message) {
		return lasted(failure) >= slowMountGrace
	}
	return lasted(failure) >= startGrace
}

// whyNotStarted returns the kubelet's explanation for the first container that it has not been able to start, or "".
func whyNotStarted(w *workload) string {
	for _, c := range containersOf(w.current...) {
		if c.waiting().Message != "" {
			return c.pod.Name + ", container " + c.Name + ": " + c.whyWaiting()
		}
		if mount := c.failedMount(w); mount != nil {
			return c.pod.Name + ": " + withReason(mount.Reason, mount.Message)
		}
	}
	return ""
}

// blockedByOldPod reports a StatefulSet whose template was corrected while one of its pods was broken, or returns nil.
// The controller replaces no pod until that old pod is ready, so someone has to delete the pod.
func blockedByOldPod(w *workload) *finding.Draft {
	for _, pod := range w.old {
		alone := *w
		alone.current = []*corev1.Pod{pod}
		fault := broken(&alone)
		if w.ordered && fault != nil && !ready(pod) {
			return finding.RestartNeeded.New("%s waits for pod %s, which is on an old template and is not going to be ready",
				w.ref, pod.Name).
				WithDetails(prose.Capitalize(fault.Summary) + ".").WithRemedy(w.deletePods(alone.current)...)
		}
	}
	return nil
}
