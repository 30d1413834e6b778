package forge

import "github.com/rollcall/rollcall/internal/evidence"

// Job is the CI job that rollcall runs in. The command reads it once, and passes it down. It is zero outside a job.
type Job struct {
	// InCI is true in any CI job, whatever else is known of it.
	InCI  bool
	Event Event
	// Server is the address of the forge's web pages, and Repository is OWNER/NAME.
	Server, Repository string
	// RunURL is the page of the run that the job belongs to.
	RunURL string
	// TakesAnnotations means that the runner turns annotations in the log into comments on the code.
	TakesAnnotations bool
	// SummaryFile and OutputFile take the step's summary and outputs. TempDir lasts as long as the job.
	SummaryFile, OutputFile, TempDir string
}

// CloneURL returns the git remote of the job's repository, or "" if that is not known.
func (j Job) CloneURL() string {
	if j.Server == "" || j.Repository == "" {
		return ""
	}
	return j.Server + "/" + j.Repository + ".git"
}

// Event is what started a CI job. It is zero outside one.
type Event struct {
	// Commit is what the event is about. For a pull request that is the commit that merged it, else
	// its head, and never a trial merge.
	Commit string
	// Ref and After are the ref that a push moved, and the commit that it moved to.
	Ref, After string
	// OfBranch means a push, a schedule or a dispatch, none of which is about a pull request.
	OfBranch bool
	// ScheduledOn is the branch that a schedule ran on. Commit is its tip, whichever branch is deployed.
	ScheduledOn string
	PullRequest *evidence.PullRequest
	// QueueEntry is set when a merge queue asks for its checks.
	QueueEntry *QueueEntry
	// Private says whether only the repository's members can read the job's log and comments. It is nil if not known.
	Private *bool
}

// QueueEntry is a pull request's place in a merge queue.
type QueueEntry struct {
	// PullRequest is the number of the pull request that the entry was made for, or 0 if unknown.
	PullRequest int
	// Head is the commit that the queue built, which needs statuses of its own.
	Head string
	// Parent is what it was built on: the head of the entry ahead of it, or else a commit of the branch.
	Parent string
}

// PullRequestNumber returns the number of the event's pull request, or 0.
func (e Event) PullRequestNumber() int {
	switch {
	case e.QueueEntry != nil && e.QueueEntry.PullRequest != 0:
		return e.QueueEntry.PullRequest
	case e.PullRequest != nil:
		return e.PullRequest.Number
	}
	return 0
}
