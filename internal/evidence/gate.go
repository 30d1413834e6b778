package evidence

import "time"

// Deployment is how far verification has followed a base branch.
type Deployment struct {
	Problem *Problem
	Now     time.Time
	Branch  string
	Watched Paths
	// Verified is the newest commit that has a verification status, and Settled the newest whose
	// status is not pending. Either may be nil.
	Verified, Settled *Verification
	// Since is the commits after Settled, newest first; without it, all that were searched.
	Since []Commit
	// Apply is the newest record.
	Apply Record
}

// Verification is a status that `verify --github` left on a commit.
type Verification struct {
	Commit Commit
	// Verdict is the verdict's name, even where --report-only posted it as a success.
	Verdict string
	URL     string
}

// GatedPullRequest is a pull request as the gate sees it.
type GatedPullRequest struct {
	Problem *Problem
	Number  int
	// Head is the commit that takes the gate's status.
	Head   string
	Base   string
	Labels []string
	// Affected means that it touches a watched file, or has too many files to tell.
	Affected bool
	// Queued means that it is in the merge queue. For its entry there, Behind is the nearest affected pull request
	// ahead of it, or 0.
	Queued bool
	Behind int
}

// Gated returns what the gate needs of a pull request. Whether it is affected is yet to be found.
func (p PullRequest) Gated() GatedPullRequest {
	return GatedPullRequest{Number: p.Number, Head: p.Head, Base: p.Base, Labels: p.Labels}
}

// Lineage places a verified commit in its branch, so that its result reaches the right pull requests.
type Lineage struct {
	Branch      string
	PullRequest int
	// Earlier is the first-parent history before the commit, newest first.
	Earlier []Commit
	// Later holds the commits on the branch that contain it.
	Later []string
}

// GateRefresh is what a run could not put right when it brought the gates up to date.
type GateRefresh struct {
	// LeftOpen lists the pull requests whose gate is open and should be closed.
	LeftOpen []int
	// Unconfirmed means that further gates may be, because the run could not check.
	Unconfirmed bool
	// Outdated lists the pull requests whose gate is wrong in a way that lets nothing merge unsafely.
	Outdated []int
	// Problem is what stopped the run, if that is known. It may quote one of Tokens.
	Problem *Problem
	Tokens  []string
}
