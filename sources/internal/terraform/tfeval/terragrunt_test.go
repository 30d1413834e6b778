package tfeval

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

func liveRepository(source string) tree.Memory {
	return tree.Memory{
		"live/root.hcl": `
locals { env = read_terragrunt_config(find_in_parent_folders("env.hcl")) }
inputs = { env = local.env.locals.name, unit = path_relative_to_include(), tags = { a = 1 }, replicas = 1 }
terraform {
  extra_arguments "common" { optional_var_files = ["${get_parent_terragrunt_dir()}/common.tfvars"] }
}`,
		"live/common.tfvars": `region = "eu"`,
		"live/prod/env.hcl":  `locals { name = basename(get_terragrunt_dir()) }`,
		"live/prod/app/terragrunt.hcl": `
include "root" {
  path           = find_in_parent_folders("root.hcl")
  merge_strategy = "deep"
}
dependency "db" { config_path = "../db" }
terraform { source = "` + source + `" }
inputs = {
  tags = { b = 2 }, replicas = 3, none = null
  host = dependency.db.outputs.host, user = get_env("USER", "x")
}`,
		"live/prod/app/values.yaml": "unit's",
		"modules/app/values.yaml":   "module's",
		"modules/app/main.tf": `
variable "env" {}
variable "unit" {}
variable "region" {}
variable "replicas" {}
variable "host" { default = "unused" }
variable "user" {}
variable "none" { default = "unused" }
variable "tags" { type = map(number) }` +
			release(`[var.env, var.unit, var.region, var.replicas, var.host, var.user, var.tags, var.none,
				file("values.yaml")]`),
	}
}

func TestTerragruntUnitWithLocalSource(t *testing.T) {
	for _, source := range []string{"../../../modules//app", "${get_repo_root()}/modules/app"} {
		in := Input{Files: liveRepository(source), Dir: "live/prod/app"}
		const want = `["prod","prod/app","eu","3",?,?,{a:1,b:2},null,"unit's"]`
		if got := show(valueOf(t, in)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		used := mustEvaluate(t, in).Used
		for name, want := range map[string]bool{
			"live/prod/app/terragrunt.hcl": true, "live/root.hcl": true, "live/prod/env.hcl": true, "live/prod/root.hcl": true,
			"live/common.tfvars": true, "modules/app/new.tf": true, "live/prod/app/values.yaml": true,
			"live/staging/env.hcl": false, "live/prod/db/terragrunt.hcl": false,
		} {
			if used.Has(name) != want {
				t.Errorf("Has(%s) is not %v", name, want)
			}
		}
	}
}

func TestATerragruntSourceThatCannotBeFetchedIsOneGap(t *testing.T) {
	gap := func(source, env string) string {
		files := liveRepository(source)
		files["live/prod/env.hcl"] = env
		result := mustEvaluate(t, Input{Files: files, Dir: "live/prod/app"})
		if result.GapCovering("helm_release.r") == nil || !result.Used.Has("live/root.hcl") {
			t.Fatalf("got %+v", result)
		}
		return result.Gaps[0].Unknown.Fingerprint
	}
	const source, env = "git::https://example.test/m.git//app?ref=v1", `locals { name = "a" }`
	base := gap(source, env)
	if base != gap(source, "# note\n"+env) || base == gap(source+".1", env) || base == gap(source, `locals { name = "b" }`) {
		t.Error("the fingerprint must follow the source and the inputs, and not comments")
	}
}

// unitWith returns a unit whose remote source has a release, with the variable x as its argument v.
func unitWith(t *testing.T, unit, code string) Input {
	contents, err := tfstate.Read(strings.NewReader(`{"version": 4, "lineage": "l", "outputs": {
		"name": {"value": "orders"}, "password": {"value": "canary", "sensitive": true}}}`))
	if err != nil {
		t.Fatal(err)
	}
	return Input{
		Dir: "live/app",
		Files: tree.Memory{
			"live/root.hcl":           "dependency \"db\" {\n config_path = \"../db\"\n mock_outputs = { name = \"mock\", missing = \"mock\" }\n}",
			"live/app/terragrunt.hcl": "include { path = \"../root.hcl\" }\nterraform { source = \"remote//app\" }\n" + unit,
		},
		Modules: published{"remote": {"app/main.tf": `variable "x" { default = null }` + release(code), "app/own.tf": `locals { own = "source" }`}},
		Outputs: func(_ context.Context, dir string) (map[string]tfstate.Output, error) {
			if dir != "live/db" {
				return nil, errors.New("there is none")
			}
			return contents.Outputs, nil
		},
	}
}

func TestTerragruntDependenciesAndGeneratedFiles(t *testing.T) {
	generate := func(name, more, contents string) string {
		return fmt.Sprintf("generate \"g\" {\n path = %q\n %s\n contents = <<-EOF\n%s\nEOF\n}\n", name, more, contents)
	}
	for name, c := range map[string]struct {
		unit, code, want string
		sensitive        bool
	}{
		"an output":            {unit: `inputs = { x = dependency.db.outputs.name }`, code: "var.x", want: `"orders"`},
		"a sensitive output":   {unit: `inputs = { x = dependency.db.outputs.password }`, code: "var.x", want: `"canary"`, sensitive: true},
		"only a mock":          {unit: `inputs = { x = dependency.db.outputs.missing }`, code: "var.x", want: "?"},
		"a mock behind try":    {unit: `inputs = { x = try(dependency.db.outputs.missing, "other") }`, code: "var.x", want: "?"},
		"skipped outputs":      {unit: "dependency \"db\" { skip_outputs = true }\ninputs = { x = dependency.db.outputs.name }", code: "var.x", want: "?"},
		"a unit with no state": {unit: "dependency \"db\" { config_path = \"../new\" }\ninputs = { x = dependency.db.outputs.name }", code: "var.x", want: "?"},
		"generated locals":     {unit: generate("g.tf", "", `locals { g = "$${1 + 1}${"a"}" }`), code: "local.g", want: `"2a"`},
		"an overwritten file":  {unit: generate("own.tf", `if_exists = "overwrite"`, `locals { own = "unit" }`), code: "local.own", want: `"unit"`},
		"a file that stays":    {unit: generate("own.tf", `if_exists = "skip"`, `locals { own = "unit" }`), code: "local.own", want: `"source"`},
		"a disabled block":     {unit: generate("own.tf", "disable = true", `locals { own = "unit" }`), code: "local.own", want: `"source"`},
		"a generated var file": {unit: generate("g.auto.tfvars", "", `x = "set"`), code: "var.x", want: `"set"`},
		"a generated document": {unit: generate("g.yaml", "", "a: b"), code: `file("g.yaml")`, want: `"a: b\n"`},
		"the attribute form":   {unit: `generate = { g = { path = "g.tf", contents = "locals { g = 1 }" } }`, code: "local.g", want: "1"},
		"unknown parts": {
			unit: generate("g.tf", "", "locals {\n a = \"in-${get_env(\"A\")}\"\n b = ${run_cmd(\"b\")}\n c = \"${dependency.db.outputs.name}\"\n}"),
			code: "[local.a, local.b, local.c]", want: `[in-?,?,"orders"]`,
		},
		"a generated secret": {
			unit: generate("g.tf", "", `locals { g = "${dependency.db.outputs.password}" }`), code: "local.g", want: `"canary"`, sensitive: true,
		},
	} {
		if v := valueOf(t, unitWith(t, c.unit, c.code)); show(v) != c.want || v.Known() && v.Provenance().Sensitive() != c.sensitive {
			t.Errorf("%s: got %s, and sensitive is %t", name, show(v), v.Provenance().Sensitive())
		}
	}
	anything := mustEvaluate(t, unitWith(t, generate("g.tf", "", `${run_cmd("blocks")}`), "1"))
	if anything.GapCovering("helm_release.other") == nil {
		t.Error("a file that may declare anything made no gap")
	}
	untrusted := unitWith(t, `inputs = { x = nonsensitive(dependency.db.outputs.password) }`, "var.x")
	untrusted.Withhold = &Withholding{}
	if got := show(valueOf(t, untrusted)); got != "?" {
		t.Errorf("a commit that is not trusted saw %s", got)
	}
}

func TestWhereATerragruntUnitKeepsItsState(t *testing.T) {
	for unit, want := range map[string]string{
		`remote_state {
		   backend = "s3"
		   config  = { bucket = "b-${get_env("STAGE")}", key = "${path_relative_to_include()}/state", dynamodb_table = run_cmd("x") }
		 }
		 iam_role = "arn"`: "s3 bucket=b-prod key=app/state role_arn=arn",
		`remote_state = { backend = "local", config = { path = "${get_repo_root()}/states/app" } }`:                       "local path=../../states/app",
		`generate = { b = { path = "b.tf", contents = "terraform {\nbackend \"gcs\" { bucket = \"b\" }\n}\n" } }`:         "gcs bucket=b",
		`remote_state = { backend = "s3", config = { bucket = run_cmd("x") } }`:                                           "the bucket of its backend cannot be evaluated: function run_cmd is not evaluated",
		`generate = { b = { path = "b.tf", contents = "terraform {\ncloud { organization = \"${run_cmd("x")}\" }\n}" } }`: "the organization of its backend cannot be evaluated: function run_cmd is not evaluated",
		"": "",
	} {
		in := unitWith(t, unit, "1")
		in.Machine = func(function string, _ []string) (string, bool) { return "prod", function == "get_env" }
		var got string
		if block, err := UnitBackend(t.Context(), in); err != nil {
			got = err.Error()
		} else if block != nil {
			got = block.Type
			for _, name := range sortedKeys(block.Arguments) {
				if !block.Arguments[name].IsNull() {
					got += " " + name + "=" + block.Arguments[name].AsString()
				}
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", unit, got, want)
		}
	}
}
