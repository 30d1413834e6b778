// Package evidencetest builds evidence for tests, with no cluster or repository. A test starts from Healthy, which
// passes every check, and uses the methods of World to change the one fact that the test is about.
package evidencetest

import (
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
)

// The commits of the branch main, oldest first. Commit is the one under test.
const (
	Earlier = "aaaaaaa000000000000000000000000000000000"
	Commit  = "ccccccc000000000000000000000000000000000"
	Later   = "fffffff000000000000000000000000000000000"
)

// Namespace holds every object and release.
const Namespace = "apps"

// The timeline of a World.
var (
	Now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	// Installed is when every first revision was made.
	Installed = Ago(24 * time.Hour)
	// Landed is when Commit reached the branch.
	Landed = Ago(30 * time.Minute)
	// Applied is when Commit was applied, and when every later revision was made.
	Applied = Ago(20 * time.Minute)
	// Edited is when every edit was made.
	Edited = Ago(10 * time.Minute)
)

// Ago returns the time d before Now.
func Ago(d time.Duration) time.Time { return Now.Add(-d) }

// World is the evidence of a simulated deployment, with methods that change it as Terraform, Helm or a person would.
type World struct {
	*evidence.Evidence
	// Cluster is the only cluster. Commands reach it with --context prod.
	Cluster *evidence.Cluster
	// App is the release apps/web, which holds Web and Settings.
	App *evidence.Release

	live map[evidence.Ref]*evidence.LiveObject
}

// Healthy returns a deployment that passes every check: Commit is the tip of main, run-1 applied
// it, and the release App is rolled out. Nodes and Rancher were not asked for.
func Healthy() *World {
	w := &World{
		Evidence: &evidence.Evidence{Started: Now, Now: Now},
		Cluster:  &evidence.Cluster{Name: "prod", Context: "prod", Server: "https://prod.example.test"},
		live:     map[evidence.Ref]*evidence.LiveObject{},
	}
	w.Clusters = []*evidence.Cluster{w.Cluster}
	w.SetMutators()
	w.Branch = evidence.Branch{
		Remote: "origin", Name: "main", Tip: Commit, Commit: Commit, Landed: Landed, OnBranch: true,
	}
	w.Run = evidence.Run{
		Workspace: evidence.Workspace{
			ID: "ws-1", Organization: "acme", Name: "prod", Address: "https://tfe.example.test",
		},
		Runs:    []*evidence.TerraformRun{Run("run-1", "applied", Commit)},
		Watched: evidence.Paths{"infra", "charts/web"},
	}
	w.State.Written = Applied
	w.Nodes.Skipped = "the state holds no node group"
	w.Rancher.Skipped = "it was not asked for"
	w.App = w.Install("web", WebYAML, SettingsYAML)
	return w
}

// Run returns a run that a VCS connection started. A run of Earlier lacks a change to infra/main.tf.
func Run(id, status, commit string) *evidence.TerraformRun {
	source := &evidence.RunSource{Proof: evidence.ByVCS, Commit: commit, Contains: commit != Earlier}
	if !source.Contains {
		source.Differing = []string{"infra/main.tf"}
	}
	return &evidence.TerraformRun{
		ID: id, URL: "https://tfe.example.test/runs/" + id, Status: status, At: Applied, Commit: commit, Source: source,
	}
}

// SetRuns replaces the workspace's runs. The newest comes first.
func (w *World) SetRuns(runs ...*evidence.TerraformRun) { w.Run.Runs = runs }

// Forbidden returns the Problem of a read that failed for lack of permission.
func Forbidden(what string) *evidence.Problem {
	return &evidence.Problem{Summary: "We may not read " + what, Hint: "Grant the right to read " + what + "."}
}
