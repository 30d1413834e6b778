//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/lab"
	"github.com/rollcall/rollcall/internal/lab/standin"
)

const workflows = `on: [push, pull_request_target]
jobs:
  rollcall:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - id: rollcall
        uses: ./action
        with:
          command: ${{ github.event_name == 'push' && 'verify' || 'gate' }}
          dir: infra
          workspace: acme/platform
          timeout: 1m
          output: junit=$(touch injected).xml
      - if: always()
        env:
          VERDICT: ${{ steps.rollcall.outputs.verdict }}
          COMMIT: ${{ steps.rollcall.outputs.commit }}
          REPORT: ${{ steps.rollcall.outputs.report }}
        run: >-
          test ! -e injected && test -s '$(touch injected).xml' && grep -q schemaVersion "$REPORT" && echo "outputs: $VERDICT $COMMIT"
`

// act runs the workflow for an event, and requires the Action's outputs and the job's result.
func act(t *testing.T, s *lab.Scenario, event, payload, verdict, commit string) {
	t.Helper()
	args := []string{
		event, "-e", s.File("event.json", payload), "-P", "ubuntu-latest=-self-hosted", "--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-",
		"--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1", "-s", "GITHUB_TOKEN=" + standin.GitHubToken,
	}
	for _, name := range []string{"GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_REPOSITORY"} {
		args = append(args, "--env", name+"="+s.Env[name])
	}
	out, err := s.Command(s.Path(lab.Act), args...).CombinedOutput()
	if !strings.Contains(string(out), "outputs: "+verdict+" "+commit) || (err == nil) != (verdict == "pass") {
		t.Fatalf("want %s for %s; act ended with %v:\n%s", verdict, commit, err, out)
	}
}

func TestTheActionTellsTheWholeStory(t *testing.T) {
	s := scenario(t)
	binary, err := lab.Binary()
	lab.Must(t, err)
	s.Env["PATH"] = filepath.Dir(binary) + ":" + s.Env["PATH"]
	s.Env["ACT_DISABLE_VERSION_CHECK"], s.Env["DOCKER_HOST"] = "1", "unix://"+filepath.Join(s.Home, "no-engine.sock")
	files := with(lab.Release(tolerated), lab.Files{".github/workflows/rollcall.yml": workflows})
	for _, name := range []string{"action.yml", "scripts/install.sh"} {
		content, err := os.ReadFile(filepath.Join(lab.Root(), name))
		lab.Must(t, err)
		files["action/"+name] = string(content)
	}
	push := func(pull *standin.Pull, verdict string) {
		t.Helper()
		act(t, s, "push", fmt.Sprintf(`{"ref": "refs/heads/main", "after": %q, "deleted": false}`, pull.Merged), verdict, pull.Merged)
	}
	gate := func(pull *standin.Pull, verdict string) {
		t.Helper()
		act(t, s, "pull_request_target", fmt.Sprintf(`{"number": %d, "pull_request": {"number": %[1]d, "base": {"ref": "main"}, "head": {"ref": "x"}}}`, pull.Number), verdict, pull.Head)
	}
	expect := func(commit, context, state, says string) {
		t.Helper()
		if got := s.GitHub.Status(commit, context); got.State != state || !strings.Contains(got.Description, says) {
			t.Fatalf("%s on %s is %+v, want %s with %q", context, commit, got, state, says)
		}
	}
	comment := func(pull *standin.Pull, says string) {
		t.Helper()
		if comments := s.GitHub.CommentsOn(pull.Number); len(comments) != 1 || !strings.Contains(comments[0].Body, says) {
			t.Fatalf("#%d has %+v, want one comment with %q", pull.Number, comments, says)
		}
	}

	push(s.Deploy(files), "pass")
	bystander := s.GitHub.AddPull(standin.Pull{Files: []string{"charts/app/values.yaml"}})
	gate(bystander, "pass")
	expect(bystander.Head, "rollcall/gate", "success", "Open")

	silent := s.Deploy(lab.Release("values = []"))
	push(silent, "fail")
	comment(silent, "reset_values")
	expect(silent.Merged, "rollcall/verify", "failure", "Failed at release")
	expect(bystander.Head, "rollcall/gate", "failure", silent.Merged[:7])

	cure := s.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	gate(cure, "fail")
	s.GitHub.Update(func() { cure.Labels = []string{"rollcall-override"} })
	gate(cure, "pass")
	expect(cure.Head, "rollcall/gate", "success", "rollcall-override")

	cured := s.Deploy(lab.Release("reset_values = true"))
	push(cured, "pass")
	for _, pull := range []*standin.Pull{silent, cured} {
		comment(pull, "rollcall: pass")
		expect(pull.Merged, "rollcall/verify", "success", "Verified")
	}
	expect(bystander.Head, "rollcall/gate", "success", "Open")
}
