package offline

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

func uriMatches(pattern string) func(*http.Request) bool {
	expression := regexp.MustCompile(pattern)
	return func(r *http.Request) bool { return expression.MatchString(r.URL.RequestURI()) }
}

// tamper changes one recorded reply of the cluster, and leaves every other as the healthy cluster gave it.
func tamper(old, replacement string) func(*trial, string) {
	return func(tr *trial, request string) { lab.Must(tr, tr.Tape.Replace(request, old, replacement)) }
}

// blindSpots are deployments that are healthy in all but what one request shows.
var blindSpots = map[string]struct {
	recording, source, request string
	// damage breaks the deployment, which rollcall then reports with code.
	damage func(tr *trial, request string)
	code   string
}{
	"an edited Deployment": {healthyRecording, "kube", "/deployments/", tamper(`"containerPort":8080`, `"containerPort":9090`), "field-changed"},
	"an edited Service":    {healthyRecording, "kube", "/services/", tamper(`"targetPort":8080`, `"targetPort":9090`), "field-changed"},
	"an adopted ConfigMap": {healthyRecording, "kube", "/configmaps/", tamper(`release-name":"metrics"`, `release-name":"other"`), "field-changed"},
	"crashing pods":        {healthyRecording, "kube", "/pods", tamper(`"state":{"running"`, `"state":{"waiting":{"reason":"CrashLoopBackOff"},"x"`), "crash-loop"},
	"pods of an old template": {
		healthyRecording, "kube", "/replicasets", tamper("example.test/app:1.0", "example.test/app:0.9"), "rollout-in-progress",
	},
	"a revision made while we read": {
		healthyRecording, "kube", "/secrets.*superseded.*limit=", tamper(`"version":"3"`, `"version":"4"`), "unreadable",
	},
	"Nodes of another version": {nodesRecording, "kube", "/nodes", tamper("v1.34.1", "v1.33.1"), "nodes-differ"},
	"a phantom in Rancher":     {nodesRecording, "kube", "/clusters", tamper(`"desiredSize":6`, `"desiredSize":3`), "rancher-cache-stale"},
	"an unhealthy node group": {nodesRecording, "eks", "/node-groups/main", func(tr *trial, _ string) {
		tr.EKS.Update(func() { tr.EKS.Groups[0]["status"] = "DEGRADED" })
	}, "node-group-unhealthy"},
	"a deleted node group": {nodesRecording, "eks", `/node-groups(\?|$)`, func(tr *trial, _ string) {
		tr.EKS.Update(func() { tr.EKS.Groups = tr.EKS.Groups[:1] })
	}, "node-group-missing"},
	"an apply that errored": {healthyRecording, "hcp", "/runs", func(tr *trial, _ string) {
		tr.HCP.AddRun(run{Commit: tr.Git("rev-parse", "HEAD"), Status: "errored", ApplyStarted: true})
	}, "apply-errored"},
	"a state with other values": {healthyRecording, "hcp", "/hosted_state", pushOtherValues, "values-differ"},
	"a newer state":             {healthyRecording, "hcp", "/current-state-version", pushOtherValues, "values-differ"},
	"a workspace on another branch": {healthyRecording, "hcp", "/organizations/", func(tr *trial, _ string) {
		tr.Push(tr.Git("commit-tree", "-m", "other", "HEAD^{tree}") + ":refs/heads/other")
		tr.HCP.Update(func() { tr.HCP.Settings["vcs-repo"] = object{"branch": "other"} })
	}, "other-branch"},
	"a force-push": {healthyRecording, "git", "/info/refs", func(tr *trial, _ string) {
		tr.Push(tr.Git("commit-tree", "-m", "other", "HEAD^{tree}") + ":refs/heads/main")
	}, "force-pushed"},
	"an edited chart": {healthyRecording, "git", "/git-upload-pack", func(tr *trial, _ string) {
		edited := strings.Replace(lab.Testdata(tr, "charts/app/values.yaml"), "replicas: 2", "replicas: 3", 1)
		tr.HCP.AddRun(run{Commit: tr.Merge("edit", lab.Files{"charts/app/values.yaml": edited}).Merged})
		tr.withoutCheckout()
	}, "chart-changed"},
}

func pushOtherValues(tr *trial, _ string) {
	state := string(tr.Restore(healthyRecording).State)
	tr.HCP.SetState([]byte(strings.Replace(state, `"values":[]`, `"values":["replicas: 7"]`, 1)))
}

// Everything else that rollcall reads is healthy, so a fault that it swallowed would give a pass.
func TestNeverGreenWhenBlind(t *testing.T) {
	t.Parallel()
	for name, c := range blindSpots {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, c.recording)
			if exit, report := tr.verify(0, 0); exit != 0 {
				t.Fatalf("before the damage: %+v", report)
			}
			c.damage(tr, c.request)
			exit, report := tr.verify(0, 0)
			if exit == 0 || !slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.Code == c.code }) {
				t.Fatalf("with no fault, %s was not found: %+v", c.code, report)
			}
			for _, fault := range standin.Faults {
				tr.Proxies[c.source].InjectAt(fault, uriMatches(c.request))
				exit, report := tr.verify(0, idleTimeoutFor(fault))
				if _, spoilt := tr.Proxies[c.source].Counts(); exit == 0 || spoilt == 0 && fault != "hung" {
					t.Errorf("%s on %d requests gave exit %d: %+v", fault, spoilt, exit, report)
				}
			}
		})
	}
}

// The base branch's failure, and that the pull request is affected, each show in one request.
func TestTheGateIsNeverOpenWhenBlind(t *testing.T) {
	t.Parallel()
	for _, request := range []string{"/commits/.*/status", "/files"} {
		t.Run(request, func(t *testing.T) {
			w, first := healthy(t)
			second := deploy(w, "second").Merged
			w.GitHub.Statuses = []standin.Status{
				{Commit: first, Context: verifyContext, State: "success"},
				{Commit: second, Context: verifyContext, State: "failure"},
			}
			_, gate := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
			gate("--github=false").Is(1, "deploy-failed")
			for _, fault := range standin.Faults {
				w.Proxies["github"].InjectAt(fault, uriMatches(request))
				if result := gate("--github=false", "--request-timeout", "400ms"); result.Exit != 2 {
					t.Errorf("%s gave exit %d:\n%s", fault, result.Exit, result)
				}
			}
		})
	}
}
