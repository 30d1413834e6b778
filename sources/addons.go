package sources

import (
	"context"
	"regexp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/eks"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// addons is the result of reading the EKS add-ons that are in state.
type addons struct {
	units   []*evidence.Unit
	clients []*kube.Client
}

// addonsInput holds the results of earlier stages that readAddons needs.
type addonsInput struct {
	state    evidence.State
	clusters *discoveries
	// known holds the clusters that other stages have read.
	known []*kube.Client
}

// readAddons reads each add-on's objects and pods from its cluster and, with --aws, its status from AWS. The add-ons of
// a namespace share their requests, so all add-ons are read again if scope names any of them.
func readAddons(
	ctx context.Context, filter resourceFilter, aws awsSettings, in addonsInput, previous addons, scope evidence.Scope,
) addons {
	if !filter.verifiesResources() || len(in.state.Addons) == 0 {
		return addons{}
	}
	isTransient := func(problem *evidence.Problem) bool { return problem.Denied == nil }
	inScope := func(unit *evidence.Unit) bool {
		unreachable := unit.Cluster != nil && unit.Cluster.Problem != nil
		return scope.HasUnit(unit.ID) || unreachable || slices.ContainsFunc(unit.Addon.Problems, isTransient)
	}
	if len(previous.units) > 0 && !slices.ContainsFunc(previous.units, inScope) {
		return previous
	}
	var found addons
	var readable []*evidence.Unit
	for _, spec := range in.state.Addons {
		unit := newAddonUnit(spec)
		found.units = append(found.units, unit)
		if spec.Problem == nil {
			readable = append(readable, unit)
		}
	}
	byCluster := parallel.Group(readable, func(unit *evidence.Unit) evidence.EKSCluster {
		return evidence.EKSCluster{Name: unit.Addon.Terraform.Cluster, Region: unit.Addon.Terraform.Region}
	})
	for _, sameCluster := range byCluster {
		if aws.enabled {
			describeAddons(ctx, aws, sameCluster)
		}
		client := in.readObjects(ctx, sameCluster)
		if client != nil {
			found.clients = append(found.clients, client)
			if !scope.IsEverything() {
				previous.copyControllingResourcesTo(sameCluster)
			}
			client.ReadControllingResources(ctx, withObjects(sameCluster))
		}
	}
	return found
}

// copyControllingResourcesTo gives newly read units the controlling resources that were found for them before, so that
// a partial read does not have to search for those again.
func (found addons) copyControllingResourcesTo(units []*evidence.Unit) {
	for _, before := range found.units {
		at := slices.IndexFunc(units, func(unit *evidence.Unit) bool { return unit.ID == before.ID })
		if at >= 0 {
			kube.KeepControllingResources(before.Live, units[at].Live)
		}
	}
}

// withObjects returns the add-on units for which any objects were found.
func withObjects(units []*evidence.Unit) []*evidence.Unit {
	return slices.DeleteFunc(slices.Clone(units), func(unit *evidence.Unit) bool { return len(unit.History) == 0 })
}

// addonManagers matches the field manager that EKS writes add-ons as.
var addonManagers = regexp.MustCompile("^" + evidence.AddonManager + "$")

func newAddonUnit(spec evidence.AddonSpec) *evidence.Unit {
	unit := &evidence.Unit{
		ID: spec.Address, Address: spec.Address, Noun: "add-on", Problem: spec.Problem, Addon: &evidence.Addon{Terraform: spec},
		Tool: evidence.Tool{
			Name: "EKS", Source: evidence.AddonConfiguration, Managers: addonManagers, ServerSide: true,
		},
		Inputs: evidence.Inputs{Package: spec.Name, Values: []map[string]any{spec.Configuration}},
	}
	if spec.Sensitive {
		unit.Inputs.Sensitive = spec.Configuration
	}
	return unit
}

// describeAddons adds what AWS reports to the add-ons of one cluster.
func describeAddons(ctx context.Context, aws awsSettings, sameCluster []*evidence.Unit) {
	var facts []*evidence.Addon
	for _, unit := range sameCluster {
		facts = append(facts, unit.Addon)
	}
	aws.progress("asking AWS about the add-ons of " + facts[0].Terraform.Cluster)
	eks.DescribeAddons(ctx, aws.awsConfig, facts, aws.network)
	for _, unit := range sameCluster {
		inAWS := unit.Addon.AWS.Value
		if inAWS != nil {
			unit.Inputs.Values = append(unit.Inputs.Values, inAWS.Configuration)
		}
	}
}

// addTo adds the add-ons to the evidence. ev.Configuration must already be set.
func (found addons) addTo(ev *evidence.Evidence, clusters *clusterSet) {
	for _, read := range found.units {
		unit := *read
		unit.Cluster = clusters.add(unit.Cluster)
		configured := ev.Configuration.Resources
		at := slices.IndexFunc(configured, func(d *evidence.ConfiguredResource) bool { return d.Address == unit.Address })
		if at >= 0 {
			unit.Block = configured[at].Block
		}
		ev.Resources = append(ev.Resources, &unit)
	}
}
