package evidence

import "cmp"

// ApplyResult is how a pipeline's apply ended, as GitHub spells a step's outcome.
type ApplyResult string

// The results. The empty one means that none was given.
const (
	ApplyStarted   ApplyResult = "started"
	ApplySucceeded ApplyResult = "success"
	ApplyFailed    ApplyResult = "failure"
	ApplyCancelled ApplyResult = "cancelled"
	// ApplySkipped says nothing of the deployment. It only takes back ApplyStarted.
	ApplySkipped ApplyResult = "skipped"
	// ApplyUndone is no pipeline's word. It means that an earlier commit with other watched files was applied afterwards.
	ApplyUndone ApplyResult = "undone"
)

// Failed reports whether some of the commit's changes may be missing.
func (r ApplyResult) Failed() bool {
	return r == ApplyFailed || r == ApplyCancelled || r == ApplyUndone
}

// Counts reports whether the result says anything of the deployment.
func (r ApplyResult) Counts() bool { return r != "" && r != ApplySkipped }

// Record is what a pipeline has said of its apply of one commit. The zero Record is none.
type Record struct {
	Commit string
	Result ApplyResult
	URL    string
	// Earlier, if set, means that the apply was of that earlier commit, whose job ran after this one's.
	Earlier string
}

// Applied returns the short SHA of the commit that the apply was of.
func (r Record) Applied() string { return Short(cmp.Or(r.Earlier, r.Commit)) }

// Pipeline is what this job, and the statuses on the branch, say of applies and of earlier verifications.
type Pipeline struct {
	// Problem says why the statuses could not be read. Unless they are Required, that is only noted.
	Problem  *Problem
	Required bool
	// Record is this job's own, or else the newest on the branch. A success is left out unless it is of the
	// commit, of a later one, or of one with the same watched files.
	Record Record
	// JobFailed means that an earlier step of this job has failed.
	JobFailed bool

	Baseline Baseline
	// AlreadyProven means that a verification has proved the commit itself before, or a later one.
	AlreadyProven bool
	// Failure is the newest failed verification of the same watched files that no pass has followed, or nil.
	Failure *FailedVerification
}

// Baseline is the commit that changes are counted from.
type Baseline struct {
	// Commit is empty if there is nothing before the commit under test.
	Commit string
	// Proven means that a status or a run shows it to have been deployed.
	Proven bool
	// Distance counts the commits after it, up to the one that brought the commit under test onto the branch.
	Distance int
	// Applied is the newest of those whose apply is recorded as a success, if any. What state cannot show
	// needs a proof only if it has changed since.
	Applied string
}

// IsKnown reports whether any earlier commit is known to have been applied.
func (b Baseline) IsKnown() bool { return b.Proven || b.Applied != "" }

// Posted is what the statuses of one commit say.
type Posted struct {
	Verdict PostedVerdict
	Record  Record
}

// PostedVerdict is the status that a verification left on a commit.
type PostedVerdict struct {
	// Proven means a pass that tied the commit to the cluster, and Blocks any result that is not a pass.
	Proven, Blocks bool
	// First means the pending status with which a commit's first verification begins.
	First bool
	// Failure is nil unless it failed.
	Failure *FailedVerification
}

// FailedVerification is what a status says of a failure.
type FailedVerification struct {
	Commit, Check, URL string
	// FoundWith names the optional evidence that showed it, such as --aws or var.env.
	FoundWith []string
}
