package sources_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func TestBackendConfigCompletesABlockWithoutInit(t *testing.T) {
	s := newStored(t, &standin.StateServer{})
	s.declare(`backend "http" {}`)
	lab.Write(t, s.Checkout, lab.Files{
		"infra/envs/prod.hcl": fmt.Sprintf("address = %q", s.address), "infra/empty.hcl": `address = ""`,
		"infra/broken.hcl": "password = hunter2 x",
		// init has last run for another environment.
		"infra/.terraform/terraform.tfstate": `{"backend": {"type": "http", "config": {"address": ""}}}`,
	})
	options := s.options()
	for _, options.BackendConfig = range [][]string{{"envs/prod.hcl"}, {"empty.hcl", "address=" + s.address}} {
		s.isRead(options)
	}
	for given, want := range map[string]string{
		"empty.hcl": "has no address", "missing.hcl": "number 2 cannot be read", "broken.hcl": "number 2 cannot be read",
		"headers=hunter2 x": "number 2 cannot be read",
	} {
		options.BackendConfig = []string{"envs/prod.hcl", given}
		ev := s.read(options)
		if got := fmt.Sprint(ev.Run.Problem, ev.State.Problem); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s", given, got)
		}
	}
}

func TestAnUntrustedRepositoryCannotChooseAHostWithBackendConfig(t *testing.T) {
	s := newStored(t, &standin.StateServer{})
	s.declare(`backend "http" {}`)
	options := s.options()
	options.Untrusted, options.BackendConfig = true, []string{"address=" + s.address}
	problem := s.read(options).State.Problem
	if problem == nil || !strings.Contains(problem.Summary, "not trusted") || s.requests("state") > 0 {
		t.Errorf("got %v, after %d requests", problem, s.requests("state"))
	}
}

func TestTheTerraformWorkspaceOfOneReaderReplacesTheVariable(t *testing.T) {
	s := newStored(t, &standin.StateServer{})
	s.declare(`backend "local" {}`)
	lab.Write(t, s.Checkout, lab.Files{"infra/terraform.tfstate.d/prod/terraform.tfstate": string(s.state)})
	s.Env["TF_WORKSPACE"] = "dev"
	options := s.options()
	options.TerraformWorkspace = "prod"
	if state := s.read(options).State; !state.WasRead() || state.Workspace != "prod" || options.Env["TF_WORKSPACE"] != "dev" {
		t.Errorf("read the workspace %q with %v, and left TF_WORKSPACE as %q", state.Workspace, state.Problem, options.Env["TF_WORKSPACE"])
	}
}
