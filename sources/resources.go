package sources

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
)

// resource is what the stages have read about a Terraform resource that writes one Kubernetes object directly, such as
// a kubernetes_manifest.
type resource struct {
	tfcompare.ResourceInState
	client *kube.Client
	unit   *evidence.Unit
	// fresh means that the resource was read for this snapshot, and not copied from the previous one.
	fresh bool
}

// resources is the result of reading all such resources. They are in the same order as in state.
type resources struct {
	// comparison is the comparison that the resources' desired objects were built from.
	comparison *comparison
	all        []resource
}

// resourcesInput holds the results of earlier stages that readResources needs.
type resourcesInput struct {
	state      *state
	comparison *comparison
	clusters   *discoveries
}

// readResources reads each resource's live object, and its pods. A resource that scope does not name is copied from
// previous, provided that previous was built from the same comparison.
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

// readCluster gives each resource in one cluster a new unit with its live object. A resource that already has a unit is
// being polled, and keeps the controlling resources that were found for it.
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

// addTo adds the resources to the evidence, and lists the resources in state that are not verified. The add-ons must
// have been added first.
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
