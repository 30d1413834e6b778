//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// previewPlan previews a change by Terraform's plan of it, and takes it back.
func (o oracle) previewPlan(files lab.Files) lab.Result {
	o.Helper()
	defer o.Withdraw()
	o.Propose(files)
	o.Terraform(append([]string{"plan", "-out", filepath.Join(o.Home, "plan")}, o.applyWith...)...)
	plan := o.File("plan.json", o.Terraform("show", "-json", filepath.Join(o.Home, "plan")))
	return o.Preview("--state", o.StateFile(), "--plan", plan)
}

func TestPreviewOfInputsAndLifecycles(t *testing.T) {
	o := oracle{Scenario: scenario(t), applyWith: []string{"-var-file", "envs/prod.tfvars"}}
	release := func(replicas int, lifecycle string) lab.Files {
		return lab.Release(fmt.Sprintf(`values = [yamlencode({ image = "example.test/app:${var.tag}", replicas = %d })]
lifecycle {
  replace_triggered_by = [terraform_data.epoch]
  %s
}`, replicas, lifecycle))
	}
	tag := func(environment, tag string) lab.Files {
		return lab.Files{"infra/envs/" + environment + ".tfvars": `tag = "` + tag + `"`}
	}
	epoch := func(n int) lab.Files {
		return lab.Files{"infra/epoch.tf": fmt.Sprintf(`resource "terraform_data" "epoch" { input = %d }`, n)}
	}
	files := with(release(1, ""), epoch(1))
	files["infra/variables.tf"] = `variable "tag" {}`
	o.Land(with(files, with(tag("prod", "1.0"), tag("dev", "9.0"))))
	lab.Must(t, o.Apply(o.applyWith...))
	o.Settle()

	// rollcall is not given the var file.
	o.try(tag("prod", "2.0")).Is(0).Says("will change 1 object", "example.test/app:2.0")
	o.preview(tag("dev", "9.1")).Is(0).Says("changes nothing")
	o.Withdraw()
	o.previewPlan(epoch(2)).Is(0).Says("replace,")
	o.try(epoch(2)).Is(0).Says("replace,")

	o.try(release(2, "ignore_changes = [values]")).Is(1, "change-not-seen")
	o.try(release(2, "")).Is(0).Says("will change 1 object", "spec.replicas")
}

func TestPreviewOfChartsThatKeepSecrets(t *testing.T) {
	o := oracle{Scenario: scenario(t)}
	// The checksum is of a second password at the install, and of the Secret's own from then on.
	chart := lab.Files{
		"charts/app/templates/password.yaml": `{{- $old := lookup "v1" "Secret" .Release.Namespace "password" }}
{apiVersion: v1, kind: Secret, metadata: {name: password}, data: {p: "{{ dig "data" "p" (randAlphaNum 12 | b64enc) $old }}"}}`,
		"charts/app/templates/db.yaml": strings.Replace(workload("Deployment", "db", "", ""), "template: {metadata: {",
			`template: {metadata: {annotations: {sum: "{{ include (print .Template.BasePath "/password.yaml") . | sha256sum }}"}, `, 1),
		"charts/app/templates/hook.yaml": `{{- with .Values.migration }}
{apiVersion: v1, kind: ConfigMap, data: {to: "{{ . }}"},
 metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded}}}
{{- end }}`,
		"charts/app/templates/needs.yaml": `{{- $_ := required "a pin is needed" .Values.env.PIN }}`,
	}
	release := func(values, pin string, revision int) lab.Files {
		return lab.Release(fmt.Sprintf("values = [%q]\nset_wo = [{ name = \"env.PIN\", value = %q }]\nset_wo_revision = %d", values, pin, revision))
	}
	chart["infra/other.tf"] = `resource "terraform_data" "other" {}`
	o.Deploy(with(chart, lab.Release("count = 0")))
	o.try(release("{replicas: 1, secret: {a: b, c: d}}", "canary-one", 1)).Is(0).Says("create,")
	o.try(release("{replicas: 2, secret: {a: b, c: d}}", "canary-one", 2)).Is(0).Says("annotations.sum").Omits("canary", "Known only")
	o.try(release("{replicas: 2, secret: {a: b, c: d}, migration: 2}", "canary-one", 3)).Is(0).Says("will run 1 hook", "migrate")

	o.try(release("{replicas: 2, secret: {a: b}}", "canary-one", 4)).Is(1, "field-left-over").Says("will keep data.c")
	withState(o.Scenario).Is(1, "field-left-over")
	o.preview(release("{replicas: 2, secret: {a: b}}", "canary-two", 5)).Is(0).Says("may replace 2 pods", "env.PIN (set_wo)").Omits("canary")
}

func TestPreviewOfWhatExistsAlready(t *testing.T) {
	o := oracle{Scenario: withProviders(scenario(t))}
	const hash = `set = [{ name = "chartHash", value = filesha1("../charts/app/values.yaml") }]`
	o.Deploy(with(lab.Release(hash), lab.Files{"infra/first.tf": kubectlManifest("first", settingsYAML("first", "data: {a: b}"), "")}))
	o.try(lab.Files{"charts/app/values.yaml": withDefaultImage(t, "2.0")}).Is(0).Says("replaces 2 pods")

	o.Objects("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {a: canary}}")
	o.try(lab.Files{"infra/theirs.tf": kubectlManifest("theirs", settingsYAML("theirs", "data: {a: b}"), "")}).Is(0).Says("data.a").Omits("canary")
}

func TestPreviewOfWhatIsNotKnownOrNotToBeShown(t *testing.T) {
	o := oracle{Scenario: withProviders(scenario(t))}
	login := func(kind string) lab.Files {
		yaml := "{apiVersion: v1, kind: " + kind + ", metadata: {name: login, namespace: $NS}, data: {k: ${base64encode(var.password)}}}"
		return lab.Files{"infra/login.tf": "variable \"password\" { sensitive = true }\n" + kubectlManifest("login", yaml, "")}
	}
	o.Env["TF_VAR_password"] = "canary-one"
	const values = "values = [\"config: {id: none}\"]\n"
	const parses = `{{- with .Values.address }}{{ if not (contains "-" .) }}{{ fail "not an address" }}{{ end }}{{ end }}`
	o.Deploy(with(with(lab.Release(values), login("Secret")), lab.Files{"charts/app/templates/address.yaml": parses}))
	delete(o.Env, "TF_VAR_password")

	o.preview(login("ConfigMap")).Says("ConfigMap/").Omits("canary", base64.StdEncoding.EncodeToString([]byte("canary-one")))
	o.Withdraw()
	later := func(name string) lab.Files {
		release := lab.Release(values + `set = [{ name = "` + name + `", value = terraform_data.new.id }]`)
		return with(release, lab.Files{"infra/new.tf": `resource "terraform_data" "new" {}`})
	}
	o.preview(later("address")).Is(2, "not-previewed").Says("without the values that are not known")
	o.Withdraw()
	o.preview(later("config.id")).Is(0, "pods-not-restarted").Says("may change 1 object", "Known only after the apply: config.id")
}
