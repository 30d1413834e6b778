package tfeval

import (
	"testing"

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

func TestTerragruntUnitWithRemoteSourceIsOneGap(t *testing.T) {
	gap := func(source, env string) string {
		files := liveRepository(source)
		files["live/prod/env.hcl"] = env
		result := mustEvaluate(t, Input{Files: files, Dir: "live/prod/app"})
		if result.GapOver("helm_release.r") == nil || !result.Used.Has("live/root.hcl") {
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
