package sources

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Snapshot is the result of every stage. A later read never changes it.
type Snapshot struct {
	workspace      workspace
	state          *state
	branch         branch
	pipeline       pipeline
	comparison     *comparison
	selection      selection
	releases       releases
	resources      resources
	addons         addons
	effects        effects
	rendering      *rendering
	runs           runs
	infrastructure infrastructure

	// scope is what the snapshot's own read covered, and session what that read saw of the clusters.
	scope   evidence.Scope
	session *kube.Session

	// justLocated spares the next read from asking again for what Locate has just failed to get.
	justLocated       bool
	started, finished time.Time
	tokens            []string
	// defaultCluster is named in the report when no stage read any cluster.
	defaultCluster evidence.Cluster
}

// Scope returns the parts that were read afresh for this snapshot. After a new state that is everything, whatever was asked for.
func (s Snapshot) Scope() evidence.Scope { return s.scope }

// Commit returns the commit under test and the deployed branch, once the remote is known to have it.
func (s Snapshot) Commit() (commit, branch string, found bool) {
	if !s.branch.onRemote {
		return "", "", false
	}
	return s.branch.Commit, s.branch.Name, true
}

// Later lists the commits of the branch that follow the one under test, oldest first.
func (s Snapshot) Later() []string { return s.branch.ancestry.Later }

// OptionsFor turns the options that the snapshot was read with to another commit of the same deployment.
func (s Snapshot) OptionsFor(commit string, options Options) Options {
	options.Commit, options.PullRequest, options.Run, options.Plan = commit, 0, "", ""
	options.ApplyResult, options.JobFailed, options.piped = "", false, s.state
	return options
}

// Workspace returns the HCP Terraform workspace, which is zero if none was read.
func (s Snapshot) Workspace() evidence.Workspace { return s.workspace.Workspace }

// Lineage places the commit among its neighbours. The snapshot's reader must still be open.
func (s Snapshot) Lineage(ctx context.Context) (evidence.Lineage, error) {
	return s.branch.lineage(ctx)
}

// Evidence returns the facts for the checks.
func (s Snapshot) Evidence() *evidence.Evidence {
	ev := &evidence.Evidence{
		Started:   s.started,
		Now:       s.finished,
		Branch:    s.branch.Branch,
		Run:       s.runs.Run,
		Pipeline:  s.pipeline.Pipeline,
		State:     s.terraformState(),
		Nodes:     s.infrastructure.nodes,
		Rancher:   s.infrastructure.rancher,
		Unmatched: s.selection.unmatched,
		Tokens:    s.tokens,
	}
	if s.comparison != nil {
		ev.Configuration = s.effects.addTo(s.comparison.Configuration)
	}
	var clusters clusterSet
	// A cluster that was read again is described as that read found it.
	for _, r := range s.releases.fresh() {
		clusters.add(r.cluster)
	}
	for _, r := range s.resources.all {
		if r.fresh {
			clusters.add(r.unit.Cluster)
		}
	}
	for _, r := range s.releases {
		release := r.evidence(clusters.add(r.cluster))
		release.Configured = ev.Configuration.ResourceOf(release)
		ev.Releases = append(ev.Releases, release)
	}
	s.addons.addTo(ev, &clusters)
	s.resources.addTo(ev, &clusters)
	ev.Nodes.Groups = nil
	for _, group := range s.infrastructure.nodes.Groups {
		copied := *group
		copied.Cluster = clusters.add(group.Cluster)
		if group.Cluster != nil {
			copied.Cluster.Nodes = group.Cluster.Nodes // these were read last
		}
		ev.Nodes.Groups = append(ev.Nodes.Groups, &copied)
	}
	ev.Rancher.Downstream = clusters.add(ev.Rancher.Downstream)
	for _, client := range s.clients() {
		ev.Clusters = append(ev.Clusters, clusters.add(client.Cluster))
	}
	if len(ev.Clusters) == 0 {
		ev.Clusters = append(ev.Clusters, &s.defaultCluster)
	}
	return ev
}

// terraformState counts a failure to tell which releases are meant as a failure to read the state.
func (s Snapshot) terraformState() evidence.State {
	if s.state == nil {
		return evidence.State{}
	}
	state := s.state.State
	state.Problem = cmp.Or(state.Problem, s.selection.problem)
	return state
}

func (s Snapshot) comparisonInput(clusters *connections) comparisonInput {
	return comparisonInput{
		branch: s.branch, state: s.state, runs: s.runs, pipeline: s.pipeline, hasRuns: s.workspace.status.WasRead(), clusters: clusters,
	}
}

func (s Snapshot) resourcesInput(clusters *discoveries) resourcesInput {
	return resourcesInput{state: s.state, comparison: s.comparison, clusters: clusters}
}

func (s Snapshot) runsInput(started time.Time) runsInput {
	return runsInput{workspace: s.workspace, branch: s.branch, state: s.state.version, started: started}
}

// clients returns one client for each cluster that a stage has read.
func (s Snapshot) clients() []*kube.Client {
	var all, distinct []*kube.Client
	for _, r := range s.releases {
		all = append(all, r.client)
	}
	for _, r := range s.resources.all {
		all = append(all, r.client)
	}
	for _, client := range slices.Concat(all, s.selection.searched, s.addons.clients, s.infrastructure.clients) {
		if !slices.ContainsFunc(distinct, func(other *kube.Client) bool { return other.Connection == client.Connection }) {
			distinct = append(distinct, client)
		}
	}
	return distinct
}
