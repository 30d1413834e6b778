package sources

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Reader reads one deployment, as often as it is asked to. It keeps connections and git caches.
// What it reads is in the snapshots that it returns.
type Reader struct {
	settings    settings
	stateSource stateSource
	// knownTokens is Options.Tokens.
	knownTokens func() []string
	// started is when the reader was opened. unsettledSince is the option of the same name.
	started, unsettledSince time.Time
	clusters                *connections
	histories               *historyFactory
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
	settings := newSettings(options)
	source, err := findStateSource(settings.state)
	if err != nil {
		return nil, err
	}
	client := newFetchClient(settings.downloads)
	return &Reader{
		settings:       settings,
		stateSource:    source,
		knownTokens:    options.Tokens,
		started:        options.Network.Clock.Now(),
		unsettledSince: options.UnsettledSince,
		clusters:       &connections{settings: settings.clusters},
		histories:      &historyFactory{inputs: settings.inputs, downloads: settings.downloads, state: settings.state, client: client},
		fetch:          client,
	}, nil
}

// Close removes the git cache.
func (r *Reader) Close() { r.histories.close() }

// Root returns the Terraform root on disk, which only the workspace may know, and a snapshot to
// read on from. If the workspace cannot be read, reads from that snapshot do not try it again:
// they would be judged without the root's configuration.
func (r *Reader) Root(ctx context.Context) (string, Snapshot, error) {
	workspace := readWorkspace(ctx, r.settings.state, r.stateSource, workspace{})
	workspace.final = true
	snapshot := Snapshot{workspace: workspace}
	if workspace.status.Problem != nil {
		return r.settings.repository.dir, snapshot, workspace.status.Problem
	}
	return locate(r.settings.repository, workspace.Workspace).rootOnDisk, snapshot, nil
}

// Locate reads only the workspace and the branch, for a caller that wants the commit before the rest.
func (r *Reader) Locate(ctx context.Context, previous Snapshot) Snapshot {
	if previous.branch.final {
		return previous
	}
	next := previous
	next.workspace = readWorkspace(ctx, r.settings.state, r.stateSource, previous.workspace)
	next.branch = readBranch(ctx, r.settings.repository, r.settings.commit, next.workspace, r.histories)
	next.justLocated = true
	return next
}

// maxRounds bounds how often one read starts over because something changed under it.
const maxRounds = 4

// Read returns a new snapshot, in which the parts that scope names are read afresh and the rest
// is taken from previous. It then confirms that neither the state nor any release that it read was
// replaced meanwhile. The zero Snapshot is the previous one of a first read.
func (r *Reader) Read(ctx context.Context, previous Snapshot, scope evidence.Scope) Snapshot {
	next, charts := previous, newChartSource(r.settings.charts, r.fetch)
	defer charts.sandbox.Close()
	next.scope, next.session = evidence.Scope{}, &kube.Session{}
	for round := 1; ; round++ {
		next = r.readStages(ctx, next, scope, charts)
		// What was worked out from the commit may have missed a file, so it is done again without the commit.
		problem := next.branch.incomplete()
		if problem != nil {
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
	next.started, next.finished = cmp.Or(r.unsettledSince, r.started), r.settings.network.Clock.Now()
	next.tokens = r.tokens(next)
	if len(next.clients()) == 0 {
		next.defaultCluster = r.clusters.get("").Identity
	}
	return next
}

// tokens lists every credential in use, so that no report shows one.
func (r *Reader) tokens(s Snapshot) []string {
	tokens := slices.Concat(r.knownTokens(), r.fetch.Secrets(), []string{s.workspace.token})
	if r.stateSource.backend != nil {
		tokens = append(tokens, r.stateSource.backend.Secrets()...)
	}
	if s.branch.history != nil {
		tokens = append(tokens, s.branch.repo.Secrets()...)
	}
	for _, client := range s.clients() {
		tokens = append(tokens, client.Secrets()...)
	}
	return append(tokens, s.infrastructure.rancherSecrets...)
}
