//go:build e2e

package e2e

import (
	"maps"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// withState verifies as on any backend but HCP Terraform.
func withState(s *lab.Scenario, args ...string) lab.Result {
	s.Helper()
	return s.Verify(append([]string{"--state", s.StateFile(), "--dir", "infra", "--timeout", "60s"}, args...)...)
}

func joined(all ...lab.Files) lab.Files {
	files := lab.Files{}
	for _, each := range all {
		maps.Copy(files, each)
	}
	return files
}

const wrapperModule = `variable "name" {}
variable "settings" {
  type = object({ image = string, replicas = optional(number, 1) })
}
resource "helm_release" "this" {
  name      = var.name
  namespace = "$NS"
  chart     = "${path.module}/../../charts/app"
  wait      = false
  values    = [yamlencode(var.settings)]
}
`

func wrapped(name, image string) string {
	return `# The release ` + name + `.
module "` + name + `" {
  source   = "../modules/release"
  name     = "` + name + `"
  settings = { image = "` + image + `" }
}
`
}

// platform is a root that sets a value in each of the usual ways.
func platform() lab.Files {
	return joined(lab.Release(`values = [file("values.yaml")]
set = [
  { name = "env.SET", value = "one" },
  { name = "env.DEFAULT", value = var.default },
  { name = "env.AUTO", value = var.auto },
  { name = "env.NAMED", value = var.named },
]`), lab.Files{
		"infra/values.yaml":       "replicas: 1\nenv:\n  FILE: one\n",
		"infra/variables.tf":      "variable \"auto\" {}\nvariable \"named\" {}\nvariable \"default\" {\n  default = \"one\"\n}\n",
		"infra/terraform.tfvars":  `auto = "one"`,
		"envs/prod.tfvars":        "# Production.\nnamed = \"one\"\n",
		"envs/staging.tfvars":     `named = "staging"`,
		"modules/release/main.tf": wrapperModule,
		"infra/web.tf":            wrapped("web", "example.test/web:one"),
	})
}

const prodVars = "-var-file=../envs/prod.tfvars"

func applyProd(s *lab.Scenario, args ...string) {
	s.Helper()
	lab.Must(s, s.Apply(append(args, prodVars)...))
	s.Settle()
}

func TestAMergedEditFailsUntilItIsApplied(t *testing.T) {
	s := scenario(t)
	files := platform()
	s.Land(files)
	applyProd(s)
	withState(s, "-"+prodVars).Is(0).Says("state holds what")

	for _, edit := range []struct{ file, from, path, location string }{
		{"infra/values.yaml", "FILE: one", "env.FILE", "infra/values.yaml:3"},
		{"infra/main.tf", `value = "one"`, "env.SET", "infra/main.tf:8"},
		{"infra/variables.tf", `"one"`, "env.DEFAULT", "infra/variables.tf:4"},
		{"infra/terraform.tfvars", `"one"`, "env.AUTO", "infra/terraform.tfvars:1"},
		{"envs/prod.tfvars", `"one"`, "env.NAMED", "envs/prod.tfvars:2"},
		{"infra/web.tf", "web:one", "image", "infra/web.tf:5"},
	} {
		edited := strings.Replace(files[edit.file], edit.from, strings.Replace(edit.from, "one", "two", 1), 1)
		asker := s.Land(lab.Files{edit.file: edited}).Merged
		if edit.file == "envs/prod.tfvars" {
			withState(s).Is(2, "change-not-proven").Says("name this environment's var files")
		}
		// A commit that changes nothing must not open the gate that the one before it closed.
		s.Land(lab.Files{"infra/README.md": edit.file})
		withState(s, "-"+prodVars).Is(1, "commit-not-applied").At("commit-not-applied", edit.path).
			Says(edit.location, "Commit "+asker[:7], "two", "terraform apply "+prodVars)
		applyProd(s)
		withState(s, "-"+prodVars).Is(0)
	}
	withState(s).Is(0)
	withState(s, "--var-file", "absent.tfvars").Is(2, "unreadable").Says("absent.tfvars is neither in")
}

func TestCommitsThatChangeNothingPassUnapplied(t *testing.T) {
	s := scenario(t)
	files := platform()
	s.Land(files)
	applyProd(s)
	renamed := strings.Replace(files["infra/main.tf"], `"helm_release" "app"`, `"helm_release" "main"`, 1)
	for _, change := range []lab.Files{
		{"infra/README.md": "# Infra\n"},
		{"envs/staging.tfvars": `named = "other"`},
		{"modules/release/main.tf": "# A comment.\n" + strings.Replace(wrapperModule, "var.name\n", "local.name\n", 1) +
			"locals {\n  name = var.name\n}\n"},
		{"infra/main.tf": renamed + "moved {\n  from = helm_release.app\n  to = helm_release.main\n}\n"},
		{"infra/main.tf": strings.Replace(renamed, `"../charts/app"`, `"${path.root}/../charts/app"`, 1)},
	} {
		s.Land(change)
		withState(s, "-"+prodVars).Is(0)
		withState(s).Is(0)
	}
}

func TestReleasesThatComeAndGo(t *testing.T) {
	s := scenario(t)
	s.Deploy(joined(lab.Release(""), lab.Files{"modules/release/main.tf": wrapperModule}))
	s.Land(lab.Files{"infra/web.tf": wrapped("web", "example.test/web:1"), "infra/api.tf": wrapped("api", "example.test/api:1")})
	withState(s).Is(1, "commit-not-applied").Says(s.Namespace+"/web", "infra/api.tf:2", "infra/web.tf:2")

	s.Terraform("init")
	lab.Must(t, s.Apply("-target=module.web"))
	s.Settle()
	missed := withState(s).Is(1, "commit-not-applied").Says("infra/api.tf:2").Omits("state has no module.web")
	withState(s, "--release", s.Namespace+"/web").Is(0)
	s.Mend(missed, "commit-not-applied")
	withState(s).Is(0)

	s.Land(lab.Files{"infra/web.tf": ""})
	s.Mend(withState(s).Is(1, "commit-not-applied").Says("removes this release"), "commit-not-applied")
	withState(s).Is(0)

	s.Deploy(lab.Files{"infra/api.tf": "removed {\n  from = module.api\n  lifecycle {\n    destroy = false\n  }\n}\n"})
	s.Mend(withState(s).Is(0, "release-orphaned").Says(s.Namespace+"/api"), "release-orphaned")
	withState(s).Is(0)
}

func TestAppliesThatWereNotOfTheCommit(t *testing.T) {
	s := scenario(t)
	first := s.Deploy(lab.Release(`values = ["replicas: 1"]`)).Merged

	s.Git("switch", "-c", "experiment")
	s.Commit("Try", lab.Files{"infra/main.tf": s.Expand(lab.Release(`values = ["replicas: 3"]`)["infra/main.tf"])})
	lab.Must(t, s.Apply())
	s.Git("switch", "main")
	s.Settle()
	s.Mend(withState(s).Is(1, "commit-not-applied").Says("another branch"), "commit-not-applied")
	withState(s).Is(0)

	const refuse = "resource \"terraform_data\" \"first\" {\n  provisioner \"local-exec\" {\n    command = \"false\"\n  }\n}\n"
	s.Land(joined(lab.Release("values = [\"replicas: 2\"]\ndepends_on = [terraform_data.first]"), lab.Files{"infra/first.tf": refuse}))
	if s.Apply() == nil {
		t.Fatal("the apply succeeded")
	}
	withState(s).Is(1, "commit-not-applied").At("commit-not-applied", "replicas")
	s.Chain().Is(1, "apply-errored")

	raised := s.Deploy(lab.Files{"infra/first.tf": `resource "terraform_data" "first" {}`}).Merged
	withState(s).Is(0)
	withState(s, "--commit", first).Is(0).Says("which contains "+first[:7], "has moved on by 2 commits")

	s.Deploy(joined(lab.Release(`values = ["replicas: 1"]`), lab.Files{"infra/first.tf": ""}))
	withState(s, "--commit", raised).Is(0)
	withState(s, "--commit", s.Git("rev-parse", raised+"~1")).Is(0, "change-reverted")
}

func TestInputsThatWeWereNotToldOf(t *testing.T) {
	s := scenario(t)
	variable := func(value string) lab.Files {
		return lab.Files{"infra/variables.tf": "variable \"greeting\" {\n  default = \"" + value + "\"\n}\n"}
	}
	s.Land(joined(lab.Release(`set = [{ name = "env.GREETING", value = var.greeting }]`), variable("hello")))
	lab.Must(t, s.Apply("-var", "greeting=overridden"))
	s.Settle()
	withState(s).Is(2, "change-not-proven").Says("var.greeting")
	s.Chain("--github").Is(0)
	s.Land(lab.Files{"infra/README.md": "# Deployed\n"})
	withState(s).Is(0).Says("var.greeting", "which is proven")

	s.Land(variable("hi"))
	withState(s).Is(2, "change-not-proven").Says("--var")
	s.Land(lab.Files{"infra/README.md": "# Infra\n"})
	withState(s).Is(2, "change-not-proven")
	withState(s, "--var", "greeting=overridden").Is(0).Omits("could not be compared")
	withState(s, "--var", "greeting=other").Is(1, "commit-not-applied").Says(`-var greeting="${TF_VAR_greeting:?}"`)
	s.Env["TF_VAR_greeting"] = "overridden"
	withState(s).Is(0).Omits("could not be compared")
	delete(s.Env, "TF_VAR_greeting")

	lab.Must(t, s.Apply("-var", "greeting=overridden"))
	s.HCP.Update(func() {
		s.HCP.VariableSets = []map[string]any{{"name": "all", "global": true, "vars": []map[string]any{{"key": "greeting", "value": "overridden"}}}}
	})
	s.Chain().Is(0)
	s.HCP.Update(func() { s.HCP.Variables = []map[string]any{{"key": "greeting", "value": "edited since"}} })
	s.Chain().Is(0, "state-differs").At("state-differs", "env.GREETING")
}

func TestWhatCannotBeEvaluatedBlindsOnlyItself(t *testing.T) {
	s := scenario(t)
	template := func(replicas, stamp string) lab.Files {
		return lab.Files{"infra/values.yaml.tftpl": "replicas: " + replicas + "\nsecret:\n  TOKEN: ${token}\nenv:\n  STAMP: \"" + stamp + "\"\n"}
	}
	s.Land(joined(template("1", "${sha256(token)}"),
		lab.Release(`values = [templatefile("values.yaml.tftpl", { token = var.token })]`),
		lab.Files{"infra/variables.tf": "variable \"token\" {\n  sensitive = true\n}\n"}))
	apply := func() {
		lab.NextSecond()
		lab.Must(t, s.Apply("-var", "token=canary-token"))
		s.Settle()
	}
	apply()
	withState(s).Is(0).Says("could not be compared", "token has no value")

	s.Land(template("2", "${sha256(token)}"))
	withState(s).Is(1, "commit-not-applied").At("commit-not-applied", "replicas").Omits("canary")
	apply()

	lab.NextSecond()
	s.Land(template("2", "${md5(token)}"))
	withState(s).Is(2, "change-not-proven").Says("env.STAMP", "give token with --var")
	withState(s, "--var", "token=canary-rotated").Is(1, "commit-not-applied").Omits("canary")
	planOf := func(args ...string) string {
		binary := s.File("tfplan", "-")
		s.Terraform(append([]string{"plan", "-var", "token=canary-token", "-out", binary}, args...)...)
		return s.File("plan.json", s.Terraform("show", "-json", binary))
	}
	plan := planOf()
	withState(s, "--plan", plan).Is(1, "commit-not-applied").At("commit-not-applied", "env.STAMP").Omits("canary")
	apply()
	withState(s).Is(2, "change-not-proven")
	withState(s, "--apply-result", "success").Is(0)
	withState(s, "--plan", plan).Is(0).Says("the plan of")

	lab.NextSecond()
	s.Land(lab.Files{"infra/other.tf": `resource "terraform_data" "other" {}`})
	withState(s, "--plan", plan).Is(2, "unreadable").Says("older than the commit")
	withState(s, "--plan", planOf("-target=terraform_data.other")).Is(2, "unreadable").Says("-target")
}

func TestAPlanFromAStaleCheckout(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(`values = ["replicas: 1"]`))
	s.Land(lab.Release(`values = ["replicas: 2"]`))
	s.Git("switch", "--detach", "HEAD~1")
	binary := s.File("tfplan", "-")
	s.Terraform("plan", "-out", binary)
	plan := s.File("plan.json", s.Terraform("show", "-json", binary))
	s.Git("switch", "main")
	withState(s, "--plan", plan).Is(2, "unreadable").Says("older than the commit")
}

func TestFilesThatThePipelineWrites(t *testing.T) {
	s := scenario(t)
	root := func(replicas, tag string) lab.Files {
		return joined(lab.Release(`values = [file("base.yaml"), try(file("made.gen"), "")]
set = [{ name = "env.TAG", value = var.tag }]`), lab.Files{
			"infra/base.yaml": "replicas: " + replicas, "infra/variables.tf": "variable \"tag\" {\n  default = \"" + tag + "\"\n}\n",
			"infra/.gitignore": "*.gen\nci.auto.tfvars\n",
		})
	}
	s.Land(root("1", "one"))
	lab.Write(t, s.Checkout, lab.Files{"infra/made.gen": "podLabels: {build: b7}", "infra/ci.auto.tfvars": `tag = "one"`})
	lab.Must(t, s.Apply())
	withState(s).Is(0)
	s.Land(root("1", "two"))
	withState(s).Is(0)
	lab.NextSecond()
	s.Land(root("2", "two"))
	withState(s).Is(2, "change-not-proven").Says("made.gen")
}

func TestAVersionFromAVariable(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Files{"infra/main.tf": `variable "chart_version" {
  default = "1.0.0"
}
resource "helm_release" "app" {
  name       = "app"
  namespace  = "$NS"
  repository = "` + chartRepository(t, s, "1.0.0", "2.0.0") + `"
  chart      = "app"
  version    = var.chart_version
  wait       = false
}
`})
	withState(s).Is(0)
	s.RunHelm("upgrade", "app", s.Home+"/repository/app-2.0.0.tgz")
	s.Terraform("apply", "-refresh-only")
	s.Mend(withState(s).Is(1, "wrong-chart-version").Says("asks for app 1.0.0"), "wrong-chart-version")
	withState(s).Is(0)
}

func TestTheStateOfAnotherRoot(t *testing.T) {
	s := scenario(t)
	other := strings.ReplaceAll(lab.Release("")["infra/main.tf"], `"app"`, `"other"`)
	s.Deploy(joined(lab.Release(""), lab.Files{"other/main.tf": other}))
	withState(s, "--dir", "other").Is(2, "change-not-proven").Says("declares none of the resources")
	withState(s, "--dir", ".").Is(2, "change-not-proven", "unreadable").Says("no Terraform configuration")
	if result := withState(s, "--state", s.File("copy.tfstate", string(s.State()))).Is(0); !strings.Contains(result.Stderr, "more than once") {
		t.Errorf("a second --state went unremarked:\n%s", result)
	}
}

// chartRepository serves the chart app in some versions, and returns the address.
func chartRepository(t *testing.T, s *lab.Scenario, versions ...string) string {
	dir := filepath.Join(s.Home, "repository")
	lab.Write(t, s.Home, lab.Chart(t, "app", "source"))
	for _, version := range versions {
		s.RunHelm("package", filepath.Join(s.Home, "source"), "--version", version, "--destination", dir)
	}
	s.RunHelm("repo", "index", dir)
	return s.Serve("charts", http.FileServer(http.Dir(dir)))
}
