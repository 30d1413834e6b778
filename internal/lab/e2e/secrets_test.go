//go:build e2e

package e2e

import (
	"testing"

	"github.com/rollcall/rollcall/internal/lab"
)

// shapes is a template that puts .Values.x under innocent names, in forms that do not spell it.
const shapes = `{{- with .Values.x }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: shapes
  labels: {tag: {{ if $.Values.badLabel }}{{ print (upper .) "!" | toJson }}{{ else }}fine{{ end }}}
data:
  json: {{ toJson . | toJson }}
  yaml: {{ toYaml . | upper | toJson }}
  query: {{ urlquery . }}
  file: |
    level {{ $.Values.level | default "info" }}
    certificate
{{ indent 6 . }}
    workers 4
{{- end }}`

// secretForms holds the start of every secret here, as the template may leave it.
var secretForms = []string{"canary", "CANARY"}

func withShapes(files lab.Files) lab.Files {
	return with(files, lab.Files{"charts/app/templates/shapes.yaml": shapes})
}

func editShapes(s *lab.Scenario) {
	s.Kubectl("patch", "configmap/shapes", "-p", `{"data": {"json": "a", "yaml": "b", "query": null}}`)
}

func TestASecretIsHiddenWhateverTheChartMakesOfIt(t *testing.T) {
	s := scenario(t)
	// The variable is known only to Terraform, and state marks the whole file that it is in.
	s.Env["TF_VAR_key"] = "canary-one&more\ncanary-two"
	s.Deploy(with(withShapes(lab.Release(`values = [yamlencode({ x = var.key, level = "error", env = { MODE = "fast" } })]`)),
		lab.Files{"infra/variables.tf": `variable "key" { sensitive = true }`}))
	delete(s.Env, "TF_VAR_key")

	editShapes(s)
	s.Kubectl("patch", "configmap/shapes", "-p",
		`{"data": {"file": "level error\ncertificate\n  canary-one&more\n  canary-two\nworkers 8\n"}}`)
	s.Kubectl("set", "env", "deployment/app", "MODE=slow")
	result := s.Chain("--timeout", "0", "--verbose").Is(1, "field-changed").Omits(secretForms...)
	result.Says("workers 4", "workers 8", `"fast"`, `"slow"`)
	s.Chain("--timeout", "0", "--hide-values").Is(1, "field-changed").Says("data.file").Omits("workers", "fast", "slow")
	result.Says("helm rollback app 1").Omits("kubectl patch configmap")
}

func TestASecretThatStateLacksIsHidden(t *testing.T) {
	s := scenario(t)
	s.Deploy(withShapes(lab.Release(`set_sensitive = [{ name = "x", value = "canary-carried&over" }]`)))
	s.Deploy(lab.Release(""))
	editShapes(s)
	s.Chain("--timeout", "0", "--verbose").Says("values-carried-over", "data.json").Omits(secretForms...)

	s.Deploy(lab.Release(`set_wo = [{ name = "env.A", value = "canary-write-only" }]
set_wo_revision = 1
set = [{ name = "env.MODE", value = "fast" }]`))
	s.Kubectl("set", "env", "deployment/app", "A=edited", "MODE=slow")
	s.Chain("--timeout", "0", "--verbose").Says("env[name=A].value", `"fast"`).Omits(secretForms...)

	s.Land(lab.Release(`set_sensitive = [{ name = "x", value = "canary-failed&apply" }]
set = [{ name = "badLabel", value = "true" }]`))
	if s.Apply() == nil {
		t.Fatal("the apply succeeded")
	}
	s.Chain("--timeout", "0", "--verbose").Says("is failed", "Invalid value: ").Omits(secretForms...)
}
