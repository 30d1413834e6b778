package sources

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// tracked is a release that we follow from look to look.
type tracked struct {
	client          *kube.Client
	namespace, name string
	intent          *evidence.Intent
	read            *helm.Release
	atLastRuns      []helm.Entry
}

func (t *tracked) id() string { return t.namespace + "/" + t.name }

// accountedFor reports whether Helm's newest record is the one that it was when the runs were
// last listed, and notes that they are about to be.
func (t *tracked) accountedFor() bool {
	moved := helm.Moved(t.atLastRuns, t.read.Entries)
	t.atLastRuns = t.read.Entries
	return !moved
}

// cluster returns the client for a kube context; "" is the one that --context names.
func (g *Gatherer) cluster(context string) *kube.Client {
	context = cmp.Or(context, g.options.Context)
	if g.clusters[context] == nil {
		client := kube.Open(g.options.Kubeconfig, context, g.options.Network)
		for _, other := range g.clusters {
			if other.Cluster.Name == client.Cluster.Name {
				return other
			}
		}
		g.clusters[context] = client
		g.seen.Clusters = append(g.seen.Clusters, client.Cluster)
	}
	return g.clusters[context]
}

func selects(pattern, id string) bool {
	matched, _ := path.Match(pattern, id)
	return matched
}

// chooseReleases decides what to follow: the state's releases or, with no state, the cluster's.
func (g *Gatherer) chooseReleases(ctx context.Context) {
	g.releases = []*tracked{}
	patterns := g.options.Releases
	for _, intent := range g.seen.State.Releases {
		t := &tracked{namespace: intent.Namespace, name: intent.Name, intent: intent}
		if len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return selects(pattern, t.id()) }) {
			t.client = g.cluster(g.options.Contexts[intent.Alias])
			g.releases = append(g.releases, t)
		}
	}
	if state := &g.seen.State; state.Skipped != "" {
		state.Problem = evidence.AsProblem(g.findReleases(ctx))
	} else if state.NoAliases && len(g.options.Contexts) > 0 && len(g.releases) > 0 {
		state.Problem, g.releases = &evidence.Problem{
			Summary: "The configuration maps provider aliases to clusters, and `show -json` does not say which alias a release uses",
			Remedy:  "Pass the output of `terraform state pull` instead.",
		}, g.releases[:0]
	}
	slices.SortStableFunc(g.releases, func(a, b *tracked) int { return cmp.Compare(a.id(), b.id()) })
	g.seen.Unmatched = slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
		return slices.ContainsFunc(g.releases, func(t *tracked) bool { return selects(pattern, t.id()) })
	})
}

func (g *Gatherer) findReleases(ctx context.Context) error {
	client := g.cluster("")
	if client.Discover(ctx); client.Cluster.Problem != nil {
		return client.Cluster.Problem
	}
	found := map[string]bool{}
	for _, pattern := range g.options.Releases {
		const globs = `*?[\`
		namespace, name, _ := strings.Cut(pattern, "/")
		var names []string
		if strings.ContainsAny(namespace, globs) {
			namespace = ""
		} else if !strings.ContainsAny(name, globs) {
			names = []string{name}
		}
		index, err := helm.ReadIndex(ctx, client, namespace, names, false)
		if err != nil && (names == nil || len(index) == 0) {
			return err
		}
		for id, entries := range index {
			if selects(pattern, id) && entries[0].Status != "uninstalled" && !found[id] {
				found[id] = true
				g.releases = append(g.releases, &tracked{client: client, namespace: entries[0].Namespace, name: entries[0].Release})
			}
		}
	}
	return nil
}

func byCluster(releases []*tracked) [][]*tracked {
	return parallel.Group(releases, func(t *tracked) *kube.Client { return t.client })
}

// readReleases reads the stale releases afresh, and returns them.
func (g *Gatherer) readReleases(ctx context.Context, stale Stale) []*tracked {
	if g.releases == nil || g.seen.State.Skipped != "" && g.seen.State.Problem != nil {
		g.chooseReleases(ctx)
	}
	fresh := slices.DeleteFunc(slices.Clone(g.releases), func(t *tracked) bool {
		return t.read != nil && t.read.Problem == nil && !slices.ContainsFunc([]string{"release", "manifest", "live", "rollout"}, func(check string) bool { return stale(check, t.id()) })
	})
	g.options.Progress("reading releases and their objects")
	parallel.Each(byCluster(fresh), func(releases []*tracked) { readCluster(ctx, releases) })
	g.readOlderRevisions(ctx, fresh)
	return fresh
}

func readCluster(ctx context.Context, releases []*tracked) {
	client := releases[0].client
	// A first reading may come from the server's cache, because movedReleases confirms it.
	cached := !slices.ContainsFunc(releases, func(t *tracked) bool { return t.read != nil })
	for _, t := range releases {
		t.read = helm.NewRelease(client, t.namespace, t.name, t.intent)
	}
	if client.Discover(ctx); client.Cluster.Problem != nil {
		for _, t := range releases {
			t.read.Problem = client.Cluster.Problem
		}
		return
	}
	parallel.Do(func() { client.Cluster.Mutators = client.Mutators(ctx) }, func() {
		eachIndex(ctx, releases, cached, func(sameNamespace []*tracked, index helm.Index, err error) {
			var wants []helm.Want
			for _, t := range sameNamespace {
				if t.read.Entries = index[t.id()]; t.read.Entries == nil {
					t.read.Problem = evidence.AsProblem(err)
				}
				for _, entry := range helm.Recent(t.read.Entries) {
					wants = append(wants, helm.Want{Release: t.read, Entry: entry})
				}
			}
			helm.ReadRevisions(ctx, client, wants)
			client.ReadLive(ctx, installed(sameNamespace))
		})
	})
}

func installed(releases []*tracked) []*evidence.Release {
	var found []*evidence.Release
	for _, t := range releases {
		if t.read.Installed() {
			found = append(found, t.read.Release)
		}
	}
	return found
}

// eachIndex lists the revisions of one cluster's releases, a namespace at a time.
func eachIndex(ctx context.Context, releases []*tracked, cached bool, use func(sameNamespace []*tracked, index helm.Index, err error)) {
	parallel.Each(parallel.Group(releases, func(t *tracked) string { return t.namespace }), func(sameNamespace []*tracked) {
		var names []string
		for _, t := range sameNamespace {
			names = append(names, t.name)
		}
		index, err := helm.ReadIndex(ctx, releases[0].client, sameNamespace[0].namespace, names, cached)
		use(sameNamespace, index, err)
	})
}

// movedReleases returns the releases whose newest record has changed since it was read.
func (g *Gatherer) movedReleases(ctx context.Context) []*tracked {
	moved := make(chan *tracked, len(g.releases))
	sound := slices.DeleteFunc(slices.Clone(g.releases), func(t *tracked) bool { return t.read.Problem != nil })
	parallel.Each(byCluster(sound), func(releases []*tracked) {
		eachIndex(ctx, releases, false, func(sameNamespace []*tracked, index helm.Index, err error) {
			for _, t := range sameNamespace {
				if err != nil && index[t.id()] == nil {
					t.read.Problem = evidence.AsProblem(err)
				} else if helm.Moved(t.read.Entries, index[t.id()]) {
					moved <- t
				}
			}
		})
	})
	close(moved)
	var found []*tracked
	for t := range moved {
		found = append(found, t)
	}
	return found
}
