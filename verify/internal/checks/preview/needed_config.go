package preview

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
)

// stillNeeded warns that the apply deletes a ConfigMap or a Secret without which some workload cannot start a pod. Otherwise it
// returns nil. It is no failure, because a controller such as External Secrets may be about to create the object again.
func stillNeeded(in Input, o *forecast.Outcome, config forecast.Object) *finding.Draft {
	isConfig := config.Ref.Is("", "ConfigMap") || config.Ref.Is("", "Secret")
	createsIt := func(other *forecast.Outcome) bool {
		return other.Unit.Cluster == o.Unit.Cluster && (other.After[config.Ref] != nil || other.HookRenders.After[config.Ref] != nil)
	}
	if !isConfig || config.Kind != drift.Removed || slices.ContainsFunc(others(in, o), createsIt) || createsIt(o) {
		return nil
	}
	var workloads []string
	for _, objects := range manifestsAfter(in, o) {
		for _, ref := range objects.Refs() {
			if ref.Namespace == config.Ref.Namespace && ref.Kind != "Job" && needs(objects.Body(ref), config.Ref) {
				workloads = append(workloads, ref.String())
			}
		}
	}
	if len(workloads) == 0 {
		return nil
	}
	return finding.ConfigDeleted.New("The apply will delete %s, without which %s cannot start a pod", config.Ref, prose.List(workloads)).
		WithObject(config.Ref).WithRemedy("Take it out of the workload first, or make sure that something else creates it.")
}

// manifestsAfter returns the objects that each unit in an outcome's cluster has once the apply has ended.
func manifestsAfter(in Input, o *forecast.Outcome) []evidence.Objects {
	var manifests []evidence.Objects
	written := map[evidence.UnitKey]bool{}
	for _, each := range append(others(in, o), o) {
		if each.Unit.Cluster == o.Unit.Cluster && each.After != nil {
			manifests, written[each.Unit.Key()] = append(manifests, each.After), true
		}
	}
	for _, unit := range in.Deployed {
		if unit.Cluster == o.Unit.Cluster && !written[unit.Key()] {
			manifests = append(manifests, unit.Newest().Objects)
		}
	}
	return manifests
}

// needs reports whether an object has a pod template that requires a ConfigMap or a Secret.
func needs(body map[string]any, config evidence.Ref) bool {
	return slices.ContainsFunc(evidence.WorkloadConfigUses(config.Namespace, body), func(use evidence.ConfigUse) bool {
		return use.Ref == config && !use.Optional
	})
}
