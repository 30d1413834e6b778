// Package identity decides whether the clusters that were read are those that the state manages.
// Sibling clusters run the same add-ons, so finding a release proves nothing.
package identity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
)

// Result says which units were read from a cluster that is not theirs.
type Result struct {
	// Mismatches has an entry for each provider alias that leads to the wrong cluster.
	Mismatches []Mismatch
	// Collisions holds each set of resources that make one and the same release.
	Collisions [][]*evidence.Release
	misplaced  map[evidence.UnitKey]bool
}

// Mismatch is a cluster that does not seem to be a provider's.
type Mismatch struct {
	// Alias is the key of contexts that would map the provider. It is empty for the default provider.
	Alias   string
	Cluster *evidence.Cluster
	Reason  string
}

// Misplaced reports whether what was read may not be a unit's own:
// it is from the wrong cluster, or another resource makes the same release.
func (r Result) Misplaced(unit *evidence.Unit) bool {
	return unit != nil && r.misplaced[unit.Key()]
}

// Doubts reports whether any provider's units do not belong in a cluster.
func (r Result) Doubts(cluster *evidence.Cluster) bool {
	return slices.ContainsFunc(r.Mismatches, func(m Mismatch) bool { return m.Cluster == cluster })
}

// Resolve checks each provider's cluster against what state knows of it.
func Resolve(ev *evidence.Evidence) Result {
	result := resolveReleases(ev)
	result.resolveResources(ev)
	for _, unit := range ev.Resources {
		// An add-on that has nothing of its own to show its cluster shares the doubts about the others'.
		if unit.Addon != nil && unit.Addon.ClusterAssumed && result.Doubts(unit.Cluster) {
			result.misplaced[unit.Key()] = true
		}
	}
	return result
}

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
		shared := namesakes(releases)
		reason := cmp.Or(
			mayBeElsewhere(ev.State, shared), contradiction(ev.State.EKS, releases), unmappedAlias(alias, byAlias))
		if reason == "" {
			result.Collisions = append(result.Collisions, shared...)
			result.misplace(slices.Concat(shared...))
			continue
		}
		mismatch := Mismatch{Alias: alias, Cluster: releases[0].Cluster, Reason: reason}
		result.Mismatches = append(result.Mismatches, mismatch)
		result.misplace(releases)
	}
	return result
}

func (r Result) misplace(releases []*evidence.Release) {
	for _, release := range releases {
		r.misplaced[release.Unit().Key()] = true
	}
}

// namesakes returns each set of several releases that have one namespace and name.
func namesakes(releases []*evidence.Release) [][]*evidence.Release {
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

// mayBeElsewhere names two resources of one name, if state does not say that one provider has both.
func mayBeElsewhere(state evidence.State, shared [][]*evidence.Release) string {
	if !state.NoAliases || len(shared) == 0 {
		return ""
	}
	a, b := shared[0][0], shared[0][1]
	return fmt.Sprintf("%s and %s are both %s, so they cannot be in one cluster without overwriting each other.",
		a.InState.Address, b.InState.Address, a.ID())
}

// contradiction says how the releases' cluster differs from the one in state, or is empty. The
// state's only EKS endpoint proves a cluster, and so does one release's first-deployed time.
func contradiction(endpoints []evidence.EKSCluster, releases []*evidence.Release) string {
	cluster := releases[0].Cluster
	inState := slices.ContainsFunc(endpoints, func(eks evidence.EKSCluster) bool { return cluster.At(eks.Endpoint) })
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
			otherTime = fmt.Sprintf("State says that %s was first deployed at %s, but here that was %s.",
				release.ID(), prose.Timestamp(want), prose.Timestamp(got))
		}
	}
	// An address that is not EKS's may be a proxy for the right cluster.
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

// unmappedAlias recognises an alias that fell back to another provider's cluster and found nothing there.
func unmappedAlias(alias string, byAlias map[string][]*evidence.Release) string {
	releases := byAlias[alias]
	if alias == "" || slices.ContainsFunc(releases, (*evidence.Release).Installed) {
		return ""
	}
	for other, theirs := range byAlias {
		if other != alias && theirs[0].Cluster == releases[0].Cluster {
			return "It has no release of provider " + alias + ", and another provider's releases are looked for in it too."
		}
	}
	return ""
}
