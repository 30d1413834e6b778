package evidencetest

import (
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Operate has an operator run a workload for a custom resource, and returns the workload.
func (w *World) Operate(owner evidence.Ref, manifest string, at time.Time) evidence.Ref {
	dependents := &w.live[owner].Dependents
	if dependents.Value == nil {
		*dependents = evidence.Found(&evidence.Dependents{Workloads: map[evidence.Ref]*evidence.LiveObject{}})
	}
	ref := RefOf(manifest)
	dependents.Value.Workloads[ref] = w.write(ref, "apps/v1", YAML(manifest), "operator", at)
	return ref
}

// TakeOver has Flagger scale a Deployment to zero and serve from a primary, which is made from
// manifest at the given time. status is that of its Canary.
func (w *World) TakeOver(target evidence.Ref, manifest, status string, at time.Time) *evidence.Canary {
	w.Mutate(target, "spec: {replicas: 0}")
	w.live[target].Workload.Pods = nil
	primary := With(manifest, `{metadata: {name: `+target.Primary().Name+`},
		spec: {replicas: 2, template: {metadata: {annotations: {flagger-id: one}}}}}`)
	canary := &evidence.Canary{
		Name:    target.Name,
		Body:    YAML("status: " + status),
		Primary: w.write(target.Primary(), "apps/v1", YAML(primary), "flagger", at),
	}
	w.live[target].Canary = evidence.Found(canary)
	return canary
}
