package rollout

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// provisioningFailure matches the event reasons with which load balancer controllers report a failure: those of the
// cloud providers, the AWS Load Balancer Controller, GKE, MetalLB and NGINX. Other controllers, such as cert-manager,
// also emit warnings about Services and Ingresses, and those do not explain a missing address.
var provisioningFailure = regexp.MustCompile(
	`LoadBalancer|^Failed(Build|Deploy|Apply)Model$|^FailedLoadGroupID$|^(Sync|Translate|AllocationFailed|Rejected)$`)

// missingAddress judges a LoadBalancer Service or an Ingress that has no address. It fails only if a load balancer
// controller reports an error, because provisioning can take minutes, and some ingress controllers never publish an
// address.
func missingAddress(in checks.Input, unit *evidence.Unit, ref evidence.Ref) *finding.Draft {
	live := unit.Live[ref]
	written := lastWrite(live.Body, unit.Tool.Manages)
	// A warning from before the last write may be about what that write corrected.
	warnings := slices.DeleteFunc(slices.Clone(live.Events.Value), func(event corev1.Event) bool {
		return evidence.LastSeen(event).Before(written)
	})
	failures := slices.DeleteFunc(slices.Clone(warnings), func(event corev1.Event) bool {
		return !provisioningFailure.MatchString(event.Reason)
	})
	var d *finding.Draft
	until, waiting := controllerGrace(in, unit, live.Body)
	switch {
	// A controller's first attempt often fails, for example when an Ingress is created before its Service.
	case waiting:
		d = finding.ObjectNotReady.New("%s has no address yet", ref)
		d.Until = until
	case len(failures) > 0:
		d, warnings = finding.ObjectFailed.New("%s has no address, and its controller reports an error", ref), failures
	default:
		d = finding.NoAddress.New("%s has no address, so it may not be reachable", ref)
	}
	return d.WithDetails(describeEvents(warnings)...).
		WithRemedy("Check that a controller serves its class, and see what the controller reports:", describeObject(unit, ref))
}
