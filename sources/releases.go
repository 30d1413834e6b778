package sources

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// release is what the stages have read of one Helm release.
type release struct {
	releaseRef
	client *kube.Client
	// cluster is a copy of the client's cluster, plus whatever else was read about it for this release, such as its
	// Nodes.
	cluster *evidence.Cluster
	// records holds Helm's revisions and their live objects.
	records *storage.Release
	// isLeftAlone means that this is a preview, and that the apply does not write the release as long as Helm has it deployed.
	isLeftAlone bool
	// fresh means that the release was read for this snapshot, and not copied from the previous one.
	fresh bool
	// earlier is the release in the previous snapshot. It is set only while a partial read is in progress.
	earlier *release
	// sameRecords means that only the live objects were read again. Helm's records are unchanged, so the render is
	// still valid.
	sameRecords bool

	// block is where the configuration declares the release, and writeOnly names the values that it sets with set_wo.
	block     *evidence.Block
	writeOnly evidence.Fetched[[]string]
	render    evidence.Render
	// trace says where the release's sensitive values ended up. It is nil until a report needs it.
	trace *evidence.Trace
	// problem says why confirm could not establish that the records are still current.
	problem *evidence.Problem
}

func (r release) failure() *evidence.Problem { return cmp.Or(r.problem, r.records.Problem) }

// evidence returns the facts about the release, as belonging to the given cluster.
func (r release) evidence(cluster *evidence.Cluster) *evidence.Release {
	facts := *r.records.Release
	facts.Cluster, facts.Block, facts.Render, facts.Problem = cluster, r.block, r.render, r.failure()
	facts.WriteOnly, facts.Trace = r.writeOnly, r.trace
	return &facts
}

// facts is like evidence, and also links the release to its resource in the configuration.
func (r release) facts(configuration evidence.Configuration) *evidence.Release {
	facts := r.evidence(r.cluster)
	facts.Configured = configuration.ResourceOf(facts)
	return facts
}

// releases holds the selected releases, in the order of the selection.
type releases []release

func (all releases) fresh() releases {
	return slices.DeleteFunc(slices.Clone(all), func(r release) bool { return !r.fresh })
}

// upgradedSince reports whether the newest Helm record of any release differs from the one in previous.
func (all releases) upgradedSince(previous releases) bool {
	return !slices.EqualFunc(all, previous, func(now, then release) bool {
		return !storage.Moved(then.records.Entries, now.records.Entries)
	})
}

// byCluster returns pointers to the releases that pass the test, grouped by cluster.
func (all releases) byCluster(test func(release) bool) [][]*release {
	var picked []*release
	for i := range all {
		if test(all[i]) {
			picked = append(picked, &all[i])
		}
	}
	return parallel.Group(picked, func(r *release) *kube.Connection { return r.connection })
}

func isFresh(r release) bool { return r.fresh }

// reuseRecords takes the records and the render from the previous read if Helm has written nothing since, and reports
// whether it did.
func (r *release) reuseRecords() bool {
	earlier := r.earlier
	isUsable := earlier != nil && earlier.failure() == nil && earlier.render.Problem == nil && !earlier.records.OnlyListed
	if !isUsable || r.records.Problem != nil || storage.Moved(earlier.records.Entries, r.records.Entries) {
		return false
	}
	r.records, r.sameRecords = earlier.records.Clone(), true
	r.block, r.writeOnly, r.render = earlier.block, earlier.writeOnly, earlier.render
	return true
}

// readReleases reads Helm's records, the live objects and the pods of each selected release. previous is nil, or an
// earlier result for the same selection. A release is copied from previous unless scope names it or it could not be
// read then.
func readReleases(
	ctx context.Context, clusters *discoveries, selected []releaseRef, previous releases, scope evidence.Scope,
	leftAlone map[*evidence.ReleaseInState]bool,
) releases {
	all := make(releases, len(selected))
	for i, ref := range selected {
		if previous == nil || previous[i].failure() != nil || scope.HasUnit(ref.id()) ||
			previous[i].records.OnlyListed && !leftAlone[ref.inState] {
			all[i] = release{releaseRef: ref, fresh: true, isLeftAlone: leftAlone[ref.inState]}
			if previous != nil && !scope.IsEverything() {
				all[i].earlier = &previous[i]
			}
			continue
		}
		all[i] = previous[i]
		all[i].fresh, all[i].records = false, previous[i].records.Clone()
	}
	reuse := recordReuse{serverCache: previous == nil, unchanged: !scope.AllUnits}
	parallel.Each(all.byCluster(isFresh), func(sameCluster []*release) { readCluster(ctx, clusters, sameCluster, reuse) })
	for i := range all {
		all[i].earlier = nil // otherwise each snapshot would keep all earlier ones in memory
	}
	return all
}

// recordReuse says which shortcuts a read of Helm's records may take.
type recordReuse struct {
	// serverCache allows listing the records from the API server's cache, which may be stale. That is safe on a first
	// read, because confirm lists them again without the cache.
	serverCache bool
	// unchanged allows keeping the records and the render of a release that Helm has not written since the previous
	// read. It is used while waiting for a rollout.
	unchanged bool
}

// readCluster fills in the records and the live objects of the releases in one cluster.
func readCluster(ctx context.Context, clusters *discoveries, sameCluster []*release, reuse recordReuse) {
	client := clusters.discover(ctx, sameCluster[0].connection)
	cluster := *client.Cluster
	for _, r := range sameCluster {
		r.client, r.cluster, r.records = client, &cluster, storage.NewRelease(client, r.namespace, r.name, r.inState)
		r.records.Problem = cluster.Problem
	}
	if cluster.Problem != nil {
		return
	}
	parallel.Do(func() { cluster.Mutators = clusters.mutators(ctx, client) }, func() {
		readRecords(ctx, client, sameCluster, reuse)
		readObjects(ctx, client, sameCluster)
		client.ReadControllingResources(ctx, installedUnits(sameCluster))
	})
}

func installedUnits(all []*release) []*evidence.Unit {
	var units []*evidence.Unit
	for _, r := range all {
		if r.records.Installed() {
			units = append(units, r.records.Unit())
		}
	}
	return units
}

// readRecords lists the Helm records of one cluster's releases, and decodes the recent revisions.
func readRecords(ctx context.Context, client *kube.Client, sameCluster []*release, reuse recordReuse) {
	var unread []*release
	for i, entries := range readEntries(ctx, client, sameCluster, reuse.serverCache) {
		r := sameCluster[i]
		r.records.Entries, r.records.Problem = entries.Value, entries.Problem
		if !reuse.unchanged || !r.reuseRecords() {
			unread = append(unread, r)
		}
	}
	readRecordsInUse(ctx, client, unread)
}

// readEntries lists the Helm records of one cluster's releases, without decoding them. The result has the same order as
// sameCluster.
func readEntries(ctx context.Context, client *kube.Client, sameCluster []*release, cached bool) []evidence.Fetched[[]storage.Entry] {
	var searches []storage.Search
	for _, sameNamespace := range parallel.Group(sameCluster, func(r *release) string { return r.namespace }) {
		search := storage.Search{Namespace: sameNamespace[0].namespace}
		for _, r := range sameNamespace {
			search.Names = append(search.Names, r.name)
		}
		searches = append(searches, search)
	}
	byNamespace := map[string]storage.Found{}
	for i, found := range storage.ReadIndexes(ctx, client, searches, cached) {
		byNamespace[searches[i].Namespace] = found
	}
	entries := make([]evidence.Fetched[[]storage.Entry], len(sameCluster))
	for i, r := range sameCluster {
		// A listing may fail halfway. The error matters only for a release that was not found.
		found := byNamespace[r.namespace]
		if found.Index[r.id()] != nil {
			entries[i] = evidence.Found(found.Index[r.id()])
		} else {
			entries[i] = evidence.Fetch[[]storage.Entry](nil, found.Err)
		}
	}
	return entries
}

func readObjects(ctx context.Context, client *kube.Client, sameCluster []*release) {
	installed := slices.DeleteFunc(slices.Clone(sameCluster), func(r *release) bool { return !r.records.Installed() })
	units := make([]*evidence.Unit, len(installed))
	for i, r := range installed {
		units[i] = r.records.Unit()
	}
	for i, live := range client.ReadLive(ctx, units) {
		installed[i].records.Live = live
		earlier := installed[i].earlier
		if earlier != nil {
			kube.KeepControllingResources(earlier.records.Live, live)
		}
	}
}
