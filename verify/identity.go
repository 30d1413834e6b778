package verify

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// placeReleases makes sure that each Helm provider's releases were looked for in its own cluster.
// Sibling clusters run the same add-ons, so finding a release proves nothing.
func (j *judge) placeReleases() []*draft {
	var aliases []string
	byAlias := map[string][]*evidence.Release{}
	for _, release := range j.Releases {
		if release.Intent == nil || release.Problem != nil {
			continue
		}
		alias := release.Intent.Alias
		if byAlias[alias] == nil {
			aliases = append(aliases, alias)
		}
		byAlias[alias] = append(byAlias[alias], release)
	}
	var drafts []*draft
	for _, alias := range aliases {
		releases := byAlias[alias]
		doubt := j.doubt(releases)
		shared := slices.ContainsFunc(aliases, func(other string) bool { return other != alias && byAlias[other][0].Cluster == releases[0].Cluster })
		if doubt == "" && shared && alias != "" && !slices.ContainsFunc(releases, (*evidence.Release).Installed) {
			doubt = "It has no release of provider " + alias + ", and another provider's releases are looked for in it too."
		}
		if doubt == "" {
			continue
		}
		for _, release := range releases {
			j.misplaced[release] = true
		}
		remedy := "Point --kubeconfig or --context at the cluster that this state manages."
		if alias != "" {
			remedy = fmt.Sprintf("Map the provider alias to its cluster in .rollcall.yaml: contexts: {%s: KUBE_CONTEXT}.", alias)
		} else if j.State.NoAliases {
			remedy += " If it spans clusters, pass the raw state, which names each release's provider alias, and map those under contexts in .rollcall.yaml."
		}
		cluster := releases[0].Cluster
		drafts = append(drafts, codeWrongPlace.say("Cluster %s does not look like the one that this state manages", cluster.Name).in(cluster).
			detail(doubt).mend(remedy+" If it is the right one and was rebuilt, apply so that the state catches up."))
	}
	return drafts
}

// doubt says why the releases' cluster seems to be the wrong one, or is empty.
func (j *judge) doubt(releases []*evidence.Release) string {
	cluster := releases[0].Cluster
	for i := 1; i < len(releases); i++ {
		if releases[i].ID() == releases[i-1].ID() {
			return fmt.Sprintf("%s and %s are both %s, so they cannot be in one cluster.", releases[i-1].Intent.Address, releases[i].Intent.Address, releases[i].ID())
		}
	}
	endpoints := j.State.EKS
	named := slices.ContainsFunc(endpoints, func(eks evidence.EKSCluster) bool { return cluster.At(eks.Endpoint) })
	if named && len(endpoints) == 1 {
		return ""
	}
	mismatch, installed := "", 0
	for _, release := range releases {
		if release.Newest() == nil {
			continue
		}
		installed++
		want, got := release.Intent.FirstDeployed, release.Newest().FirstDeployed
		switch {
		case want.IsZero():
		case want.Unix() == got.Unix():
			return ""
		case mismatch == "":
			mismatch = fmt.Sprintf("State says that %s was first deployed at %s, but here that was %s.", release.ID(), stamp(want), stamp(got))
		}
	}
	switch {
	case mismatch != "":
		return mismatch
	case len(endpoints) > 0 && !named && (installed == 0 || cluster.OnEKS()):
		return fmt.Sprintf("State has EKS cluster %s at %s, but this one is at %s.", endpoints[0].Name, endpoints[0].Endpoint, cluster.Server)
	case installed == 0 && len(releases) > 1:
		return fmt.Sprintf("It has none of the state's %d releases.", len(releases))
	}
	return ""
}
