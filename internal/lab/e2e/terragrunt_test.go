//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/rollcall/rollcall/internal/lab"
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
