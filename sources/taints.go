package sources

import (
	"context"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// needsNodes reports whether Nodes would explain a changed toleration or a DaemonSet's unready pods.
func needsNodes(release *evidence.Release) bool {
	newest := release.Newest()
	differ := func(a, b evidence.Objects, ref evidence.Ref) bool {
		return a[ref] != b[ref] && !reflect.DeepEqual(evidence.PodSpec(a.Body(ref))["tolerations"], evidence.PodSpec(b.Body(ref))["tolerations"])
	}
	before := release.Before(newest)
	for ref := range newest.Objects {
		if before != nil && differ(newest.Objects, before.Objects, ref) || differ(release.Render.Want, release.Render.Have, ref) ||
			evidence.Dig(release.Live[ref].Body, "status", "numberUnavailable") != nil {
			return true
		}
	}
	return false
}

// readTaints only adds notes and lenience, so failing to read Nodes is no fault.
func (g *Gatherer) readTaints(ctx context.Context, fresh []*tracked) {
	for _, releases := range byCluster(fresh) {
		if client := releases[0].client; slices.ContainsFunc(installed(releases), needsNodes) {
			client.Cluster.Nodes = evidence.Fetch(client.Nodes(ctx))
			client.Cluster.PoolTaints = evidence.Fetch(client.PoolTaints(ctx))
		}
	}
}
