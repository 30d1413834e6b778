package rollout

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

const (
	// loopRestarts lets a container restart twice, as many do while what they need is starting.
	loopRestarts = 3
	// longBackOff is more than the kubelet waits before any of those restarts.
	longBackOff = time.Minute
	// stableRun is how long the kubelet wants a container to run before it forgets earlier crashes.
	stableRun = 10 * time.Minute
	// Each restart after the first adds proofPerRestart, up to maxProof, to how long a container must stay up.
	proofPerRestart = 30 * time.Second
	maxProof        = 2 * time.Minute
)

// lastRun returns how the container last ended, which is zero if it never has.
func (c container) lastRun() corev1.ContainerStateTerminated {
	return *cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{})
}

// lastRunLength is zero when it is not known, or the container could not even start.
func (c container) lastRunLength() time.Duration {
	last := c.lastRun()
	if last.StartedAt.Unix() <= 0 {
		return 0
	}
	return max(last.FinishedAt.Sub(last.StartedAt.Time), 0)
}

// upSince returns when a running container started.
func (c container) upSince() time.Time {
	return checks.Latest(c.State.Running.StartedAt.Time, c.lastRun().FinishedAt.Time)
}

// looping tells a run of crashes from restarts that an old pod has collected one at a time.
func (c container) looping() bool {
	return c.RestartCount >= loopRestarts && c.lastRunLength() < stableRun
}

func (c container) backingOff() bool { return c.waiting().Reason == "CrashLoopBackOff" }

// crashed reports whether the container is down after a crash. Between two back-offs the kubelet
// reports it as terminated.
func (c container) crashed() bool {
	return c.backingOff() || c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
}

// uptimeNeeded is how long a container that has restarted must stay up to be believed. One that
// has done so repeatedly must outlive its last run, whatever the settle time.
func (c container) uptimeNeeded(w *workload) time.Duration {
	settle := c.settleTime(w)
	if c.RestartCount <= 1 {
		return settle
	}
	needed := min(time.Duration(c.RestartCount-1)*proofPerRestart, maxProof)
	if length := c.lastRunLength(); length < stableRun {
		needed += length
	}
	return max(settle, needed)
}

// unproven reports whether a container is running again, and not yet for long enough.
func (c container) unproven(w *workload) bool {
	return c.State.Running != nil && c.RestartCount > 0 && w.now.Sub(c.upSince()) < c.uptimeNeeded(w)
}

// crashLoop reports the first container that keeps crashing.
func crashLoop(w *workload) *finding.Draft {
	for _, c := range containersOf(w.current...) {
		// A container may crash until what it needs has started, but waiting gives it no more memory.
		outOfMemory := c.lastRun().Reason == "OOMKilled" && c.unproven(w)
		downFor := w.now.Sub(checks.Latest(c.lastRun().FinishedAt.Time, c.pod.CreationTimestamp.Time))
		staysDown := c.backingOff() && downFor >= longBackOff
		switch {
		case c.killedByProbe(w) && (c.State.Running == nil || len(c.livenessFailures(w, c.upSince())) > 0 && c.unproven(w)):
			d := finding.CrashLoop.New("Container %s of pod %s keeps being killed by its liveness probe (%s)", c.Name, c.pod.Name, c.restarts())
			return withLastRun(d, w, c).WithRemedy("Check the probe, and that its delay lets the container start. To read the log:", c.logs(w))
		case c.lastRun().Reason == "StartError" && (staysDown || c.looping() && c.crashed()):
			// It has no log. Any other message of a container that has ended may be the end of its log, which is not ours to show.
			return finding.CrashLoop.New("The command of container %s of pod %s cannot be run (%s)", c.Name, c.pod.Name, c.restarts()).
				WithDetails(c.lastRun().Message).
				WithRemedy("Correct its command, or its image. To see the pod:", w.kubectl("describe", "pod/"+c.pod.Name))
		case staysDown || c.looping() && (c.crashed() || outOfMemory):
			d := finding.CrashLoop.New("Container %s of pod %s keeps crashing (%s)", c.Name, c.pod.Name, c.restarts())
			return withLastRun(d.WithDetails(c.whyWaiting()), w, c).WithRemedy("Read the log of its last run:", c.logs(w))
		}
	}
	return nil
}

// recentRestart reports the first container that is between crashes, for all that is known yet.
// Unlike the settle time, it holds for a caller that does not wait.
func recentRestart(w *workload) *finding.Draft {
	for _, c := range containersOf(w.current...) {
		if c.unproven(w) {
			needed := c.uptimeNeeded(w)
			d := finding.PodsRestarting.New("Container %s of pod %s restarted %s ago (%s), and must stay up for %s",
				c.Name, c.pod.Name, prose.Duration(w.now.Sub(c.upSince())), c.restarts(), prose.Duration(needed))
			d.Until = c.upSince().Add(needed)
			return withLastRun(d, w, c).WithRemedy("Read the log of its last run:", c.logs(w))
		}
	}
	return nil
}

// logs returns the command that prints the log of the container's last run. Once a container has ended, the kubelet
// removes the one before it, which --previous then asks for.
func (c container) logs(w *workload) string {
	if c.State.Running != nil {
		return w.kubectl("logs", c.pod.Name, "-c", c.Name, "--previous")
	}
	return w.kubectl("logs", c.pod.Name, "-c", c.Name)
}

func (c container) restarts() string { return prose.Count(int(c.RestartCount), "restart") }

func withLastRun(d *finding.Draft, w *workload, c container) *finding.Draft {
	if last := c.lastRun(); last.Reason != "" || last.ExitCode != 0 {
		d.WithDetails(fmt.Sprintf("It last ended with exit code %d (%s).", last.ExitCode, last.Reason))
	}
	return d.WithDetails(w.recentEvents()...)
}

// restartNote mentions a container that passed, although the kubelet still counts its crashes.
func restartNote(w *workload) []string {
	for _, c := range containersOf(w.current...) {
		if c.State.Running != nil && c.RestartCount > 0 && w.now.Sub(c.upSince()) < stableRun {
			return []string{fmt.Sprintf("Container %s of pod %s has had %s, and has been up for %s.",
				c.Name, c.pod.Name, c.restarts(), prose.Duration(w.now.Sub(c.upSince())))}
		}
	}
	return nil
}
