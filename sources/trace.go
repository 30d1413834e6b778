package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/predict"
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
		if target.trace != nil || target.inState == nil || !target.records.Installed() || !scope.HasUnit(target.id()) {
			continue
		}
		// History is read for one release at a time, since they share its commits.
		facts := target.facts(configuration)
		inputs := s.classifiedInputs(ctx, facts)
		renders = append(renders, func() { target.trace = s.rendering.trace(ctx, *target, facts, inputs) })
	}
	parallel.Do(renders...)
	return s
}

// classifiedInputs looks in earlier commits for those of Helm's values that nothing accounts for yet.
func (s Snapshot) classifiedInputs(ctx context.Context, facts *evidence.Release) evidence.Inputs {
	inputs := facts.Unit().Inputs
	enough := func(clearances secrecy.Clearances) bool {
		inputs.Clearances = clearances
		// Where state is behind the commit, what it has marked may be an earlier commit's harmless value.
		isBehind := facts.Configured != nil && len(facts.Configured.Mismatches) > 0
		if isBehind && inputs.HighestLevel(inputs.InState) != secrecy.Harmless {
			return false
		}
		return !slices.ContainsFunc(inputs.Values, inputs.LacksClearance)
	}
	inputs.Clearances = s.comparison.Clearances(ctx, facts.InState, enough)
	return inputs
}

func (r *rendering) trace(ctx context.Context, target release, facts *evidence.Release, inputs evidence.Inputs) *evidence.Trace {
	// If a chart cannot be loaded again, Helm's copy is used. That reproduces less, so a report hides more.
	var charts predict.TracedCharts
	charts.Source, _ = r.sourceChart(ctx, target)
	if facts.RenderedEffect() != nil {
		change := r.mergedChange(ctx, facts.Configured, &target)
		charts.Before, _ = change.Chart(predict.BeforeCommit)
		charts.After, _ = change.Chart(predict.AfterCommit)
	}
	return r.rendererOf(ctx, target, facts).Trace(inputs, charts)
}

// sourceChart returns the chart that a release was rendered from, or nil for Helm's copy.
func (r *rendering) sourceChart(ctx context.Context, target release) (*helmchart.Chart, error) {
	render := target.render
	switch {
	case render.Where == "":
		return nil, nil //nolint:nilnil // the renderer takes nil for Helm's copy
	case render.Origin == evidence.FromRepository:
		return r.puller.Pull(ctx, helmchart.AddressOf(target.inState))
	case render.Origin == evidence.FromDisk:
		return r.charts.load(ctx, r.chartOnDisk(target.inState), r.dependenciesOf(&target))
	}
	local, err := r.chartAt(ctx, render.Commit, target.inState, target.inState, nil)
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
		sameRecords := now.id() == then.id() && !storage.Moved(then.records.Entries, now.records.Entries) &&
			len(now.records.Revisions) == len(then.records.Revisions)
		// A render that differs from Helm's manifest may have other random values each time.
		hasOwnObjects := len(now.render.After)+len(now.render.Hooks.Want) > 0
		if sameRecords && !hasOwnObjects {
			now.trace = then.trace
		}
	}
	return all
}
