package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// readStages runs each stage whose input has changed, or that scope names.
func (r *Reader) readStages(ctx context.Context, previous Snapshot, scope evidence.Scope, charts chartSource) Snapshot {
	settings, next := &r.settings, previous
	if !previous.justLocated {
		next.workspace = readWorkspace(ctx, settings.state, r.stateSource, previous.workspace)
	}
	next.state = readState(ctx, settings.state, next.workspace, previous.state)
	trustChartHosts(r.fetch, next.state.Releases)
	if next.state != previous.state || !previous.branch.final || previous.justLocated {
		scope = evidence.Everything()
	}
	next.scope, next.justLocated = next.scope.With(scope), false
	pass := stages{Reader: r, previous: previous, scope: scope, discoveries: &discoveries{connections: r.clusters, session: next.session}}

	next = pass.readCommitAndReleases(ctx, next)
	addons := addonsInput{state: next.state.State, clusters: pass.discoveries, known: next.clients()}
	next.addons = readAddons(ctx, settings.filter, settings.aws, addons, previous.addons, scope)

	// The runs are read after the cluster, so that an apply which began meanwhile is among them.
	if scope.Runs || next.releases.upgradedSince(previous.releases) {
		next = pass.readRunsAndRecord(ctx, next)
	}

	// The runs may have told of a later commit, or of the baseline.
	next.comparison = compareConfiguration(ctx, settings.comparison, next.comparisonInput(r.clusters), next.comparison)
	if next.comparison != next.resources.comparison {
		next.resources = readResources(ctx, settings.filter, next.resourcesInput(pass.discoveries), next.resources, scope)
	}
	// What follows is about the deployed commit, and may render a chart from the checkout.
	if settings.preview != nil {
		return next
	}
	next.releases = readOlderRevisions(ctx, next.releases, next.resources)

	commits := deployedCommits(next.branch, next.runs)
	otherCommits := !slices.Equal(commits, deployedCommits(previous.branch, previous.runs))
	settings.progress("rendering charts")
	renders := &rendering{chartSource: charts, branch: next.branch, commits: commits, comparison: next.comparison}
	next.releases = renderCharts(ctx, renders, next.releases, otherCommits || next.comparison != previous.comparison)
	next.effects = readEffects(ctx, renders, next.releases, previous.effects)
	next.rendering = renders
	next.releases = keepTraces(next, previous)
	next.releases = readPlacement(ctx, next.releases)
	next.resources = readResourcePlacement(ctx, next.resources)

	if scope.Infrastructure {
		in := infrastructureInput{state: next.terraformState(), clusters: pass.discoveries, known: next.clients()}
		next.infrastructure = readInfrastructure(ctx, settings.filter, settings.aws, settings.rancher, in)
	}
	return next
}

// stages is what the steps of one call of readStages share. Each step takes a snapshot by value, and returns its results.
type stages struct {
	*Reader
	previous    Snapshot
	scope       evidence.Scope
	discoveries *discoveries
}

// readCommitAndReleases reads the two side by side, since neither needs the other.
func (s stages) readCommitAndReleases(ctx context.Context, from Snapshot) Snapshot {
	var next Snapshot
	var selected selection
	var installed releases
	parallel.Do(
		func() { next = s.readCommit(ctx, from) },
		func() { selected, installed = s.readSelectedReleases(ctx, from) },
	)
	next.selection, next.releases = selected, installed
	return next
}

// readCommit places the commit on the branch, evaluates its configuration, and reads the objects that this declares outside Helm.
func (s stages) readCommit(ctx context.Context, next Snapshot) Snapshot {
	settings, previous := &s.settings, s.previous
	if !previous.branch.final && !previous.justLocated {
		next.branch = readBranch(ctx, settings.repository, settings.commit, next.workspace, s.histories)
	}
	next.pipeline = readPipeline(ctx, settings.pipeline, next.branch, previous.pipeline, s.scope.Runs && previous.state != nil)
	next.comparison = compareConfiguration(ctx, settings.comparison, next.comparisonInput(s.clusters), previous.comparison.forNextRead())
	next.resources = readResources(ctx, settings.filter, next.resourcesInput(s.discoveries), previous.resources, s.scope)
	return next
}

// readSelectedReleases decides which releases to verify, unless an earlier read of the same state has, and reads them.
func (s stages) readSelectedReleases(ctx context.Context, from Snapshot) (selection, releases) {
	selected, earlier := from.selection, from.releases
	if from.state != s.previous.state || selected.problem != nil {
		selected, earlier = selectReleases(ctx, s.settings.filter, from.state.State, s.discoveries), nil
	}
	s.settings.progress("reading releases and their objects")
	return selected, readReleases(ctx, s.discoveries, selected.releases, earlier, s.scope)
}

// readRunsAndRecord reads what tells of applies: the workspace's runs and, if the pipeline keeps one and this job
// has not given its own, the pipeline's record.
func (s stages) readRunsAndRecord(ctx context.Context, next Snapshot) Snapshot {
	next.runs, next.branch = readRuns(ctx, s.settings.environment, s.settings.state.run, next.runsInput(s.started), s.previous.runs)
	if next.pipeline.usesRecords && s.settings.pipeline.applyResult == "" {
		next.pipeline = readPipeline(ctx, s.settings.pipeline, next.branch, next.pipeline, true)
	}
	next.pipeline = next.pipeline.withBaselineOfRuns(ctx, next.branch, next.runs.Runs)
	return next
}
