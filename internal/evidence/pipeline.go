package evidence

import "cmp"

// ApplyResult is how the `terraform apply` of a CI pipeline ended. The values use the words of GitHub Actions for the
// outcome of a step.
type ApplyResult string

// The values of ApplyResult. The empty string means that no result was given.
const (
	ApplyStarted   ApplyResult = "started"
	ApplySucceeded ApplyResult = "success"
	ApplyFailed    ApplyResult = "failure"
	ApplyCancelled ApplyResult = "cancelled"
	// ApplySkipped means that the apply did not run. Its only effect is to cancel an earlier ApplyStarted.
	ApplySkipped ApplyResult = "skipped"
	// ApplyUndone is recorded by rollcall, and cannot be given by a pipeline. It means that an earlier commit, whose
	// watched files differ, was applied after this one. That happens when someone reruns an old job.
	ApplyUndone ApplyResult = "undone"
)

// Failed reports whether some of the commit's changes may be missing.
func (r ApplyResult) Failed() bool {
	return r == ApplyFailed || r == ApplyCancelled || r == ApplyUndone
}

// Counts reports whether the result says anything about what is deployed.
func (r ApplyResult) Counts() bool { return r != "" && r != ApplySkipped }

// Record is what a CI pipeline has reported about its apply of one commit. The zero value means that there is no
// record.
type Record struct {
	Commit string
	Result ApplyResult
	URL    string
	// Earlier is set when the job of an earlier commit ran after the job of Commit. It is the SHA of that earlier
	// commit, and Result then describes that commit's apply.
	Earlier string
}

// Applied returns the short SHA of the commit that the pipeline applied.
func (r Record) Applied() string { return Short(cmp.Or(r.Earlier, r.Commit)) }

// Pipeline is what the current CI job and the commit statuses on the branch say about applies and about earlier
// verifications.
type Pipeline struct {
	// Problem says why the commit statuses could not be read.
	Problem *Problem
	// Required means that the statuses are needed for a verdict. Without it, Problem is only mentioned in a note.
	Required bool
	// Record is the result that this job was given, or else the newest record on the branch. A successful apply is
	// included only if it was of the commit, of a later commit, or of one with the same watched files.
	Record Record
	// JobFailed means that an earlier step of this job has failed.
	JobFailed bool

	Baseline Baseline
	// AlreadyProven means that an earlier verification has proved this commit or a later one.
	AlreadyProven bool
	// Failure is the newest failed verification of a commit with the same watched files. It is nil if there is none, or
	// if a verification has passed since.
	Failure *FailedVerification
}

// Baseline is the earlier commit that changes are counted from. It is the newest commit that is known to have been
// deployed. If none is known, it is the branch as it was before the unverified changes.
type Baseline struct {
	// Commit is the baseline's SHA. It is empty if the branch has no earlier commit.
	Commit string
	// Proven means that a commit status or an HCP Terraform run shows that the baseline was deployed.
	Proven bool
	// Distance is the number of commits after the baseline, up to and including the one that brought the verified
	// commit onto the branch. It is 1 when the baseline is the parent of that one.
	Distance int
	// Applied is the SHA of the newest commit after the baseline whose apply is recorded as a success, or empty. A
	// value that cannot be compared with state needs a proof only if it has changed since that commit.
	Applied string
}

// IsKnown reports whether any earlier commit is known to have been applied.
func (b Baseline) IsKnown() bool { return b.Proven || b.Applied != "" }

// Posted is what rollcall has posted in the statuses of one commit.
type Posted struct {
	Verdict PostedVerdict
	Record  Record
}

// PostedVerdict is the status that a verification left on a commit.
type PostedVerdict struct {
	// Proven means that the verification passed, and showed that this commit is what runs in the cluster.
	Proven bool
	// Blocks means that the status is anything but a pass.
	Blocks bool
	// First means that the status is the pending one that rollcall posts when it begins to verify a commit for the
	// first time. The commit then has no earlier verdicts to look up.
	First bool
	// Failure is set if the verification failed.
	Failure *FailedVerification
}

// FailedVerification is what a commit status says about a verification that failed.
type FailedVerification struct {
	Commit, Check, URL string
	// Summary is the failure's summary as the status quotes it, and ends in … if it was cut short. It is empty if the status
	// was copied from a later commit.
	Summary string
	// FoundWith names the optional inputs with which the failure was found, such as --aws or var.env. A later
	// verification that lacks one of them cannot show that the failure is gone.
	FoundWith []string
}
