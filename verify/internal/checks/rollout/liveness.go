package rollout

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// A container that fails its liveness probe stays ready until it has stopped, which can take its whole termination
// grace period. Only the kubelet's events show the failure earlier. The code in this file uses those events, so that
// rollcall neither passes such a container nor waits longer than necessary.

const (
	// laterProbesWait limits the wait for further probes after the first, when events would show a failed probe.
	laterProbesWait = 20 * time.Second
	// eventBurst is how many warning events the kubelet is sure to send about one pod. Its rate limit allows 25 events
	// of any type, and then one every five minutes.
	eventBurst = 20
	// longestStop limits how much of a termination grace period is waited for. It keeps the wait within the period in
	// which rollcall reads a pod's events.
	longestStop = 5 * time.Minute
	// loopKills is how many times a liveness probe must have killed a container for that to count as a crash loop.
	loopKills = 2
)

func (c container) spec() corev1.Container {
	for _, declared := range slices.Concat(c.pod.Spec.InitContainers, c.pod.Spec.Containers) {
		if declared.Name == c.Name {
			return declared
		}
	}
	return corev1.Container{}
}

// timeToStop returns how long a container may keep running after the kubelet has decided to kill it for failing a
// probe.
func (c container) timeToStop(probe *corev1.Probe) time.Duration {
	ofPod := ptr.Deref(c.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	return time.Duration(ptr.Deref(probe.TerminationGracePeriodSeconds, ofPod)) * time.Second
}

// timeToFailProbe returns how long after a container's start rollcall would notice a liveness probe that never
// succeeds. It is zero if the container has no liveness probe.
func (c container) timeToFailProbe(w *workload) time.Duration {
	declared := c.spec()
	probe := declared.LivenessProbe
	if probe == nil {
		return 0
	}
	delay := seconds(probe.InitialDelaySeconds)
	if declared.StartupProbe != nil {
		// The liveness probe begins only after the startup probe has succeeded, which it had by the time the pod became
		// ready.
		started := podCondition(c.pod, corev1.PodReady).LastTransitionTime.Sub(c.upSince())
		delay = max(delay, min(started, evidence.TimeToKill(declared.StartupProbe)))
	}
	if c.eventsShowFailures(w) {
		return delay + min(evidence.TimeToProbe(probe, probe.FailureThreshold), evidence.TimeToProbe(probe, 1)+laterProbesWait)
	}
	return delay + evidence.TimeToProbe(probe, probe.FailureThreshold) + min(c.timeToStop(probe), longestStop)
}

// eventsShowFailures reports whether a failed probe would appear in the events. It would not if the events were not
// read, or if a slow start has used up the pod's rate limit.
func (c container) eventsShowFailures(w *workload) bool {
	var sent int32
	for _, event := range w.Events.Value {
		if event.InvolvedObject.Name == c.pod.Name {
			sent += max(event.Count, 1)
		}
	}
	return w.Events.Done && sent < eventBurst
}

// livenessFailures returns the events about the container's failed liveness probes since the given time, oldest first.
func (c container) livenessFailures(w *workload, since time.Time) []corev1.Event {
	return c.events(w, func(event corev1.Event) bool {
		return strings.Contains(event.Message, "Liveness probe failed") && !evidence.LastSeen(event).Before(since)
	})
}

// killedByProbe reports whether the liveness probe keeps killing a container. The container must have restarted
// repeatedly, and its last run must have had a failed probe and lasted about as long as the probe takes to kill it.
func (c container) killedByProbe(w *workload) bool {
	declared := c.spec()
	probe := declared.LivenessProbe
	if probe == nil || c.RestartCount < loopKills || len(c.livenessFailures(w, c.lastRun().StartedAt.Time)) == 0 {
		return false
	}
	shortest := seconds(probe.InitialDelaySeconds+(probe.FailureThreshold-1)*probe.PeriodSeconds) - evidence.ProbeReportDelay
	longest := evidence.TimeToKill(declared.StartupProbe) + evidence.TimeToKill(probe) + c.timeToStop(probe)
	return shortest <= c.lastRunLength() && c.lastRunLength() <= longest
}

// failingProbe returns a pending finding for the first recently started container whose liveness probe has failed, or
// nil. The finding lasts until the next probe would have failed too or, once the failure threshold is reached, until
// the container would have been stopped.
func failingProbe(w *workload) *finding.Draft {
	for _, c := range containersOf(w.current...) {
		probe := c.spec().LivenessProbe
		if probe == nil || c.State.Running == nil || w.now.Sub(c.upSince()) > evidence.TimeToKill(probe)+stableRun {
			continue
		}
		failures := c.livenessFailures(w, c.upSince())
		if len(failures) == 0 {
			continue
		}
		var count int32
		var last time.Time
		for _, event := range failures {
			count, last = count+max(event.Count, 1), checks.Latest(last, evidence.LastSeen(event))
		}
		until := last.Add(evidence.TimeToProbe(probe, 1))
		if count >= probe.FailureThreshold {
			until = until.Add(c.timeToStop(probe))
		}
		if w.now.Before(until) {
			d := finding.PodsSettling.New("Container %s of pod %s failed its liveness probe %s ago, and may be restarted",
				c.Name, c.pod.Name, prose.Duration(w.now.Sub(last)))
			d.Until = until
			return d.WithDetails(failures[len(failures)-1].Message).
				WithRemedy("Check the probe, and that its delay lets the container start:", w.kubectl("describe", "pod/"+c.pod.Name))
		}
	}
	return nil
}
