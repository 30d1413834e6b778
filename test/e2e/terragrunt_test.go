//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

func TestATerragruntUnitUnderOpenTofu(t *testing.T) {
	s := scenario(t)
	s.Env["TF_CLI_CONFIG_FILE"] = s.File("terraform.rc",
		fmt.Sprintf("provider_installation {\n filesystem_mirror { path = %q }\n}\n", s.Path(s.Provider)))
	s.Env["TG_TF_PATH"], s.Env["TG_NON_INTERACTIVE"] = s.Path(lab.Tofu), "true"
	delete(s.Env, "TF_DATA_DIR")
	unit := func(image string) string {
		return `include "root" {
  path = find_in_parent_folders("root.hcl")
}
terraform {
  source = "../../..//modules/release"
}
inputs = {
  name     = "web"
  settings = { image = "` + image + `" }
}
`
	}
	state := filepath.Join(s.Home, "web.tfstate")
	s.Land(lab.Files{
		".gitignore":                   ".terragrunt-cache\n.terraform*\n",
		"live/root.hcl":                fmt.Sprintf("remote_state {\n backend = \"local\"\n config = { path = %q }\n}\n", state),
		"live/prod/web/terragrunt.hcl": unit("example.test/web:1"),
		"modules/release/main.tf":      wrapperModule,
		"modules/release/versions.tofu": "terraform {\n backend \"local\" {}\n required_providers {\n" +
			" helm = { source = \"registry.terraform.io/hashicorp/helm\" }\n }\n}\n",
	})
	s.Dir = filepath.Join(s.Checkout, "live", "prod", "web")
	terragrunt := func(args ...string) string { return s.Exec(s.Path(lab.Terragrunt), args...) }
	verify := func(args ...string) lab.Result {
		return s.Verify(append([]string{"--state", state, "--timeout", "60s"}, args...)...)
	}
	terragrunt("apply")
	verify().Is(0).Says("state holds what", "charts/app at")

	s.Land(lab.Files{"live/prod/web/terragrunt.hcl": unit("example.test/web:2")})
	verify().Is(1, "commit-not-applied").Says("live/prod/web/terragrunt.hcl:9", "example.test/web:2", "terragrunt apply")
	binary := filepath.Join(s.Home, "tfplan")
	terragrunt("plan", "-out", binary)
	plan := s.File("plan.json", terragrunt("--log-level", "error", "show", "-json", binary))
	verify("--plan", plan).Is(1, "commit-not-applied")
	terragrunt("apply")
	verify().Is(0)
	verify("--plan", plan).Is(0)
}

func TestATerragruntUnitWithARemoteSourceAndADependency(t *testing.T) {
	s := scenario(t)
	s.Env["TF_CLI_CONFIG_FILE"] = s.File("terraform.rc",
		fmt.Sprintf("provider_installation {\n filesystem_mirror { path = %q }\n}\n", s.Path(s.Provider)))
	s.Env["TG_TF_PATH"], s.Env["TG_NON_INTERACTIVE"], s.Env["STATES"] = s.Path(lab.Terraform), "true", s.Namespace
	delete(s.Env, "TF_DATA_DIR")
	modules := s.PublishToGit("modules", "v1.0.0", with(lab.Chart(t, "app", "web/chart"), lab.Files{
		"database/main.tf": `variable "name" {}
output "name" { value = var.name }
output "password" {
  value     = "canary-${var.name}"
  sensitive = true
}`,
		"web/main.tf": `variable "image" {}
variable "database" {}
variable "password" {}
resource "helm_release" "this" {
  name      = "web"
  namespace = local.namespace
  chart     = "${path.module}/chart"
  wait      = false
  values    = [file("values.yaml"), yamlencode({ image = var.image, env = { DATABASE = var.database, LOGIN = var.password } })]
}`,
	}))
	const include = "include \"root\" {\n path = find_in_parent_folders(\"root.hcl\")\n}\n"
	database := func(name string) lab.Files {
		return lab.Files{"live/database/terragrunt.hcl": include + fmt.Sprintf(
			"terraform {\n source = \"git::%s//database?ref=v1.0.0\"\n}\ninputs = { name = %q }\n", modules, name)}
	}
	web := func(image string) lab.Files {
		return lab.Files{"live/web/terragrunt.hcl": include + fmt.Sprintf(`terraform {
  source = "git::%s//web?ref=v1.0.0"
}
dependency "database" {
  config_path  = "../database"
  mock_outputs = { name = "mock-name", password = "mock-password" }
}
inputs = {
  image    = %q
  database = dependency.database.outputs.name
  password = dependency.database.outputs.password
}
`, modules, image)}
	}
	s.Land(with(with(database("orders"), web("example.test/web:1")), lab.Files{
		".gitignore":           ".terragrunt-cache\n.terraform*\n",
		"live/web/values.yaml": "replicas: 1\n",
		"live/root.hcl": `remote_state {
  backend  = "kubernetes"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { namespace = get_env("STATES"), secret_suffix = path_relative_to_include() }
}
generate "settings" {
  path      = "settings.tf"
  if_exists = "overwrite"
  contents  = <<-HCL
    locals {
      namespace = "$NS"
      user      = "${get_env("USER", "nobody")}"
    }
  HCL
}
`,
	}))
	apply := func(unit string) {
		s.Dir = filepath.Join(s.Checkout, "live", unit)
		s.Exec(s.Path(lab.Terragrunt), "apply")
		s.Dir = s.Checkout
		s.Settle()
	}
	verify := func() lab.Result { return inFreshClone(s, "main", "live/web", "verify").Omits("canary", "mock-") }
	apply("database")
	apply("web")
	verify().Is(0).Says("state holds what", "chart of the unit's source at", "renders to what Helm stored").Omits("could not be compared")

	previewAfresh(s, "live/web", web("example.test/web:2")).Is(0).Says("example.test/web:2").Omits("canary", "mock-")
	s.Land(web("example.test/web:2"))
	verify().Is(1, "commit-not-applied").At("commit-not-applied", "image").Says("terragrunt apply")
	apply("web")
	verify().Is(0).Says("/web: live")

	s.Land(lab.Files{"live/web/values.yaml": "replicas: 3\n"})
	verify().Is(1, "commit-not-applied").Says("live/web/values.yaml:1")
	apply("web")

	// The other unit's state is gone. Terragrunt would take the mocks, and they prove nothing.
	s.Kubectl("delete", "secret", "tfstate-default-database")
	verify().Is(0).Says("2 more could not be compared", "dependency.database has a state that cannot be read")
}
