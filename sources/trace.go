package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/predict"
)

// Trace returns a snapshot that also knows where the sensitive values of the releases in scope ended up in their
// objects. Without a trace, a report hides everything that those values may have reached. Tracing takes extra renders,
// so it is done only on request. The snapshot's reader must still be open.
func (s Snapshot) Trace(ctx context.Context, scope evidence.Scope) Snapshot {
	if s.rendering == nil {
		return s
	}
	defer s.rendering.sandbox.Close()
	configuration := s.effects.addTo(s.comparison.Configuration)
	s.releases = slices.Clone(s.releases)
	var renders []func()
	for i := range s.releases {
		rel := &s.releases[i]
		if rel.trace != nil || rel.inState == nil || !rel.records.Installed() || !scope.HasUnit(rel.id()) {
			continue
		}
		// Git history is read for one release at a time, because the releases share its commits. Only the renders run
		// in parallel.
		facts := rel.facts(configuration)
		inputs := s.classifiedInputs(ctx, facts)
		renders = append(renders, func() { rel.trace = s.rendering.trace(ctx, *rel, facts, inputs) })
	}
	parallel.Do(renders...)
	return s
}

// classifiedInputs returns a release's inputs, with clearances for the values that are known to be safe to show. It
// searches earlier commits until every one of Helm's values is explained, or the search ends.
func (s Snapshot) classifiedInputs(ctx context.Context, facts *evidence.Release) evidence.Inputs {
	inputs := facts.Unit().Inputs
	enough := func(clearances secrecy.Clearances) bool {
		inputs.Clearances = clearances
		// If state is behind the commit, a value that state marks as sensitive may be a harmless value from an earlier
		// commit. Keep searching.
		isBehind := facts.Configured != nil && len(facts.Configured.Mismatches) > 0
		if isBehind && inputs.HighestLevel(inputs.InState) != secrecy.Harmless {
			return false
		}
		return !slices.ContainsFunc(inputs.Values, inputs.LacksClearance)
	}
	inputs.Clearances = s.comparison.Clearances(ctx, facts.InState, enough)
	return inputs
}

// trace renders a release with placeholders for its sensitive values, to see which fields those values reach.
func (r *rendering) trace(ctx context.Context, rel release, facts *evidence.Release, inputs evidence.Inputs) *evidence.Trace {
	// If a chart cannot be loaded again, Helm's copy is used. That copy reproduces less of the manifest, so the report
	// hides more.
	var charts predict.TracedCharts
	charts.Source, _ = r.sourceChart(ctx, rel)
	if facts.RenderedEffect() != nil {
		change := r.mergedChange(ctx, facts.Configured, &rel)
		charts.Before, _ = change.Chart(predict.BeforeCommit)
		charts.After, _ = change.Chart(predict.AfterCommit)
	}
	return r.rendererOf(ctx, rel, facts).Trace(inputs, charts)
}

// sourceChart returns the chart that a release was rendered from, or nil for Helm's copy.
func (r *rendering) sourceChart(ctx context.Context, rel release) (*helmchart.Chart, error) {
	render := rel.render
	switch {
	case render.Where == "":
		return nil, nil //nolint:nilnil // the renderer takes nil for Helm's copy
	case render.Origin == evidence.FromRepository:
		return r.puller.Pull(ctx, helmchart.AddressOf(rel.inState))
	case render.Origin == evidence.FromDisk:
		return r.charts.load(ctx, r.chartOnDisk(rel.inState), r.dependenciesOf(&rel))
	}
	local, err := r.chartAt(ctx, render.Commit, rel.inState, rel.inState, nil)
	if err != nil {
		return nil, err
	}
	return r.charts.load(ctx, local, r.dependenciesOf(&rel))
}

// keepTraces returns the releases of next, each with its trace from the previous read if that trace is still valid.
// This saves repeating the masked renders on every poll.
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
		// A render that differs from Helm's manifest may have new random values each time, which the old trace would
		// not cover.
		hasOwnObjects := len(now.render.After)+len(now.render.Hooks.Want) > 0
		if sameRecords && !hasOwnObjects {
			now.trace = then.trace
		}
	}
	return all
}
