package rollout

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// The reasons that Flux gives for a Ready condition that is False.
var (
	// waitingReasons mean that Flux is waiting, usually for another object, which reports any failure in its own
	// status.
	waitingReasons = []string{"DependencyNotReady", "Progressing", "HealthCheckCanceled"}
	// releaseReasons mean that an attempt to install or upgrade a HelmRelease has failed. RollbackSucceeded and
	// UninstallSucceeded are among them, because Flux does either only after a failure.
	releaseReasons = []string{
		"InstallFailed", "UpgradeFailed", "TestFailed",
		"RollbackSucceeded", "RollbackFailed", "UninstallSucceeded", "UninstallFailed",
	}
	// applyReasons mean that an attempt to apply a Kustomization has failed. Each new attempt resets the condition's
	// timestamp, so the timestamp does not show how long the failure has lasted.
	applyReasons = []string{"BuildFailed", "ReconciliationFailed", "PruneFailed"}
)

// fluxObject is a HelmRelease or a Kustomization.
type fluxObject struct{ gitOpsObject }

// judge returns what the Flux object's conditions say is wrong, or nil.
func (f fluxObject) judge() *finding.Draft {
	ready, stalled := f.current("Ready"), f.current("Stalled")
	switch {
	case nested.Value(f.body, "spec", "suspend") == true:
		return finding.SyncSuspended.New("%s is suspended, so Flux does not act on its spec", f.ref).
			WithRemedy("Remove spec.suspend when it should be reconciled again.")
	case stalled.status == "True":
		return f.gaveUp().WithDetails(stalled.describe(), ready.describe())
	case ready.status == "":
		d := finding.ObjectNotReady.New("Flux has not yet reconciled the newest spec of %s", f.ref)
		return f.advise(d, "If this lasts, check that Flux is running, and watches this namespace:")
	case ready.status == "False":
		return f.notReady(ready).WithDetails(ready.describe())
	case ready.status != "True":
		return finding.ObjectNotReady.New("Flux is reconciling %s", f.ref).WithDetails(ready.message)
	case f.reconciling():
		return finding.ObjectNotReady.New("Flux is reconciling %s", f.ref).WithDetails(f.current("Reconciling").message)
	}
	if drifted := f.current("Drifted"); drifted.status == "True" {
		d := finding.OutOfSync.New("Flux finds that the objects of %s have drifted", f.ref).WithDetails(drifted.message)
		return f.advise(d, "Undo the change, or set spec.driftDetection.mode to enabled. To see what differs:")
	}
	return nil
}

// current returns a condition if it describes the newest spec, and the zero value otherwise. It prefers the condition's
// own observedGeneration, because Flux does not advance status.observedGeneration while a spec keeps failing.
func (f fluxObject) current(kind string) condition {
	observed, known := nested.Value(findCondition(f.body, kind), "observedGeneration").(int64)
	if !known {
		observed, _ = nested.Value(f.body, "status", "observedGeneration").(int64)
	}
	if observed < (&unstructured.Unstructured{Object: f.body}).GetGeneration() {
		return condition{}
	}
	return conditionOf(f.body, kind)
}

func (f fluxObject) reconciling() bool { return f.current("Reconciling").status == "True" }

// gaveUp returns the failure for an object that Flux has stopped retrying.
func (f fluxObject) gaveUp() *finding.Draft {
	d := finding.ObjectFailed.New("Flux has given up on %s", f.ref)
	if f.current("Remediated").reason == "RollbackSucceeded" {
		d = finding.ObjectFailed.New("Flux rolled %s back, so the previous version is serving", f.ref)
	}
	return f.advise(d, "Fix the cause; Flux tries again when the spec or its source changes. To see the cause:")
}

// notReady decides from the reason of a False Ready condition whether to wait or to fail.
func (f fluxObject) notReady(ready condition) *finding.Draft {
	switch {
	case slices.Contains(waitingReasons, ready.reason):
		return finding.ObjectNotReady.New("%s is not ready", f.ref)
	case slices.Contains(releaseReasons, ready.reason) && f.reconciling():
		return finding.ObjectNotReady.New("The release of %s failed, and Flux will try again", f.ref)
	case slices.Contains(releaseReasons, ready.reason):
		// Before version 2.2, Flux ran out of retries without saying that it had stalled.
		return f.gaveUp()
	case ready.reason == "HealthCheckFailed":
		// Flux has already waited for as long as the spec allows.
		return finding.ObjectFailed.New("What %s deploys is not healthy", f.ref)
	case slices.Contains(applyReasons, ready.reason):
		return f.retried(fmt.Sprintf("Flux cannot apply %s", f.ref), time.Time{})
	}
	began := timeAt(findCondition(f.body, "Ready"), "lastTransitionTime")
	return f.retried(fmt.Sprintf("Flux cannot reconcile %s", f.ref), began)
}

// describe returns the condition's reason and message, for the details of a finding.
func (c condition) describe() string { return withReason(c.reason, c.message) }
