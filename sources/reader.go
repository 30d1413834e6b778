package sources

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// Reader reads one deployment, as often as it is asked to. It keeps connections and git caches.
// What it reads is in the snapshots that it returns.
type Reader struct {
	options  Options
	origin   origin
	started  time.Time
	clusters *connections
	caches   *gitCaches
	// fetch downloads modules, charts and submodules.
	fetch *fetch.Client
}

// Open checks the options and reads what is on disk. Its errors are errors of usage. Close the
// reader when done.
func Open(options Options) (*Reader, error) {
	options = options.withDefaults()
	if options.Preview != nil {
		options.Run, options.AWS, options.RancherKubeconfig, options.RancherContext = "", false, "", ""
	}
	origin, err := findOrigin(options)
	if err != nil {
		return nil, err
	}
	return &Reader{
		options:  options,
		origin:   origin,
		started:  options.Network.Clock.Now(),
		clusters: &connections{options: options},
		caches:   &gitCaches{},
		fetch:    newFetchClient(options),
	}, nil
}

// Close removes the git cache.
func (r *Reader) Close() { r.caches.close() }

// Root returns the Terraform root on disk, which only the workspace may know, and a snapshot to
// read on from. If the workspace cannot be read, reads from that snapshot do not try it again:
// they would be judged without the root's configuration.
func (r *Reader) Root(ctx context.Context) (string, Snapshot, error) {
	workspace := readWorkspace(ctx, r.options, r.origin, workspace{})
	workspace.final = true
	snapshot := Snapshot{workspace: workspace}
	if workspace.link.Problem != nil {
		return r.options.Dir, snapshot, workspace.link.Problem
	}
	return locate(r.options, workspace.Workspace).rootOnDisk(r.options), snapshot, nil
}

// Locate reads only the workspace and the branch, for a caller that wants the commit before the rest.
func (r *Reader) Locate(ctx context.Context, previous Snapshot) Snapshot {
	if previous.branch.final {
		return previous
	}
	next := previous
	next.workspace = readWorkspace(ctx, r.options, r.origin, previous.workspace)
	next.branch = readBranch(ctx, r.options, next.workspace, r.caches, r.fetch)
	next.justLocated = true
	return next
}

// maxRounds bounds how often one read starts over because something changed under it.
const maxRounds = 4

// Read returns a new snapshot, in which the parts that scope names are read afresh and the rest
// is taken from previous. It then confirms that neither the state nor any release that it read was
// replaced meanwhile. The zero Snapshot is the previous one of a first read.
func (r *Reader) Read(ctx context.Context, previous Snapshot, scope evidence.Scope) Snapshot {
	next, charts := previous, newChartSource(r.options, r.fetch)
	defer charts.sandbox.Close()
	next.scope, next.session = evidence.Scope{}, &kube.Session{}
	for round := 1; ; round++ {
		next = r.readStages(ctx, next, scope, charts)
		// What was worked out from the commit may have missed a file, so it is done again without the commit.
		if problem := next.branch.incomplete(); problem != nil {
			next.branch.Problem, next.branch.final, next.justLocated = problem, false, true
			next.comparison = &comparison{plan: next.comparison.plan}
			next = r.readStages(ctx, next, scope, charts)
		}
		var changed changes
		next, changed = confirm(ctx, next)
		if changed.none() || ctx.Err() != nil {
			break
		}
		if round == maxRounds {
			next = changed.giveUp(next)
			break
		}
		scope = changed.scope()
	}
	next.started, next.finished = cmp.Or(r.options.UnsettledSince, r.started), r.options.Network.Clock.Now()
	next.tokens = r.tokens(next)
	if len(next.clients()) == 0 {
		next.defaultCluster = r.clusters.get("").Identity
	}
	return next
}

// readStages runs each stage whose input has changed, or that scope names.
func (r *Reader) readStages(ctx context.Context, previous Snapshot, scope evidence.Scope, charts chartSource) Snapshot {
	options, next := r.options, previous
	if !previous.justLocated {
		next.workspace = readWorkspace(ctx, options, r.origin, previous.workspace)
	}
	next.state = readState(ctx, options, next.workspace, previous.state)
	trustChartHosts(r.fetch, next.state.Releases)
	if next.state != previous.state || !previous.branch.final || previous.justLocated {
		scope = evidence.Everything()
	}
	next.scope, next.justLocated = next.scope.With(scope), false
	pass := stages{Reader: r, previous: previous, scope: scope, discoveries: &discoveries{connections: r.clusters, session: next.session}}

	next = pass.readCommitAndReleases(ctx, next)
	addons := addonsInput{state: next.state.State, clusters: pass.discoveries, known: next.clients()}
	next.addons = readAddons(ctx, options, addons, previous.addons, scope)

	// The runs are read after the cluster, so that an apply which began meanwhile is among them.
	if scope.Runs || next.releases.upgradedSince(previous.releases) {
		next = pass.readRunsAndRecord(ctx, next)
	}

	// The runs may have told of a later commit, or of the baseline.
	next.comparison = compareConfiguration(ctx, options, next.comparisonInput(r.clusters), next.comparison)
	if next.comparison != next.resources.comparison {
		next.resources = readResources(ctx, options, next.resourcesInput(pass.discoveries), next.resources, scope)
	}
	// What follows is about the deployed commit, and may render a chart from the checkout.
	if options.Preview != nil {
		return next
	}
	next.releases = readOlderRevisions(ctx, next.releases, next.resources)

	commits := deployedCommits(next.branch, next.runs)
	otherCommits := !slices.Equal(commits, deployedCommits(previous.branch, previous.runs))
	options.Progress("rendering charts")
	renders := &rendering{chartSource: charts, branch: next.branch, commits: commits, comparison: next.comparison}
	next.releases = renderCharts(ctx, renders, next.releases, otherCommits || next.comparison != previous.comparison)
	next.effects = readEffects(ctx, renders, next.releases, previous.effects)
	next.rendering = renders
	next.releases = keepTraces(next, previous)
	next.releases = readPlacement(ctx, next.releases)
	next.resources = readResourcePlacement(ctx, next.resources)

	if scope.Infrastructure {
		next.infrastructure = readInfrastructure(ctx, options, next.terraformState(), pass.discoveries, next.clients())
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
	options, previous := s.options, s.previous
	if !previous.branch.final && !previous.justLocated {
		next.branch = readBranch(ctx, options, next.workspace, s.caches, s.fetch)
	}
	next.pipeline = readPipeline(ctx, options, &next.branch, previous.pipeline, s.scope.Runs && previous.state != nil)
	next.comparison = compareConfiguration(ctx, options, next.comparisonInput(s.clusters), previous.comparison.forNextRead())
	next.resources = readResources(ctx, options, next.resourcesInput(s.discoveries), previous.resources, s.scope)
	return next
}

// readSelectedReleases decides which releases to verify, unless an earlier read of the same state has, and reads them.
func (s stages) readSelectedReleases(ctx context.Context, from Snapshot) (selection, releases) {
	selected, earlier := from.selection, from.releases
	if from.state != s.previous.state || selected.problem != nil {
		selected, earlier = selectReleases(ctx, s.options, from.state.State, s.discoveries), nil
	}
	s.options.Progress("reading releases and their objects")
	return selected, readReleases(ctx, s.discoveries, selected.releases, earlier, s.scope)
}

// readRunsAndRecord reads what tells of applies: the workspace's runs and, if the pipeline keeps one and this job
// has not given its own, the pipeline's record.
func (s stages) readRunsAndRecord(ctx context.Context, next Snapshot) Snapshot {
	next.runs, next.branch = readRuns(ctx, s.options, next.runsInput(s.started), s.previous.runs)
	if next.pipeline.usesRecords && s.options.ApplyResult == "" {
		next.pipeline = readPipeline(ctx, s.options, &next.branch, next.pipeline, true)
	}
	next.pipeline = next.pipeline.withBaselineOfRuns(ctx, &next.branch, next.runs.Runs)
	return next
}

// tokens lists every credential in use, so that no report shows one.
func (r *Reader) tokens(s Snapshot) []string {
	tokens := slices.Concat(r.options.Tokens(), r.fetch.Secrets(), []string{s.workspace.token})
	if r.origin.backend != nil {
		tokens = append(tokens, r.origin.backend.Secrets()...)
	}
	if s.branch.history != nil {
		tokens = append(tokens, s.branch.repo.Secrets()...)
	}
	for _, client := range s.clients() {
		tokens = append(tokens, client.Secrets()...)
	}
	return append(tokens, s.infrastructure.rancherSecrets...)
}
