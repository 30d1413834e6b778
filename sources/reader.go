package sources

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Reader reads one deployment, as often as it is asked to. It keeps only connections and git caches between reads.
// Everything that it reads is in the snapshots that it returns.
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

// Open checks the options and works out from the Terraform root's files where the state is kept. Any error that it
// returns is a usage error. Close the reader when done.
func Open(options Options) (*Reader, error) {
	options = options.withDefaults()
	if options.Preview != nil {
		// A preview is not about a particular run, and does not query EKS or use the Rancher kubeconfig.
		options.Run, options.AWS, options.RancherKubeconfig, options.RancherContext = "", false, "", ""
	}
	settings := newSettings(options)
	source, err := findStateSource(settings.state)
	if err != nil {
		return nil, err
	}
	client := newFetchClient(settings.downloads)
	options.Batch.shareDownloads(client)
	return &Reader{
		settings:       settings,
		stateSource:    source,
		knownTokens:    options.Tokens,
		started:        options.Network.Clock.Now(),
		unsettledSince: options.UnsettledSince,
		clusters:       &connections{settings: settings.clusters, batch: options.Batch},
		histories:      newHistoryFactory(settings, client),
		fetch:          client,
	}, nil
}

// Close removes the temporary directories that git objects were fetched into.
func (r *Reader) Close() { r.histories.close() }

// StateAddress returns a text that two readers have in common only if they read the same state. It is empty if the state is not
// kept by a service, since such an address means nothing outside its own machine or cluster.
func (r *Reader) StateAddress() string {
	source := r.stateSource
	switch {
	case source.backend != nil && strings.Contains(source.backend.Name, "://"):
		return source.backend.Name
	case source.backend == nil && source.hcp.Name != "":
		return fmt.Sprintf("%s/%s on %s", source.hcp.Organization, source.hcp.Name, source.hcp.Address.Host)
	}
	return ""
}

// Root returns the directory of the Terraform root on disk, and a snapshot to pass to the first Read. It reads the HCP
// Terraform workspace, whose working directory may be the only thing that says where the root is.
//
// If the workspace cannot be read, later reads from that snapshot do not try again. The caller could not load the
// root's configuration file, so a read that did succeed would be judged with the wrong settings.
func (r *Reader) Root(ctx context.Context) (string, Snapshot, error) {
	workspace := readWorkspace(ctx, r.settings.state, r.stateSource, workspace{})
	workspace.final = true
	snapshot := Snapshot{workspace: workspace}
	if workspace.status.Problem != nil {
		return r.settings.repository.dir, snapshot, workspace.status.Problem
	}
	return locate(r.settings.repository, workspace.Workspace).rootOnDisk, snapshot, nil
}

// Locate reads only the workspace and the branch, for a caller that needs to know the commit before the rest is read.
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

// maxRounds limits how often one read starts over because the state or a release changed while it was being read.
const maxRounds = 4

// Read returns a new snapshot. The parts that scope names are read again, and the rest is taken from previous. For the
// first read, pass the zero Snapshot as previous.
//
// At the end Read confirms that neither the state nor any release was replaced while it was reading. If one was, it
// reads that part again.
func (r *Reader) Read(ctx context.Context, previous Snapshot, scope evidence.Scope) Snapshot {
	next, charts := previous, newChartSource(r.settings.charts, r.fetch)
	defer charts.sandbox.Close()
	next.scope, next.session = evidence.Scope{}, &kube.Session{}
	for round := 1; ; round++ {
		next = r.readStages(ctx, next, scope, charts)
		// If a file of the repository could not be fetched, whatever was worked out from the commit may be wrong. Mark
		// the branch as unreadable and run the stages again without it.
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

// tokens lists every credential that was used for a snapshot, so that reports can redact them.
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
