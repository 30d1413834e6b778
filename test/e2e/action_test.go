//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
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

// cacheStandIn plays actions/cache/restore and actions/cache/save, in a directory.
const cacheStandIn = `inputs: {key: {}, path: {}}
outputs: {cache-hit: {value: "${{ steps.cache.outputs.hit }}"}}
runs:
  using: composite
  steps:
    - id: cache
      shell: bash
      env:
        KEPT: ${{ env.LAB_ACTIONS_CACHE }}/${{ inputs.key }}
        FILE: ${{ inputs.path }}
      run: %s
`

// actionFiles returns the Action as a runner would fetch it, without its Go source.
func actionFiles(t *testing.T, dir string) lab.Files {
	files := lab.Files{}
	for _, name := range []string{"action.yml", "scripts/install.sh", "scripts/build.sh"} {
		content, err := os.ReadFile(filepath.Join(lab.Root(), name))
		lab.Must(t, err)
		files[filepath.Join(dir, name)] = string(content)
	}
	return files
}

// runAct runs the workflows for an event, with every action that they use taken from disk.
func runAct(t *testing.T, w *lab.World, event, payload string, more ...string) (string, error) {
	t.Helper()
	cache := filepath.Join(w.Home, "cache-action")
	lab.Write(t, cache, lab.Files{
		"restore/action.yml": fmt.Sprintf(cacheStandIn, `test ! -e "$KEPT" || (install -D "$KEPT" "$FILE" && echo hit=true >>"$GITHUB_OUTPUT")`),
		"save/action.yml":    fmt.Sprintf(cacheStandIn, `install -D "$FILE" "$KEPT"`),
	})
	setupGo := w.File("setup-go/action.yml", `inputs: {go-version: {}, cache: {}}
runs: {using: composite, steps: [{shell: bash, run: 'echo "$LAB_GO_DIR" >>"$GITHUB_PATH" && echo "brought Go ${{ inputs.go-version }}"'}]}`)
	pinned := func(action string) string {
		return regexp.MustCompile(action + `(@\w+)`).FindStringSubmatch(actionFiles(t, "")["action.yml"])[1]
	}
	w.Env["ACT_DISABLE_VERSION_CHECK"], w.Env["DOCKER_HOST"] = "1", "unix://"+filepath.Join(w.Home, "no-engine.sock")
	// Should act try to fetch an action all the same, the request ends here.
	w.Env["HTTPS_PROXY"] = w.Serve("proxy", http.NotFoundHandler())
	args := []string{
		event, "-e", w.File("event.json", payload), "-P", "ubuntu-latest=-self-hosted",
		"--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-",
		"--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1",
		"-s", "GITHUB_TOKEN=" + standin.GitHubToken, "--local-repository", "actions/cache" + pinned("cache/restore") + "=" + cache,
		"--local-repository", "actions/setup-go" + pinned("setup-go") + "=" + filepath.Dir(setupGo),
		"--env", "LAB_ACTIONS_CACHE=" + filepath.Join(w.Home, "cache"),
	}
	for _, name := range []string{"GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_REPOSITORY"} {
		args = append(args, "--env", name+"="+w.Env[name])
	}
	out, err := w.Command(w.Path(lab.Act), append(args, more...)...).CombinedOutput()
	return string(out), err
}

// act runs the workflow for an event, and requires the Action's outputs and the job's result.
func act(t *testing.T, s *lab.Scenario, event, payload, verdict, commit string) {
	t.Helper()
	out, err := runAct(t, s.World, event, payload)
	if !strings.Contains(out, "outputs: "+verdict+" "+commit) || (err == nil) != (verdict == "pass") {
		t.Fatalf("want %s for %s; act ended with %v:\n%s", verdict, commit, err, out)
	}
}

func (r runner) useBinary(t *testing.T) {
	binary, err := lab.Binary()
	lab.Must(t, err)
	r.program("rollcall", `exec "`+binary+`" "$@"`)
}

func TestTheGateWorkflowFailsOnlyIfNothingWasPosted(t *testing.T) {
	r := newRunner(t)
	r.Merge("root", lab.Files{"infra/main.tf": "#"})
	pull := r.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	const dispatch = `{"inputs": {"pr": "2"}}`

	r.File("source/cmd/rollcall/main.go", "this does not compile")
	if out, err := r.example(t, "gate.yml", "workflow_dispatch", dispatch); err == nil ||
		!strings.Contains(out, "did not post the gate's status") {
		t.Errorf("a failed install ended with %v:\n%s", err, out)
	}
	r.useBinary(t)
	out, err := r.example(t, "gate.yml", "workflow_dispatch", dispatch)
	if status := r.GitHub.Status(pull.Head, "rollcall/gate"); err != nil || status.State != "error" {
		t.Errorf("a closed gate ended with %v and %+v:\n%s", err, status, out)
	}
}

func TestTheActionBuildsABranchOnceAndBringsGo(t *testing.T) {
	r := newRunner(t)
	r.File("source/go.mod", "module example.test/rollcall\n\ngo 1.21.0\n")
	r.Env["LAB_GO_DIR"] = filepath.Dir(r.Command("go").Path)
	r.Env["PATH"] = strings.Join(slices.DeleteFunc(filepath.SplitList(r.Env["PATH"]), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "go"))
		return err == nil && dir != filepath.Dir(r.Command("bash").Path)
	}), ":")
	_, hasGo := r.Try("sh", "-c", "command -v go")
	for _, wantBuild := range []bool{true, false} {
		out, err := r.runWorkflow(t, "on: push\njobs: {j: {runs-on: ubuntu-latest, steps: [{uses: rollcall/rollcall@main}]}}", "push", "{}")
		wantGo := wantBuild && hasGo != nil
		if err != nil || strings.Contains(out, "Building rollcall from source") != wantBuild || strings.Contains(out, "brought Go 1.21.0") != wantGo {
			t.Fatalf("want a build: %t; act ended with %v:\n%s", wantBuild, err, out)
		}
	}
}

func TestTheActionTellsTheWholeStory(t *testing.T) {
	s := scenario(t)
	binary, err := lab.Binary()
	lab.Must(t, err)
	s.Env["PATH"] = filepath.Dir(binary) + ":" + s.Env["PATH"]
	files := with(lab.Release(tolerated), lab.Files{".github/workflows/rollcall.yml": workflows})
	maps.Copy(files, actionFiles(t, "action"))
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
