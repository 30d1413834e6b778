package identity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// provider is one configuration of the kubernetes or kubectl provider, with what was found of its objects.
type provider struct {
	name, alias string
	cluster     *evidence.Cluster
	units       []*evidence.Unit
	// These hold the units whose objects have the UID that state has, have another, and do not exist.
	proving, recreated, missing []*evidence.Unit
	found                       int
}

func providersOf(units []*evidence.Unit) []*provider {
	var all []*provider
	for _, unit := range units {
		ref, declared := unit.SoleObject()
		if declared == nil {
			continue
		}
		name, alias := unit.Resource.Provider(), unit.Resource.Alias
		at := slices.IndexFunc(all, func(p *provider) bool { return p.name == name && p.alias == alias })
		if at < 0 {
			at, all = len(all), append(all, &provider{name: name, alias: alias, cluster: unit.Cluster})
		}
		all[at].add(unit, declared, unit.Live[ref])
	}
	return all
}

func (p *provider) add(unit *evidence.Unit, declared *evidence.Object, live *evidence.LiveObject) {
	p.units = append(p.units, unit)
	switch {
	case live.Problem != nil:
	case live.Body == nil:
		// A Job may have deleted itself.
		if declared.Body["kind"] != "Job" {
			p.missing = append(p.missing, unit)
		}
	case declared.UID == "":
		p.found++
	case declared.UID == nested.String(live.Body, "metadata", "uid"):
		p.proving = append(p.proving, unit)
	default:
		p.recreated = append(p.recreated, unit)
	}
}

// resolveResources goes by UIDs, which no two clusters share. One match proves a provider's cluster.
func (r *Result) resolveResources(ev *evidence.Evidence) {
	providers := providersOf(ev.Resources)
	for _, p := range providers {
		alreadyDoubted := slices.ContainsFunc(r.Mismatches, func(m Mismatch) bool { return m.Cluster == p.cluster && m.Alias == p.alias })
		vouched := !alreadyDoubted && p.vouchedFor(ev, providers)
		reason, strays := p.inTwoClusters(ev.State)
		if reason == "" && len(p.proving) == 0 {
			if reason = p.contradiction(ev.State, providers, vouched); reason != "" || alreadyDoubted {
				strays = p.units
			}
		}
		for _, unit := range strays {
			r.misplaced[unit.Key()] = true
		}
		if reason == "" || alreadyDoubted {
			continue
		}
		mismatch := Mismatch{Alias: p.alias, Cluster: p.cluster, Reason: reason}
		if vouched && !ev.State.NoAliases {
			// The other providers of that alias are where they should be, so only this one is to be mapped.
			mismatch.Alias = strings.TrimSuffix(p.name+"."+p.alias, ".")
		}
		r.Mismatches = append(r.Mismatches, mismatch)
	}
}

// vouchedFor reports whether something besides its own objects shows the cluster to be the alias's.
func (p *provider) vouchedFor(ev *evidence.Evidence, providers []*provider) bool {
	isOnlyEKS := len(ev.State.EKS) == 1 && p.cluster.At(ev.State.EKS[0].Endpoint)
	hasRelease := slices.ContainsFunc(ev.Releases, func(release *evidence.Release) bool {
		return release.InState != nil && release.InState.Alias == p.alias && release.Cluster == p.cluster && release.Installed()
	})
	return isOnlyEKS || hasRelease || slices.ContainsFunc(providers, func(other *provider) bool {
		return other.alias == p.alias && other.cluster == p.cluster && len(other.proving) > 0
	})
}

// contradiction says why a cluster that no UID proves is not the provider's, or is empty. Where
// something else vouches for it, a lone object is likelier to have been deleted or made anew.
func (p *provider) contradiction(state evidence.State, providers []*provider, vouched bool) string {
	cluster := p.cluster
	inState := slices.ContainsFunc(state.EKS, func(eks evidence.EKSCluster) bool { return cluster.At(eks.Endpoint) })
	switch {
	case len(p.recreated) > 1 || len(p.recreated) == 1 && !vouched:
		ref, _ := p.recreated[0].SoleObject()
		return fmt.Sprintf("%s has another UID here than in state, and no object of that provider has the same.", ref)
	case vouched:
		return ""
	case len(state.EKS) > 0 && !inState && cluster.OnEKS():
		return otherEndpoint(state.EKS[0], cluster)
	case p.found == 0 && len(p.missing) > 1:
		return fmt.Sprintf("It has none of the %d objects of provider %s.", len(p.missing), p.name)
	case p.alias == "":
		return ""
	}
	for _, other := range providers {
		sharesCluster := other.alias != p.alias && other.cluster == cluster
		if sharesCluster && (p.found == 0 && len(p.missing) > 0 || p.sharesObjectWith(other)) {
			return "Nothing in it is known to be provider " + p.alias + "'s, and another provider's objects are looked for in it too."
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

// inTwoClusters names two resources of one object with different UIDs, if state does not say that one
// provider has both. The strays are then all that no UID places here.
func (p *provider) inTwoClusters(state evidence.State) (reason string, strays []*evidence.Unit) {
	if !state.NoAliases {
		return "", nil
	}
	for _, stray := range p.recreated {
		ref, _ := stray.SoleObject()
		at := slices.IndexFunc(p.proving, func(unit *evidence.Unit) bool { return unit.Newest().Objects[ref] != nil })
		if at >= 0 {
			reason = fmt.Sprintf("%s and %s are both %s, with different UIDs, so they are not in one cluster.",
				p.proving[at].Address, stray.Address, ref)
			return reason, slices.DeleteFunc(slices.Clone(p.units), func(unit *evidence.Unit) bool {
				return slices.Contains(p.proving, unit)
			})
		}
	}
	return "", nil
}
