//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

// leaveOut removes optional arguments and blocks at random. It leaves what names the object, or tells the provider not to wait.
func leaveOut(random *rand.Rand, body *hclwrite.Body, schema lab.SchemaBlock, share float64) {
	// The provider crashes on many an empty block.
	hasOthers := func() bool { return len(body.Attributes())+len(body.Blocks()) > 1 }
	for _, name := range slices.Sorted(maps.Keys(body.Attributes())) {
		isNeeded := slices.Contains([]string{"name", "namespace", "image", "target_state"}, name) || strings.HasPrefix(name, "wait_")
		if schema.Attributes[name].Optional && !isNeeded && hasOthers() && random.Float64() < share {
			body.RemoveAttribute(name)
		}
	}
	for _, block := range body.Blocks() {
		isNeeded := slices.Contains([]string{"metadata", "spec", "template", "container", "timeouts"}, block.Type())
		if nested := schema.BlockTypes[block.Type()]; nested.MinItems == 0 && !isNeeded && hasOthers() && random.Float64() < share/2 {
			body.RemoveBlock(block)
		} else {
			leaveOut(random, block.Body(), nested.Block, share)
		}
	}
}

func TestLeavingOutOptionalArgumentsRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	s := alone(t, "omissions")
	s.Provider = lab.KubernetesProvider
	schemas, random := s.ResourceSchemas(), seeded(1)
	var variants []lab.Variant
	types := map[string]bool{}
	for _, original := range s.TypedResources() {
		types[original.Labels()[0]] = true
		for _, share := range []float64{0.05, 0.4} {
			variant := original.Copy(t, fmt.Sprint("some", len(variants)))
			leaveOut(random, variant.Body(), schemas[variant.Labels()[0]].Block, share)
			variants = append(variants, variant)
		}
	}
	applied := s.ApplyVariants(variants)
	s.Merge("Leave out arguments", nil)
	lab.Must(t, s.Cluster.GiveAddresses(s.Namespace))
	plan, passed := s.Plan(), 0
	report := s.Verify("--state", s.StateFile(), "--dir", "infra").Report
	for _, variant := range applied {
		findings := report.Findings.Where(func(f verify.Finding) bool { return f.Subject == variant.Address() && f.Check != "rollout" })
		switch {
		case findings.Verdict() == verify.Pass && slices.ContainsFunc(findings, func(f verify.Finding) bool { return f.Code == "in-sync" }):
			passed++
			delete(types, variant.Labels()[0])
		// What the provider's own plan finds wrong is no false alarm.
		case slices.Equal(plan[variant.Address()].Actions, []string{"no-op"}):
			t.Errorf("%+v\n%s", findings, variant.BuildTokens(nil).Bytes())
		default:
			t.Logf("%s does not pass, and its plan is not empty: %+v", variant.Address(), findings)
		}
	}
	t.Logf("of %d resources, %d were applied, and %d passed", len(variants), len(applied), passed)
	if len(types) > 0 {
		t.Errorf("no resource has passed of %v", slices.Sorted(maps.Keys(types)))
	}
}

func typedScenario(t *testing.T) *lab.Scenario {
	s := scenario(t)
	s.Provider = lab.KubernetesProvider
	return s
}

// typedWorkload returns a root with one workload. spec holds more of its arguments and blocks.
func typedWorkload(resourceType, image, spec string) lab.Files {
	if resourceType != "job_v1" {
		spec += "\nselector {\nmatch_labels = { app = \"web\" }\n}"
	}
	return lab.Files{"infra/main.tf": fmt.Sprintf(`resource "kubernetes_%s" "web" {
  metadata {
    name      = "web"
    namespace = "$NS"
  }
  spec {
    %s
    template {
      metadata {
        labels = { app = "web" }
      }
      spec {
        container {
          name  = "app"
          image = %q
        }
      }
    }
  }
}
`, resourceType, spec, image)}
}

// previewOf previews files as a pull request, and takes that back.
func previewOf(s *lab.Scenario, files lab.Files) lab.Result {
	s.Helper()
	defer s.Withdraw()
	return s.Preview("--workspace", standin.Workspace, "--commit", s.Propose(lab.Files{"infra/main.tf": s.Expand(files["infra/main.tf"])}).Head)
}

func TestAJobNeedsNoRestartPolicy(t *testing.T) {
	s := typedScenario(t)
	s.Deploy(typedWorkload("job_v1", "example.test/app:1.0", ""))
	s.Chain().Is(0)
	previewOf(s, typedWorkload("job_v1", "example.test/app:1.0", "backoff_limit = 2")).Is(0).Says("backoffLimit").Omits("replace")
	previewOf(s, typedWorkload("job_v1", "example.test/app:2.0", "")).Says("web: replace")
}

func TestAPullPolicyThatNoCommitDeclaredIsNotLeftOver(t *testing.T) {
	s := typedScenario(t)
	s.Deploy(typedWorkload("deployment_v1", "example.test/app:latest", ""))
	tagged := typedWorkload("deployment_v1", "example.test/app:1.0", "")
	previewOf(s, tagged).Is(0)
	s.Deploy(tagged)
	s.Chain().Is(0)
	declared := lab.Files{"infra/main.tf": strings.Replace(tagged["infra/main.tf"], "image =", "image_pull_policy = \"Always\"\nimage =", 1)}
	s.Deploy(declared)
	s.Deploy(tagged)
	s.Chain().Is(1, "field-left-over")
}

func TestAClaimTemplateThatGrowsHasARemedyThatWorks(t *testing.T) {
	s := typedScenario(t)
	claiming := func(size string) lab.Files {
		return typedWorkload("stateful_set_v1", "example.test/app:1.0", `service_name = "web"
    replicas = 0
    volume_claim_template {
      metadata { name = "data" }
      spec {
        access_modes = ["ReadWriteOnce"]
        resources { requests = { storage = "`+size+`" } }
      }
    }`)
	}
	s.Deploy(claiming("1Gi"))
	previewOf(s, claiming("2Gi")).Is(1, "change-not-seen").Says("never send it", "--cascade=orphan", "replace-addrs").Omits("web: replace")
	spelledOut := strings.Replace(claiming("1Gi")["infra/main.tf"], "replicas = 0", "replicas = 0\npod_management_policy = \"OrderedReady\"", 1)
	previewOf(s, lab.Files{"infra/main.tf": spelledOut}).Is(0).Omits("replace")
	s.Deploy(claiming("2Gi"))
	s.Chain().Is(1, "field-changed").Says("--cascade=orphan")
	s.Terraform("apply", "-refresh-only")
	s.Mend(s.Verify("--state", s.StateFile(), "--dir", "infra").Is(1, "commit-not-applied"), "commit-not-applied")
	s.Chain().Is(0)
}

func TestAChangeOfTypeNeedsAnImport(t *testing.T) {
	s := typedScenario(t)
	root := func(resourceType, more string) lab.Files {
		return lab.Files{"infra/main.tf": "resource \"" + resourceType + "\" \"apps\" {\nmetadata { name = \"$NS-apps\" }\n}\n" + more}
	}
	const older, newer = "kubernetes_namespace", "kubernetes_namespace_v1"
	moved := root(newer, "moved {\nfrom = "+older+".apps\nto = "+newer+".apps\n}\n")
	imported := root(newer, "removed {\nfrom = "+older+".apps\nlifecycle { destroy = false }\n}\nimport {\nto = "+newer+".apps\nid = \"$NS-apps\"\n}\n")
	remedy := s.Expand(`a removed block, with from = ` + older + `.apps and destroy = false in its lifecycle block, and an import block in the root, with to = ` + newer + `.apps and id = "$NS-apps"`)
	fromState := func() lab.Result { return s.Verify("--state", s.StateFile(), "--dir", "infra") }
	s.Deploy(root(older, ""))
	uid := s.Kubectl("get", "namespace", s.Namespace+"-apps", "-o", "jsonpath={.metadata.uid}")

	previewOf(s, root(newer, "")).Is(1, "apply-refused").Says("deletes the object", remedy)
	previewOf(s, moved).Is(1, "apply-refused").Says("refuses the moved block", remedy)
	previewOf(s, imported).Is(0)
	previewOf(s, lab.Files{"infra/main.tf": strings.Replace(imported["infra/main.tf"], `id = "$NS-apps"`, `id = "apps"`, 1)}).
		Is(1, "apply-refused").Says("No import block gives")

	s.Land(moved)
	if err := s.Apply(); err == nil || !strings.Contains(err.Error(), "Move Resource State Not Supported") {
		t.Fatalf("the provider should refuse the move, and gave %v", err)
	}
	fromState().Is(1, "commit-not-applied").Says(remedy)
	s.Land(imported)
	fromState().Is(1, "commit-not-applied").Says("terraform apply")
	lab.Must(t, s.Apply())
	fromState().Is(0)
	if now := s.Kubectl("get", "namespace", s.Namespace+"-apps", "-o", "jsonpath={.metadata.uid}"); now != uid {
		t.Error("the namespace was made anew")
	}
}
