package rollout

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// readiness judges an object by its status. It is for any object other than a Deployment, StatefulSet, DaemonSet or
// Job. The draft is nil if nothing is wrong. If the status proves nothing either way, whyUnverified says why.
func readiness(in checks.Input, unit *evidence.Unit, ref evidence.Ref) (d *finding.Draft, whyUnverified string) {
	if d, whyUnverified, ok := judgeGitOps(in, unit, ref); ok {
		return d, whyUnverified
	}
	live := unit.Live[ref]
	if ref.Is("", "PersistentVolumeClaim") && nested.String(live.Body, "status", "phase") == "Pending" {
		return nil, "the claim is not bound; it may be waiting for its first pod"
	}
	d, readable := statusFault(ref, live.Body)
	switch {
	case d != nil:
		return d.WithRemedy("See what is blocking it:", describeObject(unit, ref)), ""
	case reportsReady(ref, live.Body):
		return nil, ""
	case !readable:
		return nil, "its status is not in a form that can be read"
	case live.Custom && hasStatus(live):
		return nil, "it reports no Ready or Available condition"
	}
	return nil, ""
}

// statusFault returns what an object's status says is wrong, or nil. The kstatus library calls any status that it does
// not understand "current", so this function makes checks of its own as well. readable is false if kstatus could not
// parse the status.
func statusFault(ref evidence.Ref, body map[string]any) (d *finding.Draft, readable bool) {
	object := &unstructured.Unstructured{Object: body}
	if observed, known := observedGeneration(body); known && observed < object.GetGeneration() {
		return finding.ObjectNotReady.New("The controller has not yet seen the newest spec of %s", ref), true
	}
	if isArgoRollout(ref) {
		if d := argoProgress(ref, body); d != nil {
			return d, true
		}
	}
	result, err := kstatus.Compute(object)
	switch {
	case err != nil, result.Status == kstatus.CurrentStatus:
	case result.Status == kstatus.FailedStatus:
		return finding.ObjectFailed.New("%s reports that it has failed", ref).WithDetails(result.Message), true
	default:
		return finding.ObjectNotReady.New("%s is not ready", ref).WithDetails(result.Message), true
	}
	// When an operator cannot reconcile a new spec, the previous version stays Available, so check every one of these
	// conditions.
	for _, kind := range []string{"Ready", "Available", "Reconciled"} {
		// kstatus has its own rules for a Pod, which is not Ready once it has completed.
		c := conditionOf(body, kind)
		if c.status != "" && c.status != "True" && !ref.Is("", "Pod") {
			d := finding.ObjectNotReady.New("%s is not ready", ref)
			return d.WithDetails(withReason(kind+" is "+c.status, withReason(c.reason, c.message))), true
		}
	}
	// Sealed Secrets and Crossplane set Synced to False when they could not carry out a spec.
	if c := conditionOf(body, "Synced"); c.status == "False" && c.reason != "ReconcilePaused" {
		d := finding.ObjectNotReady.New("%s is not ready", ref)
		return d.WithDetails(withReason("Synced is False", withReason(c.reason, c.message))), true
	}
	return nil, err == nil
}

// observedGeneration returns the newest generation that the status or any of its conditions names.
func observedGeneration(body map[string]any) (generation int64, known bool) {
	for _, holder := range append([]any{body["status"]}, nested.List(body, "status", "conditions")...) {
		switch observed := nested.Value(holder, "observedGeneration").(type) {
		case int64:
			generation = max(generation, observed)
		case string: // as Argo Rollouts writes it
			parsed, _ := strconv.ParseInt(observed, 10, 64)
			generation = max(generation, parsed)
		}
	}
	return generation, generation > 0
}

// hasStatus reports whether an object has a status, or its schema defines one.
func hasStatus(live *evidence.LiveObject) bool {
	return live.Body["status"] != nil || live.Schema.Field("status") != nil
}

// reportsReady reports whether an object's status explicitly says that it is ready.
func reportsReady(ref evidence.Ref, body map[string]any) bool {
	if isArgoRollout(ref) {
		return nested.String(body, "status", "phase") == "Healthy"
	}
	return conditionOf(body, "Ready").status == "True" || conditionOf(body, "Available").status == "True"
}

// condition is an entry of status.conditions, for an object of any kind.
type condition struct {
	status, reason, message string
	updated                 time.Time
}

// conditionOf returns the object's condition of the given type, or the zero value if the object lacks it.
func conditionOf(body map[string]any, kind string) condition {
	found := findCondition(body, kind)
	field := func(name string) string { return nested.String(found, name) }
	return condition{
		status: field("status"), reason: field("reason"), message: field("message"),
		updated: timeAt(found, "lastUpdateTime"),
	}
}

// findCondition returns the raw entry of status.conditions that has the given type, or nil.
func findCondition(body map[string]any, kind string) map[string]any {
	for _, c := range nested.List(body, "status", "conditions") {
		if nested.String(c, "type") == kind {
			return nested.Map(c)
		}
	}
	return nil
}

func describeObject(unit *evidence.Unit, ref evidence.Ref) string {
	return remedy.Kubectl(unit.Cluster, ref.Namespace, "describe", ref.Resource())
}
