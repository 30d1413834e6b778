//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// gadgetCRD defines a kind with the given fields in its spec.
func gadgetCRD(s *lab.Scenario, kind, fields string) string {
	return s.Expand(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
 metadata: {name: %[1]ss.$NS.example.test},
 spec: {group: $NS.example.test, scope: Namespaced, names: {kind: %[2]s, plural: %[1]ss},
  versions: [{name: v1, served: true, storage: true,
   schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[3]s}}}}}}]}}
`, strings.ToLower(kind), kind, fields))
}

const sized, coloured = "size: {type: integer}", "size: {type: integer}, colour: {type: string}"

func TestCRDsThatHelmNeverUpgrades(t *testing.T) {
	s := scenario(t)
	s.Deploy(with(lab.Release(""), lab.Files{"charts/app/crds/gadget.yaml": gadgetCRD(s, "Gadget", sized)}))
	fromState(s).Is(0)
	s.Deploy(with(chartVersion("1.1.0"), lab.Files{
		"charts/app/crds/gadget.yaml":           gadgetCRD(s, "Gadget", coloured),
		"charts/app/charts/sub/Chart.yaml":      "{apiVersion: v2, name: sub, version: 1.0.0}",
		"charts/app/charts/sub/crds/gizmo.yaml": gadgetCRD(s, "Gizmo", sized),
	}))
	fromState(s).Is(0, "crd-outdated").Says("lacks .spec.colour in v1", "The cluster lacks CustomResourceDefinition/gizmos")

	// A role for one namespace cannot read definitions.
	s.Objects(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: guest},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}, subjects: [{kind: User, name: $NS}]}`)
	guest := s.File("guest", cluster.Kubeconfig("lab", "token: lab-admin-token, as: "+s.Namespace))
	lab.Must(t, lab.Eventually(func() error {
		_, err := s.Try("kubectl", "get", "secrets", "-n", s.Namespace, "--kubeconfig", guest)
		return err
	}))
	fromState(s, "--kubeconfig", guest).Is(0).Says("crds/ were not compared")

	follow(s, "crd-outdated", "kubectl apply --server-side", nil)
}

func TestAPublishedChartsCRDsAndHooks(t *testing.T) {
	s := scenario(t)
	shelf := filepath.Join(s.Home, "shelf")
	server := httptest.NewServer(http.FileServer(http.Dir(shelf)))
	t.Cleanup(server.Close)
	deploy := func(version, fields, host string) {
		s.File("source/crds/gadget.yaml", gadgetCRD(s, "Gadget", fields))
		s.File("source/templates/hook.yaml", loginHook("pre-install"))
		source := filepath.Dir(s.File("source/Chart.yaml", "{apiVersion: v2, name: app, version: "+version+"}"))
		s.Exec("helm", "package", source, "-d", shelf)
		s.Exec("helm", "repo", "index", shelf)
		root := lab.Release(fmt.Sprintf("version = %q\nrepository = %q\n%s", version, server.URL, hostValue(host)))
		s.Deploy(lab.Files{"infra/main.tf": strings.Replace(root["infra/main.tf"], "../charts/app", "app", 1)})
	}
	deploy("1.0.0", sized, "first")
	fromState(s).Is(0)
	deploy("1.1.0", coloured, "second")
	s.Mend(fromState(s).Is(0, "crd-outdated", "hook-outdated").At("hook-outdated", "data.host"), "crd-outdated")
	s.Kubectl("patch", "secret", "login", "-p", `{"stringData": {"host": "canary-second"}}`)
	fromState(s).Is(0)
}

// loginHook is a Secret with one value that is configured and one that is generated.
func loginHook(events string) string {
	return `apiVersion: v1
kind: Secret
metadata:
  name: login
  labels: {chart: "{{ .Chart.Version }}"}
  annotations: {helm.sh/hook: "` + events + `"}
stringData: {host: {{ .Values.host | quote }}, password: {{ randAlphaNum 20 | quote }}}
`
}

func hostValue(host string) string { return `values = ["host: canary-` + host + `"]` }

func TestAHookThatKeepsItsFirstValue(t *testing.T) {
	s := scenario(t)
	reader := workload("Deployment", "reader", "", "volumes: [{name: login, secret: {secretName: login}}],")
	s.Deploy(with(lab.Release(hostValue("first")), lab.Files{
		"charts/app/templates/hook.yaml": loginHook("pre-install"), "charts/app/templates/reader.yaml": reader,
		"charts/app/templates/stamp.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: stamp, annotations: {helm.sh/hook: pre-install}},
 data: {revision: "{{ .Release.Revision }}", install: "{{ .Release.IsInstall }}"}}`,
	}))
	s.Deploy(chartVersion("1.0.1"))
	fromState(s).Is(0)

	s.Deploy(lab.Release(hostValue("second")))
	s.Kubectl("delete", "secret", "-l", "owner=helm,status=superseded")
	fromState(s).Is(0, "hook-outdated").At("hook-outdated", "data.host").Omits("canary")
	follow(s, "hook-outdated", "add pre-upgrade",
		with(chartVersion("1.0.2"), lab.Files{"charts/app/templates/hook.yaml": loginHook("pre-install,pre-upgrade")}))

	edited := strings.Replace(loginHook("pre-install,pre-upgrade"), "stringData: {", "stringData: {port: canary-port, ", 1)
	s.Land(lab.Files{"charts/app/templates/hook.yaml": edited})
	follow(s, "hook-outdated", "Raise the chart's version", chartVersion("1.0.3"))
}

func TestAChecksumOfAGeneratedSecretIsANote(t *testing.T) {
	s := scenario(t)
	s.Objects(configMap("peer", "  a: b"))
	s.Deploy(with(lab.Release(""), lab.Files{
		"charts/app/templates/secret.yaml": `{{- $kept := lookup "v1" "Secret" .Release.Namespace "kept" }}
apiVersion: v1
kind: Secret
metadata: {name: kept}
data:
  password: {{ if $kept }}{{ $kept.data.password }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}
`,
		"charts/app/templates/sums.yaml": configMap("sums", `  secret: {{ include "app/templates/secret.yaml" . | sha256sum | quote }}
  peer: {{ (lookup "v1" "ConfigMap" .Release.Namespace "peer").data | toJson | sha256sum | quote }}`),
	}))
	fromState(s, "--strict").Is(0).Says("a checksum of generated data in ConfigMap/" + s.Namespace + "/sums")
	s.Objects(configMap("peer", "  a: c"))
	fromState(s).Is(0, "render-depends-on-cluster").At("render-depends-on-cluster", "data.peer")
}

// A template such as `key: {{ .Values.unset | b64enc }}` renders null, which the API server stores as an empty text.
func TestAMapWithOnlyNullsRaisesNoAlarm(t *testing.T) {
	s := scenario(t)
	s.Deploy(with(lab.Release(""), lab.Files{"charts/app/templates/empty.yaml": `
{apiVersion: v1, kind: Secret, metadata: {name: encoded}, data: {a: null, b: null}}
---
{apiVersion: v1, kind: Secret, metadata: {name: plain}, stringData: {a: null}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: empty, annotations: {a: null}}, data: {a: null}, binaryData: {b: null}}
`}))
	fromState(s, "--strict").Is(0)
	s.Kubectl(patch("secret/encoded", `[{"op":"replace","path":"/data/a","value":"YQ=="}]`)...)
	if result := fromState(s); result.Exit != 1 || !strings.Contains(result.Stdout, "data.a") || strings.Contains(result.Stdout, "data.b") {
		t.Errorf("after an edit of one key:\n%s", result)
	}
}
