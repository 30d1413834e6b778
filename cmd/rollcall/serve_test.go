package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

func TestServeFollowsAMergeAndDecidesEveryGate(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	d.Env["ROLLCALL_TIMEOUT"] = "1h"
	s, _ := d.serve(quickly + prod)
	d.awaitStatus(s, d.merged.Merged, verifyStatus, "success", "Verified")
	open, unrelated := d.openPull("infra/main.tf"), d.openPull("README.md")
	d.awaitStatus(s, open.Head, gateStatus, "success", "Open")
	d.awaitStatus(s, unrelated.Head, gateStatus, "success", "Not affected")

	merged := d.Merge("Change", lab.Files{"infra/more.tf": "# more\n"})
	s.Await("prod", verify.Pending, merged.Merged, "run-not-started")
	run := d.HCP.AddRun(standin.Run{Commit: merged.Merged, Status: "policy_override"})
	s.Await("prod", verify.Pending, "run-needs-approval")
	d.awaitStatus(s, open.Head, gateStatus, "pending", "Deploying")
	if history := d.GitHub.History(merged.Merged, verifyStatus); len(history) != 1 || len(d.GitHub.CommentsOn(merged.Number)) != 0 {
		t.Errorf("a wait within the timeout posted %+v", history)
	}

	d.GitHub.Update(func() { open.Labels = []string{"rollcall-override"} })
	d.awaitStatus(s, open.Head, gateStatus, "success", "Overridden")
	d.GitHub.Update(func() { open.Labels = nil })
	d.awaitStatus(s, open.Head, gateStatus, "pending", "Deploying")
	queued := d.Commit("Queued", nil)
	d.Push(fmt.Sprintf("HEAD:refs/heads/gh-readonly-queue/main/pr-%d-%s", open.Number, merged.Merged))
	d.awaitStatus(s, queued, gateStatus, "pending", "Deploying")

	d.HCP.Update(func() { run.Status = "applied" })
	d.awaitStatus(s, merged.Merged, verifyStatus, "success", "Verified")
	d.awaitStatus(s, queued, gateStatus, "success", "Open")
	s.Until("the comment", func() bool { return len(d.GitHub.CommentsOn(merged.Number)) == 1 })
}

func TestServeReportsAHandEditAndIgnoresNoise(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	open := d.openPull("infra/main.tf")
	s, _ := d.serve(quickly + prod)
	d.awaitStatus(s, open.Head, gateStatus, "success", "Open")
	verifications := func() float64 { return s.Metric("rollcall_verifications_total") }

	d.touch(s)
	s.Until("a second verification", func() bool { return verifications() == 2 })
	for range 3 {
		d.Proxies["kube"].InjectAt("", func(r *http.Request) bool { return r.URL.Path == "/version" })
		s.Until("another look at the cluster", func() bool {
			d.watches.Touch("deployments", "platform", "metrics")
			looks, _ := d.Proxies["kube"].Counts()
			return looks > 0
		})
	}
	if got := verifications(); got != 2 {
		t.Errorf("changes that do not matter took %v verifications", got-1)
	}

	d.setPort(s, "8080", "9090")
	s.Await("prod", verify.Fail, "field-changed", "containerPort")
	d.awaitStatus(s, open.Head, gateStatus, "failure", "Drift")
	d.setPort(s, "9090", "8080")
	d.awaitStatus(s, open.Head, gateStatus, "success", "Open")
	if page := s.Get("/"); !strings.Contains(page, "In sync everywhere") || strings.Count(page, "<li><span class=\"verdict") != 3 {
		t.Errorf("the page lacks the verdict or its changes:\n%s", page)
	}
}

func TestServeHidesValuesInAPublicRepository(t *testing.T) {
	t.Parallel()
	for _, public := range []bool{false, true} {
		d := deployed(t)
		d.GitHub.Update(func() { d.GitHub.Public = public })
		lab.Must(t, d.Tape.Replace("/deployments/", `"image":"`, `"image":"edited-by-hand/`))
		d.once(quickly + prod).Is(1)
		var comments string
		d.GitHub.Update(func() {
			for _, comment := range d.GitHub.Comments {
				comments += comment.Body
			}
		})
		if !strings.Contains(comments, "field-changed") || strings.Contains(comments, "edited-by-hand") == public {
			t.Errorf("with public %t, the comment is:\n%s", public, comments)
		}
	}
}

func TestTwoCopiesLeaveOneCommentAndAThirdWritesNothing(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	open := d.openPull("infra/main.tf")
	first, stopFirst := d.serve(quickly + prod)
	second, stopSecond := d.serve(quickly + prod)
	// A watch begins when its copy has finished posting.
	first.Until("both to finish", func() bool { return d.watches.Count("deployments") == 2 })
	d.awaitStatus(second, open.Head, gateStatus, "success", "Open")
	stopFirst()
	stopSecond()
	written := func() (text string) {
		d.GitHub.Update(func() { text = fmt.Sprint(len(d.GitHub.Statuses), len(d.GitHub.Comments)) })
		return fmt.Sprint(text, d.GitHub.CommentsOn(d.merged.Number))
	}
	before := written()
	first.Until("their watches to end", func() bool { return d.watches.Count("deployments") == 0 })
	third, _ := d.serve(quickly + prod)
	third.Until("it to finish", func() bool { return d.watches.Count("deployments") == 1 })
	if comments := d.GitHub.CommentsOn(d.merged.Number); len(comments) != 1 || written() != before {
		t.Errorf("GitHub had %s\nand has %s", before, written())
	}
}

func TestWhatCannotBeReadDoesNotStayGreen(t *testing.T) {
	for _, source := range []string{"git", "hcp", "kube"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			d := deployed(t)
			d.Env["ROLLCALL_REQUEST_TIMEOUT"] = "10s" // which shortens the pauses between attempts
			open := d.openPull("infra/main.tf")
			s, _ := d.serve("poll: 400ms\ninterval: 3s\ntargets:" + prod)
			d.awaitStatus(s, open.Head, gateStatus, "success", "Open")
			d.Proxies[source].Inject("403", 0, -1)
			d.awaitStatus(s, d.merged.Merged, verifyStatus, "error", "Unknown")
			d.awaitStatus(s, open.Head, gateStatus, "error", "Deploy unknown")
			if report := s.Report("prod"); report.Verdict != verify.Unknown || report.Commit != d.merged.Merged {
				t.Errorf("got %+v", report)
			}
			d.Proxies[source].Inject("", 0, 0)
			d.awaitStatus(s, open.Head, gateStatus, "success", "Open")
		})
	}
}

func TestTargetsThatHangHoldUpNoOther(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	silent := d.Serve("silent", nil)
	d.Proxies["silent"].Inject("hung", 0, -1)
	d.File("silent.kubeconfig", lab.Kubeconfig("silent", "server: "+silent, ""))
	targets := quickly
	for i := range 5 {
		targets += fmt.Sprintf("\n- {name: cluster%d, release: a/b, kubeconfig: silent.kubeconfig, requestTimeout: 1h}", i)
	}
	targets += fmt.Sprintf("\n- {name: git, repo: %q, requestTimeout: 1h}", silent+"/a.git")
	targets += fmt.Sprintf("\n- {name: impatient, repo: %q, requestTimeout: 100ms}", silent+"/b.git")
	s, _ := d.serve(targets + prod)
	s.Await("prod", verify.Pass)
	s.Await("impatient", verify.Unknown, "The git remote")
	s.Await("cluster4", verify.Unknown, "not been verified yet")
	if page := s.Get("/"); !strings.Contains(page, "Not known to be in sync") || !strings.Contains(page, "7 unknown · 1 pass") {
		t.Errorf("got %s", page)
	}
}

func TestRotatedTokensArePickedUp(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	s, _ := d.serve(quickly+prod, "--secrets-dir", d.secret("TFE_TOKEN", standin.HCPToken))
	d.awaitStatus(s, d.merged.Merged, verifyStatus, "success", "Verified")
	d.HCP.Update(func() { d.HCP.Token = "canary-second.atlasv1.token" })
	s.Await("prod", verify.Unknown, "rejected the token")
	d.GitHub.Update(func() { d.GitHub.Token = "ghs_canarySecondToken" })
	d.secret("TFE_TOKEN", "canary-second.atlasv1.token")
	d.secret("GITHUB_TOKEN", "ghs_canarySecondToken")
	d.awaitStatus(s, d.openPull("infra/main.tf").Head, gateStatus, "success", "Open")
	s.Await("prod", verify.Pass)
}

func TestServeRunsAsAGitHubApp(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	app, key, err := standin.NewApp()
	lab.Must(t, err)
	d.GitHub.App, d.GitHub.Token = app, "none yet"
	delete(d.Env, "GITHUB_TOKEN")
	d.Env[github.AppIDVariable], d.Env[github.AppKeyVariable] = standin.AppID, key
	// The second posts nothing, and still needs the App's token for git.
	result := d.once("targets:" + prod + "- {name: quiet, repo: $REPO, workspace: acme/platform}").Is(0).Omits("canary")
	if d.GitHub.Status(d.merged.Merged, verifyStatus).State != "success" || app.Tokens != 1 {
		t.Errorf("with %d tokens, got %s", app.Tokens, result)
	}
}

func TestAnAppGoesByNoVerdictThatAWorkflowPosted(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	app, key, err := standin.NewApp()
	lab.Must(t, err)
	d.GitHub.App, d.Env[github.AppIDVariable], d.Env[github.AppKeyVariable] = app, standin.AppID, key
	lab.Must(t, d.Tape.Replace("/deployments/", `"containerPort":8080`, `"containerPort":9090`))
	first := d.openPull("infra/main.tf")
	s, _ := d.serve(quickly + prod)
	d.awaitStatus(s, first.Head, gateStatus, "failure", "Deploy failed")

	second := d.openPull("infra/main.tf")
	for _, commit := range [][2]string{{d.merged.Merged, verifyStatus}, {second.Head, gateStatus}} {
		forged := standin.Status{Commit: commit[0], Context: commit[1], State: "success", Description: "Verified", Creator: standin.Bot}
		d.GitHub.Update(func() { d.GitHub.Statuses = append(d.GitHub.Statuses, forged) })
	}
	d.awaitStatus(s, d.openPull("infra/main.tf").Head, gateStatus, "failure", "Deploy failed")
	d.awaitStatus(s, second.Head, gateStatus, "failure", "Deploy failed")
}

func TestOnceExitsWithTheWorstVerdict(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	missing := "- {name: lost, state: absent.tfstate}\n"
	commit := d.merged.Merged[:7]
	d.once("targets:"+prod+missing).Is(2).Says("TARGET VERDICT COMMIT SUMMARY prod pass "+commit, "lost unknown - The state", "absent.tfstate")
	d.once("targets:" + prod + strings.Replace(missing, "}", ", reportOnly: true}", 1)).Is(0).Says("lost unknown (report only)")
	d.GitHub.Update(func() { d.GitHub.ReadOnly, d.GitHub.Statuses = true, nil })
	d.Env["ROLLCALL_REQUEST_TIMEOUT"] = "5s"
	d.once("targets:" + prod).Is(2).Says("prod unknown " + commit + " The result could not be posted")
	lab.Must(t, d.Tape.Replace("/deployments/", `"containerPort":8080`, `"containerPort":9090`))
	d.once("targets:\n" + missing + "- {name: edited, repo: $REPO, workspace: acme/platform}").Is(1).Says("edited fail " + commit + " platform/metrics:")
}
