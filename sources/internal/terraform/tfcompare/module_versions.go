package tfcompare

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// moduleVersions holds the versions of remote modules with which to compare state. State does not record which version
// of a range, or which commit of a branch, was applied. So rollcall tries the allowed versions until state agrees with
// one.
type moduleVersions struct {
	selected map[tfeval.CallKey]tfeval.Selection
	// older lists the commit's module calls for which state agrees with an older version than a fresh init would
	// install.
	older []evidence.ModuleVersion
	// ambiguous lists the addresses of the calls for which state has two explanations: this commit with an older module
	// version, or an earlier commit with a newer module version. State then cannot show whether the commit was applied.
	ambiguous []string
}

// newest returns selections that take the versions a fresh init would install. Each keeps its Certain flag.
func (m moduleVersions) newest() map[tfeval.CallKey]tfeval.Selection {
	newest := map[tfeval.CallKey]tfeval.Selection{}
	for call, selection := range m.selected {
		newest[call] = tfeval.Selection{Certain: selection.Certain}
	}
	return newest
}

func (m moduleVersions) isAmbiguous(d desired.Difference) bool {
	return slices.ContainsFunc(d.Provenance.Unpinned(), func(call string) bool { return slices.Contains(m.ambiguous, call) })
}

// withVersions returns an evaluator that uses the given module versions.
func (e *Evaluator) withVersions(selected map[tfeval.CallKey]tfeval.Selection) *Evaluator {
	other := e.withVarFiles(e.VarFiles...)
	other.Input.Versions = maps.Clone(selected)
	return other
}

// chooseModuleVersions finds the versions of unpinned modules that explain state best. It downloads other versions only
// if state differs in something that depends on an unpinned module.
func (c *comparison) chooseModuleVersions(ctx context.Context) moduleVersions {
	chosen := moduleVersions{selected: map[tfeval.CallKey]tfeval.Selection{}}
	if c.Plan != nil {
		return chosen
	}
	// State may come from a later commit or from the baseline, whose calls may have other ranges than this commit's.
	for _, version := range slices.Concat([]*Version{c.evaluated}, c.laterVersions, []*Version{c.before}) {
		if version == nil || !slices.ContainsFunc(version.Remote, func(call tfeval.RemoteCall) bool { return !call.Pinned }) {
			continue
		}
		hasRefusedModule := slices.ContainsFunc(version.Remote, func(call tfeval.RemoteCall) bool { return call.Refused })
		if len(c.differences(c.evaluated)) == 0 && !hasRefusedModule {
			break
		}
		if c.chooseAt(ctx, version.Commit, &chosen) && version == c.evaluated {
			break
		}
	}
	return chosen
}

// chooseAt chooses versions for one commit's module calls. It works from the outermost call inwards, because the
// version of a module decides which calls it makes. It reports whether state then agrees with the commit.
func (c *comparison) chooseAt(ctx context.Context, commit string, chosen *moduleVersions) bool {
	evaluator := c.Evaluator
	if len(chosen.selected) > 0 {
		evaluator = c.withVersions(chosen.selected)
	}
	for depth := 0; ; depth++ {
		current, err := evaluator.At(ctx, commit)
		if err != nil {
			return false
		}
		if !slices.ContainsFunc(current.Remote, func(call tfeval.RemoteCall) bool { return call.Depth >= depth }) {
			return len(c.differences(current)) == 0
		}
		searches := c.searchesAt(ctx, current, depth, chosen)
		c.tryAlternatives(ctx, current, searches, chosen)
		for _, s := range searches {
			c.conclude(ctx, commit, s, chosen)
			evaluator = c.withVersions(chosen.selected)
		}
	}
}

// versionSearch is the search for the version of one module call.
type versionSearch struct {
	tfeval.RemoteCall
	// versions lists the candidates, starting with "", which stands for the newest. complete means that init cannot
	// have installed any other version.
	versions []string
	complete bool
	// best is the index of the newest version with the fewest differences from state, and differences is their number.
	best, differences int
}

// searchesAt starts a search for each unpinned call at one depth that has no version chosen yet, and that either
// contributes to a difference from state or cannot have been applied in its newest version.
func (c *comparison) searchesAt(ctx context.Context, current *Version, depth int, chosen *moduleVersions) []*versionSearch {
	var searches []*versionSearch
	var differences []stateDifference
	for _, call := range current.Remote {
		if _, settled := chosen.selected[call.CallKey]; settled || call.Pinned || call.Depth != depth {
			continue
		}
		if differences == nil {
			differences = c.differences(current)
		}
		count := len(dependingOn(call.Address, differences))
		if call.Refused {
			count = math.MaxInt // Terraform cannot have applied it, so any other version is likelier
		}
		if count > 0 {
			others, complete := c.Input.Modules.Alternatives(ctx, call.Source)
			searches = append(searches, &versionSearch{
				RemoteCall: call, versions: append([]string{""}, others...), complete: complete, differences: count,
			})
		}
	}
	return searches
}

// tryAlternatives runs the searches side by side: each evaluation tries the next version of every call.
func (c *comparison) tryAlternatives(ctx context.Context, current *Version, searches []*versionSearch, chosen *moduleVersions) {
	if len(searches) == 0 {
		return
	}
	original := c.differences(current)
	for round := 1; ctx.Err() == nil; round++ {
		searches = slices.DeleteFunc(slices.Clone(searches), func(s *versionSearch) bool {
			return s.differences == 0 || round >= len(s.versions)
		})
		if len(searches) == 0 {
			return
		}
		selected := maps.Clone(chosen.selected)
		for _, s := range searches {
			selected[s.CallKey] = tfeval.Selection{Version: s.versions[round]}
		}
		trial, err := c.withVersions(selected).At(ctx, current.Commit)
		var remaining []stateDifference
		if err == nil {
			// A difference still counts if the trial version only makes the field unknown.
			outcomes := stateOutcomes{}
			remaining = slices.Concat(c.differences(trial), slices.DeleteFunc(slices.Clone(original), func(d stateDifference) bool {
				return !outcomes.of(trial, d.subject).leavesOut(fieldOf(d.Difference))
			}))
		}
		for _, s := range searches {
			if err != nil || trial.call(s.CallKey) == nil {
				s.complete = false
			} else if count := len(dependingOn(s.Address, remaining)); count < s.differences && !trial.call(s.CallKey).Refused {
				s.best, s.differences = round, count
			}
		}
	}
}

// conclude records the result of a search. An old module version may agree with state only because it ignores an input
// that a commit changed, or because it resembles the version that the commit moves away from. So the old version is not
// accepted if state is explained equally well by that commit never having been applied.
func (c *comparison) conclude(ctx context.Context, commit string, s *versionSearch, chosen *moduleVersions) {
	for _, newer := range s.versions[:s.best] {
		chosen.selected[s.CallKey] = tfeval.Selection{Version: newer}
		if c.agreesEarlier(ctx, c.withVersions(chosen.selected), commit, s) {
			chosen.ambiguous = append(chosen.ambiguous, s.Address)
			return
		}
	}
	chosen.selected[s.CallKey] = tfeval.Selection{Version: s.versions[s.best], Certain: s.complete || s.differences == 0}
	if s.best > 0 && commit == c.Commit {
		chosen.older = append(chosen.older, evidence.ModuleVersion{
			Call: s.Address, Applied: s.versions[s.best], Newest: s.Version, Commits: !s.Range,
		})
	}
}

// agreesEarlier reports whether a recent commit matches state in all the fields in which the call differs from state.
func (c *comparison) agreesEarlier(ctx context.Context, e *Evaluator, commit string, s *versionSearch) (agrees bool) {
	now, err := e.At(ctx, commit)
	if err != nil {
		return false
	}
	differences := dependingOn(s.Address, c.differences(now))
	// If history cannot be read, no such commit is found.
	w := c.recentHistory()
	w.matters = now.uses
	_ = c.walkBackWith(ctx, e, commit, w, func(at historyStep) bool {
		sameSource := at.before.call(s.CallKey) != nil
		if !sameSource && (!c.isSinceBaseline(at.commit) || s.allowsVersionOf(at.before)) {
			return false
		}
		outcomes := stateOutcomes{}
		agrees = len(differences) > 0 && !slices.ContainsFunc(differences, func(d stateDifference) bool {
			return !outcomes.of(at.before, d.subject).agreesOn(d.Difference)
		})
		return !agrees && sameSource
	})
	return agrees
}

// allowsVersionOf reports whether the call's range allows the version that the call has in another commit. If it does,
// changing to this range needs no apply to take effect.
func (s *versionSearch) allowsVersionOf(other *Version) bool {
	return s.Range && slices.ContainsFunc(other.Remote, func(call tfeval.RemoteCall) bool {
		return call.Address == s.Address && call.Source.Address == s.Source.Address && slices.Contains(s.versions, call.Version)
	})
}

// call returns the remote module call with the given key. It returns nil if there is none or its module could not be
// fetched.
func (v *Version) call(key tfeval.CallKey) *tfeval.RemoteCall {
	if at := slices.IndexFunc(v.Remote, func(call tfeval.RemoteCall) bool { return call.CallKey == key }); at >= 0 {
		return &v.Remote[at]
	}
	return nil
}

type stateDifference struct {
	desired.Difference
	subject subject
}

// differences lists where state differs from a version. It leaves out a resource whose state matches a later commit.
func (c *comparison) differences(v *Version) []stateDifference {
	var all []stateDifference
	for _, s := range slices.Concat(c.inState, v.subjectsNotIn(c.inState, takenBy(c.inState))) {
		unapplied := v.againstState(s).unapplied()
		agreesLater := func(later *Version) bool { return len(later.againstState(s).unapplied()) == 0 }
		if len(unapplied) == 0 || s.isRelease() && !c.Selects(s.namespace, s.name) || slices.ContainsFunc(c.laterVersions, agreesLater) {
			continue
		}
		for _, d := range unapplied {
			all = append(all, stateDifference{Difference: d, subject: s})
		}
	}
	return all
}

// dependingOn returns the differences that depend on the code of an unpinned module call.
func dependingOn(call string, all []stateDifference) []stateDifference {
	var found []stateDifference
	for i := range all {
		if slices.Contains(all[i].Provenance.Unpinned(), call) {
			found = append(found, all[i])
		}
	}
	return found
}
