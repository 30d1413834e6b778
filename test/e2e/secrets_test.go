//go:build e2e

package e2e

import (
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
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

func TestASecretStaysHiddenInTheCommitThatStopsMarkingIt(t *testing.T) {
	version := func(sensitive, secret, level string) lab.Files {
		release := lab.Release(`values = [yamlencode({ ` + secret + `, level = "` + level + `", env = { MODE = "` + level + `" } })]`)
		return with(withShapes(release), lab.Files{"infra/variables.tf": `variable "key" { sensitive = ` + sensitive + ` }`})
	}
	for name, edit := range map[string][2]lab.Files{
		"by its variable": {version("true", "x = var.key", "error"), version("false", "x = var.key", "warn")},
		"and moves it":    {version("true", "y = var.key", "error"), version("false", "x = var.key", "warn")},
		"by a function":   {version("false", "x = sensitive(var.key)", "error"), version("false", "x = var.key", "warn")},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t)
			s.Env["TF_VAR_key"] = "canary-one&more"
			s.Deploy(edit[0])
			s.Land(edit[1])
			verify := func() lab.Result {
				return s.Verify("--state", s.StateFile(), "--dir", "infra", "--verbose", "--timeout", "1m").Says(`"warn"`).Omits(secretForms...)
			}
			verify().Is(1, "commit-not-applied")
			lab.Must(t, s.Apply())
			verify().Is(0)
		})
	}
}

func TestWholeObjectsInValuesHideNothingButTheirSecrets(t *testing.T) {
	s := scenario(t)
	release := func(level string) lab.Files {
		return lab.Release(`values = [yamlencode({ x = var.key, objects = [
  { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "extra-settings" }, data = { level = "` + level + `" } },
  { apiVersion = "networking.k8s.io/v1", kind = "NetworkPolicy", metadata = { name = "extra-` + level + `" }, spec = { podSelector = {} } },
] })]`)
	}
	s.Env["TF_VAR_key"] = "canary-one&more"
	s.Deploy(with(withShapes(release("error")), lab.Files{
		"infra/variables.tf":                `variable "key" { sensitive = true }`,
		"charts/app/templates/objects.yaml": "{{- range .Values.objects }}\n---\n{{ toYaml . }}\n{{- end }}",
	}))
	s.Kubectl("patch", "configmap/extra-settings", "-p", `{"data": {"level": "debug"}}`)
	edited := "ConfigMap/" + s.Namespace + "/extra-settings"
	s.Verify("--state", s.StateFile(), "--verbose").Says(edited).Omits(append(secretForms, "[redacted]")...)
	s.Land(release("warning"))
	withState(s, "--timeout", "0", "--verbose").Says(edited, `"warning"`, "NetworkPolicy").Omits(append(secretForms, "[redacted]", "not shown")...)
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

func TestAReusedSecretIsHidden(t *testing.T) {
	s := scenario(t)
	s.Deploy(withShapes(lab.Release(`reuse_values = true
set_sensitive = [{ name = "x", value = "canary-reused&again" }]`)))
	// Helm now stores the secret among the chart's defaults too.
	s.Deploy(lab.Release(`reuse_values = true
set = [{ name = "level", value = "warn" }]`))
	editShapes(s)
	withoutChart := s.Verify("--state", s.StateFile(), "--timeout", "0", "--verbose")
	withoutChart.Says("data.json").Omits(secretForms...)
	s.Chain("--timeout", "0", "--verbose").Says("data.json").Omits(secretForms...)
}

// secretResources has a ConfigMap of each kind of resource. With a key, each also holds that secret
// under an innocent name, in a form that does not spell it.
func secretResources(key string) lab.Files {
	inYAML, inHCL, variable := "", "", ""
	if key != "" {
		inYAML, inHCL = `, x: "${upper(urlencode(var.`+key+`))}"`, `, x = upper(urlencode(var.`+key+`))`
		variable = `variable "` + key + `" { sensitive = true }` + "\n"
	}
	return root(variable + kubectlManifest("a", settingsYAML("a", "data: {level: info"+inYAML+"}"), "") + `
resource "kubernetes_manifest" "b" {
  manifest = {
    apiVersion = "v1", kind = "ConfigMap", metadata = { name = "b", namespace = "$NS" }
    data = { level = "info"` + inHCL + ` }
  }
}
resource "kubernetes_config_map_v1" "c" {
  metadata {
    name      = "c"
    namespace = "$NS"
  }
  data = { level = "info"` + inHCL + ` }
}
`)
}

func TestTheSecretsOfOtherResourcesAreHidden(t *testing.T) {
	s := withProviders(scenario(t))
	look := func() lab.Result { return withState(s, "--timeout", "0", "--verbose").Omits(secretForms...) }
	patchAll := func(data string) {
		for _, name := range []string{"a", "b", "c"} {
			s.Kubectl("patch", "configmap/"+name, "-p", `{"data": `+data+`}`)
		}
	}
	s.Env["TF_VAR_first"] = "canary-first&one"
	s.Deploy(secretResources("first"))
	delete(s.Env, "TF_VAR_first")
	patchAll(`{"level": "debug", "x": "canary-edited"}`)
	edited := look().Is(1, "field-changed").Omits("kubectl patch")
	for _, f := range edited.Report.Findings.Where(func(f verify.Finding) bool { return f.Code == "field-changed" }) {
		if len(f.Changes) != 2 || f.Changes[0].Got != "debug" || !f.Changes[1].Redacted {
			t.Errorf("%s has the changes %+v", f.Subject, f.Changes)
		}
	}
	edited.Says("kubectl_manifest.a", "kubernetes_manifest.b", "kubernetes_config_map_v1.c")
	// Without the configuration, nothing says which part of a yaml_body is sensitive.
	s.Verify("--state", s.StateFile(), "--timeout", "0", "--verbose").
		Says("the whole yaml_body", `"debug"`).Omits(secretForms...)
	patchAll(`{"level": "info", "x": "CANARY-FIRST%26ONE"}`)

	// Only state and an earlier commit know of the secret.
	s.Land(secretResources(""))
	s.Land(lab.Files{"infra/other.tf": "locals { unrelated = 1 }"})
	look().Says("commit-not-applied", "data.x")

	// Only an earlier commit does.
	patchAll(`{"x": null}`)
	lab.Must(t, s.Apply())
	patchAll(`{"x": "CANARY-FIRST%26ONE"}`)
	look().Says("data.x")
}
