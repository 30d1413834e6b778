package offline

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

type (
	run    = standin.Run
	object = standin.Object
)

func TestWhichRunsProveACommit(t *testing.T) {
	w, old := healthy(t)
	ours := w.Merge("ours", change("ours")).Merged
	later := w.Merge("later", change("later")).Merged
	is := func(attribute string, value any) run { return run{Commit: ours, Attributes: object{attribute: value}} }
	applied, empty := run{Commit: ours}, run{Commit: ours, Status: "planned_and_finished", Attributes: object{"save-plan": true}}
	for name, c := range map[string]struct {
		runs []run
		exit int
		code string
	}{
		"applied":                      {[]run{applied}, 0, ""},
		"a later commit":               {[]run{{Commit: later}}, 0, ""},
		"no changes":                   {[]run{{Commit: ours, Status: "planned_and_finished"}}, 0, ""},
		"a saved plan with no changes": {[]run{applied, {Commit: old, Status: "planned_and_finished", Attributes: object{"save-plan": true}}}, 0, ""},
		"the commit's is such a plan":  {[]run{empty}, 0, ""},
		"and an apply followed it":     {[]run{empty, {Commit: old}}, 3, "run-not-started"},
		"a later plan errored":         {[]run{applied, {Commit: later, Status: "errored"}}, 0, ""},
		"a later run is queued":        {[]run{applied, {Commit: later, Status: "pending"}}, 0, ""},
		"a later refresh":              {[]run{applied, {Commit: old, Attributes: object{"refresh-only": true}}}, 0, ""},
		"none yet":                     {nil, 3, "run-not-started"},
		"speculative":                  {[]run{{Commit: ours, Status: "planned_and_finished", Speculative: true}}, 3, "run-not-started"},
		"targeted":                     {[]run{is("target-addrs", []string{"a.b"})}, 1, "run-not-applied"},
		"refresh only":                 {[]run{is("refresh-only", true)}, 3, "run-not-started"},
		"planning":                     {[]run{{Commit: ours, Status: "cost_estimating"}}, 3, "run-in-progress"},
		"a status from the future":     {[]run{{Commit: ours, Status: "pondering"}}, 3, "run-in-progress"},
		"needs confirming":             {[]run{{Commit: ours, Status: "planned", Attributes: object{"actions": object{"is-confirmable": true}}}}, 3, "run-needs-approval"},
		"queued behind a person":       {[]run{{Commit: old, Status: "policy_override"}, {Commit: ours, Status: "pending"}}, 3, "run-needs-approval"},
		"a saved plan":                 {[]run{{Commit: ours, Status: "planned_and_saved", Attributes: object{"save-plan": true}}}, 3, "run-needs-approval"},
		"retried after an error":       {[]run{{Commit: ours, Status: "errored", ApplyStarted: true}, {Commit: ours, Status: "planning"}}, 3, "run-in-progress"},
		"discarded":                    {[]run{{Commit: ours, Status: "discarded"}}, 1, "run-not-applied"},
		"plan errored":                 {[]run{{Commit: ours, Status: "errored"}}, 1, "run-not-applied"},
		"apply errored":                {[]run{{Commit: ours, Status: "errored", ApplyStarted: true}}, 1, "apply-errored"},
		"a later apply cancelled":      {[]run{applied, {Commit: later, Status: "canceled", ApplyStarted: true}}, 1, "apply-errored"},
		"undone by an older commit":    {[]run{applied, {Commit: old}}, 1, "run-undone"},
		"undone in part":               {[]run{applied, {Commit: old, Attributes: object{"target-addrs": []string{"a.b"}}}}, 1, "run-undone"},
		"destroyed":                    {[]run{applied, is("is-destroy", true)}, 1, "run-undone"},
		"on the third page":            {append([]run{applied}, slices.Repeat([]run{{Commit: later, Status: "discarded"}}, 110)...), 0, ""},
	} {
		for _, oldestFirst := range []bool{false, true}[:1+len(c.runs)/100] {
			w.HCP.Update(func() { w.HCP.Runs, w.HCP.OldestFirst = w.HCP.Runs[:1], oldestFirst })
			for _, r := range c.runs {
				w.HCP.AddRun(r)
			}
			w.HCP.ForgetRequests()
			t.Log(name)
			w.Verify("--commit", ours).Is(c.exit, strings.Fields(c.code)...).Says("3 objects as revision 3 declares")
		}
	}
}

func TestPostApplyTasksHoldBackTheState(t *testing.T) {
	w, _ := healthy(t)
	lab.NextSecond()
	ours := w.HCP.AddRun(run{Commit: w.Merge("ours", change("ours")).Merged, Status: "post_apply_running", ApplyStarted: true})
	w.Verify().Is(3, "run-in-progress").Says("does not have the new state yet")
	w.HCP.Update(func() { w.HCP.StateRun = ours.ID })
	w.Verify().Is(0)
}

func TestARunOfABranchThatWasNeverMerged(t *testing.T) {
	w, ours := healthy(t)
	w.Git("switch", "-c", "feature")
	unmerged := w.Commit("try", change("try"))
	w.Push("feature")
	w.Git("switch", "main")
	w.HCP.AddRun(run{Commit: unmerged})
	w.Verify().Is(1, "configuration-differs").Says("never merged")
	w.Push("feature:main")
	w.Verify("--commit", ours).Is(0)
}

func TestDocumentsAreNotWatched(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.Update(func() {
		w.HCP.Settings["file-triggers-enabled"], w.HCP.Settings["trigger-patterns"] = true, []string{"infra/*.tf", "charts/"}
	})
	w.Merge("document", lab.Files{"infra/README.md": "Hello", "infra/docs/layout.png": "x", "infra/staging.tfvars": "a = 1"})
	w.Verify().Is(0).Says("changes nothing that the workspace uses")
	w.Merge("variables", lab.Files{"infra/prod.auto.tfvars": "a = 1"})
	w.Verify().Is(1, "run-not-triggered").Says("infra/prod.auto.tfvars")
}

func TestAnUploadOfFilteredFiles(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.Update(func() { delete(w.HCP.Settings, "vcs-repo") })
	const large, secret = "a large file\n", "token = 1\n"
	ours := w.Merge("filtered", lab.Files{
		"infra/large.bin": fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n",
			sha256.Sum256([]byte(large)), len(large)),
		"infra/secret.auto.tfvars": "\x00GITCRYPT\x00" + strings.Repeat("n", 12) + strings.Repeat("x", len(secret)),
	}).Merged
	upload := func(files lab.Files) {
		dir := t.TempDir()
		w.Exec("sh", "-c", `git archive "$0" | tar -x -C "$1"`, ours, dir)
		lab.Write(t, dir, files)
		w.HCP.AddRun(run{Upload: []byte(w.Exec("sh", "-c", `tar -cz -C "$0" . && echo .`, dir))})
	}
	upload(lab.Files{"infra/large.bin": large, "infra/secret.auto.tfvars": secret})
	w.Verify().Is(0).Says("proved by its uploaded files")
	upload(lab.Files{"infra/large.bin": "an older file\n", "infra/secret.auto.tfvars": "token = 22\n"})
	w.Verify().Is(1, "configuration-differs").Says("infra/large.bin", "infra/secret.auto.tfvars")
}

func TestANamedRun(t *testing.T) {
	w, old := healthy(t)
	ours := w.Merge("ours", change("ours")).Merged
	w.HCP.AddRun(run{ID: "run-plan", Commit: ours, Status: "planned_and_finished", Attributes: object{"plan-only": true}})
	w.HCP.AddRun(run{ID: "run-ours", Commit: ours})
	delete(w.Env, "ROLLCALL_WORKSPACE")
	w.Verify("--run", "run-ours").Is(0).Says("workspace acme/platform")
	w.Verify("--run", "run-plan").Is(1, "run-not-applied")
	w.Verify("--run", "run-1").Is(1, "configuration-differs").Says(old[:7], ours[:7])
	w.Verify("--run", "run-none").Is(2, "unreadable").Says("404 for run run-none")
}

func TestTriggerPaths(t *testing.T) {
	w, _ := healthy(t)
	settings := func(change object) {
		w.HCP.Update(func() {
			w.HCP.Settings = standin.NewHCP().Settings
			maps.Copy(w.HCP.Settings, change)
		})
	}
	w.Merge("docs", lab.Files{"README.md": "x", "infrastructure/notes.md": "x"})
	w.Verify().Is(0).Says("changes nothing that the workspace uses")
	settings(object{"file-triggers-enabled": false})
	w.Verify().Is(3, "run-not-started")
	settings(object{"trigger-patterns": []string{"/infra/**/*.tf", "charts/"}})
	w.Verify().Is(0)
	settings(object{"trigger-patterns": []string{"infra/**", "charts/**", "**/*.md"}})
	w.Verify().Is(3, "run-not-started")

	settings(object{"trigger-prefixes": []string{}})
	w.Verify().Is(0, "outside-triggers").Says("charts/app do not start a run")
	w.Merge("chart", lab.Files{"charts/app/README.md": "x"})
	w.Verify().Is(1, "outside-triggers", "run-not-triggered").Says("charts/app/README.md")

	settings(object{"vcs-repo": object{"identifier": standin.Repository, "tags-regex": `^v\d+$`}})
	w.Verify().Is(1, "run-not-triggered").Says("runs only for tags")
	w.Git("switch", "-qc", "hotfix")
	tagged := w.Commit("hotfix", change("hotfix"))
	w.Push("HEAD:refs/tags/v2")
	w.Verify().Is(3, "run-not-started").Says("is in tag v2")
	w.HCP.AddRun(run{Commit: tagged})
	w.Verify().Is(0)
}

func TestAChartFromAVariableIsWatchedAsStateNamesIt(t *testing.T) {
	w, _ := healthy(t)
	root := strings.Replace(lab.Testdata(t, "roots/incident/3-cured.tf"), `"../charts/app"`, "var.chart", 1) + `variable "chart" {}`
	pull := w.Merge("variable", lab.Files{"infra/main.tf": root, "web/chart/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}"})
	w.HCP.AddRun(run{Commit: pull.Merged})
	w.Merge("another chart", lab.Files{"web/chart/values.yaml": "a: 1"})
	w.Verify().Is(0)

	w.HCP.Update(func() { w.HCP.Settings["trigger-prefixes"] = []string{} })
	w.Merge("its chart", lab.Files{"charts/app/README.md": "x"})
	w.Verify().Is(1, "outside-triggers", "run-not-triggered").Says("charts/app/README.md")
}

func TestItWaitsForTheRunAndJudgesTheStateThatFollows(t *testing.T) {
	t.Parallel()
	w := lab.NewWorld(t)
	w.Replay(brokenRecording)
	cure := w.Merge("cure", lab.Files{"infra/main.tf": lab.Testdata(t, "roots/incident/3-cured.tf")})
	w.Verify().Is(3, "run-not-started").Says("follows from run-not-started")

	before, _ := w.Proxies["hcp"].Counts()
	running := w.Start("verify", "--timeout", "1m")
	looksAgain := func() {
		lab.Must(t, lab.Eventually(func() error {
			if now, _ := w.Proxies["hcp"].Counts(); now < before+8 {
				return os.ErrNotExist
			}
			return nil
		}))
		before, _ = w.Proxies["hcp"].Counts()
	}
	looksAgain()
	applying := w.HCP.AddRun(run{Commit: cure.Merged, Status: "applying"})
	looksAgain()
	w.Restore(healthyRecording)
	w.HCP.Update(func() { applying.Status = "applied" })
	running.Result().Says("waiting: The workspace is at", "waiting: Run run-2 has not finished", "revision 3 replaced 2 pods")
	if w.HCP.Refusals > 0 || running.ProcessState.ExitCode() != 0 {
		t.Errorf("exit %d after %d refusals", running.ProcessState.ExitCode(), w.HCP.Refusals)
	}
}

func TestAStateThatMovesDuringTheLookIsReadAgain(t *testing.T) {
	w, _ := healthy(t)
	state := w.Restore(healthyRecording).State
	w.HCP.SetState([]byte(strings.Replace(string(state), `"values":[]`, `"values":["replicas: 7"]`, 1)))
	w.Verify().Is(1, "values-differ")
	w.HCP.Before = func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/runs") {
			w.HCP.PushState(state)
			w.HCP.Before = nil
		}
	}
	w.Verify().Is(0)
	w.HCP.Before = func(*http.Request) { w.HCP.PushState(state) }
	w.Verify().Is(2, "unreadable").Says("kept changing")
}

func TestDifferencesArePendingWhileAnotherRunApplies(t *testing.T) {
	t.Parallel()
	w := lab.NewWorld(t)
	ours := w.Replay(brokenRecording).Merged
	w.HCP.AddRun(run{Commit: w.Merge("later", change("later")).Merged, Status: "applying"})
	w.Verify("--commit", ours).Is(3, "values-carried-over").Says("run-2 is applying")
}

func TestAnUploadIsProvedByItsContent(t *testing.T) {
	w, first := healthy(t)
	w.HCP.Update(func() { delete(w.HCP.Settings, "vcs-repo") })
	ours := w.Merge("module", lab.Files{
		"infra/network.tf": `module "net" { source = "../modules/net" }`, "modules/net/main.tf": "# net\n", "modules/other/main.tf": "# unused\n",
		".gitignore": "", ".terraformignore": "notes.*\nKEEP.*\n!KEEP.yaml\n", "infra/docs/notes.json": "x", "infra/KEEP.yaml": "x", "infra/.terraform.lock.hcl": "old",
	}).Merged
	upload := func(commit string, changes lab.Files) {
		dir := t.TempDir()
		w.Exec("sh", "-c", `git archive "$0" | tar -x -C "$1" && rm -f "$1/infra/docs/notes.json"`, commit, dir)
		lab.Write(t, dir, changes)
		w.HCP.AddRun(run{Upload: []byte(w.Exec("sh", "-c", `tar -cz -C "$0" . && echo .`, dir))})
	}
	upload(ours, lab.Files{"infra/ci.auto.tfvars": "a = 1", "infra/tfplan": "x", "infra/.terraform.lock.hcl": "new", "modules/other/main.tf": "# edited\n", "modules/net/main.tf": "# net\r\n"})
	w.Verify().Is(0).Says("proved by its uploaded files", "infra/ci.auto.tfvars", "infra/tfplan")
	w.Verify("--commit", first).Is(0).Says("which contains " + first[:7])
	for file, content := range (lab.Files{"infra/main.tf": "# edited", "infra/extra.tf": "# extra", "modules/net/override.tf.json": "{}", "charts/app/values.yaml": "a: b", "infra/KEEP.yaml": ""}) {
		upload(ours, lab.Files{file: content})
		w.Verify().Is(1, "configuration-differs").Says(file)
	}
	w.Merge("variables", lab.Files{"infra/prod.auto.tfvars": "a = 2"})
	w.Merge("no variables", lab.Files{"infra/prod.auto.tfvars": ""})
	upload("HEAD~1", nil)
	w.Verify().Is(1, "configuration-differs").Says("infra/prod.auto.tfvars")
	w.Git("update-index", "--add", "--cacheinfo", "160000,"+first+",modules/sub")
	lab.Must(t, os.Mkdir(filepath.Join(w.Checkout, "modules", "sub"), 0o750))
	ours = w.Merge("submodule", lab.Files{"infra/sub.tf": `module "sub" { source = "../modules/sub" }`}).Merged
	upload(ours, lab.Files{"modules/sub/main.tf": "# elsewhere"})
	w.Verify().Is(0).Says("modules/sub/main.tf")
	upload(first, nil)
	w.Verify().Is(1, "configuration-differs").Says("infra/network.tf", "modules/net/main.tf")

	w.HCP.AddRun(run{Message: "Triggered via CLI"})
	w.Verify().Is(2, "commit-unproven")
	w.HCP.AddRun(run{Message: "Triggered from HCP Terraform CI by Author (x) for SHA (" + first[:7] + ")"})
	w.Verify().Is(1, "configuration-differs")
	w.HCP.AddRun(run{Message: "Triggered from HCP Terraform CI by Author (x) for SHA (" + ours[:7] + ")"})
	w.Verify().Is(2, "commit-claimed")
	w.Verify("--apply-result", "success").Is(0)

	w.HCP.Update(func() { w.HCP.Settings["execution-mode"] = "local" })
	w.Verify().Is(2, "change-not-proven").Says("module.sub")
	if w.HCP.Leaks > 0 {
		t.Error("the token went to the archivist")
	}
}

func TestAnUploadOfTheRootAlone(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.Update(func() { w.HCP.Settings = object{"name": "platform"} })
	w.HCP.AddRun(run{Upload: []byte(w.Exec("sh", "-c", "tar -cz -C infra . && echo ."))})
	w.Dir = filepath.Join(w.Checkout, "infra")
	w.Verify().Is(0).Says("proved by its uploaded files")
}

func TestTheWorkspaceAndTokenAreFoundAsTerraformFindsThem(t *testing.T) {
	w, _ := healthy(t)
	server := httptest.NewTLSServer(w.HCP)
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	for _, name := range []string{"ROLLCALL_WORKSPACE", "ROLLCALL_TFC_ADDRESS", "TFE_TOKEN"} {
		delete(w.Env, name)
	}
	w.Dir, w.Env["GITHUB_ACTIONS"] = filepath.Join(w.Checkout, "infra"), "1"
	backend := func(block string) { lab.Write(t, w.Dir, lab.Files{"backend.tf": "terraform {\n" + block + "\n}\n"}) }
	backend("cloud {\nhostname = \"" + host + "\"\norganization = \"acme\"\nworkspaces { name = \"platform\" }\n}")
	w.Verify().Is(2, "unreadable").Says("No token was found for "+host, "TF_TOKEN_127_0_0_1")

	w.Env["TF_TOKEN_127_0_0_1"] = standin.HCPToken
	w.Verify().Is(2, "unreadable").Says("--ca-file")
	w.Env["ROLLCALL_CA_FILE"] = w.File("ca.pem", lab.CertificateOf(server))
	w.Verify().Is(0)
	delete(w.Env, "TF_TOKEN_127_0_0_1")

	w.Env["TF_TOKEN_app_terraform_io"], w.Env["TF_API_TOKEN"], w.Env["TF_HOSTNAME"] = standin.HCPToken, standin.HCPToken, "other.example.test"
	w.Verify().Is(2, "unreadable").Says("No token was found")
	for name, content := range map[string]string{
		".terraform.d/credentials.tfrc.json": fmt.Sprintf(`{"credentials": {"other.example.test": {"token": "no"}, %q: {"token": %q}}}`, host, standin.HCPToken),
		".terraformrc":                       fmt.Sprintf("credentials %q {\n token = %q\n}\n", host, standin.HCPToken),
	} {
		w.File(name, content)
		w.Verify().Is(0)
		w.File(name, "")
	}
	w.File(".terraformrc", "credentials_helper \"vault\" {\n args = [\"-x\"]\n}\n")
	lab.Must(t, os.Chmod(w.File(".terraform.d/plugins/terraform-credentials-vault", "#!/bin/sh\ntest \"$*\" = '-x get "+host+"' && echo '{\"token\": \""+standin.HCPToken+"\"}'\n"), 0o700))
	w.Verify().Is(0)

	backend("backend \"remote\" {\nhostname = \"" + host + "\"\norganization = \"acme\"\nworkspaces { prefix = \"plat\" }\n}")
	w.Verify().Is(2).Says("does not name one workspace")
	lab.Write(t, w.Dir, lab.Files{".terraform/environment": "form"})
	w.Verify().Is(0)
	backend("backend \"remote\" {}")
	lab.Write(t, w.Dir, lab.Files{".terraform/terraform.tfstate": fmt.Sprintf(`{"backend": {"type": "remote",
		"config": {"hostname": %q, "organization": "acme", "token": null, "workspaces": {"name": "platform", "prefix": null}}}}`, host)})
	w.Verify().Is(0)
	backend("cloud {}")
	w.Env["TF_CLOUD_HOSTNAME"], w.Env["TF_CLOUD_ORGANIZATION"], w.Env["TF_WORKSPACE"] = host, "acme", "platform"
	w.Verify().Is(0)
}

func TestA404NamesThePermissionAndTheTokenStaysHome(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.DirectLinks = true
	w.Verify().Is(0)
	if w.HCP.Leaks > 0 {
		t.Error("the token went to the archivist")
	}
	for denied, permission := range map[string]string{"state-version": "Read state versions", "/runs": "Read runs", "/organizations": "Read runs"} {
		w.HCP.Update(func() { w.HCP.Denied = []string{denied} })
		w.Verify().Is(2, "unreadable").Says("the token lacks permission to read it", permission)
	}
}

func TestTheConfigurationIsFoundInTheWorkspacesDirectory(t *testing.T) {
	w, _ := healthy(t)
	lab.Write(t, w.Checkout, lab.Files{"infra/.rollcall.yaml": "name: prod\nignore: [{object: Service/none, reason: once needed}]\n"})
	w.Verify().Is(0, "ignore-rule-unused").Says("WARN prod", "line 2 matches nothing")
}

func TestAnEmptySavedPlanProvesACommitThoughNoRunHasApplied(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.Update(func() { w.HCP.Runs = nil })
	w.Merge("comment", change("text"))
	drivenByCLI(w, run{Status: "planned_and_finished", Attributes: object{"save-plan": true}})
	w.Verify().Is(0)
}
