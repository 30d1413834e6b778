//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

func TestPreviewOfWhatTerraformRefuses(t *testing.T) {
	o := oracle{Scenario: scenario(t)}
	const variables = `
variable "replicas" {
  type = number
  validation {
    condition     = var.replicas < 5
    error_message = "At most 4 replicas fit, not ${var.replicas}."
  }
}`
	module := strings.Replace(lab.Release("values = [\"replicas: ${var.replicas}\"]\nlifecycle { prevent_destroy = true }")["infra/main.tf"],
		"../charts", "${path.module}/../../charts", 1) + variables
	call := func(arguments string) lab.Files {
		return root("variable \"replicas\" {}\nmodule \"app\" {\n source = \"./app\"\n" + arguments + "\n}\n")
	}
	const usual = "count = 1\nreplicas = var.replicas"
	o.Deploy(with(call(usual), lab.Files{"infra/app/main.tf": module, "infra/terraform.tfvars": "replicas = 2\n"}))
	o.applyWith = []string{"-input=false"}

	o.try(lab.Files{"infra/terraform.tfvars": "replicas = 7\n"}).Is(1, "apply-refused").Says("At most 4 replicas fit, not 7.", "infra/main.tf:5")
	o.try(call("count = 1\nreplcas = 2")).Is(1, "apply-refused").Says("no input replcas", "Did you mean replicas?")
	o.try(call("count = 0\nreplicas = var.replicas")).Is(1, "apply-refused").Says("prevent_destroy")
	o.try(lab.Files{"infra/broken.tf": "locals {\n a = \n}\n"}).Is(1, "apply-refused").Says("infra/broken.tf:2")

	// Only the pipeline knows whether it sets a new variable.
	required := lab.Files{"infra/team.tf": `variable "team" {}`}
	o.preview(required).Is(2, "not-previewed").Says("If nothing else sets team")
	if o.Apply(o.applyWith...) == nil {
		t.Error("Terraform applied without a required variable")
	}
	o.Withdraw()
	o.more, o.applyWith = []string{"--var", "team=shop"}, []string{"-var", "team=shop"}
	o.try(required).Is(0)
	// The next pull request is not asked about it again.
	o.more = nil
	o.try(lab.Files{"infra/terraform.tfvars": "replicas = 3\n"}).Is(0).Says("spec.replicas")

	o.Land(lab.Files{"infra/more.tf": `output "a" { value = local.gone }`})
	o.preview(lab.Files{"infra/terraform.tfvars": "replicas = 4\n"}).Is(0, "apply-refused").Says("local.gone is not declared", "already on main")
}

func TestPreviewOfAChartThatDoesNotExist(t *testing.T) {
	o := oracle{Scenario: scenario(t)}
	repository := chartRepository(t, o.Scenario, "1.0.0", "1.1.0")
	release := func(chart, version, values string) lab.Files {
		arguments := fmt.Sprintf("repository = %q\nversion = %q\nvalues = [%q]", repository, version, values)
		return root(strings.Replace(lab.Release(arguments)["infra/main.tf"], "../charts/app", chart, 1))
	}
	o.Deploy(release("app", "1.0.0", "replicas: 1"))
	o.try(release("app", "1.0.1", "replicas: 1")).Is(1, "apply-refused").Says("The repository has 1.0.0, 1.1.0.")
	o.try(release("apq", "1.0.0", "replicas: 1")).Is(1, "apply-refused").Says("Did you mean app?")

	// The repository withdraws the version that is deployed.
	dir := filepath.Join(o.Home, "repository")
	lab.Must(t, os.Remove(filepath.Join(dir, "app-1.0.0.tgz")))
	o.RunHelm("repo", "index", dir)
	o.preview(release("app", "1.0.0", "replicas: 2")).Is(1, "apply-refused").Says("The repository has 1.1.0.")
	if o.Apply() == nil {
		t.Error("the provider upgraded the release without its chart")
	}
	o.Withdraw()
	o.try(release("app", "1.1.0", "replicas: 2")).Is(0)
}

func TestPreviewOfDeletedReplicas(t *testing.T) {
	o := oracle{Scenario: withProviders(scenario(t))}
	web := func(replicas string) lab.Files {
		return root(strings.Replace(typedDeployment("example.test/app:1.0", ""), "replicas = 1", replicas, 1))
	}
	o.Deploy(with(web("replicas = 3"), lab.Files{"infra/settings.tf": kubectlManifest("settings", settingsYAML("settings", "data: {}"), "")}))
	o.try(web("")).Is(1, "change-not-seen").Says("keep the number of replicas")
	withState(o.Scenario).Is(1, "field-left-over")

	o.try(web("replicas = 2")).Is(0)
	ignoring := strings.Replace(web("")["infra/main.tf"], "  spec {", "  lifecycle { ignore_changes = [spec[0].replicas] }\n  spec {", 1)
	o.try(root(ignoring)).Is(0)
	withState(o.Scenario).Is(0, "change-had-no-effect")

	o.Land(web("replicas = 2"))
	const autoscaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: $NS}, " +
		"spec: {minReplicas: 2, maxReplicas: 4, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}"
	o.try(with(web(""), lab.Files{"infra/scaling.tf": kubectlManifest("web", autoscaler, "")})).Is(0)
	withState(o.Scenario).Is(0)

	// An autoscaler that Terraform does not manage counts too.
	o.try(with(web("replicas = 2"), lab.Files{"infra/scaling.tf": "\n"})).Is(0)
	o.Objects(o.Expand(autoscaler))
	o.try(web("")).Is(0)
	withState(o.Scenario).Is(0)
}

func TestPreviewOfAnotherAPIVersion(t *testing.T) {
	o := oracle{Scenario: withProviders(scenario(t))}
	autoscalers := func(version, lifecycle string) lab.Files {
		object := func(name string) string {
			return "{apiVersion: autoscaling/" + version + ", kind: HorizontalPodAutoscaler, metadata: {name: " + name + ", namespace: $NS}, " +
				"spec: {maxReplicas: 4, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: " + name + "}}}"
		}
		return root(kubectlManifest("a", object("a"), lifecycle) +
			fmt.Sprintf("resource \"kubernetes_manifest\" \"b\" {\n manifest = yamldecode(%q)\n%s\n}\n", object("b"), lifecycle))
	}
	const protected = "lifecycle { prevent_destroy = true }"
	o.Deploy(autoscalers("v1", protected))
	o.try(autoscalers("v2", protected)).Is(1, "apply-refused").Says("prevent_destroy")
	o.try(autoscalers("v2", "")).Is(0).Says("/a replaced", "/b replaced")
}

func TestPreviewOfWriteOnlyData(t *testing.T) {
	o := oracle{Scenario: withProviders(scenario(t))}
	secret := func(data string, revision int, more string) lab.Files {
		return root(fmt.Sprintf(`resource "kubernetes_secret_v1" "login" {
  metadata {
    name      = "login"
    namespace = "$NS"
  }
  data_wo          = { %s }
  data_wo_revision = %d
  %s
}`, data, revision, more))
	}
	o.Deploy(secret(`password = "canary-1", user = "canary-u"`, 1, ""))
	o.try(secret(`password = "canary-2"`, 2, "")).Is(0).Says("will change 1 object", "data.password", "data.user").Omits("canary")
	o.try(secret(`password = "canary-3"`, 2, "")).Is(1, "change-not-seen").Says("Raise data_wo_revision").Omits("canary")
	o.try(secret(`password = "canary-3"`, 3, "immutable = true")).Is(0).Says("data.password").Omits("canary")
	o.try(secret(`password = "canary-4"`, 4, "immutable = true")).Is(1, "field-immutable").Omits("canary")
}

const typedStorage = `
resource "kubernetes_persistent_volume_v1" "data" {
  metadata { name = "$NS" }
  spec {
    capacity           = { storage = "1Gi" }
    access_modes       = ["ReadWriteOnce"]
    storage_class_name = "$NS"
    persistent_volume_source {
      local { path = "/data" }
    }
    node_affinity {
      required {
        node_selector_term {
          match_expressions {
            key      = "kubernetes.io/os"
            operator = "In"
            values   = ["linux"]
          }
        }
      }
    }
  }
}

resource "kubernetes_persistent_volume_claim_v1" "data" {
  metadata {
    name      = "data"
    namespace = "$NS"
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    storage_class_name = "$NS"
    volume_name        = kubernetes_persistent_volume_v1.data.metadata[0].name
    resources { requests = { storage = "500Mi" } }
  }
}

resource "kubernetes_stateful_set_v1" "db" {
  wait_for_rollout = false
  metadata {
    name      = "db"
    namespace = "$NS"
  }
  spec {
    replicas     = 0
    service_name = "db"
    selector { match_labels = { app = "db" } }
    template {
      metadata { labels = { app = "db" } }
      spec {
        container {
          name  = "db"
          image = "example.test/db:1.0"
        }
      }
    }
    volume_claim_template {
      metadata { name = "data" }
      spec {
        access_modes = ["ReadWriteOnce"]
        resources { requests = { storage = "2Gi" } }
      }
    }
  }
}
`

// hangsUntil applies the checkout, and requires the apply to be stuck on deleting an object until release is called.
func (o oracle) hangsUntil(object string, release func()) {
	o.Helper()
	apply := o.Command(o.Path(o.Engine), "apply")
	apply.Dir, apply.Env = filepath.Join(o.Checkout, "infra"), append(apply.Env, "KUBECONFIG="+o.Cluster.Admin)
	var output lab.Log
	apply.Stdout, apply.Stderr = &output, &output
	lab.Must(o, apply.Start())
	lab.Must(o, lab.Eventually(func() error {
		if !strings.Contains(output.String(), "Still destroying") {
			return fmt.Errorf("the apply is not waiting:\n%s", output.String())
		}
		return nil
	}))
	o.Kubectl("wait", object, "--for=jsonpath={.metadata.deletionTimestamp}")
	release()
	if err := apply.Wait(); err != nil {
		o.Fatalf("%v:\n%s", err, output.String())
	}
	o.Push("HEAD:refs/heads/main")
}

func TestPreviewOfTypedStorage(t *testing.T) {
	o := oracle{Scenario: withProviders(scenario(t))}
	text := typedStorage
	edit := func(from, to string) lab.Files {
		text = strings.Replace(text, from, to, 1)
		return root(text)
	}
	o.Deploy(root(text))
	o.try(edit("2Gi", "3Gi")).Is(1, "change-not-seen").Says("never send it").Omits("replaced")
	o.Land(edit("3Gi", "2Gi"))

	o.Objects("{apiVersion: v1, kind: Pod, metadata: {name: reader}, spec: {containers: [{name: a, image: example.test/a}], " +
		"volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}")
	await(o.Scenario, "pod/reader", "condition=Ready")
	o.preview(root(strings.Replace(text, `["linux"]`, `["linux", "other"]`, 1))).
		Is(1, "apply-refused", "data-deleted").Says("cannot replace PersistentVolume/" + o.Namespace)
	if plan := o.Plan()["kubernetes_persistent_volume_v1.data"]; len(plan.ReplacePaths) == 0 {
		t.Errorf("Terraform plans to %v the volume", plan.Actions)
	}
	o.Withdraw()

	claim := text[strings.Index(text, `resource "kubernetes_persistent_volume_claim_v1"`):strings.Index(text, `resource "kubernetes_stateful_set_v1"`)]
	o.preview(edit(claim, "")).Is(1, "apply-refused", "data-deleted").Says("mounted by Pod/" + o.Namespace + "/reader")
	o.hangsUntil("pvc/data", func() { o.Kubectl("delete", "pod/reader") })

	// The volume is free now.
	o.preview(edit(`["linux"]`, `["linux", "other"]`)).Is(0, "data-deleted").Says("PersistentVolume/" + o.Namespace + " replaced")
	lab.Must(t, o.Apply())
	o.Push("HEAD:refs/heads/main")

	o.Objects(o.Expand("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: theirs}, spec: {accessModes: [ReadWriteOnce], " +
		"storageClassName: $NS, volumeName: $NS, resources: {requests: {storage: 1Gi}}}}"))
	await(o.Scenario, "pvc/theirs", "jsonpath={.status.phase}=Bound")
	o.preview(edit(`["linux", "other"]`, `["linux"]`)).Is(1, "apply-refused", "data-deleted").Says("theirs is bound to it")
	o.hangsUntil("pv/"+o.Namespace, func() { o.Kubectl("delete", "pvc/theirs") })
}
