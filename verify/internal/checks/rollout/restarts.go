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
	// loopRestarts is the number of restarts that counts as a crash loop. Many containers restart once or twice while a
	// dependency is starting.
	loopRestarts = 3
	// longBackOff is longer than the kubelet's back-off before any of the first loopRestarts restarts.
	longBackOff = time.Minute
	// stableRun is how long a container must run before the kubelet resets its back-off.
	stableRun = 10 * time.Minute
	// Each restart after the first adds uptimePerRestart to how long a container must stay up, to at most
	// maxExtraUptime.
	uptimePerRestart = 30 * time.Second
	maxExtraUptime   = 2 * time.Minute
)

// lastRun returns how the container last terminated, or the zero value if it never has.
func (c container) lastRun() corev1.ContainerStateTerminated {
	return *cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{})
}

// lastRunLength returns how long the container's last run lasted. It is zero if that is not known, or if the container
// could not start.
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

// looping reports whether a container crashes again and again. An old pod that has collected its restarts over a long
// time, with long runs between them, is not looping.
func (c container) looping() bool {
	return c.RestartCount >= loopRestarts && c.lastRunLength() < stableRun
}

func (c container) backingOff() bool { return c.waiting().Reason == "CrashLoopBackOff" }

// crashed reports whether the container is down after a crash. Between two back-offs the kubelet
// reports it as terminated.
func (c container) crashed() bool {
	return c.backingOff() || c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
}

// uptimeNeeded returns how long a container that has restarted must stay up to count as healthy. After several
// restarts, it must outlast its previous run by a margin, however short --settle is.
func (c container) uptimeNeeded(w *workload) time.Duration {
	settle := c.settleTime(w)
	if c.RestartCount <= 1 {
		return settle
	}
	needed := min(time.Duration(c.RestartCount-1)*uptimePerRestart, maxExtraUptime)
	if length := c.lastRunLength(); length < stableRun {
		needed += length
	}
	return max(settle, needed)
}

// needsMoreUptime reports whether a container is running again after a restart, but not yet for long enough to count as
// healthy.
func (c container) needsMoreUptime(w *workload) bool {
	return c.State.Running != nil && c.RestartCount > 0 && w.now.Sub(c.upSince()) < c.uptimeNeeded(w)
}

// crashLoop reports the first container that keeps crashing.
func crashLoop(w *workload) *finding.Draft {
	for _, c := range containersOf(w.current...) {
		// A crash may stop once a dependency has started, but waiting gives a container no more memory. A container
		// that was killed for lack of memory therefore counts as crashed even while it is running again.
		outOfMemory := c.lastRun().Reason == "OOMKilled" && c.needsMoreUptime(w)
		downFor := w.now.Sub(checks.Latest(c.lastRun().FinishedAt.Time, c.pod.CreationTimestamp.Time))
		staysDown := c.backingOff() && downFor >= longBackOff
		switch {
		case c.killedByProbe(w) && (c.State.Running == nil || len(c.livenessFailures(w, c.upSince())) > 0 && c.needsMoreUptime(w)):
			d := finding.CrashLoop.New("Container %s of pod %s keeps being killed by its liveness probe (%s)",
				c.Name, c.pod.Name, c.restarts())
			return withLastRun(d, w, c).
				WithRemedy("Check the probe, and that its delay lets the container start. To read the log:", c.logs(w))
		case c.lastRun().Reason == "StartError" && (staysDown || c.looping() && c.crashed()):
			// The container never ran, so it has no log, and the message is the runtime's. For any other reason the
			// message is not shown, because it may be the end of the container's log, which can hold secrets.
			return finding.CrashLoop.New("The command of container %s of pod %s cannot be run (%s)",
				c.Name, c.pod.Name, c.restarts()).
				WithDetails(c.lastRun().Message).
				WithRemedy("Correct its command, or its image. To see the pod:", w.kubectl("describe", "pod/"+c.pod.Name))
		case staysDown || c.looping() && (c.crashed() || outOfMemory):
			d := finding.CrashLoop.New("Container %s of pod %s keeps crashing (%s)", c.Name, c.pod.Name, c.restarts())
			return withLastRun(d.WithDetails(c.whyWaiting()), w, c).WithRemedy("Read the log of its last run:", c.logs(w))
		}
	}
	return nil
}

// recentRestart returns a pending finding for the first container that has restarted and may be about to crash again,
// or nil. Unlike the wait for --settle, this applies even with --timeout 0.
func recentRestart(w *workload) *finding.Draft {
	for _, c := range containersOf(w.current...) {
		if c.needsMoreUptime(w) {
			needed := c.uptimeNeeded(w)
			d := finding.PodsRestarting.New("Container %s of pod %s restarted %s ago (%s), and must stay up for %s",
				c.Name, c.pod.Name, prose.Duration(w.now.Sub(c.upSince())), c.restarts(), prose.Duration(needed))
			d.Until = c.upSince().Add(needed)
			return withLastRun(d, w, c).WithRemedy("Read the log of its last run:", c.logs(w))
		}
	}
	return nil
}

// logs returns the command that prints the log of the container's last finished run. That needs --previous only while
// the container is running again. For a container that is down, --previous would ask for the run before, which the
// kubelet has removed.
func (c container) logs(w *workload) string {
	if c.State.Running != nil {
		return w.kubectl("logs", c.pod.Name, "-c", c.Name, "--previous")
	}
	return w.kubectl("logs", c.pod.Name, "-c", c.Name)
}

func (c container) restarts() string { return prose.Count(int(c.RestartCount), "restart") }

// withLastRun adds the container's last exit code and the workload's recent events to a finding.
func withLastRun(d *finding.Draft, w *workload, c container) *finding.Draft {
	if last := c.lastRun(); last.Reason != "" || last.ExitCode != 0 {
		d.WithDetails(fmt.Sprintf("It last ended with exit code %d (%s).", last.ExitCode, last.Reason))
	}
	return d.WithDetails(w.recentEvents()...)
}

// restartNote returns a note about the first container that passed although it restarted within stableRun, or nil.
func restartNote(w *workload) []string {
	for _, c := range containersOf(w.current...) {
		if c.State.Running != nil && c.RestartCount > 0 && w.now.Sub(c.upSince()) < stableRun {
			return []string{fmt.Sprintf("Container %s of pod %s has had %s, and has been up for %s.",
				c.Name, c.pod.Name, c.restarts(), prose.Duration(w.now.Sub(c.upSince())))}
		}
	}
	return nil
}
