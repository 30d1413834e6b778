package evidence

import (
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Run is what HCP Terraform says about the workspace.
type Run struct {
	ReadStatus
	Workspace Workspace
	// Runs is newest first, and reaches back to the run that the workspace converged on.
	Runs []*TerraformRun
	// Asked is the run that --run named.
	Asked *TerraformRun
	// StateEdited means that the state was replaced after the converged run by something that was no run.
	StateEdited bool
	// Watched is the Terraform root with the local modules and charts that it uses.
	Watched Paths
}

// Workspace is an HCP Terraform workspace.
type Workspace struct {
	ID, Organization, Name string
	Address                string
	Local                  bool
	VCS                    bool
	RepoURL                string
	Branch                 string
	WorkingDirectory       string
	FileTriggers           bool
	TriggerPrefixes        []string
	TriggerPatterns        []string
	TagsRegex              string
}

// URL is the workspace's page.
func (w Workspace) URL() string {
	return w.Address + "/app/" + w.Organization + "/workspaces/" + w.Name
}

// FiltersFiles reports whether some pushes start no run because of the paths that they touch.
func (w Workspace) FiltersFiles() bool {
	return w.VCS && w.FileTriggers && w.TagsRegex == "" &&
		(len(w.TriggerPatterns) > 0 || len(w.TriggerPrefixes) > 0 || w.WorkingDirectory != "")
}

// Triggers reports whether a change to file passes the workspace's path filter.
func (w Workspace) Triggers(file string) bool {
	if !w.FiltersFiles() {
		return true
	}
	if len(w.TriggerPatterns) == 0 {
		return Paths(w.TriggerPrefixes).Has(file) || w.WorkingDirectory != "" && Paths{w.WorkingDirectory}.Has(file)
	}
	for _, pattern := range w.TriggerPatterns {
		if strings.HasSuffix(pattern, "/") {
			pattern += "**"
		}
		if matched, _ := doublestar.Match(strings.TrimPrefix(pattern, "/"), file); matched {
			return true
		}
	}
	return false
}

// TerraformRun is one run of the workspace.
type TerraformRun struct {
	ID, URL, Status, Message string
	// At is when the run last changed the workspace, or else when it was created.
	At             time.Time
	Created        time.Time
	ApplyStarted   bool
	ApplyStartedAt time.Time
	Confirmable    bool
	// StatePending means that it has applied, and that the workspace's current state is not yet its own.
	StatePending bool

	Speculative, RefreshOnly, Destroy, Targeted, SavedPlan bool

	// StillEmpty means a saved plan of the commit that found nothing to change, with nothing written since it began.
	StillEmpty bool
	// Variables names those that the run itself was given, as by -var.
	Variables []string

	ConfigurationID string
	// Commit and Branch are set for a run from a VCS connection.
	Commit, Branch string
	// Source says how the run's configuration relates to the commit. It is set where it matters.
	Source *RunSource
}

// Finished reports whether the run can no longer change anything. An unknown status is not final.
func (r *TerraformRun) Finished() bool {
	switch r.Status {
	case "errored", "discarded", "canceled", "force_canceled", "policy_soft_failed":
		return true
	}
	return r.Succeeded()
}

// Succeeded reports whether the run did all that it planned.
func (r *TerraformRun) Succeeded() bool {
	switch r.Status {
	case "applied", "planned_and_finished", "post_apply_running", "post_apply_completed":
		return !r.StatePending
	}
	return false
}

// Whole reports whether the run sets out to make everything match its configuration.
func (r *TerraformRun) Whole() bool {
	return !r.Speculative && !r.RefreshOnly && !r.Destroy && !r.Targeted
}

// Converged reports whether the run left the workspace matching its configuration.
// A saved plan is made outside the queue, of any configuration. It counts once it is applied, which an empty one cannot be.
func (r *TerraformRun) Converged() bool {
	return r.Whole() && r.Succeeded() && (!r.SavedPlan || r.Wrote() || r.StillEmpty)
}

// Wrote reports whether the run has changed real resources, or may have.
func (r *TerraformRun) Wrote() bool {
	return !r.Speculative && !r.RefreshOnly && (r.ApplyStarted || r.Status == "applied" || r.Status == "applying")
}

// Proof is how a run was tied to a commit.
type Proof int

// The kinds of proof.
const (
	NoProof Proof = iota
	ByVCS
	ByContent
	ByMessage
)

// RunSource relates a run's configuration to the commit under test.
type RunSource struct {
	Proof Proof
	// Commit is the commit that the run used, if that is known.
	Commit   string
	Contains bool
	// Unmerged means that the run's commit comes after ours, on a branch that is not deployed.
	Unmerged bool
	// Diverged means that the run's commit is neither before nor after ours.
	Diverged bool
	// Differing lists the files in which the run's configuration is not the commit's.
	Differing []string
	// Noted lists uploaded files that git lacks and that are expected to be generated.
	Noted []string
	// Unproven lists the watched files of which the upload says nothing: those outside it, and
	// those that git keeps encrypted.
	Unproven []string
}
