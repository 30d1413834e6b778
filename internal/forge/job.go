package forge

import "github.com/rollcall/rollcall/internal/evidence"

// Job describes the CI job that rollcall runs in. The command reads it once from the environment, and passes it down.
// It is the zero value outside a CI job.
type Job struct {
	// InCI is true in a CI job, even if nothing else is known about the job.
	InCI  bool
	Event Event
	// Server is the address of the forge's web pages, and Repository is OWNER/NAME.
	Server, Repository string
	// RunURL is the page of the run that the job belongs to.
	RunURL string
	// TakesAnnotations means that the runner turns annotations in the log into comments on the code.
	TakesAnnotations bool
	// SummaryFile and OutputFile are the files to which the step writes its summary and its outputs. TempDir is a
	// directory that lasts as long as the job.
	SummaryFile, OutputFile, TempDir string
}

// CloneURL returns the git remote of the job's repository, or "" if that is not known.
func (j Job) CloneURL() string {
	if j.Server == "" || j.Repository == "" {
		return ""
	}
	return j.Server + "/" + j.Repository + ".git"
}

// Event is what started a CI job. It is the zero value outside a CI job.
type Event struct {
	// Commit is the commit that the event is about. For a merged pull request it is the merge commit, and for an open
	// one it is the head. It is never the temporary merge commit that the forge creates for testing.
	Commit string
	// Ref is the ref that was pushed, that a workflow was dispatched on, or that the workflow before this one ran on. A push moved it from
	// the commit Before to the commit After.
	Ref, Before, After string
	// OfBranch means that the event is a push, a schedule or a manual dispatch, and so is not about a pull request.
	OfBranch bool
	// ScheduledOn is the branch that a scheduled job ran on. Commit is then the tip of that branch, which may not be
	// the deployed branch.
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
	// Head is the temporary commit that the queue built for the entry. The required statuses have to be posted on it
	// too.
	Head string
	// Parent is the commit that Head was built on: the head of the entry ahead of it, or else a commit of the branch.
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
