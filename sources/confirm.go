package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// changes lists what was replaced while it was being read.
type changes struct {
	state bool
	// releases holds indexes into the snapshot's releases, and ids holds the IDs of the same releases.
	releases []int
	ids      []string
}

func (c changes) none() bool { return !c.state && len(c.releases) == 0 }

// scope returns what to read again. It need not mention the state, because a new state makes readStages read
// everything.
func (c changes) scope() evidence.Scope { return evidence.Scope{Units: c.ids} }

// giveUp returns a snapshot in which whatever keeps changing is marked as unreadable.
func (c changes) giveUp(s Snapshot) Snapshot {
	const remedy = "Verify again when nothing is being applied."
	s.releases = slices.Clone(s.releases)
	for _, at := range c.releases {
		s.releases[at].problem = &evidence.Problem{
			Summary: "Helm kept making new revisions while rollcall was reading the cluster",
			Hint:    remedy,
		}
	}
	if c.state {
		s.state = s.state.withProblem(&evidence.Problem{
			Summary: "The state kept changing while rollcall was reading the cluster",
			Hint:    remedy,
		})
	}
	return s
}

// confirm checks that the snapshot is consistent: the state, and the newest Helm record of each release that was just
// read, must still be the current ones. It returns those that are not. Anything that could not be checked has a problem
// in the returned snapshot.
func confirm(ctx context.Context, s Snapshot) (Snapshot, changes) {
	var changed changes
	s.releases = slices.Clone(s.releases)
	isDue := func(r release) bool { return r.failure() == nil && (r.fresh || s.scope.HasUnit(r.id())) }
	for at, newest := range newestRecords(ctx, s.releases, isDue) {
		r := &s.releases[at]
		switch {
		case !isDue(*r):
		case newest.Problem != nil:
			r.problem = newest.Problem
		case storage.Moved(r.records.Entries, newest.Value):
			changed.releases, changed.ids = append(changed.releases, at), append(changed.ids, r.id())
		}
	}
	if s.workspace.client != nil && s.terraformState().WasRead() {
		version, err := s.workspace.client.CurrentState(ctx, s.workspace.Workspace)
		if err != nil {
			s.state = s.state.withProblem(evidence.AsProblem(err))
		}
		changed.state = err == nil && !version.Same(s.state.version)
	}
	if s.workspace.backend != nil && s.state.WasRead() {
		s.state = confirmBackendState(ctx, s.workspace.backend, s.state)
		changed.state = s.state.replaced
	}
	return s, changed
}

// newestRecords lists the Helm records of each release that passes the test, bypassing the API server's cache. The
// result has the same order as all.
func newestRecords(ctx context.Context, all releases, test func(release) bool) []evidence.Fetched[[]storage.Entry] {
	found := make([]evidence.Fetched[[]storage.Entry], len(all))
	var picked []int
	for at, r := range all {
		if test(r) {
			picked = append(picked, at)
		}
	}
	parallel.Each(parallel.Group(picked, func(at int) *kube.Connection { return all[at].connection }), func(group []int) {
		sameCluster := make([]*release, len(group))
		for i, at := range group {
			sameCluster[i] = &all[at]
		}
		for i, entries := range readEntries(ctx, sameCluster[0].client, sameCluster, false) {
			found[group[i]] = entries
		}
	})
	return found
}
