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

// grants returns one RBAC manifest for each cluster that denied a read.
func grants(drafts []*finding.Draft) []Grant {
	byCluster := map[string][]evidence.Permission{}
	for _, d := range drafts {
		if d.Denied == nil {
			continue
		}
		for _, right := range append([]evidence.Permission{*d.Denied}, d.AlsoDenied...) {
			byCluster[right.Cluster] = append(byCluster[right.Cluster], withNextReads(right, d.Check == CheckRelease)...)
		}
	}
	var all []Grant
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		all = append(all, Grant{Cluster: prose.Sanitize(cluster), Manifest: remedy.Grant(byCluster[cluster])})
	}
	return all
}

// These lists name resource types as RESOURCE.GROUP. Secrets are deliberately in none of them.
var (
	workloadKinds = []string{"deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch", "cronjobs.batch"}
	// readForWorkloads is what the checks read about any workload.
	readForWorkloads = []string{
		"pods", "events", "configmaps", "replicasets.apps", "controllerrevisions.apps", "horizontalpodautoscalers.autoscaling",
	}
	inMostCharts = slices.Concat(workloadKinds, []string{"services", "serviceaccounts"})
)

// withNextReads returns a denied permission together with those that rollcall would have needed next. Without them, each
// grant would only reveal the next denial, and the user would have to ask an administrator several times.
func withNextReads(refused evidence.Permission, forHelmRecords bool) []evidence.Permission {
	var next []string
	kind := strings.TrimSuffix(refused.Resource+"."+refused.Group, ".")
	switch {
	case forHelmRecords:
		next = slices.Concat(inMostCharts, readForWorkloads)
	case slices.Contains(workloadKinds, kind), kind == "pods":
		next = readForWorkloads
	}
	rights := []evidence.Permission{refused}
	for _, kind := range next {
		right := refused
		right.Resource, right.Group, _ = strings.Cut(kind, ".")
		rights = append(rights, right)
	}
	return rights
}
