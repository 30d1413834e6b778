package sources

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Snapshot holds the result of every stage of a read. A later read never changes it.
type Snapshot struct {
	workspace      workspace
	state          *state
	branch         branch
	pipeline       pipeline
	comparison     *comparison
	proposals      proposals
	selection      selection
	releases       releases
	resources      resources
	addons         addons
	effects        effects
	merges         merges
	rendering      *rendering
	runs           runs
	infrastructure infrastructure

	// scope is what was read for this snapshot, as opposed to copied from the previous one. session records the cluster
	// requests of that read, so that they can be watched.
	scope   evidence.Scope
	session *kube.Session

	// justLocated means that Locate made this snapshot. The next read then does not repeat the requests for the
	// workspace and the branch, even if they failed.
	justLocated       bool
	started, finished time.Time
	tokens            []string
	// defaultCluster is named in the report when no stage read any cluster.
	defaultCluster evidence.Cluster
}

// Scope returns the parts that were read for this snapshot, as opposed to copied from the previous one. When the state
// has changed that is everything, whatever scope the caller passed.
func (s Snapshot) Scope() evidence.Scope { return s.scope }

// Commit returns the commit under test and the deployed branch. found is false until the remote is known to have the
// commit.
func (s Snapshot) Commit() (commit, branch string, found bool) {
	if !s.branch.onRemote {
		return "", "", false
	}
	return s.branch.Commit, s.branch.Name, true
}

// LaterCommits lists the commits of the branch that follow the one under test, oldest first.
func (s Snapshot) LaterCommits() []string { return s.branch.ancestry.Later }

// OptionsFor takes the options that the snapshot was read with, and returns options for verifying another commit of the
// same deployment. It drops whatever applied only to the original commit, such as the plan and this job's result.
func (s Snapshot) OptionsFor(commit string, options Options) Options {
	options.Commit, options.PullRequest, options.Run, options.Plan = commit, 0, "", ""
	options.ApplyResult, options.JobFailed, options.piped = "", false, s.state
	return options
}

// Workspace returns the HCP Terraform workspace, which is zero if none was read.
func (s Snapshot) Workspace() evidence.Workspace { return s.workspace.Workspace }

// Lineage returns the commits that come before and after the commit under test on the branch. The snapshot's reader
// must still be open.
func (s Snapshot) Lineage(ctx context.Context) (evidence.Lineage, error) {
	return s.branch.lineage(ctx, s.pipeline.Baseline)
}

// Evidence returns the facts for the checks.
func (s Snapshot) Evidence() *evidence.Evidence {
	ev := &evidence.Evidence{
		Started:   s.started,
		Now:       s.finished,
		Branch:    s.branch.Branch,
		Run:       s.runs.Run,
		Pipeline:  s.pipeline.Pipeline,
		Merges:    s.merges.Merges,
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
	// The first description of a cluster wins, so start with those from this read, and not those copied from an earlier
	// one.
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
			copied.Cluster.Nodes = group.Cluster.Nodes // the Nodes that were read for the group are the newest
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

// terraformState returns the evidence about the state. A failure to select the releases is reported as a problem with
// the state.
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
	return runsInput{workspace: s.workspace, branch: s.branch, state: s.state.version, releases: s.state.Releases, started: started}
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
