package evidence

import (
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Run is what HCP Terraform says about the workspace and its runs.
type Run struct {
	ReadStatus
	Workspace Workspace
	// Runs is newest first. It goes back as far as the last run that left the workspace matching its configuration, as
	// TerraformRun.Converged defines that.
	Runs []*TerraformRun
	// Requested is the run that the user named with --run, or nil.
	Requested *TerraformRun
	// StateEdited means that something other than a run, such as `terraform state push`, replaced the state after that
	// last converged run.
	StateEdited bool
	// Watched is the watched files: the Terraform root, and the local modules and charts that it uses.
	Watched Paths
}

// Workspace is an HCP Terraform workspace.
type Workspace struct {
	ID, Organization, Name string
	// Address is the URL of the HCP Terraform or Terraform Enterprise server.
	Address string
	// Local means that the execution mode is local, so the workspace stores state and has no runs.
	Local bool
	// VCS means that the workspace is connected to a repository. RepoURL and Branch say which.
	VCS              bool
	RepoURL          string
	Branch           string
	WorkingDirectory string
	// FileTriggers and the fields after it are the workspace's settings for which pushes start a run.
	FileTriggers    bool
	TriggerPrefixes []string
	TriggerPatterns []string
	TagsRegex       string
}

// URL returns the address of the workspace's web page.
func (w Workspace) URL() string {
	return w.Address + "/app/" + w.Organization + "/workspaces/" + w.Name
}

// FiltersFiles reports whether the workspace starts a run only for pushes that change certain paths.
func (w Workspace) FiltersFiles() bool {
	return w.VCS && w.FileTriggers && w.TagsRegex == "" &&
		(len(w.TriggerPatterns) > 0 || len(w.TriggerPrefixes) > 0 || w.WorkingDirectory != "")
}

// Triggers reports whether a change to the file passes the workspace's path filter, and so can start a run.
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
	// Confirmable means that the run is waiting for someone to confirm its plan.
	Confirmable bool
	// StatePending means that the run has applied, but the state that it wrote is not yet the workspace's current
	// state.
	StatePending bool

	// These fields say what kind of run it is. Targeted means that it used -target.
	Speculative, RefreshOnly, Destroy, Targeted, SavedPlan bool

	// StillEmpty means that the run is a saved plan of the commit which found nothing to change, and that no run has
	// changed anything since the plan began.
	StillEmpty bool
	// Variables names the variables that were set for this run only, as with -var.
	Variables []string

	// ConfigurationID is the ID of the configuration version, which is the archive of Terraform code that the run used.
	ConfigurationID string
	// Commit and Branch are set for a run from a VCS connection.
	Commit, Branch string
	// Source says how the run's code relates to the commit. It is set only for the runs that the verdict depends on.
	Source *RunSource
}

// Finished reports whether the run has ended. A status that rollcall does not know counts as still running.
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

// IsFullApply reports whether the run is an ordinary one, which tries to make every resource match the configuration.
func (r *TerraformRun) IsFullApply() bool {
	return !r.Speculative && !r.RefreshOnly && !r.Destroy && !r.Targeted
}

// Converged reports whether the run left the workspace matching the run's configuration. A saved plan is made outside
// the workspace's queue, and can be of any configuration, so it counts only once it has been applied. A saved plan with
// no changes cannot be applied, so it counts while StillEmpty is true.
func (r *TerraformRun) Converged() bool {
	return r.IsFullApply() && r.Succeeded() && (!r.SavedPlan || r.Wrote() || r.StillEmpty)
}

// Wrote reports whether the run has changed real resources, or may have.
func (r *TerraformRun) Wrote() bool {
	return !r.Speculative && !r.RefreshOnly && (r.ApplyStarted || r.Status == "applied" || r.Status == "applying")
}

// Proof says how rollcall found out which commit a run used.
type Proof int

// The kinds of proof.
const (
	// NoProof means that the run could not be tied to any commit.
	NoProof Proof = iota
	// ByVCS means that a VCS connection started the run, so HCP Terraform knows the commit.
	ByVCS
	// ByContent means that rollcall compared the files that were uploaded for the run with git.
	ByContent
	// ByMessage means that the upload is not available, and that the run's message mentions the commit's SHA.
	ByMessage
)

// RunSource says how the code that a run used relates to the commit that is being verified.
type RunSource struct {
	Proof Proof
	// Commit is the commit that the run used, if that is known.
	Commit string
	// Contains means that the run's code includes the verified commit's changes.
	Contains bool
	// Unmerged means that the run's commit descends from the verified commit, but is not on the deployed branch.
	Unmerged bool
	// Diverged means that the run's commit is neither an ancestor nor a descendant of the verified commit.
	Diverged bool
	// Differing lists the files that differ between the run's code and the verified commit.
	Differing []string
	// Generated lists the uploaded files that git lacks or has with other content, and that are probably generated. The
	// report mentions them, but they do not count against the run.
	Generated []string
	// Unproven lists the watched files that could not be compared with the upload, because they lie outside the
	// uploaded directory or git stores them encrypted.
	Unproven []string
}
