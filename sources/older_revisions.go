package sources

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// readOlderRevisions reads the extra Helm revisions that are needed to tell whether running containers have stale
// configuration.
//
// If a ConfigMap or a Secret was written after a container that uses it started, its data may or may not have changed.
// Only the revision that was current when the container started can show which.
func readOlderRevisions(ctx context.Context, all releases, others resources) releases {
	starts := make([][]time.Time, len(all))
	noteStarts := func(connection *kube.Connection, objects map[evidence.Ref]*evidence.LiveObject) {
		for _, live := range objects {
			for ref, started := range startedBeforeWrite(live.Workload) {
				owner := slices.IndexFunc(all, func(r release) bool {
					return r.connection == connection && r.records.Installed() && r.records.Newest().Config(ref) != nil
				})
				if owner >= 0 {
					starts[owner] = append(starts[owner], started...)
				}
			}
		}
	}
	for _, consumer := range all.fresh() {
		noteStarts(consumer.connection, consumer.records.Live)
	}
	for _, consumer := range others.all {
		if consumer.fresh {
			noteStarts(consumer.client.Connection, consumer.unit.Live)
		}
	}

	var owners []int
	for at := range all {
		if len(starts[at]) > 0 {
			owners = append(owners, at)
		}
	}
	extended := slices.Clone(all)
	parallel.Each(owners, func(at int) { extended[at].records = withRevisionsInForce(ctx, all[at], starts[at]) })
	return extended
}

// startedBeforeWrite returns, for each ConfigMap and Secret that a workload uses, the start times of the containers
// that started before it was last written.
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

// withRevisionsInForce returns a copy of a release's records that also has the revision that was current at each of the
// given times.
func withRevisionsInForce(ctx context.Context, owner release, starts []time.Time) *storage.Release {
	records := owner.records.Clone()
	index, err := storage.ReadHistory(ctx, owner.client, owner.namespace, []string{owner.name})
	entries := index[owner.id()]
	if len(entries) == 0 {
		records.Problem = evidence.AsProblem(err)
		return records
	}
	var wants []storage.Want
	for _, started := range starts {
		at := slices.IndexFunc(entries, func(entry storage.Entry) bool { return !entry.Created.After(started) })
		if at < 0 {
			at = len(entries) - 1
		}
		// A failed revision may not have written anything, so the one before it is read too.
		for _, entry := range entries[at:] {
			want := storage.Want{Release: records, Entry: entry}
			known := slices.ContainsFunc(records.Revisions, func(r *evidence.Revision) bool { return r.Number == entry.Number })
			if !known && entry.Number < records.Newest().Number && !slices.Contains(wants, want) {
				wants = append(wants, want)
			}
			if entry.Status != "failed" {
				break
			}
		}
	}
	storage.ReadRevisions(ctx, owner.client, wants)
	return records
}
