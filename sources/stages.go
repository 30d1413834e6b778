package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
)

// readStages runs the stages in order, and returns the new snapshot. A stage does its work again only if its input has
// changed or scope names it.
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

	if settings.preview != nil {
		return pass.readForPreview(ctx, next)
	}
	next = pass.readCommitAndReleases(ctx, next)
	next.addons = pass.readAddons(ctx, next)

	// The runs are read after the cluster, so that they include any apply that started while the cluster was being
	// read.
	if scope.Runs || next.releases.upgradedSince(previous.releases) {
		next = pass.readRunsAndRecord(ctx, next)
	}
	next = pass.compareAgain(ctx, next)
	next.releases = readOlderRevisions(ctx, next.releases, next.resources)

	commits := deployedCommits(next.branch, next.runs)
	otherCommits := !slices.Equal(commits, deployedCommits(previous.branch, previous.runs))
	settings.progress("rendering charts")
	renders := &rendering{chartSource: charts, branch: next.branch, commits: commits, comparison: next.comparison}
	next.releases = renderCharts(ctx, renders, next.releases, otherCommits || next.comparison != previous.comparison)
	next.effects = readEffects(ctx, renders, next.releases, previous.effects)
	next.merges = readMerges(ctx, settings.pipeline.statuses, next, previous.merges)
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

// stages holds what the steps of one call of readStages share. Each step takes a snapshot by value, and returns its
// results.
type stages struct {
	*Reader
	previous    Snapshot
	scope       evidence.Scope
	discoveries *discoveries
}

// readForPreview runs the stages of a preview. It evaluates the commit before it reads the releases, so that it can skip those
// that the apply leaves alone. It renders no deployed chart, because that may come from the checkout, which a preview does
// not trust.
func (s stages) readForPreview(ctx context.Context, next Snapshot) Snapshot {
	next = s.readCommit(ctx, next)
	if s.scope.Runs {
		next = s.readRunsAndRecord(ctx, next)
	}
	next = s.compareAgain(ctx, next)
	next.proposals = readProposals(ctx, s.settings.comparison, next)
	next.selection, next.releases = s.readSelectedReleases(ctx, next)
	next.addons = s.readAddons(ctx, next)
	return next
}

func (s stages) readAddons(ctx context.Context, next Snapshot) addons {
	in := addonsInput{state: next.state.State, clusters: s.discoveries, known: next.clients()}
	return readAddons(ctx, s.settings.filter, s.settings.aws, in, s.previous.addons, s.scope)
}

// compareAgain compares the configuration with state once more, because the runs may have revealed a later commit or a better
// baseline.
func (s stages) compareAgain(ctx context.Context, next Snapshot) Snapshot {
	next.comparison = compareConfiguration(ctx, s.settings.comparison, next.comparisonInput(s.clusters), next.comparison)
	if next.comparison != next.resources.comparison {
		next.resources = readResources(ctx, s.settings.filter, next.resourcesInput(s.discoveries), next.resources, s.scope)
	}
	return next
}

// readCommitAndReleases reads the commit and the Helm releases concurrently, since neither depends on the other.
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

// readCommit finds the commit on the branch, reads the pipeline's records, and compares the commit's configuration with
// state. It then reads the objects that Terraform writes directly, without Helm.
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

// readSelectedReleases decides which releases to verify and reads them. It keeps the previous selection if the state
// has not changed.
func (s stages) readSelectedReleases(ctx context.Context, from Snapshot) (selection, releases) {
	selected, earlier := from.selection, from.releases
	if from.state != s.previous.state || selected.problem != nil {
		selected, earlier = selectReleases(ctx, s.settings.filter, from.state.State, s.discoveries), nil
	}
	s.settings.progress("reading releases and their objects")
	return selected, readReleases(ctx, s.discoveries, selected.releases, earlier, s.scope, from.proposals.leftAlone)
}

// readRunsAndRecord reads the evidence of applies. It always reads the workspace's runs. It also reads the pipeline's
// record again, if the pipeline keeps records and this job has not reported a result of its own.
func (s stages) readRunsAndRecord(ctx context.Context, next Snapshot) Snapshot {
	next.runs, next.branch = readRuns(ctx, s.settings.environment, s.settings.state.run, next.runsInput(s.started), s.previous.runs)
	if next.pipeline.usesRecords && s.settings.pipeline.applyResult == "" {
		next.pipeline = readPipeline(ctx, s.settings.pipeline, next.branch, next.pipeline, true)
	}
	next.pipeline = next.pipeline.withBaselineOfRuns(ctx, next.branch, next.runs.Runs)
	return next
}
