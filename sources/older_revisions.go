package sources

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// readOlderRevisions adds the revisions that were in force when running containers started, if
// their configuration has been written since. Only those show whether its data changed.
func (g *Gatherer) readOlderRevisions(ctx context.Context, fresh []*tracked) {
	starts := map[*tracked][]time.Time{}
	var owners []*tracked
	for _, user := range fresh {
		for _, live := range user.read.Live {
			for ref, started := range startedBeforeWrite(live.Workload) {
				at := slices.IndexFunc(g.releases, func(t *tracked) bool {
					return t.client == user.client && t.read.Installed() && t.read.Newest().Config(ref) != nil
				})
				if at < 0 {
					continue
				}
				if starts[g.releases[at]] == nil {
					owners = append(owners, g.releases[at])
				}
				starts[g.releases[at]] = append(starts[g.releases[at]], started...)
			}
		}
	}
	parallel.Each(owners, func(owner *tracked) { owner.readInForce(ctx, starts[owner]) })
}

// startedBeforeWrite returns, for each ConfigMap and Secret, the starts of the containers that are older than its last write.
func startedBeforeWrite(workload *evidence.Workload) map[evidence.Ref][]time.Time {
	if workload == nil {
		return nil
	}
	found := map[evidence.Ref][]time.Time{}
	for _, use := range workload.Uses {
		for i := range workload.Pods {
			if started, ok := workload.StartedBeforeWrite(&workload.Pods[i], use); ok {
				found[use.Ref] = append(found[use.Ref], started)
			}
		}
	}
	return found
}

func (t *tracked) readInForce(ctx context.Context, starts []time.Time) {
	index, err := helm.ReadHistory(ctx, t.client, t.namespace, []string{t.name})
	entries := index[t.id()]
	if len(entries) == 0 {
		t.read.Problem = evidence.AsProblem(err)
		return
	}
	var wants []helm.Want
	for _, started := range starts {
		at := slices.IndexFunc(entries, func(entry helm.Entry) bool { return !entry.Created.After(started) })
		if at < 0 {
			at = len(entries) - 1
		}
		// A failed revision may not have written anything, so the one before it is read too.
		for _, entry := range entries[at:] {
			want := helm.Want{Release: t.read, Entry: entry}
			known := slices.ContainsFunc(t.read.Revisions, func(r *evidence.Revision) bool { return r.Number == entry.Number })
			if !known && entry.Number < t.read.Newest().Number && !slices.Contains(wants, want) {
				wants = append(wants, want)
			}
			if entry.Status != "failed" {
				break
			}
		}
	}
	helm.ReadRevisions(ctx, t.client, wants)
}
