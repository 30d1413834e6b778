package rollout

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

const skipReconcileAnnotation = "argocd.argoproj.io/skip-reconcile"

// application is an Argo CD Application. An Application has no observedGeneration. To tell whether its status is
// current, rollcall compares the spec with the sources that the status says were last compared and last synced.
type application struct{ gitOpsObject }

func (a application) spec() map[string]any { return nested.Map(a.body, "spec") }

func (a application) status(keys ...string) any { return nested.Value(a.body["status"], keys...) }

// judge returns what is wrong with the Application, or nil. If the status proves nothing either way, whyUnverified says
// why.
func (a application) judge() (d *finding.Draft, whyUnverified string) {
	if nested.Value(a.body, "metadata", "annotations", skipReconcileAnnotation) == "true" {
		d := finding.SyncSuspended.New("Argo CD is told to skip %s, so its status may be out of date", a.ref)
		return d.WithRemedy("Remove the annotation " + skipReconcileAnnotation + " when it should be synced again."), ""
	}
	if d := cmp.Or(a.comparisonFault(), a.syncFault()); d != nil {
		return d, ""
	}
	// Until a sync that is due has run, the health is that of the previous version.
	outOfSync := a.outOfSync()
	if outOfSync != nil && outOfSync.Verdict == finding.Pending {
		return outOfSync, ""
	}
	if d := cmp.Or(a.healthFault(), outOfSync); d != nil {
		return d, ""
	}
	health := a.status("health", "status")
	switch {
	case health == "Suspended":
		d := finding.SyncSuspended.New("%s is synced, and something that it deploys is suspended or paused", a.ref)
		return a.advise(d.WithDetails(a.resourcesWithHealth("Suspended")),
			"Resume it, unless the pause is intended. To see which object it is:"), ""
	case health == "Missing":
		return finding.ObjectNotReady.New("%s is synced, and its objects are missing", a.ref), ""
	case health != "Healthy":
		return nil, "it is synced, and Argo CD does not know its health"
	case !a.hasDeclaredSources():
		return nil, "it is synced and healthy, but its sources differ from the declared ones"
	}
	return nil, ""
}

// comparisonFault reports that Argo CD cannot compare the current spec with the cluster, or has not yet done so. In
// both cases the rest of the status is out of date. Otherwise it returns nil.
func (a application) comparisonFault() *finding.Draft {
	// Check for errors first. Argo CD never compares an invalid spec, so waiting for the comparison would never end.
	for _, kind := range []string{"InvalidSpecError", "ComparisonError", "UnknownError"} {
		if c := findCondition(a.body, kind); c != nil {
			summary := fmt.Sprintf("Argo CD cannot compare %s with its source", a.ref)
			return a.retried(summary, timeAt(c, "lastTransitionTime")).
				WithDetails(withReason(kind, nested.String(c, "message")))
		}
	}
	compared, sync := a.status("sync", "comparedTo"), a.status("sync", "status")
	if !sameSources(a.spec(), compared) || !sameDestination(a.spec(), compared) || sync != "Synced" && sync != "OutOfSync" {
		d := finding.ObjectNotReady.New("Argo CD has not yet compared the newest spec of %s", a.ref)
		return a.advise(d, "If this lasts, check that Argo CD is running, and watches this namespace:")
	}
	return nil
}

// syncFault reports a sync that is in progress, or a failed sync of the current spec. Otherwise it returns nil.
func (a application) syncFault() *finding.Draft {
	const retryAdvice = "Argo CD does not try the same revision again. Fix the cause, then sync it. To see the cause:"
	last := a.lastSync()
	message := nested.String(last, "message")
	phase := last["phase"]
	switch {
	case phase == "Running", phase == "Terminating":
		return finding.ObjectNotReady.New("Argo CD is syncing %s", a.ref).WithDetails(message)
	case a.body["operation"] != nil:
		return finding.ObjectNotReady.New("Argo CD is about to sync %s", a.ref)
	case timeAt(a.status("reconciledAt")).Before(timeAt(last, "finishedAt")):
		return finding.ObjectNotReady.New("Argo CD has not yet looked at %s since it synced it", a.ref)
	case (phase == "Failed" || phase == "Error") && a.lastSyncIsCurrent():
		return a.advise(finding.ObjectFailed.New("The sync of %s failed", a.ref).WithDetails(message), retryAdvice)
	}
	if c := findCondition(a.body, "SyncError"); c != nil {
		d := finding.ObjectFailed.New("Argo CD will not sync %s by itself", a.ref)
		return a.advise(d.WithDetails(nested.String(c, "message")), retryAdvice)
	}
	return nil
}

// lastSync returns status.operationState, which describes the last sync. It returns nil if that sync was only a dry
// run.
func (a application) lastSync() map[string]any {
	last := nested.Map(a.status("operationState"))
	if nested.Value(last, "operation", "sync", "dryRun") == true {
		return nil
	}
	return last
}

// lastSyncIsCurrent reports whether the last sync used the sources and revisions that the Application currently asks
// for.
func (a application) lastSyncIsCurrent() bool {
	result := nested.Map(a.lastSync(), "syncResult")
	if result == nil {
		// The sync ended before it recorded its sources, so only its start time can show that it was for the current
		// spec.
		return !timeAt(a.lastSync(), "startedAt").Before(a.written()) && a.status("sync", "status") != "Synced"
	}
	if revisions := nested.List(a.status("sync"), "revisions"); len(revisions) > 0 {
		return sameSources(a.spec(), result) && reflect.DeepEqual(revisions, result["revisions"])
	}
	return sameSources(a.spec(), result) && a.status("sync", "revision") == result["revision"]
}

// outOfSync reports an Application that is not synced, or returns nil. The finding is pending if Argo CD is going to
// sync the Application by itself, and a warning if it is not.
func (a application) outOfSync() *finding.Draft {
	if a.status("sync", "status") == "Synced" {
		return nil
	}
	differing := a.resources(func(resource any) bool { return nested.Value(resource, "status") == "OutOfSync" })
	why := a.whyNoSyncIsDue()
	if why == "" {
		return finding.ObjectNotReady.New("%s is out of sync, and Argo CD has yet to sync it", a.ref).WithDetails(differing).
			WithNotes("A sync window can hold an automated sync back.")
	}
	d := finding.OutOfSync.New("%s is out of sync, and %s", a.ref, why).WithDetails(differing)
	return a.advise(d, "Review the difference in Argo CD, and sync it there. To see its objects:")
}

// whyNoSyncIsDue returns the reason why Argo CD's automated sync will not run, or "" if it will.
func (a application) whyNoSyncIsDue() string {
	automated := nested.Map(a.spec(), "syncPolicy", "automated")
	resources := nested.List(a.status(), "resources")
	needsApplying := func(resource any) bool {
		return nested.Value(resource, "status") == "OutOfSync" && nested.Value(resource, "requiresPruning") != true
	}
	last := a.lastSync()
	alreadySynced := last["phase"] == "Succeeded" && a.lastSyncIsCurrent()
	alreadyHealed := nested.Value(last, "operation", "sync", "autoHealAttemptsCount") != nil &&
		!timeAt(last, "startedAt").Before(a.written())
	switch {
	case automated == nil || automated["enabled"] == false:
		return "has no automated sync"
	case automated["prune"] != true && len(resources) > 0 && !slices.ContainsFunc(resources, needsApplying):
		return "its automated sync does not prune"
	case alreadySynced && automated["selfHeal"] != true:
		return "its automated sync does not self-heal"
	case alreadySynced && alreadyHealed:
		return "self-healing has not fixed it"
	}
	return ""
}

func (a application) healthFault() *finding.Draft {
	var d *finding.Draft
	health := nested.String(a.status("health"), "status")
	switch health {
	case "Degraded":
		d = finding.ObjectFailed.New("%s is degraded", a.ref)
	case "Progressing":
		d = finding.ObjectNotReady.New("%s is still progressing", a.ref)
	default:
		return nil
	}
	return d.WithDetails(nested.String(a.status("health"), "message"), a.resourcesWithHealth(health))
}

// resourcesWithHealth names the Application's objects that have the given health. From Argo CD 3 on the result is
// usually empty, because by default their health is not stored in the Application.
func (a application) resourcesWithHealth(health string) string {
	return a.resources(func(resource any) bool { return nested.Value(resource, "health", "status") == health })
}

// resources names the Application's objects for which test is true.
func (a application) resources(test func(resource any) bool) string {
	var names []string
	for _, resource := range nested.List(a.status(), "resources") {
		field := func(name string) string { return nested.String(resource, name) }
		if test(resource) {
			names = append(names, evidence.Ref{Kind: field("kind"), Namespace: field("namespace"), Name: field("name")}.String())
		}
	}
	return prose.List(names)
}

// hasDeclaredSources reports whether the live Application has the sources that the unit declares. If it does not,
// someone has edited the Application, which the live check reports unless an ignore rule covers it.
func (a application) hasDeclaredSources() bool {
	declared := nested.Map(a.unit.Newest().Objects.Body(a.ref), "spec")
	return sameSources(declared, a.spec())
}
