// Package gate decides whether a pull request may merge. The gate is open when every change to the watched files on the
// base branch has been deployed and verified. Start at Check.
//
// Commit statuses are built from the summaries in this package and are parsed again later, so the summaries are a
// public format. Each starts with a headline and a colon, as in "Stale deploy: ...".
package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// overrideLabel is the pull request label that opens a closed gate.
const overrideLabel = "rollcall-override"

// Options is the gate's part of the user's policy.
type Options struct {
	// Name is the name of the environment (--name). It may be empty.
	Name string
	// Grace is how long a merged change may stay undeployed.
	Grace time.Duration
}

// Check decides whether a pull request may merge.
func Check(deployment evidence.BranchDeployment, pull evidence.GatedPullRequest, options Options) *finding.Draft {
	return decide(deployment, pull, options).On(fmt.Sprintf("#%d", pull.Number))
}

// decide judges the deployment, and then applies what is particular to the pull request: whether it changes a watched
// file, its position in the merge queue, and its override labels.
func decide(deployment evidence.BranchDeployment, pull evidence.GatedPullRequest, options Options) *finding.Draft {
	switch {
	case pull.Problem != nil:
		return finding.FromProblem(pull.Problem)
	case deployment.Problem == nil && (pull.Base != deployment.Branch || !pull.Affected):
		return finding.NotAffected.New("Not affected: changes no watched file of %s", deployment.Branch)
	}
	d := adjustForMergeQueue(judgeDeployment(deployment, options), pull, options)
	if !d.Verdict.Blocks() {
		return d
	}
	labels := overrideLabels(options)
	for _, label := range labels {
		if slices.ContainsFunc(pull.Labels, func(has string) bool { return strings.EqualFold(has, label) }) {
			return finding.Overridden.New("Overridden: by the label %s", label).WithDetails(d.Summary).WithURL(d.URL)
		}
	}
	if !d.Is(finding.Unreadable) {
		d.WithRemedy(d.Remedy, "If this pull request is the fix, give it the label "+labels[0]+".")
	}
	return d
}

// adjustForMergeQueue makes a pull request in the merge queue wait, where it would otherwise fail or pass too early.
// The queue removes an entry whose status fails, so a stale deploy becomes pending. The queue also merges all passing
// entries at once, so without a grace period an entry waits until the affected entry ahead of it is deployed.
func adjustForMergeQueue(d *finding.Draft, pull evidence.GatedPullRequest, options Options) *finding.Draft {
	switch {
	case pull.Queued && d.Is(finding.DeployStale):
		_, why, _ := strings.Cut(d.Summary, ": ")
		return finding.DeployPending.New("Deploying: %s", why).WithDetails(d.Details...).WithRemedy(d.Remedy).WithURL(d.URL)
	case pull.QueuedBehind != 0 && d.Is(finding.GateOpen) && options.Grace == 0:
		return finding.QueuedBehind.New("Queued: #%d is ahead in the merge queue, and has to be deployed first", pull.QueuedBehind).
			WithRemedy("Wait until that pull request is merged and deployed.")
	}
	return d
}

// overrideLabels returns the labels that open the gate, narrowest first.
func overrideLabels(options Options) []string {
	if options.Name == "" {
		return []string{overrideLabel}
	}
	return []string{overrideLabel + "/" + options.Name, overrideLabel}
}

// judgeDeployment decides whether the base branch is deployed. The result is the same for every pull request.
func judgeDeployment(deployment evidence.BranchDeployment, options Options) *finding.Draft {
	if deployment.Problem != nil {
		return finding.FromProblem(deployment.Problem)
	}
	verified, branch := deployment.Verified, deployment.Branch
	if verified == nil {
		searched := prose.Count(len(deployment.Since), "commit")
		return finding.NeverVerified.New("Never verified: none of the newest %s on %s has a result", searched, branch).
			WithRemedy("Run this on "+branch+", with credentials for the cluster:", verifyCommand(options))
	}
	oldest, files := firstUndeployed(deployment)
	d, blamed := notPassed(verified, branch), verified.Commit
	apply := unfinishedApply(deployment)
	if apply != nil && (d == nil || d.Is(finding.DeployPending) || d.Is(finding.Drifted) && apply.Verdict == finding.Fail) {
		if !apply.Is(finding.DeployPending) || !isWithinGrace(deployment, oldest, options) {
			return apply
		}
		d = apply
	}
	switch {
	case d != nil:
	case len(files) > 0:
		blamed = oldest
		d = finding.DeployStale.New("Stale deploy: %s changed %s, and is not verified",
			evidence.Short(blamed.SHA), blamed.Watched[0]).
			WithRemedy("Apply "+branch+", then verify it:", verifyCommand(options))
	default:
		return finding.GateOpen.New("Open: %s is verified, and no watched file has changed since",
			evidence.Short(blamed.SHA)).WithURL(verified.URL)
	}
	if isWithinGrace(deployment, oldest, options) {
		d = finding.WithinGrace.New("Within grace: %s may take %s to deploy",
			evidence.Short(blamed.SHA), prose.Duration(options.Grace))
	}
	// The time of the verified commit says nothing about drift, or about a failure that began earlier.
	if verified.Drift == "" && verified.Origin == "" {
		d.Summary += fmt.Sprintf(" (merged %s ago)", prose.Duration(deployment.Now.Sub(blamed.Time)))
	}
	files = append(files, blamed.Watched...)
	if len(files) > 0 {
		slices.Sort(files)
		d.WithDetails("Changed: " + prose.List(slices.Compact(files)))
	}
	if !d.Is(finding.DeployStale) {
		d.URL = verified.URL
	}
	return d
}

// isWithinGrace reports whether undeployed changes are still within the grace period. There is a grace period only if
// the last finished verification passed. It is timed from the oldest undeployed change, so a later merge does not
// restart it.
func isWithinGrace(deployment evidence.BranchDeployment, oldest evidence.Commit, options Options) bool {
	passed := deployment.Settled != nil && deployment.Settled.Verdict == finding.Pass.String()
	return passed && options.Grace > 0 && deployment.Now.Sub(oldest.Time) < options.Grace
}

// unfinishedApply reports an apply that is recorded as started or failed, or that a later apply of an older commit has
// undone. It returns nil for any other record.
func unfinishedApply(deployment evidence.BranchDeployment) *finding.Draft {
	record, commit := deployment.Apply, deployment.Apply.Applied()
	switch {
	case record.Result == evidence.ApplyUndone:
		return finding.DeployStale.New("Stale deploy: %s was applied again, after a later commit of %s", commit, deployment.Branch).
			WithRemedy("Run the pipeline of the newest commit again.").WithURL(record.URL)
	case record.Result.Failed():
		return finding.DeployFailed.New("Deploy failed: the apply of %s on %s did not succeed", commit, deployment.Branch).
			WithRemedy("Fix the cause, and run its pipeline again.").WithURL(record.URL)
	case record.Result == evidence.ApplyStarted:
		return finding.DeployPending.New("Deploying: %s on %s is being applied", commit, deployment.Branch).
			WithRemedy("Wait for the apply. If its CI job has died, run the job again.").WithURL(record.URL)
	}
	return nil
}

// firstUndeployed looks at the commits since the last finished verification. It returns the oldest commit that changed
// a watched file, and all the watched files that changed. If none changed, it returns the verified commit.
func firstUndeployed(deployment evidence.BranchDeployment) (oldest evidence.Commit, files []string) {
	oldest = deployment.Verified.Commit
	for _, commit := range deployment.Since {
		if len(commit.Watched) > 0 {
			oldest, files = commit, append(files, commit.Watched...)
		}
	}
	return oldest, files
}

// notPassed reports a verification whose verdict keeps the gate closed. It returns nil if the verification passed.
func notPassed(verified *evidence.Verification, branch string) *finding.Draft {
	commit := evidence.Short(verified.Commit.SHA)
	switch verified.Verdict {
	case finding.Fail.String():
		return failed(verified, branch)
	case finding.Unknown.String():
		return finding.DeployUnknown.New("Deploy unknown: %s on %s could not be verified", commit, branch).
			WithRemedy("Fix what its verification could not read, and verify again.")
	case finding.Pending.String():
		return finding.DeployPending.New("Deploying: %s on %s is still being verified", commit, branch).
			WithRemedy("Wait for the verification. If it timed out, verify again.")
	}
	return nil
}

// failed reports a verification that failed. It blames the verified commit only if that changed a watched file, and the
// verification names neither drift nor an earlier commit.
func failed(verified *evidence.Verification, branch string) *finding.Draft {
	const fix = "Fix what its verification reports, and verify again."
	commit := evidence.Short(verified.Commit.SHA)
	switch {
	case verified.Drift != "":
		return finding.Drifted.New("Drift: %s", verified.Drift).
			WithRemedy("Undo that change as the verification of " + commit + " says, and verify again.")
	case verified.Origin == "" && len(verified.Commit.Watched) == 0:
		return finding.DeployFailed.New("Deploy failed: %s fails its verification at %s, which changed no watched file", branch, commit).
			WithRemedy(fix)
	}
	return finding.DeployFailed.New("Deploy failed: %s on %s did not reach the cluster", cmp.Or(verified.Origin, commit), branch).
		WithRemedy(fix)
}

func verifyCommand(options Options) string {
	if options.Name == "" {
		return remedy.Command("rollcall", "verify", "--github")
	}
	return remedy.Command("rollcall", "verify", "--github", "--name", options.Name)
}
