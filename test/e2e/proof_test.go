//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// withoutRuns is a scenario whose state is in the root, so that only state or a record can prove a commit.
func withoutRuns(t *testing.T) *lab.Scenario {
	s := scenario(t)
	s.OtherProviders = []lab.Program{lab.KubernetesProvider, lab.RandomProvider}
	return s
}

func verifyRoot(s *lab.Scenario, args ...string) lab.Result {
	s.Helper()
	return s.Verify(append([]string{"--dir", "infra", "--timeout", "60s"}, args...)...)
}

func releaseAnd(body, more string) lab.Files {
	return lab.Files{"infra/main.tf": lab.Release(body)["infra/main.tf"] + more + "\n"}
}

func TestAPasswordThatWasNeverRotated(t *testing.T) {
	s := withoutRuns(t)
	root := func(rotation string) lab.Files {
		return releaseAnd(`set_sensitive = [{ name = "secret.KEY", value = random_password.key.result }]`,
			"resource \"random_password\" \"key\" {\n length = 20\n special = false\n keepers = { rotation = "+rotation+" }\n}")
	}
	s.Deploy(root("1"))
	verifyRoot(s).Is(0)
	late := s.Land(root("2"))
	verifyRoot(s).Is(1, "change-not-proven", "commit-not-applied").Says("random_password.key", "keepers.rotation")
	s.Land(root("3"))
	s.Git("checkout", "-q", late.Merged)
	lab.Must(t, s.Apply())
	s.Git("checkout", "-q", "main")
	verifyRoot(s, "--timeout", "0").Says("keepers.rotation")
	s.Land(lab.Files{"README.md": "Words."})
	if r := verifyRoot(s, "--timeout", "0"); r.Exit != 1 || r.Finding("commit-not-applied").Subject != "random_password.key" {
		t.Fatalf("a later commit hid the failure:\n%s", r)
	}
}

func TestAPlanCoversTheResourcesThatAReleaseRefersTo(t *testing.T) {
	s := withoutRuns(t)
	root := func(salt string) lab.Files {
		return releaseAnd(`set_sensitive = [{ name = "env.KEY", value = random_password.key.result }]`,
			"variable \"seed\" {}\nresource \"random_password\" \"key\" {\n length = 20\n special = false\n keepers = { s = sha1(\"${var.seed}"+salt+"\") }\n}")
	}
	s.Land(root("a"))
	lab.Must(t, s.Apply("-var", "seed=1"))
	s.Land(root("b"))
	saved := s.File("tfplan", "-")
	s.Terraform("plan", "-var", "seed=1", "-out", saved)
	plan := s.File("plan.json", s.Terraform("show", "-json", saved))
	verifyRoot(s, "--plan", plan).Is(2, "change-not-proven")
	s.Terraform("apply", saved)
	s.Settle()
	verifyRoot(s, "--plan", plan).Is(0)
}

func TestWriteOnlyArguments(t *testing.T) {
	s := withoutRuns(t)
	root := func(helmValue, secretRevision string) lab.Files {
		return releaseAnd(`set_wo = [{ name = "secret.KEY", value = "canary-`+helmValue+`" }]`+"\nset_wo_revision = 1", `
resource "kubernetes_secret_v1" "login" {
  metadata {
    name      = "login"
    namespace = "$NS"
  }
  data_wo          = { password = "canary-password" }
  data_wo_revision = `+secretRevision+"\n}")
	}
	s.Deploy(root("one", "1"))
	s.Land(root("one", "2"))
	verifyRoot(s).Is(1, "commit-not-applied").Says("data_wo_revision").Omits("canary")
	lab.Must(t, s.Apply())
	verifyRoot(s).Is(0)
	s.Deploy(root("two", "2"))
	verifyRoot(s, "--apply-result", "success").Is(1, "change-not-seen").Says("set_wo", "revision").Omits("canary")
}

func TestInputsThatWeAreNotGiven(t *testing.T) {
	s := withoutRuns(t)
	root := func(replicas, suffix, token string) lab.Files {
		return releaseAnd(`count = var.env == "prod" ? 1 : 0
values = [<<-EOT
  replicas: `+replicas+`
  env:
    NAME: "${var.env}-`+suffix+`"
    TOKEN: ${`+token+`}
  EOT
]`, "variable \"env\" {}\nvariable \"token\" { sensitive = true }")
	}
	apply := func() {
		lab.Must(t, s.Apply("-var", "env=prod", "-var", "token=canary-token"))
		s.Settle()
	}
	s.Land(root("1", "r1", "var.token"))
	apply()
	verifyRoot(s).Is(0)
	for _, edited := range []lab.Files{root("2", "r1", "var.token"), root("2", "r2", "var.token")} {
		s.Land(edited)
		verifyRoot(s).Is(1, "commit-not-applied").Omits("canary")
		apply()
		verifyRoot(s).Is(0).Says("No earlier commit is known to be proven")
	}
	s.Land(root("2", "r2", "upper(var.token)"))
	verifyRoot(s).Is(2, "change-not-proven").Says("give token with --var", "--apply-result")
	apply()
	verifyRoot(s).Is(2, "change-not-proven")
	verifyRoot(s, "--var", "token=canary-token").Is(0).Omits("canary")
	verifyRoot(s, "--apply-result", "success").Is(0).Says("the pipeline has applied")
}

func TestTheSelectedWorkspaceIsKnownBesideAStateFile(t *testing.T) {
	s := withoutRuns(t)
	root := func(prod string) lab.Files {
		return lab.Release(`values = ["replicas: ${terraform.workspace == "prod" ? ` + prod + ` : 1}"]`)
	}
	s.Land(root("2"))
	s.Init()
	s.Terraform("workspace", "new", "prod")
	s.Terraform("apply")
	s.Settle()
	state := s.File("state.json", s.Terraform("state", "pull"))
	verifyRoot(s, "--state", state).Is(0)
	s.Land(root("3"))
	verifyRoot(s, "--state", state).Is(1, "commit-not-applied")
}

func TestWhatNoApplyOfTheBranchMade(t *testing.T) {
	s := withoutRuns(t)
	s.Deploy(with(releaseAnd(`values = ["replicas: ${var.replicas}"]`, `variable "replicas" {}`), lab.Files{"infra/terraform.tfvars": "replicas = 1\n"}))
	s.Propose(lab.Files{"infra/terraform.tfvars": "replicas = 3\n"})
	lab.Must(t, s.Apply())
	s.Withdraw()
	verifyRoot(s).Is(2, "change-not-proven").Says("var.replicas")
	lab.Must(t, s.Apply())

	s.Land(releaseAnd(`values = ["replicas: [${var.replicas}"]`, `variable "replicas" {}`))
	verifyRoot(s).Is(2, "change-not-proven").Says("refuse")
	s.Land(lab.Files{"README.md": "Words."})
	verifyRoot(s).Is(2, "change-not-proven")
}

func TestAValueThatReuseValuesKeeps(t *testing.T) {
	s := withoutRuns(t)
	s.Deploy(lab.Release(tolerated + "\nreuse_values = true"))
	verifyRoot(s).Is(0)
	s.Deploy(lab.Release("values = []\nreuse_values = true"))
	verifyRoot(s).Is(1, "values-carried-over").At("values-carried-over", "tolerations").Says("reuse_values")
	s.Chain().Is(1, "values-carried-over")
	s.Land(lab.Files{"README.md": "Words."})
	verifyRoot(s).Is(1, "values-carried-over")
	s.Deploy(lab.Release("values = [\"tolerations: []\"]\nreuse_values = true"))
	verifyRoot(s).Is(0)
}

func TestASetThatOverridesTheChange(t *testing.T) {
	s := withoutRuns(t)
	root := func(replicas string) lab.Files {
		return lab.Release(`values = ["replicas: ` + replicas + `"]` + "\n" + `set = [{ name = "replicas", value = "1" }]`)
	}
	s.Deploy(root("2"))
	s.Deploy(root("3"))
	warning := verifyRoot(s).Is(0, "change-had-no-effect").Finding("change-had-no-effect")
	if !strings.Contains(warning.Summary, "replicas in values, but the release's set overrides") || warning.Location.Line != 7 {
		t.Errorf("the warning is %+v at %+v", warning, warning.Location)
	}
}

func TestAnApplyThatFailsBesideTheCluster(t *testing.T) {
	s := withoutRuns(t)
	s.Deploy(lab.Release(""))
	s.Land(releaseAnd("", "resource \"terraform_data\" \"role\" {\n provisioner \"local-exec\" { command = \"false\" }\n}"))
	if s.Apply() == nil {
		t.Fatal("the apply succeeded")
	}
	verifyRoot(s, "--apply-result", "failure").Is(1, "apply-errored")
	verifyRoot(s).Is(1, "commit-not-applied").Says("terraform_data.role as tainted")
}
