package identity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// provider is one configuration of the kubernetes or kubectl provider, with what the cluster shows about its objects.
type provider struct {
	name, alias string
	cluster     *evidence.Cluster
	units       []*evidence.Unit
	// sameUID holds the units whose live object has the UID that state records, and otherUID those whose object has a
	// different UID. missing holds the units whose object does not exist.
	sameUID, otherUID, missing []*evidence.Unit
	// withoutUID counts the objects that exist, but for which state records no UID.
	withoutUID int
}

// providersOf groups the units that write one object each by their provider configuration.
func providersOf(units []*evidence.Unit) []*provider {
	var all []*provider
	for _, unit := range units {
		ref, object := unit.SoleObject()
		if object == nil {
			continue
		}
		name, alias := unit.Resource.Provider(), unit.Resource.Alias
		at := slices.IndexFunc(all, func(p *provider) bool { return p.name == name && p.alias == alias })
		if at < 0 {
			at, all = len(all), append(all, &provider{name: name, alias: alias, cluster: unit.Cluster})
		}
		all[at].add(unit, object, unit.Live[ref])
	}
	return all
}

func (p *provider) add(unit *evidence.Unit, object *evidence.Object, live *evidence.LiveObject) {
	p.units = append(p.units, unit)
	switch {
	case live.Problem != nil:
	case live.Body == nil:
		// A Job may have deleted itself.
		if object.Body["kind"] != "Job" {
			p.missing = append(p.missing, unit)
		}
	case object.UID == "":
		p.withoutUID++
	case object.UID == nested.String(live.Body, "metadata", "uid"):
		p.sameUID = append(p.sameUID, unit)
	default:
		p.otherUID = append(p.otherUID, unit)
	}
}

// resolveResources checks the cluster of each kubernetes and kubectl provider by the UIDs of its objects. No two clusters
// share a UID, so one match proves the cluster to be right.
func (r *Result) resolveResources(ev *evidence.Evidence) {
	providers := providersOf(ev.Resources)
	for _, p := range providers {
		alreadyReported := slices.ContainsFunc(r.Mismatches, func(m Mismatch) bool { return m.Cluster == p.cluster && m.Alias == p.alias })
		confirmed := !alreadyReported && p.confirmedByOthers(ev, providers)
		reason, misplaced := p.inTwoClusters(ev.State)
		if reason == "" && len(p.sameUID) == 0 {
			reason = p.contradiction(ev.State, providers, confirmed)
			if reason != "" || alreadyReported {
				misplaced = p.units
			}
		}
		for _, unit := range misplaced {
			r.misplaced[unit.Key()] = true
		}
		if reason == "" || alreadyReported {
			continue
		}
		mismatch := Mismatch{Alias: p.alias, Cluster: p.cluster, Reason: reason}
		if confirmed && !ev.State.NoAliases {
			// Other providers with the same alias have the right cluster, so only this provider needs a mapping.
			mismatch.Alias = strings.TrimSuffix(p.name+"."+p.alias, ".")
		}
		r.Mismatches = append(r.Mismatches, mismatch)
	}
}

// confirmedByOthers reports whether something other than the provider's own objects shows that the cluster is right for
// its alias: the EKS endpoint, an installed Helm release, or a UID of another provider.
func (p *provider) confirmedByOthers(ev *evidence.Evidence, providers []*provider) bool {
	isOnlyEKS := len(ev.State.EKS) == 1 && p.cluster.HasEndpoint(ev.State.EKS[0].Endpoint)
	hasRelease := slices.ContainsFunc(ev.Releases, func(release *evidence.Release) bool {
		return release.InState != nil && release.InState.Alias == p.alias && release.Cluster == p.cluster && release.Installed()
	})
	return isOnlyEKS || hasRelease || slices.ContainsFunc(providers, func(other *provider) bool {
		return other.alias == p.alias && other.cluster == p.cluster && len(other.sameUID) > 0
	})
}

// contradiction says why the cluster is wrong for a provider that has no matching UID, or returns "". If the cluster is
// confirmed by other evidence, one object with a different UID was more likely deleted and created again.
func (p *provider) contradiction(state evidence.State, providers []*provider, confirmed bool) string {
	cluster := p.cluster
	inState := slices.ContainsFunc(state.EKS, func(eks evidence.EKSCluster) bool { return cluster.HasEndpoint(eks.Endpoint) })
	switch {
	case len(p.otherUID) > 1 || len(p.otherUID) == 1 && !confirmed:
		ref, _ := p.otherUID[0].SoleObject()
		return fmt.Sprintf("%s has another UID here than in state, and no object of that provider has the UID that state records.", ref)
	case confirmed:
		return ""
	case len(state.EKS) > 0 && !inState && cluster.OnEKS():
		return otherEndpoint(state.EKS[0], cluster)
	case p.withoutUID == 0 && len(p.missing) > 1:
		return fmt.Sprintf("It has none of the %d objects of provider %s.", len(p.missing), p.name)
	case p.alias == "":
		return ""
	}
	for _, other := range providers {
		sharesCluster := other.alias != p.alias && other.cluster == cluster
		if sharesCluster && (p.withoutUID == 0 && len(p.missing) > 0 || p.sharesObjectWith(other)) {
			return "Nothing in it is known to belong to provider " + p.alias + ", and rollcall uses the same cluster for another provider."
		}
	}
	return ""
}

func (p *provider) sharesObjectWith(other *provider) bool {
	refs := map[evidence.Ref]bool{}
	for _, unit := range other.units {
		ref, _ := unit.SoleObject()
		refs[ref] = true
	}
	return slices.ContainsFunc(p.units, func(unit *evidence.Unit) bool {
		ref, _ := unit.SoleObject()
		return refs[ref]
	})
}

// inTwoClusters handles a state that does not record provider aliases. If two resources describe an object of the same
// name with different UIDs, they are in different clusters. It then returns that reason, and every unit whose UID does not
// prove that it belongs in this cluster.
func (p *provider) inTwoClusters(state evidence.State) (reason string, misplaced []*evidence.Unit) {
	if !state.NoAliases {
		return "", nil
	}
	for _, other := range p.otherUID {
		ref, _ := other.SoleObject()
		at := slices.IndexFunc(p.sameUID, func(unit *evidence.Unit) bool { return unit.Newest().Objects[ref] != nil })
		if at >= 0 {
			reason = fmt.Sprintf("%s and %s are both %s, with different UIDs, so they are not in one cluster.",
				p.sameUID[at].Address, other.Address, ref)
			return reason, slices.DeleteFunc(slices.Clone(p.units), func(unit *evidence.Unit) bool {
				return slices.Contains(p.sameUID, unit)
			})
		}
	}
	return "", nil
}
