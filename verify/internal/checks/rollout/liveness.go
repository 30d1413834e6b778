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

// A container that fails its liveness probe stays ready until it has stopped, which can take its whole grace period.
// Only the kubelet's events tell of it earlier.

const (
	// laterProbes is how long more probes than the first are waited for, when an event would tell of a failure.
	laterProbes = 20 * time.Second
	// eventBurst is how many warnings the kubelet is sure to send about one pod. It allows 25 events, then one in five minutes.
	eventBurst = 20
	// longestStop bounds the grace period that is waited for. It keeps that wait within the time in which events are read.
	longestStop = 5 * time.Minute
	// loopKills is how often a probe must have killed a container for that to be a failure.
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

// timeToStop is how long a container may run on once its probe has failed for the last time.
func (c container) timeToStop(probe *corev1.Probe) time.Duration {
	ofPod := ptr.Deref(c.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	return time.Duration(ptr.Deref(probe.TerminationGracePeriodSeconds, ofPod)) * time.Second
}

// timeToFailProbe is how long after a running container's start we would know that its liveness probe never succeeds.
func (c container) timeToFailProbe(w *workload) time.Duration {
	declared := c.spec()
	probe := declared.LivenessProbe
	if probe == nil {
		return 0
	}
	delay := seconds(probe.InitialDelaySeconds)
	if declared.StartupProbe != nil {
		// The liveness probe waits for that one, which had succeeded by the time that the pod became ready.
		started := podCondition(c.pod, corev1.PodReady).LastTransitionTime.Sub(c.upSince())
		delay = max(delay, min(started, evidence.TimeToKill(declared.StartupProbe)))
	}
	if c.eventsWouldTell(w) {
		return delay + min(evidence.TimeToProbe(probe, probe.FailureThreshold), evidence.TimeToProbe(probe, 1)+laterProbes)
	}
	return delay + evidence.TimeToProbe(probe, probe.FailureThreshold) + min(c.timeToStop(probe), longestStop)
}

// eventsWouldTell reports whether a failed probe would show. A slow start can use up the events that a pod is allowed.
func (c container) eventsWouldTell(w *workload) bool {
	var sent int32
	for _, event := range w.Events.Value {
		if event.InvolvedObject.Name == c.pod.Name {
			sent += max(event.Count, 1)
		}
	}
	return w.Events.Done && sent < eventBurst
}

// livenessFailures returns the events that tell of the container's failed probes since a time, oldest first.
func (c container) livenessFailures(w *workload, since time.Time) []corev1.Event {
	return c.events(w, func(event corev1.Event) bool {
		return strings.Contains(event.Message, "Liveness probe failed") && !evidence.LastSeen(event).Before(since)
	})
}

// killedByProbe reports whether a container's runs keep ending as soon as its liveness probe allows.
func (c container) killedByProbe(w *workload) bool {
	declared := c.spec()
	probe := declared.LivenessProbe
	return probe != nil && c.RestartCount >= loopKills && len(c.livenessFailures(w, c.lastRun().StartedAt.Time)) > 0 &&
		c.lastRunLength() <= evidence.TimeToKill(declared.StartupProbe)+evidence.TimeToKill(probe)+c.timeToStop(probe) &&
		c.lastRunLength() >= seconds(probe.InitialDelaySeconds+(probe.FailureThreshold-1)*probe.PeriodSeconds)-evidence.ProbeReportDelay
}

// failingProbe reports the first new container whose liveness probe has failed, until it would have failed again or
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
