package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// Trace returns a snapshot that also knows where the secrets of some releases went. Until it does, a
// report hides all that they may have reached. The snapshot's reader must still be open.
func (s Snapshot) Trace(ctx context.Context, scope evidence.Scope) Snapshot {
	if s.rendering == nil {
		return s
	}
	defer s.rendering.sandbox.Close()
	configuration := s.effects.addTo(s.comparison.Configuration)
	s.releases = slices.Clone(s.releases)
	var renders []func()
	for i := range s.releases {
		target := &s.releases[i]
		if target.trace != nil || target.intent == nil || !target.records.Installed() || !scope.HasUnit(target.id()) {
			continue
		}
		// History is read for one release at a time, since they share its commits.
		facts := target.facts(configuration)
		inputs := s.accountedInputs(ctx, facts)
		renders = append(renders, func() { target.trace = s.rendering.trace(ctx, *target, facts, inputs) })
	}
	parallel.Do(renders...)
	return s
}

// accountedInputs looks in earlier commits for those of Helm's values that nothing accounts for yet.
func (s Snapshot) accountedInputs(ctx context.Context, facts *evidence.Release) evidence.Inputs {
	inputs := facts.Unit().Inputs
	enough := func(accounts evidence.Accounts) bool {
		inputs.Accounts = accounts
		// Where state is behind the commit, what it has marked may be an earlier commit's harmless value.
		isBehind := facts.Configured != nil && len(facts.Configured.Mismatches) > 0
		if isBehind && inputs.Secrecy(inputs.InState) != evidence.Harmless {
			return false
		}
		return !slices.ContainsFunc(inputs.Values, inputs.LacksAccount)
	}
	inputs.Accounts = s.comparison.Accounts(ctx, facts.InState, enough)
	return inputs
}

// trace returns nil if the release cannot be rendered at all.
func (r *rendering) trace(ctx context.Context, target release, facts *evidence.Release, inputs evidence.Inputs) *evidence.Trace {
	renderer, err := helm.NewRenderer(ctx, target.client, target.records, r.sandbox)
	if err != nil {
		return nil
	}
	// A chart that cannot be had again leaves Helm's copy, which reproduces less, so that more is hidden.
	var charts helm.Charts
	charts.Source, _ = r.sourceOf(ctx, target)
	if facts.RenderedEffect() != nil {
		before, after := r.chartSides(ctx, facts.Configured)
		charts.Before, _ = r.loadSide(ctx, before, &target)
		charts.After, _ = r.loadSide(ctx, after, &target)
	}
	return renderer.Trace(facts, inputs, charts)
}

// sourceOf returns the chart that a release was rendered from, or nil for Helm's copy.
func (r *rendering) sourceOf(ctx context.Context, target release) (*helm.Chart, error) {
	render := target.render
	switch {
	case render.Where == "":
		return nil, nil //nolint:nilnil // the renderer takes nil for Helm's copy
	case render.Origin == evidence.FromRepository:
		return r.puller.Pull(ctx, addressOf(target.intent))
	case render.Origin == evidence.FromDisk:
		return r.charts.load(ctx, r.chartOnDisk(target.intent), r.dependenciesOf(&target))
	}
	local, err := r.chartAt(ctx, render.Commit, target.intent, target.intent, nil)
	if err != nil {
		return nil, err
	}
	return r.charts.load(ctx, local, r.dependenciesOf(&target))
}

// keepTraces leaves each release the trace of the previous read if that still covers its objects, so
// that polling renders no twins.
func keepTraces(next, previous Snapshot) releases {
	all := slices.Clone(next.releases)
	same := next.comparison == previous.comparison && len(all) == len(previous.releases)
	for i := range all {
		now := &all[i]
		now.trace = nil
		if !same || previous.releases[i].trace == nil {
			continue
		}
		then := previous.releases[i]
		sameRecords := now.id() == then.id() && !helm.Moved(then.records.Entries, now.records.Entries) &&
			len(now.records.Revisions) == len(then.records.Revisions)
		// A render that differs from Helm's manifest may have other random values each time.
		hasOwnObjects := len(now.render.Want)+len(now.render.Hooks.Want) > 0
		if sameRecords && !hasOwnObjects {
			now.trace = then.trace
		}
	}
	return all
}
