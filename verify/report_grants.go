package verify

import (
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// grants gathers the rights that the findings lack into one manifest for each cluster.
func grants(drafts []*finding.Draft) []Grant {
	byCluster := map[string][]evidence.Right{}
	for _, d := range drafts {
		if d.Denied == nil {
			continue
		}
		for _, right := range append([]evidence.Right{*d.Denied}, d.AlsoDenied...) {
			byCluster[right.Cluster] = append(byCluster[right.Cluster], withNextReads(right, d.Check == CheckRelease)...)
		}
	}
	var all []Grant
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		all = append(all, Grant{Cluster: prose.Sanitize(cluster), Manifest: remedy.Grant(byCluster[cluster])})
	}
	return all
}

// Kinds as RESOURCE.GROUP. None of them holds secrets.
var (
	workloadKinds = []string{"deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch", "cronjobs.batch"}
	// behindWorkloads is what the checks read about any workload.
	behindWorkloads = []string{
		"pods", "events", "configmaps", "replicasets.apps", "controllerrevisions.apps", "horizontalpodautoscalers.autoscaling",
	}
	inMostCharts = slices.Concat(workloadKinds, []string{"services", "serviceaccounts"})
)

// withNextReads adds what the refused read would have led to. Otherwise each grant would only reveal
// the next refusal, and an administrator would be asked five times.
func withNextReads(refused evidence.Right, forHelmRecords bool) []evidence.Right {
	var next []string
	switch kind := strings.TrimSuffix(refused.Resource+"."+refused.Group, "."); {
	case forHelmRecords:
		next = slices.Concat(inMostCharts, behindWorkloads)
	case slices.Contains(workloadKinds, kind), kind == "pods":
		next = behindWorkloads
	}
	rights := []evidence.Right{refused}
	for _, kind := range next {
		right := refused
		right.Resource, right.Group, _ = strings.Cut(kind, ".")
		rights = append(rights, right)
	}
	return rights
}
