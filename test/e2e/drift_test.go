//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func TestDriftIsNotAFailedDeploy(t *testing.T) {
	s := scenario(t)
	s.Env["ROLLCALL_WORKSPACE"] = "acme/platform"
	s.Deploy(lab.Release(""))
	s.Verify("--github").Is(0)
	open := s.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	requireDrift := func(commit string) {
		t.Helper()
		s.Verify("--github").Is(1, "field-changed").Says("The cluster has drifted: Deployment/")
		status, gate := s.GitHub.Status(commit, "rollcall/verify"), s.GitHub.Status(open.Head, "rollcall/gate")
		t.Logf("%s\n%s", status.Description, gate.Description)
		drift, isDrift := strings.CutPrefix(status.Description, "Failed at live: drift: ")
		if !isDrift || !strings.Contains(drift, "/app was changed by kubectl") || gate.State != "failure" || gate.Description != "Drift: "+drift {
			t.Fatalf("the status is %+v, and the gate %+v", status, gate)
		}
	}
	requireHeading := func(pull *standin.Pull, want string) {
		t.Helper()
		comments := s.GitHub.CommentsOn(pull.Number)
		if len(comments) != 1 || !strings.Contains(comments[0].Body, " rollcall: "+want) {
			t.Fatalf("#%d has %+v, want %q", pull.Number, comments, want)
		}
	}
	const reached = "pass, the change reached the cluster"
	deploy := func(arguments string) *standin.Pull {
		pull := s.Land(lab.Release(arguments))
		lab.Must(t, s.Apply())
		return pull
	}

	scaled := deploy(`values = ["replicas: 3"]`)
	s.Verify("--github", "--timeout", "1m", "--settle", "0s").Is(0)
	requireHeading(scaled, reached)

	// The pull request's own field is overwritten, and a README follows.
	s.Kubectl("scale", "deployment/app", "--replicas=1")
	requireDrift(scaled.Merged)
	requireHeading(scaled, "warn, the change was applied, but drift has overwritten part of it")
	readme := s.Merge("readme", lab.Files{"README.md": "x"})
	requireDrift(readme.Merged)

	// Another change lands well, while the drift is still there.
	described := deploy("values = [\"replicas: 3\"]\ndescription = \"The app\"")
	s.Kubectl("scale", "deployment/app", "--replicas=1")
	requireDrift(described.Merged)
	requireHeading(described, "warn, the change reached the cluster, but unrelated drift closes the gate")

	s.Kubectl("scale", "deployment/app", "--replicas=3")
	s.Verify("--github", "--timeout", "1m", "--settle", "0s").Is(0)
	requireHeading(scaled, reached)
	requireHeading(described, reached)

	// Drift in a field that the pull request did not change leaves its comment alone.
	s.Kubectl("scale", "deployment/app", "--replicas=1")
	requireDrift(described.Merged)
	requireHeading(described, reached)
	if comments := s.GitHub.CommentsOn(readme.Number); len(comments) > 0 {
		t.Errorf("the README's pull request has %+v", comments)
	}
}
