package verify

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/rollcall/rollcall/internal/evidence"
)

// readiness judges an object that is not one of the four workloads. kstatus calls whatever it
// cannot read "current", so doubt says when that answer means nothing.
func readiness(release *evidence.Release, ref evidence.Ref) (d *draft, doubt string) {
	live := release.Live[ref]
	if ref.Is("", "PersistentVolumeClaim") && evidence.DigString(live.Body, "status", "phase") == "Pending" {
		return nil, "the claim is not bound; it may be waiting for its first pod"
	}
	describe := []string{"See what holds it up:", kubectl(release.Cluster, ref.Namespace, "describe", ref.Resource())}
	result, err := status.Compute(&unstructured.Unstructured{Object: live.Body})
	switch {
	case err != nil:
		return nil, "its status is not in a form that can be read"
	case result.Status == status.FailedStatus:
		return codeObjectFailed.say("%s reports that it has failed", ref).detail(result.Message).mend(describe...), ""
	case result.Status != status.CurrentStatus:
		return codeNotReady.say("%s is not ready", ref).detail(result.Message).mend(describe...), ""
	case !live.Custom:
		return nil, ""
	}
	isTrue := func(condition any) bool {
		kind := evidence.DigString(condition, "type")
		return (kind == "Ready" || kind == "Available") && evidence.DigString(condition, "status") == "True"
	}
	hasStatus := live.Body["status"] != nil || live.Schema.Field("status") != nil
	if hasStatus && !slices.ContainsFunc(evidence.DigList(live.Body, "status", "conditions"), isTrue) {
		return nil, "it reports no Ready or Available condition that is true"
	}
	return nil, ""
}
