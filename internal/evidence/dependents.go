package evidence

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/nested"
)

// Dependents is what a controller runs for a custom resource, found by owner references.
type Dependents struct {
	// Workloads holds its Deployments, StatefulSets and DaemonSets.
	Workloads map[Ref]*LiveObject
	// Direct holds the long-running pods that belong to none of those. It is nil when there are none.
	Direct *Workload
	// Partial means that we lack the right to list some of the kinds, so there may be more.
	Partial bool
}

// Canary is Flagger's hold on a workload. Flagger serves from a copy, the primary, and runs the
// workload itself only while it tries a change.
type Canary struct {
	Name string
	// Body is the Canary object. It is nil when we lack the right to read it.
	Body map[string]any
	// Primary is nil until Flagger has made it.
	Primary *LiveObject
}

// PrimarySuffix ends the name of each copy that Flagger makes.
const PrimarySuffix = "-primary"

// Primary names Flagger's copy of an object.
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

// LastSeen returns when an event last happened. Which field says so depends on the API that wrote it.
func LastSeen(event corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}
