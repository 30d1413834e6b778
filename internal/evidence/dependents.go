package evidence

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/nested"
)

// Dependents holds the workloads and pods that an operator runs for a custom resource. rollcall finds them by following
// owner references.
type Dependents struct {
	// Workloads holds the Deployments, StatefulSets and DaemonSets that the custom resource owns.
	Workloads map[Ref]*LiveObject
	// Direct holds the long-running pods that belong to the custom resource but to none of Workloads. It is nil when
	// there are none.
	Direct *Workload
	// Partial means that rollcall lacks permission to list some kinds, so there may be more dependents than it found.
	Partial bool
}

// Canary describes a workload that Flagger has taken over. Flagger serves traffic from a copy of the workload, which it
// calls the primary. It scales the original up only while it tests a change.
type Canary struct {
	Name string
	// Body is Flagger's Canary object. It is nil when rollcall lacks permission to read that object.
	Body map[string]any
	// Primary is Flagger's copy of the workload. It is nil until Flagger has created the copy.
	Primary *LiveObject
}

// PrimarySuffix ends the name of each copy that Flagger makes.
const PrimarySuffix = "-primary"

// Primary returns the reference of the copy that Flagger makes of an object.
func (r Ref) Primary() Ref {
	r.Name += PrimarySuffix
	return r
}

// LacksAddress reports whether an object is a LoadBalancer Service or an Ingress that has no address.
func LacksAddress(ref Ref, body map[string]any) bool {
	isLoadBalancer := ref.Is("", "Service") && nested.String(body, "spec", "type") == "LoadBalancer"
	needsOne := isLoadBalancer || ref.Is("networking.k8s.io", "Ingress")
	return body != nil && needsOne && len(nested.List(body, "status", "loadBalancer", "ingress")) == 0
}

// LastSeen returns when an event last occurred. The core API and events.k8s.io record that time in different fields.
func LastSeen(event corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}
