package publish_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge/github/githubtest"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

// The literal strings in this file are what released versions left on GitHub. Never edit one.

var (
	now     = time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)
	commit  = strings.Repeat("a", 40)
	watched = evidence.Paths{"infra", "charts/app"}
)

func connect(t *testing.T) (*standin.GitHub, publish.Poster) {
	server := standin.NewGitHub()
	server.AddPull(standin.Pull{Merged: commit})
	return server, publish.Poster{Forge: githubtest.Connect(t, server)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func verification(report verify.Report) publish.Verification {
	summary := reporters.Summarize(report, reporters.Links{}, publish.MaxComment)
	return publish.Verification{Report: report, Summary: summary, ReadAt: now}
}

// releasedGates holds a gate status for each code.
var releasedGates = []struct {
	code, state, description string
	verdict                  verify.Verdict
}{
	{"gate-open", "success", "Open: aaaaaaa is verified, and no watched file has changed since", verify.Pass},
	{"not-affected", "success", "Not affected (0241debc): changes no watched file of main", verify.Pass},
	{"overridden", "success", "Overridden: by the label rollcall-override", verify.Pass},
	{"within-grace", "success", "Within grace: bbbbbbb may take 30m to deploy (merged 5m ago)", verify.Pass},
	{"deploy-pending", "pending", "Deploying: aaaaaaa on main is still being verified (merged 3h ago)", verify.Pending},
	{
		"deploy-stale", "failure",
		"Stale deploy: bbbbbbb changed infra/main.tf, and is not verified (merged 5m ago)", verify.Fail,
	},
	{"deploy-failed", "failure", "Deploy failed: aaaaaaa on main did not reach the cluster (merged 3h ago)", verify.Fail},
	{"deploy-unknown", "error", "Deploy unknown: aaaaaaa on main could not be verified (merged 3h ago)", verify.Unknown},
	{"never-verified", "error", "Never verified: none of the newest 2 commits on main has a result", verify.Unknown},
	{"unreadable", "error", "GitHub rejected GITHUB_TOKEN", verify.Unknown},
}

// reportOnlyPrefixes start the description of a success that stands for a blocking verdict.
var reportOnlyPrefixes = map[verify.Verdict]string{
	verify.Fail:    "Report only (fail): ",
	verify.Pending: "Report only (pending): ",
	verify.Unknown: "Report only (unknown): ",
}

// inBothModes runs a test on a status as enforcing mode posted it, and as report-only mode did.
func inBothModes(t *testing.T, verdict verify.Verdict, stored standin.Status, test modeTest) {
	t.Run(stored.Description, func(t *testing.T) {
		server, poster := connect(t)
		test(t, server, poster, stored)
	})
	t.Run("report only/"+stored.Description, func(t *testing.T) {
		server, poster := connect(t)
		poster.ReportOnly = true
		stored.State, stored.Description = "success", reportOnlyPrefixes[verdict]+stored.Description
		test(t, server, poster, stored)
	})
}

type modeTest func(t *testing.T, server *standin.GitHub, poster publish.Poster, stored standin.Status)

// decisions returns a real decision of the gate for each code.
func decisions() map[string]verify.GateDecision {
	merged := evidence.Commit{SHA: strings.Repeat("b", 40), Time: now, Watched: []string{"infra/main.tf"}}
	after := func(verdict string, since ...evidence.Commit) evidence.BranchDeployment {
		verified := &evidence.Verification{Commit: evidence.Commit{SHA: commit, Time: now}, Verdict: verdict}
		return evidence.BranchDeployment{Now: now, Branch: "main", Verified: verified, Settled: verified, Since: since}
	}
	affected := evidence.GatedPullRequest{Head: commit, Base: "main", Affected: true}
	unaffected, labelled, unreadable := affected, affected, affected
	unaffected.Affected = false
	labelled.Labels = []string{"rollcall-override"}
	unreadable.Problem = &evidence.Problem{Summary: "GitHub rejected GITHUB_TOKEN"}
	byCode := map[string]verify.GateDecision{}
	for _, decision := range []verify.GateDecision{
		verify.Gate(after("pass"), affected, verify.Policy{}),
		verify.Gate(after("pass"), unaffected, verify.Policy{}),
		verify.Gate(after("fail"), labelled, verify.Policy{}),
		verify.Gate(after("pass", merged), affected, verify.Policy{GateGrace: time.Hour}),
		verify.Gate(after("pending"), affected, verify.Policy{}),
		verify.Gate(after("pass", merged), affected, verify.Policy{}),
		verify.Gate(after("fail"), affected, verify.Policy{}),
		verify.Gate(after("unknown"), affected, verify.Policy{}),
		verify.Gate(evidence.BranchDeployment{Now: now, Branch: "main"}, affected, verify.Policy{}),
		verify.Gate(after("pass"), unreadable, verify.Policy{}),
	} {
		byCode[decision.Reason.Name] = decision
	}
	return byCode
}

func TestReleasedGateStatusesAreRead(t *testing.T) {
	for _, released := range releasedGates {
		stored := standin.Status{
			Commit: commit, Context: "rollcall/gate", State: released.state, Description: released.description,
		}
		inBothModes(t, released.verdict, stored,
			func(t *testing.T, server *standin.GitHub, poster publish.Poster, stored standin.Status) {
				server.Statuses = []standin.Status{stored}
				current, err := poster.GateStatus(t.Context(), commit)
				must(t, err)
				closed := stored.State != "success"
				if !current.Posted || current.Verdict != released.verdict || current.Closed() != closed {
					t.Errorf("read as %+v", current)
				}
				affected, known := current.Affected(watched)
				if affected != (released.code != "not-affected") || known != (released.verdict != verify.Unknown) {
					t.Errorf("affected is %t, and known %t", affected, known)
				}
				// Only the same decision leaves the status as it is.
				for code, decision := range decisions() {
					if changes := poster.GateChanges(current, decision, watched); changes == (code == released.code) {
						t.Errorf("GateChanges is %t for %s", changes, code)
					}
				}
			})
	}
}

func TestRewordingADecisionKeepsItsHeadline(t *testing.T) {
	for _, released := range releasedGates {
		headline, _, hasHeadline := strings.Cut(released.description, ": ")
		if !hasHeadline {
			continue
		}
		server, poster := connect(t)
		decision := decisions()[released.code]
		decision.Summary = "Not affected: or so a careless rewording says"
		must(t, poster.PostGate(t.Context(), publish.Status{}, decision, watched))
		posted := server.Status(commit, "rollcall/gate")
		if posted.State != released.state || !strings.HasPrefix(posted.Description, headline+": ") ||
			!strings.HasSuffix(posted.Description, "careless rewording says") {
			t.Errorf("%s was posted as %+v", released.code, posted)
		}
		current, err := poster.GateStatus(t.Context(), commit)
		must(t, err)
		if affected, _ := current.Affected(watched); affected != (released.code != "not-affected") {
			t.Errorf("%s reads back with affected %t", released.code, affected)
		}
	}
}

func TestNotAffectedHoldsOnlyForTheSameWatchedFiles(t *testing.T) {
	server, poster := connect(t)
	must(t, poster.PostGate(t.Context(), publish.Status{}, decisions()["not-affected"], watched))
	current, err := poster.GateStatus(t.Context(), commit)
	must(t, err)
	if _, known := current.Affected(evidence.Paths{"infra", "charts"}); known {
		t.Errorf("%+v was trusted for other files", server.Statuses)
	}
}

func TestReleasedVerifyStatusesAreWrittenAndRead(t *testing.T) {
	for _, released := range []struct {
		state, description string
		verdict, readAs    verify.Verdict
	}{
		{"success", "Verified: the change reached the cluster", verify.Pass, verify.Pass},
		{"success", "Verified: deployed, with warnings", verify.Warn, verify.Pass},
		{"success", "Verified: nothing was checked", verify.Skipped, verify.Pass},
		{"failure", "Failed at run: No run has started", verify.Fail, verify.Fail},
		{"error", "Unknown at run: No run has started", verify.Unknown, verify.Unknown},
		{"pending", "Timed out waiting for run: No run has started", verify.Pending, verify.Pending},
	} {
		stored := standin.Status{State: released.state, Description: released.description}
		inBothModes(t, released.verdict, stored,
			func(t *testing.T, server *standin.GitHub, poster publish.Poster, stored standin.Status) {
				earlier := strings.Repeat("e", 40)
				_, err := poster.MarkPending(t.Context(), earlier)
				must(t, err)
				v := verification(verify.Report{Commit: commit, Verdict: released.verdict, Findings: verify.Findings{
					{Check: "run", Code: "applied", Verdict: released.verdict, Summary: "No run has started"},
				}})
				v.Lineage.Earlier = []evidence.Commit{{SHA: earlier}}
				postBoth(t, poster, v)
				for sha, want := range map[string]string{
					commit:  stored.Description,
					earlier: stored.Description + " (verified with aaaaaaa)",
				} {
					if got := server.Status(sha, "rollcall/verify"); got.State != stored.State || got.Description != want {
						t.Errorf("posted %+v, want %s %q", got, stored.State, want)
					}
					read, err := poster.VerifyStatus(t.Context(), sha)
					if err != nil || read.Verdict != released.readAs {
						t.Errorf("read as %+v, %v", read, err)
					}
				}
			})
	}
}

func TestReleasedPendingStatusAndNamedContexts(t *testing.T) {
	stored := standin.Status{State: "pending", Description: "Verifying: following the change to the pods"}
	inBothModes(t, verify.Pending, stored,
		func(t *testing.T, server *standin.GitHub, poster publish.Poster, stored standin.Status) {
			poster.Name = "eu/prod"
			_, err := poster.MarkPending(t.Context(), commit)
			must(t, err)
			got := server.Status(commit, "rollcall/verify/eu/prod")
			if got.State != stored.State || got.Description != stored.Description {
				t.Errorf("the statuses are %+v", server.Statuses)
			}
			if read, err := poster.VerifyStatus(t.Context(), commit); err != nil || read.Verdict != verify.Pending {
				t.Errorf("read as %+v, %v", read, err)
			}
			must(t, poster.PostGate(t.Context(), publish.Status{}, decisions()["gate-open"], watched))
			if server.Status(commit, "rollcall/gate/eu/prod").State != "success" {
				t.Errorf("the statuses are %+v", server.Statuses)
			}
		})
}

func TestAVerdictThatWeDoNotKnowIsUnknown(t *testing.T) {
	server, poster := connect(t)
	server.Statuses = []standin.Status{
		{Commit: commit, Context: "rollcall/verify", State: "success", Description: "Report only (novel): x"},
	}
	if read, err := poster.VerifyStatus(t.Context(), commit); err != nil || read.Verdict != verify.Unknown {
		t.Errorf("read as %+v, %v", read, err)
	}
}

func TestAStatusKeepsWithinGitHubsLimits(t *testing.T) {
	server, poster := connect(t)
	postBoth(t, poster, verification(verify.Report{
		Commit: commit, Verdict: verify.Fail, RunURL: "javascript:alert(1)",
		Findings: verify.Findings{{Check: "live", Verdict: verify.Fail, Summary: strings.Repeat("🔥", 200)}},
	}))
	got := server.Status(commit, "rollcall/verify")
	cut := strings.HasPrefix(got.Description, "Failed at live: ") && strings.HasSuffix(got.Description, "…")
	if !cut || got.URL != "" {
		t.Errorf("posted %+v", got)
	}
}

func TestReleasedCommentMarker(t *testing.T) {
	const marker = "<!-- rollcall:v1 name=eu/prod commit=aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa " +
		"verdict=fail digest=37e69163 at=1798200000000 -->\n"
	report := verify.Report{Name: "eu/prod", Commit: commit, Verdict: verify.Fail, CheckedAt: now}
	report.Findings = verify.Findings{
		{Check: "branch", Code: "on-branch", Verdict: verify.Pass},
		{
			Check: "live", Code: "field-changed", Verdict: verify.Fail, Subject: "web/app", Object: "Deployment/web/app",
			Changes: []verify.Change{
				{Path: "spec.replicas", Kind: "changed", Want: 2, Got: 5, Manager: "kubectl", Time: now},
			},
		},
	}
	server, poster := connect(t)
	poster.Name = "eu/prod"
	// A quoted marker is not ours, even in a comment of our own account.
	server.Comments = []*standin.Comment{{Pull: 1, Author: standin.Bot, Body: "> " + marker}}
	postBoth(t, poster, verification(report))
	if comments := server.CommentsOn(1); len(comments) != 2 || !strings.HasPrefix(comments[1].Body, marker+"### ") {
		t.Fatalf("the comments are %+v", comments)
	}

	server.Comments = []*standin.Comment{{Pull: 1, Author: standin.Bot, Body: marker + "released text"}}
	for _, step := range []struct {
		name      string
		at        time.Time
		replicas  int
		wantEdits int
	}{
		{name: "the same findings later", at: now.Add(time.Hour), replicas: 5},
		{name: "other findings earlier", at: now.Add(-time.Hour), replicas: 6},
		{name: "other findings later", at: now.Add(time.Hour), replicas: 6, wantEdits: 1},
	} {
		report.CheckedAt, report.Findings[1].Changes[0].Got = step.at, step.replicas
		postBoth(t, poster, verification(report))
		if comments := server.CommentsOn(1); len(comments) != 1 || comments[0].Edits != step.wantEdits {
			t.Errorf("after %s, the comments are %+v", step.name, comments)
		}
	}
}

// postBoth posts a verification's status and then its comments.
func postBoth(t *testing.T, poster publish.Poster, v publish.Verification) {
	t.Helper()
	posted, err := poster.PostStatus(t.Context(), v)
	must(t, err)
	must(t, poster.PostComments(t.Context(), v, posted))
}
