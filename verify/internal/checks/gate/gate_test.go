package gate_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// verified returns the branch main, whose newest verification has a verdict.
func verified(verdict string, since ...evidence.Commit) evidence.BranchDeployment {
	verification := &evidence.Verification{
		Commit:  evidence.Commit{SHA: et.Commit, Time: et.Landed},
		Verdict: verdict,
		URL:     "https://example.test/runs/1",
	}
	return evidence.BranchDeployment{Now: et.Now, Branch: "main", Verified: verification, Settled: verification, Since: since}
}

func merged(sha string, age time.Duration, watched ...string) evidence.Commit {
	return evidence.Commit{SHA: sha, Time: et.Ago(age), Watched: watched}
}

func TestGate(t *testing.T) {
	undeployed := merged(et.Later, 10*time.Minute, "infra/main.tf")
	labelled := func(label string) func(*evidence.GatedPullRequest) {
		return func(pull *evidence.GatedPullRequest) { pull.Labels = []string{label} }
	}
	for _, row := range []struct {
		name       string
		deployment evidence.BranchDeployment
		pull       func(*evidence.GatedPullRequest)
		policy     verify.Policy
		want       expect.Finding
	}{{
		name:       "the branch is verified",
		deployment: verified("pass", merged(et.Later, time.Minute)),
		want: expect.Pass("gate-open").On("#7").
			Says("Open: ccccccc is verified, and no watched file has changed since", "/runs/1"),
	}, {
		name:       "a watched file changed since",
		deployment: verified("pass", undeployed),
		policy:     verify.Policy{Name: "prod"},
		want: expect.Fail("deploy-stale").Command("rollcall verify --github --name prod").
			Says("Stale deploy: fffffff changed infra/main.tf, and is not verified (merged 10m ago)").
			Says("rollcall-override/prod"),
	}, {
		name:       "the same, in the merge queue",
		deployment: verified("pass", undeployed),
		pull:       func(pull *evidence.GatedPullRequest) { pull.Queued = true },
		want:       expect.Pending("deploy-pending").Says("Deploying: fffffff changed infra/main.tf"),
	}, {
		name:       "an affected entry is ahead in the merge queue",
		deployment: verified("pass"),
		pull:       func(pull *evidence.GatedPullRequest) { pull.Queued, pull.QueuedBehind = true, 6 },
		want:       expect.Pending("queued-behind").Says("Queued: #6 is ahead"),
	}, {
		name:       "the same, within the grace",
		deployment: verified("pass", undeployed),
		policy:     verify.Policy{GateGrace: 15 * time.Minute},
		want:       expect.Pass("within-grace").Says("Within grace: fffffff may take 15m to deploy"),
	}, {
		name:       "a later merge does not restart the grace",
		deployment: verified("pass", merged(et.Earlier, time.Minute, "infra/a.tf"), undeployed),
		policy:     verify.Policy{GateGrace: 5 * time.Minute},
		want:       expect.Fail("deploy-stale").Says("infra/a.tf, infra/main.tf"),
	}, {
		name:       "the verification failed, which no grace covers",
		deployment: verified("fail"),
		policy:     verify.Policy{GateGrace: time.Hour},
		want:       expect.Fail("deploy-failed").Says("Deploy failed: main fails its verification at ccccccc"),
	}, {
		name: "the verification failed on drift",
		deployment: evidence.BranchDeployment{
			Branch: "main", Verified: &evidence.Verification{Verdict: "fail", Drift: "Deployment/apps/web was deleted"},
		},
		want: expect.Fail("drifted").Says("Drift: Deployment/apps/web was deleted"),
	}, {
		name:       "the verification is under way",
		deployment: verified("pending"),
		want:       expect.Pending("deploy-pending").Says("Deploying: ccccccc on main is still being verified"),
	}, {
		name:       "the verification could not tell",
		deployment: verified("unknown"),
		want:       expect.Unknown("deploy-unknown").Says("Deploy unknown: ccccccc on main could not be verified"),
	}, {
		name:       "nothing was ever verified",
		deployment: evidence.BranchDeployment{Branch: "main", Since: []evidence.Commit{undeployed}},
		want:       expect.Unknown("never-verified").Says("Never verified: ").Command("rollcall verify --github"),
	}, {
		name:       "the pull request touches no watched file",
		deployment: verified("fail"),
		pull:       func(pull *evidence.GatedPullRequest) { pull.Affected = false },
		want:       expect.Pass("not-affected").Says("Not affected: changes no watched file of main"),
	}, {
		name:       "the pull request is for another branch",
		deployment: verified("fail"),
		pull:       func(pull *evidence.GatedPullRequest) { pull.Base = "staging" },
		want:       expect.Pass("not-affected"),
	}, {
		name:       "the override label",
		deployment: verified("fail"),
		pull:       labelled("Rollcall-Override"),
		want:       expect.Pass("overridden").Says("Overridden: by the label rollcall-override", "Deploy failed"),
	}, {
		name:       "another environment's override label",
		deployment: verified("fail"),
		pull:       labelled("rollcall-override/staging"),
		policy:     verify.Policy{Name: "prod"},
		want:       expect.Fail("deploy-failed"),
	}, {
		name:       "the branch cannot be read",
		deployment: evidence.BranchDeployment{Problem: et.Forbidden("statuses")},
		want:       expect.Unknown("unreadable").Omits("rollcall-override"),
	}, {
		name:       "the pull request cannot be read",
		deployment: verified("pass"),
		pull:       func(pull *evidence.GatedPullRequest) { pull.Problem = et.Forbidden("pull requests") },
		want:       expect.Unknown("unreadable"),
	}} {
		t.Run(row.name, func(t *testing.T) {
			pull := evidence.GatedPullRequest{Number: 7, Base: "main", Affected: true}
			if row.pull != nil {
				row.pull(&pull)
			}
			expect.Match(t, verify.Gate(row.deployment, pull, row.policy).Findings, expect.Findings{row.want})
		})
	}
}
