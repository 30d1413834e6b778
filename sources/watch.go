package sources

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// clusterReads is how a snapshot's clusters were read.
type clusterReads struct {
	session *kube.Session
	// mirror is set if it answered in their place.
	mirror *Mirror
	whole  bool
}

// beginSession returns the context for one round of a read. A full read never uses a mirror.
func (c *clusterReads) beginSession(ctx context.Context, scope evidence.Scope) context.Context {
	if scope.IsEverything() {
		*c = clusterReads{whole: true}
	}
	c.session = kube.NewSession(c.session, c.mirror)
	return c.session.Attach(ctx)
}

// Whole reports whether all of the snapshot was read afresh, which a new state brings about whatever the scope.
func (s Snapshot) Whole() bool { return s.whole }

// Polled reports whether a mirror answered for the clusters. Such a snapshot shows whether to go on
// waiting, but no verdict may rest on it.
func (s Snapshot) Polled() bool { return s.mirror != nil }

// Mirror keeps what a wait reads of the clusters up to date, by watches where those are allowed.
type Mirror = kube.Mirror

// Mirror returns one that starts from what the snapshot's read saw. Its watches end with ctx.
func (s Snapshot) Mirror(ctx context.Context) *Mirror { return kube.NewMirror(ctx, s.session) }

// Poll is Read with a mirror in place of the clusters. awaited holds the kinds of the objects that
// are pending, which are asked for each time if they cannot be watched.
func (r *Reader) Poll(ctx context.Context, previous Snapshot, scope evidence.Scope, mirror *Mirror, awaited []string) Snapshot {
	mirror.BeginRound(awaited)
	return r.read(ctx, previous, scope, mirror)
}

type (
	// Watch waits for a change to what a read has seen in the clusters.
	Watch = kube.Watch
	// Change is the first difference that a Watch found.
	Change = kube.Change
)

// Watch returns a watch that resumes from the snapshot's resource versions. It covers what was read
// in the namespaces of the scope's units and, with Infrastructure, outside any unit's. It sends
// nothing until it is waited on, and needs neither the snapshot nor an open reader.
func (s Snapshot) Watch(scope evidence.Scope) *Watch {
	inScope := map[string]bool{}
	add := func(id, namespace string) { inScope[namespace] = inScope[namespace] || scope.HasUnit(id) }
	for _, r := range s.releases {
		add(r.id(), r.namespace)
	}
	for _, unit := range s.Evidence().AllUnits() {
		for ref, live := range unit.Live {
			add(unit.ID, ref.Namespace)
			if dependents := live.Dependents.Value; dependents != nil {
				for workload := range dependents.Workloads {
					add(unit.ID, workload.Namespace)
				}
			}
		}
	}
	return kube.NewWatch(s.session, func(namespace string) bool {
		wanted, isUnits := inScope[namespace]
		// Nodes are in the cluster's scope, and so are lists across namespaces.
		return wanted || scope.Infrastructure && (!isUnits || namespace == "")
	})
}
