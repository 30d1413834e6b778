package evidence

import "time"

// BranchDeployment says how much of a branch has been deployed and verified, according to the statuses on its commits. The
// gate uses it to decide whether pull requests may merge into the branch.
type BranchDeployment struct {
	Problem *Problem
	Now     time.Time
	Branch  string
	// Watched is the set of files whose changes have to be deployed.
	Watched Paths
	// Verified is the newest verification on the branch, which may still be pending. Settled is the newest one that has
	// finished. Either may be nil.
	Verified, Settled *Verification
	// Since holds the commits after Settled, newest first. If Settled is nil, it holds every commit that was searched.
	Since []Commit
	// Apply is the newest record of an apply on the branch.
	Apply Record
}

// Verification is a status that `verify --github` left on a commit.
type Verification struct {
	Commit Commit
	// Verdict is the name of the real verdict, even if --report-only made the status a success.
	Verdict string
	URL     string
	// Drift says what has drifted, if the verification failed on drift alone. Origin names the earlier commit that another
	// failure began with, as in "af590ab (#12)". Each is empty unless the status says so.
	Drift, Origin string
}

// GatedPullRequest holds what the gate needs to know about a pull request.
type GatedPullRequest struct {
	Problem *Problem
	Number  int
	// Head is the commit on which the gate's status is posted.
	Head   string
	Base   string
	Labels []string
	// Affected means that the pull request changes a watched file, or has too many files for rollcall to tell.
	Affected bool
	// Queued means that the pull request is in the merge queue.
	Queued bool
	// QueuedBehind is set for an entry of the merge queue. It is the number of the nearest affected pull request ahead of the
	// entry, or 0 if there is none.
	QueuedBehind int
}

// Gated converts a pull request to a GatedPullRequest. The caller still has to set Affected.
func (p PullRequest) Gated() GatedPullRequest {
	return GatedPullRequest{Number: p.Number, Head: p.Head, Base: p.Base, Labels: p.Labels}
}

// Lineage lists the commits before and after a verified commit. rollcall uses it to post the result on the right pull
// requests, and to avoid overwriting the result of a later commit.
type Lineage struct {
	Branch      string
	PullRequest int
	// Earlier is the first-parent history before the commit, newest first.
	Earlier []Commit
	// Later holds the SHAs of the commits on the branch that descend from the commit.
	Later []string
}

// GateRefresh lists the gates that are still wrong after rollcall has tried to update the gate of every open pull
// request. An open gate lets a pull request merge, and a closed gate blocks it.
type GateRefresh struct {
	// LeftOpen lists the pull requests whose gate is open and should be closed.
	LeftOpen []int
	// Unconfirmed means that rollcall could not check every gate, so others may be wrongly open too.
	Unconfirmed bool
	// Outdated lists the pull requests whose gate is out of date, but does not allow an unsafe merge.
	Outdated []int
	// Problem is what stopped the update, if that is known. Its text may contain one of Tokens.
	Problem *Problem
	// Tokens holds rollcall's own credentials, so that they can be redacted.
	Tokens []string
}
