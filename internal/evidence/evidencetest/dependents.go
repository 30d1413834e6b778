package evidencetest

import (
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Operate adds a workload that an operator runs for the custom resource owner, and returns the workload's reference.
func (w *World) Operate(owner evidence.Ref, manifest string, at time.Time) evidence.Ref {
	dependents := &w.live[owner].Dependents
	if dependents.Value == nil {
		*dependents = evidence.Found(&evidence.Dependents{Workloads: map[evidence.Ref]*evidence.LiveObject{}})
	}
	ref := RefOf(manifest)
	dependents.Value.Workloads[ref] = w.write(ref, "apps/v1", YAML(manifest), "operator", at)
	return ref
}

// TakeOver simulates Flagger: it scales a Deployment to zero, and creates its primary from manifest at the given time.
// status is the status of the Canary, in YAML.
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
