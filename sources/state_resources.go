package sources

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// decodedResource is what the attributes of a resource in state say: which object it wants, and how its provider writes
// that object.
type decodedResource struct {
	spec   *desired.Spec
	writer provider.Writer
}

func decodeResources(resources []*evidence.Resource, instances []*tfstate.Instance) map[*evidence.Resource]decodedResource {
	byAddress := make(map[string]*tfstate.Instance, len(resources))
	for _, instance := range instances {
		if tfstate.ReachesCluster(instance.Type) {
			byAddress[instance.Address] = instance
		}
	}
	decoded := parallel.Map(resources, func(r *evidence.Resource) decodedResource {
		instance := byAddress[r.Address]
		attributes := value.FromJSON(instance.Attributes(), instance.Sensitive)
		return decodedResource{spec: desired.FromAttributes(r.Type, attributes), writer: provider.WriterOf(r.Type, attributes)}
	})
	found := make(map[*evidence.Resource]decodedResource, len(resources))
	for i, each := range decoded {
		found[resources[i]] = each
	}
	return found
}

// resourcesInState lists the resources that write to a cluster, other than Helm releases, each with its decoded
// attributes.
func (s *state) resourcesInState() []tfcompare.ResourceInState {
	var all []tfcompare.ResourceInState
	for _, r := range s.Resources {
		all = append(all, tfcompare.ResourceInState{Resource: r, Spec: s.resources()[r].spec})
	}
	return all
}

func (s *state) writerOf(r *evidence.Resource) provider.Writer { return s.resources()[r].writer }
