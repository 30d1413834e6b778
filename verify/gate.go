package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

const overrideLabel = "rollcall-override"

// Gate decides whether a pull request may merge into a branch whose deployment is as given.
func Gate(deployment evidence.Deployment, proposal evidence.Proposal, policy Policy) Report {
	d := gateDecision(deployment, proposal, policy).on(fmt.Sprintf("#%d", proposal.Number))
	d.Check = checkGate
	if d.Verdict.Blocks() && !d.is(codeUnreadable) {
		d.Remedy = strings.TrimSpace(d.Remedy + "\nIf this pull request is the cure, give it the label " + overrideLabels(policy)[0] + ".")
	}
	report := Report{
		Commit: proposal.Head, Branch: clean(deployment.Branch), CheckedAt: deployment.Now.UTC(),
		Findings: publish(&evidence.Evidence{}, []*draft{d}),
	}
	report.settle(policy)
	return report
}

func overrideLabels(policy Policy) []string {
	if policy.Name == "" {
		return []string{overrideLabel}
	}
	return []string{overrideLabel + "/" + policy.Name, overrideLabel}
}

func gateDecision(deployment evidence.Deployment, proposal evidence.Proposal, policy Policy) *draft {
	switch {
	case proposal.Problem != nil:
		return unreadable(proposal.Problem)
	case deployment.Problem == nil && (proposal.Base != deployment.Branch || !proposal.Affected):
		return codeNotAffected.say("Not affected: changes no watched file of %s", deployment.Branch)
	}
	d := deploymentState(deployment, policy)
	for _, label := range overrideLabels(policy) {
		if d.Verdict.Blocks() && slices.ContainsFunc(proposal.Labels, func(has string) bool { return strings.EqualFold(has, label) }) {
			overridden := codeOverridden.say("Overridden: by the label %s", label).detail(d.Summary)
			overridden.URL = d.URL
			return overridden
		}
	}
	return d
}

// deploymentState starts each summary with a headline, by which a status is known to be unchanged.
func deploymentState(deployment evidence.Deployment, policy Policy) *draft {
	if deployment.Problem != nil {
		return unreadable(deployment.Problem)
	}
	verified := deployment.Verified
	if verified == nil {
		return codeNeverVerified.say("Never verified: none of the newest %s on %s has a result", count(len(deployment.Since), "commit"), deployment.Branch).
			mend("Start things off by running this on "+deployment.Branch+", with credentials for the cluster:", verifyCommand(policy))
	}
	commit := evidence.Short(verified.Commit.SHA)
	var undeployed []evidence.Commit
	var files []string
	for _, later := range deployment.Since {
		if len(later.Watched) > 0 {
			undeployed, files = append(undeployed, later), append(files, later.Watched...)
		}
	}
	var d *draft
	culprit := verified.Commit
	switch {
	case verified.Verdict == Fail.String():
		d = codeDeployFailed.say("Deploy failed: %s on %s did not reach the cluster", commit, deployment.Branch).mend("Mend what its verification reports, and verify again.")
	case verified.Verdict == Unknown.String():
		d = codeDeployUnknown.say("Deploy unknown: %s on %s could not be verified", commit, deployment.Branch).mend("Mend what its verification could not read, and verify again.")
	case verified.Verdict == Pending.String():
		d = codeDeployPending.say("Deploying: %s on %s is still being verified", commit, deployment.Branch).mend("Wait for it. If it timed out, verify again.")
	case len(undeployed) > 0:
		culprit = undeployed[len(undeployed)-1]
		d = codeDeployStale.say("Stale deploy: %s changed %s, and is not verified", evidence.Short(culprit.SHA), culprit.Watched[0]).
			mend("Apply "+deployment.Branch+", then verify it:", verifyCommand(policy))
	default:
		d = codeGateOpen.say("Open: %s is verified, and no watched file has changed since", commit)
		d.URL = verified.URL
		return d
	}
	// The grace follows a pass, and runs from the first change since, so no later merge restarts it.
	age, oldest := deployment.Now.Sub(culprit.Time), culprit
	if len(undeployed) > 0 {
		oldest = undeployed[len(undeployed)-1]
	}
	passed := deployment.Settled != nil && deployment.Settled.Verdict == Pass.String()
	if passed && policy.GateGrace > 0 && deployment.Now.Sub(oldest.Time) < policy.GateGrace {
		d = codeWithinGrace.say("Within grace: %s may take %s to deploy", evidence.Short(culprit.SHA), span(policy.GateGrace))
	}
	d.Summary += fmt.Sprintf(" (merged %s ago)", span(age))
	if files = unique(append(files, culprit.Watched...)); len(files) > 0 {
		d.detail("Changed: " + some(files))
	}
	if !d.is(codeDeployStale) {
		d.URL = verified.URL
	}
	return d
}

func unique(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func verifyCommand(policy Policy) string {
	if policy.Name == "" {
		return command("rollcall", "verify", "--github")
	}
	return command("rollcall", "verify", "--github", "--name", policy.Name)
}
