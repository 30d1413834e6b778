package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// readiness judges an object that is not one of the four workloads. kstatus calls whatever it
// cannot read "current", so whyUnverified is set when that answer means nothing.
func readiness(unit *evidence.Unit, ref evidence.Ref) (d *finding.Draft, whyUnverified string) {
	live := unit.Live[ref]
	if ref.Is("", "PersistentVolumeClaim") && evidence.DigString(live.Body, "status", "phase") == "Pending" {
		return nil, "the claim is not bound; it may be waiting for its first pod"
	}
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: live.Body})
	switch {
	case err != nil:
		return nil, "its status is not in a form that can be read"
	case result.Status == kstatus.FailedStatus:
		d = finding.ObjectFailed.New("%s reports that it has failed", ref)
	case result.Status != kstatus.CurrentStatus:
		d = finding.ObjectNotReady.New("%s is not ready", ref)
	case live.Custom && hasStatus(live) && !reportsReady(live.Body):
		return nil, "it reports no Ready or Available condition that is true"
	default:
		return nil, ""
	}
	command := remedy.Kubectl(unit.Cluster, ref.Namespace, "describe", ref.Resource())
	return d.WithDetails(result.Message).WithRemedy("See what is blocking it:", command), ""
}

func hasStatus(live *evidence.LiveObject) bool {
	return live.Body["status"] != nil || live.Schema.Field("status") != nil
}

func reportsReady(body map[string]any) bool {
	return slices.ContainsFunc(evidence.DigList(body, "status", "conditions"), func(condition any) bool {
		kind := evidence.DigString(condition, "type")
		return (kind == "Ready" || kind == "Available") && evidence.DigString(condition, "status") == "True"
	})
}
