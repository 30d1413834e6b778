package sources

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// release is what the stages have read of one Helm release.
type release struct {
	releaseRef
	client *kube.Client
	// cluster is the client's, with what was read of it for this release.
	cluster *evidence.Cluster
	// records holds Helm's revisions and their live objects.
	records *storage.Release
	// fresh means that this read got them, and did not take them from the previous snapshot.
	fresh bool
	// earlier is the release as the previous read had it, unless this read is a full one.
	earlier *release
	// sameRecords means that only its objects were read again, so that its render still stands.
	sameRecords bool

	block     *evidence.Block
	writeOnly evidence.Fetched[[]string]
	render    evidence.Render
	// trace is nil until a report has needed it.
	trace *evidence.Trace
	// problem says why the records could not be confirmed.
	problem *evidence.Problem
}

func (r release) failure() *evidence.Problem { return cmp.Or(r.problem, r.records.Problem) }

func (r release) evidence(cluster *evidence.Cluster) *evidence.Release {
	facts := *r.records.Release
	facts.Cluster, facts.Block, facts.Render, facts.Problem = cluster, r.block, r.render, r.failure()
	facts.WriteOnly, facts.Trace = r.writeOnly, r.trace
	return &facts
}

// facts is the release's evidence, with what a configuration declares of it.
func (r release) facts(configuration evidence.Configuration) *evidence.Release {
	facts := r.evidence(r.cluster)
	facts.Configured = configuration.ResourceOf(facts)
	return facts
}

// releases is in the order of the selection.
type releases []release

func (all releases) fresh() releases {
	return slices.DeleteFunc(slices.Clone(all), func(r release) bool { return !r.fresh })
}

// upgradedSince reports whether any release has another newest record than it had.
func (all releases) upgradedSince(previous releases) bool {
	return !slices.EqualFunc(all, previous, func(now, then release) bool {
		return !storage.Moved(then.records.Entries, now.records.Entries)
	})
}

// byCluster groups pointers to the releases that pass a test.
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

// reuseRecords takes the records and the render from the previous read, if Helm has written nothing since.
func (r *release) reuseRecords() bool {
	earlier := r.earlier
	isUsable := earlier != nil && earlier.failure() == nil && earlier.render.Problem == nil
	if !isUsable || r.records.Problem != nil || storage.Moved(earlier.records.Entries, r.records.Entries) {
		return false
	}
	r.records, r.sameRecords = earlier.records.Clone(), true
	r.block, r.writeOnly, r.render = earlier.block, earlier.writeOnly, earlier.render
	return true
}

// readReleases reads Helm's records, their objects and their pods. previous is nil, or the result
// for the same selection; what scope does not name is taken from it.
func readReleases(ctx context.Context, clusters *discoveries, selected []releaseRef, previous releases, scope evidence.Scope) releases {
	all := make(releases, len(selected))
	for i, ref := range selected {
		if previous == nil || previous[i].failure() != nil || scope.HasUnit(ref.id()) {
			all[i] = release{releaseRef: ref, fresh: true}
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
		all[i].earlier = nil // or each snapshot would keep all those before it alive
	}
	return all
}

// recordReuse says which shortcuts a read of Helm's records may take.
type recordReuse struct {
	// serverCache lets a first read list them from the API server's cache, because confirm checks that.
	serverCache bool
	// unchanged lets a wait keep the records and the render of a release that Helm has not written since.
	unchanged bool
}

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

func readRecords(ctx context.Context, client *kube.Client, sameCluster []*release, reuse recordReuse) {
	var wants []storage.Want
	for i, entries := range readEntries(ctx, client, sameCluster, reuse.serverCache) {
		r := sameCluster[i]
		r.records.Entries, r.records.Problem = entries.Value, entries.Problem
		if reuse.unchanged && r.reuseRecords() {
			continue
		}
		for _, entry := range storage.Recent(entries.Value) {
			wants = append(wants, storage.Want{Release: r.records, Entry: entry})
		}
	}
	storage.ReadRevisions(ctx, client, wants)
}

// readEntries lists the revisions of each of one cluster's releases.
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
		// An error matters only to a release that the index lacks.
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
