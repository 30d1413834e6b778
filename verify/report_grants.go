package verify

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// grants gathers the rights that the findings lack into one manifest for each cluster.
func grants(drafts []*finding.Draft) []Grant {
	byCluster := map[string][]evidence.Right{}
	for _, d := range drafts {
		if d.Denied != nil {
			byCluster[d.Denied.Cluster] = append(byCluster[d.Denied.Cluster], *d.Denied)
		}
	}
	var all []Grant
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		all = append(all, Grant{Cluster: prose.Sanitize(cluster), Manifest: remedy.Grant(byCluster[cluster])})
	}
	return all
}
