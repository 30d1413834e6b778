package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

const anotherRelease = `resource "helm_release" "more" {
  name  = "more"
  chart = "more"
}
`

func TestAStatusThatGitHubRefusesDoesNotReopenTheGates(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	d.Env["ROLLCALL_REQUEST_TIMEOUT"] = "10s"
	open := d.openPull("infra/main.tf")
	s, _ := d.serve(quickly + prod)
	d.awaitStatus(s, open.Head, gateStatus, "success", "Open")
	d.Proxies["github"].InjectAt("422", func(r *http.Request) bool {
		return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/statuses/"+d.merged.Merged)
	})
	d.setPort(s, "8080", "9090")
	d.awaitStatus(s, open.Head, gateStatus, "failure", "Deploy failed")
	later := d.openPull("infra/main.tf")
	d.awaitStatus(s, later.Head, gateStatus, "failure", "Deploy failed")
	s.Until("more attempts", func() bool { return s.Metric("rollcall_post_errors_total") >= 3 })
	if first, second := d.GitHub.History(open.Head, gateStatus), d.GitHub.History(later.Head, gateStatus); len(second) != 1 {
		t.Errorf("the gates had %+v\nand %+v", first, second)
	}
	d.setPort(s, "9090", "8080")
	d.awaitStatus(s, later.Head, gateStatus, "success", "Open")
}

func TestAStartWithoutTheWorkspaceTakesBackThePass(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	open := d.openPull("infra/main.tf")
	d.once("targets:" + prod).Is(0)
	d.HCP.Update(func() { d.HCP.Token = "canary-second.atlasv1.token" })
	s, stop := d.serve(quickly + prod)
	d.awaitStatus(s, d.merged.Merged, verifyStatus, "error", "rejected the token")
	d.awaitStatus(s, open.Head, gateStatus, "error", "Deploy unknown")
	d.HCP.Update(func() { d.HCP.Token = standin.HCPToken })
	d.awaitStatus(s, open.Head, gateStatus, "success", "Open")
	stop()

	// Nothing says that this one deploys the default branch.
	d.once("targets:" + strings.NewReplacer("prod", "other", "acme/platform", "acme/absent").Replace(prod)).Is(2)
	if status := d.GitHub.Status(d.merged.Merged, "rollcall/verify/other"); status.State != "" {
		t.Errorf("got %+v", status)
	}
}

func TestABranchThatIsMovedBackDoesNotKeepAnOldPass(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	d.Env["ROLLCALL_TIMEOUT"] = "1h"
	open := d.openPull("infra/main.tf")
	s, _ := d.serve(quickly + prod)
	d.awaitStatus(s, d.merged.Merged, verifyStatus, "success", "Verified")
	d.awaitStatus(s, d.deploy(lab.Files{"infra/more.tf": "# more\n"}), verifyStatus, "success", "Verified")
	d.HCP.AddRun(standin.Run{Commit: d.merged.Merged, Status: "planning"})
	d.Push("+" + d.merged.Merged + ":refs/heads/main")
	s.Await("prod", verify.Pending, `"commit": "`+d.merged.Merged)
	d.awaitStatus(s, d.merged.Merged, verifyStatus, "pending", "")
	d.awaitStatus(s, open.Head, gateStatus, "pending", "Deploying")
}

func TestALabelThatNoPollSawDoesNotLeaveAGateOpen(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	open := d.openPull("infra/main.tf")
	s, _ := d.serve("poll: 1h\ninterval: 1h\ntargets:"+prod, "--secrets-dir", d.secret("ROLLCALL_GITHUB_WEBHOOK_SECRET", "one"))
	d.awaitStatus(s, open.Head, gateStatus, "success", "Open")
	d.awaitPoll(s)

	d.GitHub.Update(func() { open.Labels = []string{"rollcall-override"} })
	d.setPort(s, "8080", "9090")
	d.awaitStatus(s, open.Head, gateStatus, "success", "Overridden")
	// A target's verifications take turns, so once there is another, the refresh of the gates by this one has ended.
	lab.Must(t, d.Tape.Replace("/deployments/", `"image":"`, `"image":"edited-by-hand/`))
	s.Until("a third verification", func() bool {
		d.watches.Touch("deployments", "platform", "metrics")
		return s.Metric("rollcall_verifications_total") >= 3
	})
	d.GitHub.Update(func() { open.Labels = nil })
	d.deliver(s)
	d.awaitStatus(s, open.Head, gateStatus, "failure", "Drift")
}

// awaitPoll has the repository polled, which shows in the gate of a new pull request.
func (d *deployment) awaitPoll(s *lab.Service) {
	d.Helper()
	s.Until("a watch", func() bool { return d.watches.Count("deployments") == 1 })
	unrelated := d.openPull("README.md")
	d.deliver(s)
	d.awaitStatus(s, unrelated.Head, gateStatus, "success", "Not affected")
}

func TestAMergeWaitsForAnApplyThatHasNoRun(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	d.Env["ROLLCALL_TIMEOUT"] = "1h"
	states := &standin.StateServer{}
	states.Set(d.Restore(healthyRecording).State, time.Time{})
	delete(d.Env, "ROLLCALL_WORKSPACE")
	d.Proxies["kube"].Serve(d.watches)
	d.Env["TF_HTTP_USERNAME"], d.Env["TF_HTTP_PASSWORD"] = standin.StateUser, standin.StatePassword
	d.Env["TF_HTTP_ADDRESS"] = d.Serve("state", states)
	first := d.Merge("Keep the state elsewhere", lab.Files{"infra/backend.tf": "terraform {\n backend \"http\" {}\n}\n"})
	const target = "\n- {name: prod, repo: $REPO, dir: infra, githubRepository: acme/infra}"
	open := d.openPull("infra/main.tf")
	s, stop := d.serve(quickly + target)
	d.awaitStatus(s, first.Merged, verifyStatus, "success", "Verified")

	merged := d.Merge("Add a release", lab.Files{"infra/more.tf": anotherRelease})
	s.Await("prod", verify.Pending, merged.Merged, "commit-not-applied")
	d.awaitStatus(s, open.Head, gateStatus, "pending", "Deploying")
	stop()
	if comments := d.GitHub.CommentsOn(merged.Number); len(comments) > 0 {
		t.Errorf("before the apply was due, got %+v", comments)
	}

	d.Env["ROLLCALL_TIMEOUT"] = "3s"
	s, _ = d.serve(quickly + target)
	d.awaitStatus(s, merged.Merged, verifyStatus, "failure", "never applied")
	d.awaitStatus(s, open.Head, gateStatus, "failure", "Deploy failed")
}

func TestHCPTerraformIsAskedConditionally(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	d.HCP.ETags = true
	s, _ := d.serve(quickly + prod)
	s.Await("prod", verify.Pass)
	s.Until("unchanged answers", func() bool { return s.Metric(`rollcall_api_requests_total{api="hcp",code="304"}`) > 3 })

	merged := d.Merge("Change", lab.Files{"infra/more.tf": "# more\n"}).Merged
	run := d.HCP.AddRun(standin.Run{Commit: merged, Status: "policy_override"})
	s.Await("prod", verify.Pending, "run-needs-approval")
	d.HCP.Update(func() { run.Status = "applied" })
	s.Await("prod", verify.Pass, merged)
	d.HCP.Update(func() { d.HCP.Token = "canary-second.atlasv1.token" })
	s.Await("prod", verify.Unknown, "rejected the token")
}

func TestRunawayTerraformEndsNoTarget(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	d.openPull("infra/main.tf")
	d.deploy(lab.Files{"infra/self.tpl": `${templatefile("self.tpl", {})}`, "infra/runaway.tf": `
locals {
  a = local.b
  b = local.a
}
resource "helm_release" "runaway" {
  name   = "runaway"
  values = [jsonencode(range(1e12)), local.a, templatefile("self.tpl", {})]
}
resource "helm_release" "many" {
  count = 1e12
}
`, "infra/loop.tf": `module "loop" { source = "../loop" }`, "loop/main.tf": `module "again" { source = "./" }`})
	d.once("targets:"+prod+"- {name: other, release: platform/metrics}").Says("prod warn", "other pass").Omits("internal error")
}

func TestServeGoesByTheRecordAndNeverByWaiting(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	d.Env["ROLLCALL_TIMEOUT"] = "2s"
	state := d.File("state.json", string(d.Restore(healthyRecording).State))
	delete(d.Env, "ROLLCALL_WORKSPACE")
	d.Proxies["kube"].Serve(d.watches)
	open := d.openPull("infra/main.tf")
	s, _ := d.serve(quickly + "\n- {name: prod, repo: $REPO, dir: infra, githubRepository: acme/infra, state: '" + state + "'}")
	d.awaitStatus(s, open.Head, gateStatus, "success", "Open")

	root := strings.Replace(d.Git("show", "HEAD:infra/main.tf"), "  values ", "  description = var.text\n  values ", 1)
	merged := d.Merge("Describe it", lab.Files{"infra/main.tf": root + "\nvariable \"text\" {}\n"}).Merged
	s.Await("prod", verify.Unknown, merged, "change-not-proven")
	d.awaitStatus(s, merged, verifyStatus, "error", "Unknown at run")

	record := func(result string) {
		d.Start("record", "--dir", "infra", "--name", "prod", "--apply-result", result).Result().Is(0)
	}
	record("started")
	s.Await("prod", verify.Pending, merged, "run-in-progress")
	record("failure")
	d.awaitStatus(s, merged, verifyStatus, "failure", "The apply of")
	record("success")
	d.awaitStatus(s, open.Head, gateStatus, "success", "Open")
}
