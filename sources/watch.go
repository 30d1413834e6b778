package sources

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Watch waits for a change to the objects that a read saw in the clusters. It resumes from that read's resource
// versions, so it misses nothing in between. It needs neither the snapshot nor an open reader.
type Watch = kube.Watch

// WatchAll returns a watch on everything that was read for this snapshot. Parts that were copied from an earlier
// snapshot are not watched.
func (s Snapshot) WatchAll() *Watch { return s.session.WatchAll() }

// WatchPending is like WatchAll, but watches only the namespaces of the given units. awaitedKinds are the kinds of the
// pending objects. If they cannot be watched, they are polled more often than other kinds.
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
