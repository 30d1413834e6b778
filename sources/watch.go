package sources

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Watch waits for a change to what a read has seen in the clusters. It resumes from that read's resource
// versions, and needs neither the snapshot nor an open reader.
type Watch = kube.Watch

// WatchAll returns a watch on all that the snapshot's own read saw. What that took from an earlier snapshot is left out.
func (s Snapshot) WatchAll() *Watch { return s.session.WatchAll() }

// WatchPending is WatchAll for only the namespaces of some units. awaitedKinds are those of the objects that are
// pending, which are listed most often if they cannot be watched.
func (s Snapshot) WatchPending(units evidence.Scope, awaitedKinds []string) *Watch {
	namespaces := sets.New[string]()
	for _, r := range s.releases {
		if units.HasUnit(r.id()) {
			namespaces.Insert(r.namespace)
		}
	}
	for _, unit := range s.Evidence().AllUnits() {
		if !units.HasUnit(unit.ID) {
			continue
		}
		for ref, live := range unit.Live {
			namespaces.Insert(ref.Namespace)
			dependents := live.Dependents.Value
			if dependents != nil {
				for workload := range dependents.Workloads {
					namespaces.Insert(workload.Namespace)
				}
			}
		}
	}
	return s.session.WatchPending(namespaces, awaitedKinds)
}
