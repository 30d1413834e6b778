package tfeval

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

func block(body string) string { return "resource \"helm_release\" \"r\" {\n" + body + "\n}\n" }

func TestInstances(t *testing.T) {
	const call = "module \"m\" {\nsource = \"./m\"\n%s\n}\n"
	for text, want := range map[string]string{
		block(`count = 2`):                       `helm_release.r[0] helm_release.r[1]`,
		block(`count = 0`):                       ``,
		block(`for_each = {a = var.u}`):          `helm_release.r["a"]`,
		block(`for_each = toset(["$${x}\""])`):   `helm_release.r["$${x}\""]`,
		block(`for_each = var.u`):                `helm_release.r?`,
		block(`count = 1e9`):                     `helm_release.r?`,
		block(`lifecycle { enabled = false }`):   ``,
		fmt.Sprintf(call, `for_each = {a = 1}`):  `module.m["a"].helm_release.r`,
		fmt.Sprintf(call, `count = var.u`):       `module.m?`,
		`module "far" { source = "a/b/c" }`:      `module.far?`,
		`module "gone" { source = "./gone" }`:    `module.gone?`,
		`module "out" { source = "../outside" }`: `module.out?`,
		`resource "other" "r" { count = var.u }`: ``,
	} {
		files := tree.Memory{"main.tf": "variable \"u\" {}\n" + text, "m/main.tf": block("")}
		if got := addresses(mustEvaluate(t, Input{Files: files})); got != want {
			t.Errorf("%s has %s, want %s", text, got, want)
		}
	}
}

func TestResourceDescribesItsBlock(t *testing.T) {
	result := mustEvaluate(t, Input{Dir: "infra", Files: tree.Memory{
		"infra/main.tf": `variable "on" { default = true }
module "app" {
  source    = "../wrapper"
  count     = var.on ? 1 : 0
  providers = { helm = helm.east }
}`,
		"wrapper/main.tf": block(`chart = "${path.module}/../charts/app"
dynamic "set" {
  for_each = {a = 1}
  iterator = it
  content { name = it.key }
}
set { name = "b" }
lifecycle { ignore_changes = [version, set[0].value] }`),
		"charts/app/Chart.yaml": "name: app",
	}})
	r := result.Resources[0]
	got := fmt.Sprintln(r.Alias, r.Location, r.Calls, r.IgnoreChanges, r.LocalChart, r.Existence.Variables(),
		show(r.Arguments["set"].Value), r.Arguments["set"].Location)
	want := `east wrapper/main.tf:1 [{app infra/main.tf:2}] [[version] [set 0 value]] charts/app [{on 1}] ` +
		"[{name:\"a\"},{name:\"b\"}] wrapper/main.tf:3\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if len(result.Existence("module.app[1].helm_release.r").Overridable()) != 1 {
		t.Error("an absent instance does not depend on the variable behind count")
	}
}

func TestGapFingerprintFollowsTheModule(t *testing.T) {
	fingerprint := func(body string) string {
		root := "variable \"u\" {}\nmodule \"m\" {\nsource = \"./m\"\nfor_each = var.u\n}"
		return mustEvaluate(t, Input{Files: tree.Memory{"main.tf": root, "m/main.tf": block(body)}}).Gaps[0].Unknown.Fingerprint
	}
	if base := fingerprint("v = 1"); base != fingerprint("# note\nv=1") || base == fingerprint("v = 2") {
		t.Error("the fingerprint must follow the module's releases, and not its comments")
	}
}

func TestFileKinds(t *testing.T) {
	const lock = `provider "registry.terraform.io/hashicorp/helm" {}`
	both := func(extra string) tree.Memory {
		return tree.Memory{"a.tf": release(`"tf"`), "a.tofu": release(`"tofu"`), ".terraform.lock.hcl": extra}
	}
	for name, c := range map[string]struct {
		in   Input
		want string
	}{
		"override": {Input{Files: tree.Memory{
			"z.tf": "locals { a = 1 }" + release("0"), "a_override.tf": "locals { a = 2 }" + release("local.a"),
		}}, `2`},
		"JSON": {Input{Files: tree.Memory{"a.tf.json": `{
			"variable": {"x": {"type": "list(string)", "default": [1, "${no}"]}},
			"resource": {"helm_release": {"r": {"//": "note", "v": {"k${1}": "${var.x}"}}}}}`,
		}}, `{k1:["1","${no}"]}`},
		"tofu detected":  {Input{Files: both("")}, `"tofu"`},
		"terraform lock": {Input{Files: both(lock)}, `"tf"`},
		"modules that use each other": {Input{Files: tree.Memory{
			"main.tf": "module \"a\" {\nsource = \"./m\"\nx = module.b.fixed\n}\n" +
				"module \"b\" {\nsource = \"./m\"\nx = module.a.echo\n}" + release("module.b.echo"),
			"m/main.tf": "variable \"x\" {}\noutput \"echo\" { value = var.x }\noutput \"fixed\" { value = path.module }",
		}}, `"m"`},
	} {
		if got := show(valueOf(t, c.in)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestRefactorings(t *testing.T) {
	moved := func(from, to string) string { return "moved {\nfrom = " + from + "\nto = " + to + "\n}\n" }
	result := mustEvaluate(t, Input{Files: tree.Memory{
		"main.tf": block("count = 1") + moved("x.b", "x.c") + moved("x.a", "x.b") + moved("x.one", `x.many["k"]`) +
			moved("module.old", "module.m") + "module \"m\" {\nsource = \"./m\"\ncount = 2\n}\n" +
			"removed {\nfrom = module.gone\nlifecycle { destroy = false }\n}\n" +
			"import {\nfor_each = {k = \"ns/a\"}\nto = x.many[each.key]\nid = each.value\n}",
		"m/main.tf": moved("y.a", "y.b"),
	}})
	for from, want := range map[string]string{
		"x.a[3]": "x.c[3]", "x.ab": "x.ab", "x.one": `x.many["k"]`, "x.one[1]": "x.one[1]",
		"module.old[1].y.a": "module.m[1].y.b", "helm_release.r": "helm_release.r[0]",
	} {
		if got := result.AddressAfterMoves(from); got != want {
			t.Errorf("%s moves to %s, want %s", from, got, want)
		}
	}
	if removal := result.Removal(`module.gone["a"].x.y`); removal == nil || removal.Destroy || result.Removal("x.c") != nil {
		t.Errorf("got the removals %+v", result.Removed)
	}
	if len(result.Imports) != 1 || result.Imports[0].To != `x.many["k"]` || show(result.Imports[0].ID) != `"ns/a"` {
		t.Errorf("got the imports %+v", result.Imports)
	}
}

func TestUsedFiles(t *testing.T) {
	used := mustEvaluate(t, Input{Dir: "infra", VarFiles: []VarFile{{Name: "../env/prod.tfvars"}}, Files: tree.Memory{
		"infra/main.tf": `variable "name" {}
variable "u" {}
module "off" {
  source = "../modules/off"
  count  = 0
}
resource "other" "x" {
  a = file("policy.json")
  b = file("../teams/${var.u}.yaml")
  c = fileset("../manifests", "*.yaml")
}
` + block("chart = \"${path.module}/../${var.name}\"\nv = fileexists(\"${var.name}.yaml\")"),
		"env/prod.tfvars":     `name = "app"`,
		"app/Chart.yaml":      "dependencies: [{name: lib, repository: 'file://../lib'}]",
		"lib/Chart.yaml":      "name: lib",
		"manifests/a.yaml":    "",
		"modules/off/main.tf": `locals { a = templatefile("${path.module}/a.tpl", {}) }`,
	}}).Used
	for name, want := range map[string]bool{
		"infra/main.tf": true, "infra/new.tf": true, "infra/new.auto.tfvars": true, "infra/terraform.tfvars.json": true,
		"env/prod.tfvars": true, "infra/policy.json": true, "teams/a.yaml": true, "manifests/new.yaml": true,
		"app/templates/a.yaml": true, "lib/values.yaml": true, "infra/app.yaml": true,
		"modules/off/main.tf": true, "modules/off/a.tpl": true,
		"infra/README.md": false, "env/staging.tfvars": false, "infra/staging.tfvars": false, "infra/sub/main.tf": false,
		"manifests/README.md": false, "infra/other.yaml": false,
	} {
		if used.Has(name) != want {
			t.Errorf("Has(%s) is not %v in %+v", name, want, used)
		}
	}
}

func TestErrorsNameTheCauseAndQuoteNothing(t *testing.T) {
	root := tree.Memory{"main.tf": "", "bad.tfvars": `a = "canary`}
	for cause, in := range map[string]Input{
		"main.tf, line 1":       oneFile(`a = "canary`),
		"declared twice":        oneFile(block("") + block("")),
		"takes 2 labels":        oneFile(`resource "a" {}`),
		"nested more than":      oneFile("a = " + strings.Repeat("!", 20_000) + "b"),
		"more than 10000":       oneFile("a = " + strings.Repeat(`[")",`, 20_000)),
		"no Terraform files":    {Files: tree.Memory{"README.md": ""}},
		"bad.tfvars, line 1":    {Files: root, VarFiles: []VarFile{{Name: "bad.tfvars"}}},
		"var file gone.tfvars":  {Files: root, VarFiles: []VarFile{{Name: "gone.tfvars"}}},
		"is not NAME=VALUE":     {Files: root, Vars: []string{"canary"}},
		"included file cannot ": {Files: tree.Memory{"terragrunt.hcl": `include { path = get_env("canary") }`}},
	} {
		_, err := Evaluate(t.Context(), in)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "canary") {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestFilesOfUnevaluatedResourcesAreUsed(t *testing.T) {
	for _, call := range []string{
		`file("data/a.txt")`, `core::file("data/a.txt")`, `fileset("data", "*.txt")`, `core::fileset("data", "*.txt")`,
	} {
		used := mustEvaluate(t, oneFile("resource \"other\" \"r\" {\n  v = "+call+"\n}\n")).Used
		if !used.Has("data/a.txt") || used.Has("data/a.json") {
			t.Errorf("%s: only data/a.txt should be used, got %+v", call, used)
		}
	}
}
