// Package identity decides whether the clusters that rollcall read are the ones that the Terraform state manages. Finding
// a release of the right name does not prove that, because similar clusters, such as staging and production, run the same
// charts. The package compares EKS endpoints, Helm's first-deployed times and object UIDs instead. Start with Resolve.
package identity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
)

// Result says which units were read from the wrong cluster.
type Result struct {
	// Mismatches has an entry for each provider alias that leads to the wrong cluster.
	Mismatches []Mismatch
	// Collisions holds each set of helm_release resources that install the same release in the same cluster.
	Collisions [][]*evidence.Release
	misplaced  map[evidence.UnitKey]bool
}

// Mismatch is a cluster that does not seem to be the one that a provider deploys to.
type Mismatch struct {
	// Alias is the key to add under `contexts` in .rollcall.yaml to map the provider. It is empty for the default
	// provider.
	Alias   string
	Cluster *evidence.Cluster
	Reason  string
}

// Misplaced reports whether the objects that were read may not belong to a unit, because they are from the wrong cluster
// or because another resource installs the same release.
func (r Result) Misplaced(unit *evidence.Unit) bool {
	return unit != nil && r.misplaced[unit.Key()]
}

// IsWrongCluster reports whether a cluster seems to be the wrong one for any provider.
func (r Result) IsWrongCluster(cluster *evidence.Cluster) bool {
	return slices.ContainsFunc(r.Mismatches, func(m Mismatch) bool { return m.Cluster == cluster })
}

// Resolve checks each provider's cluster against what state records about it.
func Resolve(ev *evidence.Evidence) Result {
	result := resolveReleases(ev)
	result.resolveResources(ev)
	for _, unit := range ev.Resources {
		// If an add-on's cluster was only assumed, and is the wrong one for other units, it is taken to be wrong for the
		// add-on too.
		if unit.Addon != nil && unit.Addon.ClusterAssumed && result.IsWrongCluster(unit.Cluster) {
			result.misplaced[unit.Key()] = true
		}
	}
	return result
}

// resolveReleases checks the cluster of each alias of the Helm provider.
func resolveReleases(ev *evidence.Evidence) Result {
	var aliases []string
	byAlias := map[string][]*evidence.Release{}
	for _, release := range ev.Releases {
		if release.InState == nil || release.Problem != nil {
			continue
		}
		alias := release.InState.Alias
		if byAlias[alias] == nil {
			aliases = append(aliases, alias)
		}
		byAlias[alias] = append(byAlias[alias], release)
	}
	result := Result{misplaced: map[evidence.UnitKey]bool{}}
	for _, alias := range aliases {
		releases := byAlias[alias]
		duplicates := sameNamed(releases)
		reason := cmp.Or(
			mayBeInTwoClusters(ev.State, duplicates), contradiction(ev.State.EKS, releases), unmappedAlias(alias, byAlias))
		if reason == "" {
			result.Collisions = append(result.Collisions, duplicates...)
			result.markMisplaced(slices.Concat(duplicates...))
			continue
		}
		mismatch := Mismatch{Alias: alias, Cluster: releases[0].Cluster, Reason: reason}
		result.Mismatches = append(result.Mismatches, mismatch)
		result.markMisplaced(releases)
	}
	return result
}

func (r Result) markMisplaced(releases []*evidence.Release) {
	for _, release := range releases {
		r.misplaced[release.Unit().Key()] = true
	}
}

// sameNamed returns each set of two or more releases that have the same namespace and name.
func sameNamed(releases []*evidence.Release) [][]*evidence.Release {
	byID := map[string][]*evidence.Release{}
	for _, release := range releases {
		byID[release.ID()] = append(byID[release.ID()], release)
	}
	var sets [][]*evidence.Release
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if len(byID[id]) > 1 {
			sets = append(sets, byID[id])
		}
	}
	return sets
}

// mayBeInTwoClusters returns a reason to distrust the cluster if two resources install a release of the same name, and the
// state does not record provider aliases. The two probably belong to different providers. Otherwise it returns "".
func mayBeInTwoClusters(state evidence.State, duplicates [][]*evidence.Release) string {
	if !state.NoAliases || len(duplicates) == 0 {
		return ""
	}
	a, b := duplicates[0][0], duplicates[0][1]
	return fmt.Sprintf("%s and %s are both %s, so they cannot be in one cluster without overwriting each other.",
		a.InState.Address, b.InState.Address, a.ID())
}

// contradiction says how the cluster that the releases were read from differs from the one in state, or returns "". Either
// of two things proves the cluster to be right: it is the only EKS cluster in state, or one release was first deployed at
// the time that state records.
func contradiction(endpoints []evidence.EKSCluster, releases []*evidence.Release) string {
	cluster := releases[0].Cluster
	inState := slices.ContainsFunc(endpoints, func(eks evidence.EKSCluster) bool { return cluster.HasEndpoint(eks.Endpoint) })
	if inState && len(endpoints) == 1 {
		return ""
	}
	otherTime, installed := "", 0
	for _, release := range releases {
		if release.Newest() == nil {
			continue
		}
		installed++
		want, got := release.InState.FirstDeployed, release.Newest().FirstDeployed
		switch {
		case want.IsZero():
		case want.Unix() == got.Unix():
			return ""
		case otherTime == "":
			otherTime = fmt.Sprintf("State says that %s was first deployed at %s, but in this cluster it was first deployed at %s.",
				release.ID(), prose.Timestamp(want), prose.Timestamp(got))
		}
	}
	// A server address that is not an EKS endpoint may be a proxy in front of the right cluster.
	mayBeProxy := installed > 0 && !cluster.OnEKS()
	switch {
	case otherTime != "":
		return otherTime
	case len(endpoints) > 0 && !inState && !mayBeProxy:
		return otherEndpoint(endpoints[0], cluster)
	case installed == 0 && len(releases) > 1:
		return fmt.Sprintf("It has none of the state's %d releases.", len(releases))
	}
	return ""
}

func otherEndpoint(eks evidence.EKSCluster, cluster *evidence.Cluster) string {
	return fmt.Sprintf("State has EKS cluster %s at %s, but this one is at %s.", eks.Name, eks.Endpoint, cluster.Server)
}

// unmappedAlias recognises a provider alias that is probably missing from `contexts`: it uses the same cluster as another
// provider, and none of its releases is installed there. It returns the reason, or "".
func unmappedAlias(alias string, byAlias map[string][]*evidence.Release) string {
	releases := byAlias[alias]
	if alias == "" || slices.ContainsFunc(releases, (*evidence.Release).Installed) {
		return ""
	}
	for other, theirs := range byAlias {
		if other != alias && theirs[0].Cluster == releases[0].Cluster {
			return "It has no release of provider " + alias + ", and rollcall uses the same cluster for another provider."
		}
	}
	return ""
}
