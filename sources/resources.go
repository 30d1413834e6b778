package sources

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
)

// resource is what the stages have read of a resource that writes one object itself.
type resource struct {
	tfcompare.ResourceInState
	client *kube.Client
	unit   *evidence.Unit
	// fresh means that this read got it, and did not take it from the previous snapshot.
	fresh bool
}

// resources is the result of reading them all, in the order of state.
type resources struct {
	// comparison is what their desired objects were made from.
	comparison *comparison
	all        []resource
}

// resourcesInput is what earlier stages have found.
type resourcesInput struct {
	state      *state
	comparison *comparison
	clusters   *discoveries
}

// readResources reads each resource's object, and its pods. What scope does not name is taken from
// previous, if that was made from the same comparison.
func readResources(ctx context.Context, filter resourceFilter, in resourcesInput, previous resources, scope evidence.Scope) resources {
	found := resources{comparison: in.comparison}
	if !filter.verifiesResources() || aliasProblem(filter, in.clusters.settings.contexts, in.state.State) != nil {
		return found
	}
	for _, inState := range in.state.resourcesInState() {
		if provider.WritesObject(inState.Type) {
			found.all = append(found.all, resource{ResourceInState: inState, fresh: true})
		}
	}
	same := previous.comparison == in.comparison && len(previous.all) == len(found.all)
	var stale []*resource
	for i := range found.all {
		r := &found.all[i]
		if same && !scope.HasUnit(r.Address) && previous.all[i].unit.Cluster.Problem == nil {
			*r = previous.all[i]
			r.fresh = false
			continue
		}
		if same && !scope.IsEverything() {
			r.unit = previous.all[i].unit
		}
		stale = append(stale, r)
	}

	connectionOf := func(r *resource) *kube.Connection { return in.clusters.forResource(r.Resource) }
	parallel.Each(parallel.Group(stale, connectionOf), func(sameCluster []*resource) {
		in.readCluster(ctx, connectionOf(sameCluster[0]), sameCluster)
	})
	return found
}

// readCluster replaces the unit of each resource. One that has a unit already is being read again during a wait.
func (in resourcesInput) readCluster(ctx context.Context, connection *kube.Connection, sameCluster []*resource) {
	client := in.clusters.discover(ctx, connection)
	cluster := *client.Cluster
	var units, earlier []*evidence.Unit
	made := parallel.Map(sameCluster, func(r *resource) *evidence.Unit { return in.newUnit(r.ResourceInState, client) })
	for i, r := range sameCluster {
		made[i].Cluster = &cluster
		if made[i].Problem == nil {
			units, earlier = append(units, made[i]), append(earlier, r.unit)
		}
		r.client, r.unit = client, made[i]
	}
	if len(units) == 0 {
		return
	}
	parallel.Do(func() { cluster.Mutators = in.clusters.mutators(ctx, client) }, func() {
		for i, live := range client.ReadLive(ctx, units) {
			units[i].Live = live
			completeFromLive(units[i])
			if earlier[i] != nil {
				kube.KeepControllingResources(earlier[i].Live, live)
			}
		}
		client.ReadControllingResources(ctx, slices.DeleteFunc(slices.Clone(units), isPartial))
	})
}

func isPartial(unit *evidence.Unit) bool { return provider.IsPartial(unit.Resource.Type) }

func unreadableResource(inState tfcompare.ResourceInState) *evidence.Problem {
	return &evidence.Problem{
		Summary: fmt.Sprintf("The attributes of %s are not those that rollcall knows for a %s", inState.Address, inState.Type),
		Detail:  inState.Spec.Problem.Error(),
		Hint:    "Its provider may be newer than rollcall. Upgrade rollcall, or verify only the releases with --release '*/*'.",
	}
}

// addTo puts the resources in the evidence, and names those that are left unverified.
func (found resources) addTo(ev *evidence.Evidence, clusters *clusterSet) {
	clusterOf := map[string]*evidence.Cluster{}
	for _, r := range found.all {
		unit := *r.unit
		unit.Cluster = clusters.add(unit.Cluster)
		ev.Resources = append(ev.Resources, &unit)
	}
	for _, unit := range ev.Resources {
		clusterOf[unit.Address] = unit.Cluster
	}
	ev.State.Unverified, ev.State.PartialResources = slices.Clone(ev.State.Unverified), slices.Clone(ev.State.PartialResources)
	for _, r := range ev.State.Resources {
		if _, verified := clusterOf[r.Address]; !verified {
			ev.State.Unverified = append(ev.State.Unverified, r.Address)
		}
	}
	slices.Sort(ev.State.Unverified)
	for i := range ev.State.PartialResources {
		ev.State.PartialResources[i].Cluster = clusterOf[ev.State.PartialResources[i].Address]
	}
}
