package offline

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

// withTargets merges roots that all deploy what a recording holds, each with a state file of its own, and lists them.
func withTargets(w *lab.World, recording, root string, names ...string) *standin.Pull {
	state, files, list := string(w.Restore(recording).State), lab.Files{}, "targets:\n"
	delete(w.Env, "ROLLCALL_WORKSPACE")
	for _, name := range names {
		files[name+"/main.tf"] = lab.Testdata(w, "roots/incident/"+root+".tf")
		list += fmt.Sprintf("  - {name: %[1]s, dir: %[1]s, state: %[2]s}\n", name, w.File(name+".tfstate", state))
	}
	files[".rollcall.yaml"] = list
	return w.Merge("List the targets", files)
}

func threeTargets(t *testing.T) (*lab.World, *standin.Pull) {
	w, _ := healthy(t)
	return w, withTargets(w, healthyRecording, "3-cured", "dev", "staging", "prod")
}

// atTop runs a command at the top of the repository.
func atTop(w *lab.World, args ...string) lab.Result {
	w.Helper()
	return w.Start(args...).Result()
}

// touch merges a change to some targets that changes no object.
func touch(w *lab.World, names ...string) *standin.Pull {
	files := lab.Files{}
	for _, name := range names {
		files[name+"/note.tf"] = fmt.Sprintf("# %d\n", len(w.GitHub.Pulls))
	}
	return w.Merge("Touch", files)
}

// mentions requires that a pull request has one comment, with a section for exactly these targets.
func mentions(w *lab.World, pull *standin.Pull, names ...string) {
	w.Helper()
	var found []string
	for _, line := range strings.Split(comment(w, pull.Number, "").Body, "\n")[1:] {
		if rest, isMarker := strings.CutPrefix(line, "<!-- rollcall:v1 name="); isMarker {
			found = append(found, strings.Fields(rest)[0])
		}
	}
	if !slices.Equal(found, names) {
		w.Fatalf("the comment mentions %q, want %q:\n%s", found, names, comment(w, pull.Number, "").Body)
	}
}

func TestTargetsHaveOneCommentAndOneGate(t *testing.T) {
	w, first := threeTargets(t)
	onDev, onProd := w.GitHub.AddPull(standin.Pull{Files: []string{"dev/main.tf"}}), w.GitHub.AddPull(standin.Pull{Files: []string{"prod/main.tf"}})
	gate := func(pull *standin.Pull, args ...string) lab.Result {
		return atTop(w, append([]string{"gate", "--pr", strconv.Itoa(pull.Number)}, args...)...)
	}
	gate(onProd).Is(2, "never-verified").Says("Never verified: prod:")
	atTop(w, "verify", "--github").Is(0).Says("3 targets: pass for dev, staging, prod")
	mentions(w, first, "dev", "prod", "staging")
	gate(onDev).Is(0)

	readme := w.Merge("Fix a typo", lab.Files{"README.md": "Words.\n"})
	w.GitHub.ForgetWrites()
	atTop(w, "verify", "--github").Is(0).Says("3 passing, and not touched").Omits("reached the cluster")
	states(w, readme.Merged, "rollcall/verify/dev", "")
	if comments := w.GitHub.CommentsOn(readme.Number); len(comments) > 0 {
		t.Errorf("a commit that touches no target got %+v", comments)
	}

	merged := touch(w, "prod")
	gate(onProd).Is(1, "deploy-stale").Says("Stale deploy: prod:", "rollcall-override/prod")
	gate(onDev).Is(0)
	gate(onProd, "--github=false", "--name", "dev").Is(0).Says("Not affected")

	// A failed apply is the failure of only the target that was being deployed.
	atTop(w, "verify", "--github", "--apply-result", "failure").Is(1, "apply-errored").Says("fail for prod; 2 passing")
	mentions(w, merged, "prod")
	states(w, merged.Merged, "rollcall/apply/dev", "")
	if open, closed := w.GitHub.Status(onDev.Head, gateContext), w.GitHub.Status(onProd.Head, gateContext); open.State != "success" ||
		!strings.HasPrefix(closed.Description, "Deploy failed: prod:") {
		t.Errorf("the gates are %+v and %+v", open, closed)
	}
	atTop(w, "record", "--apply-result", "success").Says("to prod.")
	atTop(w, "verify", "--github").Is(0)
	comment(w, merged.Number, "verdict=pass")
	states(w, onProd.Head, gateContext+"/prod", "")
	gateIs(w, onProd, "success", "Open: prod:")
	// The job is run again, and this time its apply fails.
	atTop(w, "verify", "--github", "--apply-result", "failure").Is(1, "apply-errored").Says("fail for prod; 2 passing")
	gateIs(w, onProd, "failure", "Deploy failed: prod:")
	atTop(w, "verify", "--github", "--apply-result", "success").Is(0)
	w.Merge("Fix another typo", lab.Files{"README.md": "Other words.\n"})
	atTop(w, "record", "--apply-result", "started").Says("changes no target")
}

func TestJobsThatEachNameATargetShareTheComment(t *testing.T) {
	w, _ := threeTargets(t)
	atTop(w, "verify", "--github").Is(0)
	merged := touch(w, "dev", "staging", "prod")
	var jobs []*lab.Running
	for _, name := range []string{"dev", "staging", "PROD"} {
		jobs = append(jobs, w.Start("verify", "--github", "--name", name, "--apply-result", "success"))
	}
	for _, job := range jobs {
		job.Result().Is(0)
	}
	mentions(w, merged, "dev", "prod", "staging")
	states(w, merged.Merged, "rollcall/apply/prod", "success")
	atTop(w, "verify", "--name", "qa").Is(2).Says("no such target", "lists dev, staging, prod")
}

func TestATargetThatCannotBeReadHoldsUpNoOther(t *testing.T) {
	w, _ := threeTargets(t)
	atTop(w, "verify", "--github").Is(0)
	onDev, onSlow := w.GitHub.AddPull(standin.Pull{Files: []string{"dev/main.tf"}}), w.GitHub.AddPull(standin.Pull{Files: []string{"staging/a.tf"}})
	// This state arrives only once the other target's result is on GitHub.
	var merged *standin.Pull
	var mutex sync.Mutex
	slow := w.Serve("state", http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		_ = lab.Eventually(func() error {
			if len(w.GitHub.CommentsOn(merged.Number)) == 0 {
				return fmt.Errorf("#%d has no comment", merged.Number)
			}
			return nil
		})
		reply.WriteHeader(http.StatusForbidden)
	}))
	mutex.Lock()
	merged = w.Merge("Break two", lab.Files{"dev/note.tf": "# a\n", ".rollcall.yaml": fmt.Sprintf(`targets:
  - {name: staging, dir: staging, state: %[1]s/state}
  - {name: gone, dir: gone, state: %[2]s/gone.tfstate}
  - {name: dev, dir: dev, state: %[2]s/dev.tfstate}
`, slow, w.Home)})
	mutex.Unlock()
	atTop(w, "verify", "--github").Is(2, "unreadable").Says("line 3: there is no directory gone", "unknown for staging, gone; pass for dev")
	if open, closed := w.GitHub.Status(onDev.Head, gateContext), w.GitHub.Status(onSlow.Head, gateContext); open.State != "success" || closed.State != "error" {
		t.Errorf("the gates are %+v and %+v", open, closed)
	}
}

func TestTwoRootsWithOneStateAreRefused(t *testing.T) {
	w, _ := healthy(t)
	delete(w.Env, "ROLLCALL_WORKSPACE")
	backend := fmt.Sprintf("terraform {\n backend \"http\" { address = \"%s/one\" }\n}\n", w.Serve("state", http.NotFoundHandler()))
	w.Merge("Copy a root", lab.Files{"a/main.tf": backend, "b/main.tf": backend, ".rollcall.yaml": "targets:\n- {name: a, dir: a}\n- {name: b, dir: b}\n"})
	atTop(w, "verify").Says("line 3: it has the same state as a on line 2")
}

func TestOneTargetMayOnlyReport(t *testing.T) {
	w, _ := threeTargets(t)
	list := w.Git("show", "HEAD:.rollcall.yaml")
	w.Merge("Adopt", lab.Files{".rollcall.yaml": strings.Replace(list, "name: dev,", "name: dev, reportOnly: true,", 1)})
	atTop(w, "verify", "--github").Is(0)
	onDev := w.GitHub.AddPull(standin.Pull{Files: []string{"dev/main.tf"}})
	onBoth := w.GitHub.AddPull(standin.Pull{Files: []string{"dev/main.tf", "prod/main.tf"}})
	touch(w, "dev")
	atTop(w, "verify", "--github", "--apply-result", "failure").Is(0, "apply-errored")
	touch(w, "prod")
	atTop(w, "gate", "--pr", strconv.Itoa(onDev.Number)).Is(0, "deploy-failed")
	atTop(w, "gate", "--pr", strconv.Itoa(onBoth.Number)).Is(1, "deploy-failed", "deploy-stale")
	if open, closed := w.GitHub.Status(onDev.Head, gateContext), w.GitHub.Status(onBoth.Head, gateContext); !strings.HasPrefix(open.Description, "Report only") ||
		closed.State != "failure" {
		t.Errorf("the gates are %+v and %+v", open, closed)
	}
	atTop(w, "verify", "--github", "--name", "prod").Is(0)
	gateIs(w, onBoth, "success", "Report only")
}

func TestTargetsHaveOnePreview(t *testing.T) {
	w := beforeTheIncident(t)
	withTargets(w, "incident-preview", "1-tolerated", "dev", "staging", "prod")
	preview := func(files lab.Files) (*standin.Pull, lab.Result) {
		defer w.Withdraw()
		pull := w.Propose(files)
		return pull, atTop(w, "preview", "--github", "--pr", strconv.Itoa(pull.Number))
	}
	pull, result := preview(lab.Files{"README.md": "Words.\n"})
	result.Is(0).Says("3 not changed by the commit")
	states(w, pull.Head, previewContext, "success")
	if comments := w.GitHub.CommentsOn(pull.Number); len(comments) > 0 {
		t.Errorf("a commit that touches no target got %+v", comments)
	}

	// The pull request's own list of targets is not used.
	pull, result = preview(lab.Files{
		"prod/main.tf": lab.Testdata(t, "roots/incident/2-removed.tf"), "dev/main.tf": lab.Testdata(t, "roots/incident/3-cured.tf"),
		".rollcall.yaml": "targets: [{name: staging, dir: staging}]\n",
	})
	result.Is(1, "values-carried-over").Says("fail for prod; pass for dev; 1 not changed")
	if body, status := comment(w, pull.Number, "rollcall preview prod: fail").Body, w.GitHub.Status(pull.Head, previewContext); strings.Contains(body, "staging") ||
		!strings.HasPrefix(status.Description, "Will fail: prod (and 1 more): ") {
		t.Errorf("got %+v and:\n%s", status, body)
	}
}

// relist merges an edit of the list of targets, along with other files.
func relist(w *lab.World, files lab.Files, oldAndNew ...string) *standin.Pull {
	all := lab.Files{".rollcall.yaml": strings.NewReplacer(oldAndNew...).Replace(w.Git("show", "HEAD:.rollcall.yaml")) + "\n"}
	maps.Copy(all, files)
	return w.Merge("Edit the list", all)
}

func gateIs(w *lab.World, pull *standin.Pull, state, says string) {
	w.Helper()
	if got := w.GitHub.Status(pull.Head, gateContext); got.State != state || !strings.Contains(got.Description, says) {
		w.Fatalf("the gate of %q is %+v, want %s and %q", pull.Files, got, state, says)
	}
}

func TestOneTargetDoesNotHideTheVarFilesOfAnother(t *testing.T) {
	w, _ := threeTargets(t)
	relist(w, lab.Files{"common.tfvars": "# a\n", "dev/a.tfvars": "# a\n", "prod/b.tfvars": "# a\n"},
		"dir: dev", "dir: dev, varFile: [../common.tfvars, a.tfvars]", "dir: prod", "dir: prod, varFile: b.tfvars")
	atTop(w, "verify", "--github").Is(0)
	onOwn, onCommon := w.GitHub.AddPull(standin.Pull{Files: []string{"dev/a.tfvars"}}), w.GitHub.AddPull(standin.Pull{Files: []string{"common.tfvars"}})
	touch(w, "dev")
	atTop(w, "record", "--apply-result", "failure")
	for _, pull := range []*standin.Pull{onOwn, onCommon} {
		gateIs(w, pull, "failure", "Deploy failed: dev:")
		atTop(w, "gate", "--pr", strconv.Itoa(pull.Number)).Is(1, "deploy-failed")
	}
}

func TestAPushToABranchThatDeploysNoTargetIsNoPass(t *testing.T) {
	w, _ := threeTargets(t)
	relist(w, nil, "targets:", "branch: main\ntargets:")
	commit := w.Commit("Not merged", lab.Files{"prod/note.tf": "# a\n"})
	w.Push("HEAD:refs/heads/feature")
	event(w, commit, object{"ref": "refs/heads/feature", "after": commit})
	if result := atTop(w, "verify").Says("3 targets"); result.Exit != 1 {
		t.Errorf("want exit 1:\n%s", result)
	}
}

func TestAPassDoesNotOutliveAChangeOfWhatTheTargetIs(t *testing.T) {
	w, _ := threeTargets(t)
	w.Merge("Add files", lab.Files{"other/main.tf": lab.Testdata(t, "roots/incident/3-cured.tf"), "other/a.tfvars": "# a\n"})
	atTop(w, "verify", "--github").Is(0)
	onDev, onProd := w.GitHub.AddPull(standin.Pull{Files: []string{"dev/main.tf"}}), w.GitHub.AddPull(standin.Pull{Files: []string{"other/main.tf"}})
	for _, edit := range [][]string{{"dir: prod", "dir: other"}, {"name: prod", "name: prod, varFile: a.tfvars"}} {
		merged := relist(w, nil, edit...)
		relist(w, nil, "targets:", "# A comment changes no target.\ntargets:")
		atTop(w, "gate", "--pr", strconv.Itoa(onProd.Number)).Is(1, "deploy-stale").Says(merged.Merged[:7] + " changed .rollcall.yaml")
		atTop(w, "gate", "--pr", strconv.Itoa(onDev.Number)).Is(0)
		atTop(w, "record", "--apply-result", "success", "--name", "prod").Says("to prod.")
		atTop(w, "verify", "--github").Is(0)
		gateIs(w, onProd, "success", "Open")
	}
}

func TestARunForOneRootKeepsToTheGateOfTheList(t *testing.T) {
	w, _ := threeTargets(t)
	atTop(w, "verify", "--github").Is(0)
	onProd := w.GitHub.AddPull(standin.Pull{Files: []string{"prod/main.tf"}})
	touch(w, "prod")
	atTop(w, "record", "--apply-result", "failure")
	for dir, flag := range map[string]string{w.Checkout: "--dir=dev", w.Checkout + "/dev": "--dir=."} {
		w.Dir = dir
		w.Start("verify", "--github", flag, "--state", w.Home+"/dev.tfstate").Result().Is(0).Says("follows the targets")
		w.Start("gate", flag, "--pr", strconv.Itoa(onProd.Number)).Result().Is(1, "deploy-failed")
		states(w, onProd.Head, gateContext, "failure")
	}
}

func TestTargetsThatAreDeployedFromTwoBranches(t *testing.T) {
	w, _ := threeTargets(t)
	relist(w, nil, "targets:", "branch: main\ntargets:", "name: prod", "name: prod, branch: release")
	w.Push("HEAD:refs/heads/release")
	released, ahead := w.Git("rev-parse", "HEAD"), touch(w, "dev").Merged
	onProd := w.GitHub.AddPull(standin.Pull{Base: "release", Files: []string{"prod/main.tf"}})
	atTop(w, "gate", "--pr", strconv.Itoa(onProd.Number)).Is(2, "never-verified")
	atTop(w, "verify", "--branch", "main").Is(2).Says("line 5: the target prod is deployed from release")
	for _, payload := range []object{{"ref": "refs/heads/main"}, {"workflow_run": object{"head_sha": ahead, "head_branch": "main"}}} {
		event(w, ahead, payload)
		atTop(w, "verify", "--github").Is(0).Says("2 targets")
	}
	event(w, ahead, object{"workflow_run": object{"head_sha": released, "head_branch": "release"}})
	atTop(w, "verify", "--github").Is(0)
	gateIs(w, onProd, "success", "Open: prod:")
}

func TestDriftAndAnEarlierFailureStayOutOfTheCommentOfAnotherTarget(t *testing.T) {
	w, _ := threeTargets(t)
	atTop(w, "verify", "--github").Is(0)
	onProd := w.GitHub.AddPull(standin.Pull{Files: []string{"prod/main.tf"}})
	lab.Must(t, w.Tape.Replace("/services/", `"targetPort":8080`, `"targetPort":9191`))
	merged := touch(w, "dev")
	atTop(w, "verify", "--github").Is(1, "field-changed")
	mentions(w, merged, "dev")
	gateIs(w, onProd, "failure", "Drift: prod:")
	lab.Must(t, w.Tape.Replace("/services/", `"targetPort":9191`, `"targetPort":8080`))
	atTop(w, "verify", "--github").Is(0)
	comment(w, merged.Number, "rollcall dev: pass")
	gateIs(w, onProd, "success", "Open: prod:")

	bad := w.Merge("Never applied", lab.Files{"prod/main.tf": lab.Testdata(t, "roots/incident/2-removed.tf")})
	merged = touch(w, "dev")
	atTop(w, "verify", "--github").Is(1, "commit-not-applied")
	mentions(w, merged, "dev")
	mentions(w, bad, "prod")
	gateIs(w, onProd, "failure", fmt.Sprintf("Deploy failed: prod: %.7s (#%d)", bad.Merged, bad.Number))
}

// BenchmarkTargets verifies and posts a commit that touches one of fifty roots, from a fresh shallow clone.
func BenchmarkTargets(b *testing.B) {
	w := lab.NewWorld(b)
	w.Replay(healthyRecording)
	var names []string
	for i := range 50 {
		names = append(names, fmt.Sprint("root", i))
	}
	withTargets(w, healthyRecording, "3-cured", names...)
	w.GitHub.Hourly = 100_000
	started := time.Now()
	atTop(w, "verify", "--github").Is(0)
	b.Logf("The first verification posts for every root, and takes %s within GitHub's limit on writes.", time.Since(started).Round(time.Second))
	pull := w.GitHub.AddPull(standin.Pull{Files: []string{"root7/main.tf"}})
	for _, command := range [][]string{{"verify", "--github"}, {"gate", "--pr", strconv.Itoa(pull.Number)}} {
		b.Run(command[0], func(b *testing.B) {
			requests := map[string]int{}
			for b.Loop() {
				b.StopTimer()
				w.GitHub.ForgetWrites()
				if command[0] == "verify" {
					touch(w, "root7")
				}
				w.Clone("main", func() {
					for name, proxy := range w.Proxies {
						seen, _ := proxy.Counts()
						requests[name] -= seen
					}
					b.StartTimer()
					atTop(w, command...).Is(0)
					for name, proxy := range w.Proxies {
						seen, _ := proxy.Counts()
						requests[name] += seen
					}
				})
			}
			for _, name := range []string{"git", "github", "kube"} {
				b.ReportMetric(float64(requests[name])/float64(b.N), name+"-requests")
			}
		})
	}
}

func TestTheServiceFollowsARepositorysList(t *testing.T) {
	w, _ := healthy(t)
	state := w.Restore(healthyRecording).State
	delete(w.Env, "ROLLCALL_WORKSPACE")
	host := w.Serve("state", http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { _, _ = reply.Write(state) }))
	files := lab.Files{".rollcall.yaml": "targets:\n- {name: dev, dir: dev}\n- {name: prod, dir: prod}\n"}
	for _, name := range []string{"dev", "prod", "qa"} {
		files[name+"/main.tf"] = lab.Testdata(t, "roots/incident/3-cured.tf")
		files[name+"/backend.tf"] = fmt.Sprintf("terraform {\n backend \"http\" { address = \"%s/%s\" }\n}\n", host, name)
	}
	first := w.Merge("List the targets", files)
	onDev := w.GitHub.AddPull(standin.Pull{Files: []string{"dev/main.tf"}})
	service := w.StartService(fmt.Sprintf("poll: 200ms\ntargets: [{name: infra, repo: $REPO, githubRepository: %s, trustedHosts: %q}]",
		standin.Repository, host))
	hasState := func(commit, context, state string) func() bool {
		return func() bool { return w.GitHub.Status(commit, context).State == state }
	}
	service.Until("one open gate", hasState(onDev.Head, gateContext, "success"))
	service.Until("one comment for both", func() bool {
		comments := w.GitHub.CommentsOn(first.Number)
		return len(comments) == 1 && strings.Contains(comments[0].Body, "pass for dev, prod")
	})

	// The repository may not say where a state is.
	next := w.Merge("Replace one", lab.Files{".rollcall.yaml": "targets:\n- {name: dev, dir: dev}\n- {name: qa, dir: qa, state: /etc/state}\n"})
	service.Until("the new list", func() bool {
		list := service.Get("/api/v1/targets")
		return strings.Contains(list, "infra/qa") && !strings.Contains(list, "infra/prod")
	})
	service.Await("infra/qa", verify.Unknown, "only the operator may set state")
	service.Await("infra/dev", verify.Pass, next.Merged)
	states(w, next.Merged, "rollcall/verify/dev", "")
	states(w, onDev.Head, gateContext+"/infra", "")
	if !hasState(onDev.Head, gateContext, "success")() {
		t.Errorf("the gate is %+v", w.GitHub.Status(onDev.Head, gateContext))
	}
}

func TestAResultWithNoNameIsOnlyForTheTargetsThatThePushChanged(t *testing.T) {
	w, _ := threeTargets(t)
	atTop(w, "verify", "--github").Is(0)
	failed := touch(w, "prod")
	atTop(w, "record", "--apply-result", "failure").Says("to prod.")

	touch(w, "staging")
	merged := touch(w, "dev")
	event(w, merged.Merged, object{"ref": "refs/heads/main", "before": failed.Merged, "after": merged.Merged})
	atTop(w, "verify", "--github", "--apply-result", "success").Is(1, "apply-errored").Says("fail for prod")
	for name, want := range map[string]string{"dev": "success", "staging": "success", "prod": ""} {
		states(w, merged.Merged, "rollcall/apply/"+name, want)
	}
	atTop(w, "verify", "--github", "--apply-result", "success", "--name", "prod").Is(0)
}
