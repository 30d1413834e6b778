//go:build e2e

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

// Nothing here runs verify or gate, and the interval is too long to matter.
func TestServeFromMergeToHandEditAndFix(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(""))
	const targets = `
poll: 5s
interval: 1h
targets: [{name: prod, repo: $REPO, workspace: acme/platform, githubRepository: acme/infra, timeout: 1h, settle: 2s}]`
	service := s.StartService(targets)
	open := s.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	expect := func(commit, verified, gate string) {
		t.Helper()
		service.Until(verified+" and "+gate, func() bool {
			return strings.HasPrefix(s.GitHub.Status(commit, "rollcall/verify/prod").Description, verified) &&
				strings.HasPrefix(s.GitHub.Status(open.Head, "rollcall/gate/prod").Description, gate)
		})
	}
	expect(s.Git("rev-parse", "HEAD"), "Verified", "Open")

	merged := s.Land(lab.Release(`values = ["replicas: 3"]`))
	run := s.HCP.AddRun(standin.Run{Commit: merged.Merged, Status: "planned", Attributes: standin.Object{"actions": standin.Object{"is-confirmable": true}}})
	service.Await("prod", verify.Pending, merged.Merged, "run-needs-approval")
	expect(merged.Merged, "Verifying", "Deploying")

	service.Stop(syscall.SIGKILL)
	service = s.StartService(targets)
	service.Await("prod", verify.Pending, merged.Merged, "run-needs-approval")

	// The run is confirmed. Apply then lists it as applied, and this entry gives way to that.
	s.HCP.Update(func() { run.Status, run.Attributes = "applying", nil })
	lab.Must(t, s.Apply())
	s.HCP.Update(func() {
		s.HCP.Runs = slices.DeleteFunc(s.HCP.Runs, func(other *standin.Run) bool { return other == run })
	})
	expect(merged.Merged, "Verified", "Open")
	service.Until("the comment", func() bool { return len(s.GitHub.CommentsOn(merged.Number)) == 1 })

	s.Kubectl("set", "image", "deployment/app", "app=example.test/app:hotfix")
	edited := time.Now()
	expect(merged.Merged, "Failed at live: drift: ", "Drift: Deployment/")
	t.Logf("the gate closed %s after the edit", time.Since(edited).Round(100*time.Millisecond))

	service.Stop(syscall.SIGKILL)
	service = s.StartService(targets)
	s.Mend(lab.Result{T: t, Report: service.Await("prod", verify.Fail, "example.test/app:hotfix")}, "field-changed")
	expect(merged.Merged, "Verified", "Open")
	service.Until("the comment to pass", func() bool {
		return strings.Contains(s.GitHub.CommentsOn(merged.Number)[0].Body, "verdict=pass")
	})

	var states []string
	for _, status := range s.GitHub.History(merged.Merged, "rollcall/verify/prod") {
		states = append(states, status.State)
	}
	if comments := s.GitHub.CommentsOn(merged.Number); len(comments) != 1 || fmt.Sprint(states) != "[pending success failure success]" {
		t.Errorf("the commit went through %v, with %d comments\n%s", states, len(comments), &service.Log)
	}
}

func TestTheServiceTimesAFaultThatHasNoDate(t *testing.T) {
	s := scenario(t)
	state := s.File("eks.tfstate", eksState(t, s.Cluster.Server, 9))
	service := s.StartService(fmt.Sprintf("poll: 1s\ntargets: [{name: nodes, state: %q, nodeGrace: 5s}]", state))
	service.Await("nodes", verify.Fail, "below its minimum of 3")
	if log := service.Log.String(); !strings.Contains(log, `"verdict":"pending"`) {
		t.Errorf("the missing Nodes got no grace:\n%s", log)
	}
}

func ownChart(t *testing.T) lab.Files {
	files, root := lab.Files{}, os.DirFS(lab.Root())
	lab.Must(t, fs.WalkDir(root, "charts/rollcall", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, err := fs.ReadFile(root, path)
			files[filepath.FromSlash(path)] = string(data)
			return err
		}
		return err
	}))
	return files
}

// KWOK runs no container, so the test runs the pod's program, with the pod's targets and account.
func TestTheChartIsInstalledAndVerifiesItself(t *testing.T) {
	s := scenario(t)
	s.Namespace = "verifier"
	s.Objects("{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	s.Objects("{apiVersion: v1, kind: Secret, metadata: {name: tokens}}")
	s.Deploy(with(ownChart(t), lab.Files{"infra/main.tf": fmt.Sprintf(`resource "helm_release" "rollcall" {
  name      = "rollcall"
  namespace = "$NS"
  chart     = "../charts/rollcall"
  wait      = false
  values = [yamlencode({
    image          = { repository = "example.test/rollcall", tag = "v1" }
    existingSecret = "tokens"
    interval       = "1h"
    targets        = [{ name = "self", repo = %q, workspace = "acme/platform" }]
  })]
}`, s.Remote)}))
	s.Chain().Is(0)

	token := s.Kubectl("create", "token", "rollcall")
	s.Env["KUBECONFIG"] = s.File("account.kubeconfig", cluster.Kubeconfig("lab", "token: "+token))
	service := s.StartService(s.Kubectl("get", "configmap", "rollcall", "-o", `jsonpath={.data.targets\.yaml}`))
	service.Await("self", verify.Pass, "verifier/rollcall")
	s.Kubectl("scale", "deployment/rollcall", "--replicas", "2")
	service.Await("self", verify.Fail, "spec.replicas")

	for request, want := range map[string]string{
		"get secrets -n verifier": "yes", "get secrets -n default": "no", "patch deployments -n verifier": "no",
	} {
		args := strings.Fields("auth can-i " + request + " --as " + lab.ChartAccount + " --kubeconfig")
		answer, _ := s.Command("kubectl", append(args, cluster.Admin)...).Output() // it exits with 1 for no
		if strings.TrimSpace(string(answer)) != want {
			t.Errorf("may the account %s? %s", request, answer)
		}
	}
	service.Stop(syscall.SIGTERM)
	if code := service.Process.ProcessState.ExitCode(); code != 0 || strings.Contains(service.Log.String(), token) {
		t.Errorf("it ended with %d:\n%s", code, &service.Log)
	}
	lab.Must(t, cluster.CheckOnlyReads())
	events, err := cluster.ReaderRequests()
	lab.Must(t, err)
	verbs := map[string]bool{}
	for _, event := range events {
		if event.User.Username == lab.ChartAccount {
			verbs[event.Verb] = true
		}
	}
	if got := fmt.Sprint(verbs); got != "map[get:true list:true watch:true]" {
		t.Errorf("the audit log has %s for the account", got)
	}
}
