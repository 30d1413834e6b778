//go:build e2e

package e2e

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func with(files lab.Files, more lab.Files) lab.Files {
	maps.Copy(files, more)
	return files
}

// landQuietly merges a change that Terraform's plan does not see.
func landQuietly(s *lab.Scenario, files lab.Files) {
	s.HCP.AddRun(standin.Run{Commit: s.Land(files).Merged, Status: "planned_and_finished"})
	s.HCP.ForgetRequests()
}

func configMap(name, data string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n" + data + "\n"
}

func TestAnEditedTemplateWithNoNewVersion(t *testing.T) {
	s := scenario(t)
	s.Deploy(with(lab.Release("dependency_update = true"), lab.Files{
		".gitignore":                                "*.tfstate*\n.terraform*\n*.tgz\nChart.lock\n",
		"charts/app/Chart.yaml":                     `{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: cache, version: 1.0.0}, {name: shared, alias: common, version: 1.0.0, repository: "file://../shared"}]}`,
		"charts/app/.helmignore":                    "*.draft.yaml\n",
		"charts/app/templates/next.draft.yaml":      configMap("draft", "  a: b"),
		"charts/app/charts/cache/Chart.yaml":        "{apiVersion: v2, name: cache, version: 1.0.0}",
		"charts/app/charts/cache/templates/cm.yaml": configMap("cache", "  size: small\n  revision: r{{ .Release.Revision }}\n  kube: {{ .Capabilities.KubeVersion.Version }}"),
		"charts/shared/Chart.yaml":                  "{apiVersion: v2, name: shared, version: 1.0.0}",
		"charts/shared/templates/cm.yaml":           configMap("{{ .Chart.Name }}", "  colour: red"),
	}))
	first := s.Git("rev-parse", "HEAD")
	s.Chain().Is(0)

	landQuietly(s, lab.Files{"charts/app/templates/service.yaml": strings.Replace(lab.Testdata(t, "charts/app/templates/service.yaml"), "8080", "9090", 1)})
	if plan := s.Terraform("plan", "-no-color"); !strings.Contains(plan, "No changes") {
		t.Errorf("Terraform saw the edit after all:\n%s", plan)
	}
	s.Chain().Is(1, "chart-changed").At("chart-changed", "spec.ports[port=80].targetPort").Says("9090")

	landQuietly(s, lab.Files{
		"charts/app/templates/service.yaml":         "",
		"charts/app/charts/cache/templates/cm.yaml": configMap("cache", "  size: large\n  revision: r{{ .Release.Revision }}\n  kube: {{ .Capabilities.KubeVersion.Version }}"),
		"charts/shared/templates/cm.yaml":           configMap("{{ .Chart.Name }}", "  colour: blue"),
	})
	s.Chain().Is(1, "chart-changed").At("chart-changed", "data.size", "data.colour").Says("would delete Service")

	s.Git("clean", "-fdxq", "charts")
	s.Mend(s.Chain(), "chart-changed")
	s.Chain().Is(0)
	// With no run to say which commit was applied, a later one on the branch is as good.
	s.Verify("--state", s.StateFile(), "--dir", "infra", "--commit", first, "--timeout", "30s").Is(0)
}

const volatile = `{{ $ca := genCA "ca" 1 }}{{ $kept := lookup "v1" "Secret" .Release.Namespace "kept" }}
apiVersion: v1
kind: Secret
metadata:
  name: generated
  annotations: {day: {{ now | date "2006" | quote }}, at: "{{ now }}", coin: "{{ randInt 0 2 }}", sum: {{ $ca.Cert | sha256sum | quote }}}
stringData:
  ca.crt: {{ $ca.Cert | quote }}
  app.conf: "user=admin\npassword={{ randAlphaNum 20 }} rounds=10\nlevel=info\n"
---
apiVersion: v1
kind: Secret
metadata: {name: kept}
data:
  password: {{ if $kept }}{{ $kept.data.password }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: "once-{{ randAlpha 8 | lower }}"}}
---
apiVersion: v1
kind: Secret
metadata: {name: hook, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}}
stringData: {token: {{ randAlphaNum 20 | quote }}}
`

func TestWhatVariesByItselfRaisesNoAlarmAndHidesNothing(t *testing.T) {
	s := scenario(t)
	s.Deploy(with(lab.Release(""), lab.Files{"charts/app/templates/volatile.yaml": volatile}))
	s.Chain("--verbose").Is(0).Says("it is different in every render", "its name is different in every render")
	for _, edit := range [][2]string{{"level=info", "level=debug"}, {"rounds=10", "rounds=12"}, {"password={{", "passphrase={{"}} {
		landQuietly(s, lab.Files{"charts/app/templates/volatile.yaml": strings.Replace(volatile, edit[0], edit[1], 1)})
		s.Chain().Is(1, "chart-changed").At("chart-changed", `data["app.conf"]`)
	}
}

func TestEditsThatARenderAloneWouldMiss(t *testing.T) {
	s := scenario(t)
	hook := func(data string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}, data: {a: " + data + "}}"
	}
	s.Deploy(with(lab.Release(""), lab.Files{"charts/app/templates/id.yaml": configMap("id", "  id: fixed"), "charts/app/templates/hook.yaml": hook("b")}))
	landQuietly(s, lab.Files{"charts/app/templates/hook.yaml": hook("c")})
	s.Chain().Is(0, "hook-outdated").At("hook-outdated", "data.a")
	landQuietly(s, lab.Files{"charts/app/templates/id.yaml": configMap("id", "  id: {{ randAlpha 12 }}")})
	s.Chain().Is(1, "chart-changed", "hook-outdated").At("chart-changed", "data.id")
}

func TestADifferenceThatOnlyTheClusterExplainsWarns(t *testing.T) {
	for _, dir := range []string{"charts/app", "charts/app/charts/sub"} {
		t.Run(dir, func(t *testing.T) {
			s := scenario(t)
			group := s.Namespace + ".example.test"
			template := func(fixed string) lab.Files {
				return lab.Files{dir + "/templates/seen.yaml": configMap("seen", `  peer: "{{ if lookup "v1" "ConfigMap" .Release.Namespace "peer" }}yes{{ else }}no{{ end }}"
  api: "{{ .Capabilities.APIVersions.Has "`+group+`/v1" }}"
  fixed: `+fixed)}
			}
			s.Deploy(with(with(lab.Release(""), template("a")), lab.Files{dir + "/Chart.yaml": "{apiVersion: v2, name: " + filepath.Base(dir) + ", version: 1.0.0}"}))
			s.Chain().Is(0)
			s.Objects("{apiVersion: v1, kind: ConfigMap, metadata: {name: peer}}\n---\n" + widgetCRD)
			_, err := cluster.Objects(group+"/v1", "Widget", s.Namespace)
			lab.Must(t, err)
			s.Chain().Is(0, "render-depends-on-cluster").At("render-depends-on-cluster", "data.api", "data.peer")
			landQuietly(s, template("b"))
			s.Chain().Is(1, "chart-changed", "render-depends-on-cluster").At("chart-changed", "data.fixed")
		})
	}
}

func TestTheLastSubchartIsDeleted(t *testing.T) {
	t.Parallel()
	for name, dir := range map[string]string{"it made an object": "charts/app/charts/sub", "the parent read its defaults": "charts/app"} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t)
			s.Deploy(with(lab.Release(""), lab.Files{
				"charts/app/charts/sub/Chart.yaml":  "{apiVersion: v2, name: sub, version: 1.0.0}",
				"charts/app/charts/sub/values.yaml": "port: 1",
				dir + "/templates/sub.yaml":         configMap("sub", "  a: {{ toJson .Values.sub | quote }}"),
			}))
			s.Chain().Is(0)
			s.Git("rm", "-rq", "charts/app/charts")
			landQuietly(s, nil)
			s.Mend(s.Chain().Is(1, "chart-changed"), "chart-changed")
			s.Chain().Is(0)
		})
	}
}

func TestAPostRendererIsNeverRun(t *testing.T) {
	s := scenario(t)
	runs := filepath.Join(s.Home, "runs")
	script := s.File("post.sh", "#!/bin/sh\necho ran >> "+runs+"\nsed 's/app:1.0/app:patched/'\n")
	lab.Must(t, os.Chmod(script, 0o700))
	s.Deploy(lab.Release(`postrender = { binary_path = "` + script + `" }`))
	lab.Must(t, os.Remove(runs))
	s.Chain().Is(0).Says("The post-renderer was not run")
	landQuietly(s, lab.Files{"charts/app/values.yaml": strings.Replace(lab.Testdata(t, "charts/app/values.yaml"), "replicas: 2", "replicas: 4", 1)})
	s.Chain().Is(1, "chart-changed").At("chart-changed", "spec.replicas")
	if _, err := os.Stat(runs); err == nil {
		t.Error("the post-renderer was run")
	}
	s.Deploy(lab.Release(""))
	s.Chain().Is(0).Omits("no object changes")
}

func TestAVersionThatWasPublishedAgain(t *testing.T) {
	for _, kind := range []string{"repository", "oci"} {
		t.Run(kind, func(t *testing.T) {
			s := scenario(t)
			shelf := filepath.Join(s.Home, "shelf")
			var handler http.Handler = standin.NewRegistry()
			if kind == "repository" {
				handler = http.FileServer(http.Dir(shelf))
			}
			server := httptest.NewServer(handler)
			t.Cleanup(server.Close)
			address, version := server.URL, "1.0.0"
			publish := func(files lab.Files) {
				lab.Write(t, s.Home, with(lab.Chart(t, "app", "source"), files))
				s.Exec("helm", "package", filepath.Join(s.Home, "source"), "-d", shelf)
				if s.Exec("helm", "repo", "index", shelf); kind == "oci" {
					address = strings.Replace(server.URL, "http:", "oci:", 1) + "/charts"
					s.Exec("helm", "push", filepath.Join(shelf, "app-"+version+".tgz"), address, "--plain-http")
				}
			}
			publish(nil)
			root := func(values string) lab.Files {
				return lab.Files{"infra/main.tf": strings.Replace(lab.Release("version = \"" + version + "\"\nrepository = \"" + address + "\"\n" + values)["infra/main.tf"], "../charts/app", "app", 1)}
			}
			s.Deploy(root(tolerated))
			s.Chain("--pull-charts=false").Is(0).Says("- manifest skipped: the chart is not in git, and --pull-charts is false")
			s.Chain().Is(0).Says("app 1.0.0 from 127.0.0.1", "renders to what Helm stored")

			publish(lab.Files{"source/templates/extra.yaml": configMap("extra", "  a: b")})
			s.Chain("--pull-charts=false").Is(0)
			s.Chain().Is(1, "chart-changed").Says("would create ConfigMap", "published again")

			version = "1.0.1"
			publish(lab.Files{"source/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.1}"})
			s.Deploy(root(tolerated))
			s.Chain().Is(0).Says("app 1.0.1 from 127.0.0.1", "renders to what Helm stored")

			s.Deploy(root(""))
			s.Chain().Is(1, "values-carried-over").At("render-differs", "spec.template.spec.tolerations")
			server.Close()
			s.Chain().Is(1, "values-carried-over").At("render-differs", "spec.template.spec.tolerations").Says("could not be pulled")
		})
	}
}

func TestADependencyThatIsNotVendored(t *testing.T) {
	s := scenario(t)
	shelf := filepath.Join(s.Home, "shelf")
	server := httptest.NewServer(http.FileServer(http.Dir(shelf)))
	t.Cleanup(server.Close)
	s.File("lib/templates/cm.yaml", configMap("lib", "  size: {{ .Values.size }}"))
	s.Exec("helm", "package", filepath.Dir(s.File("lib/Chart.yaml", "{apiVersion: v2, name: lib, version: 1.2.3}")), "-d", shelf)
	s.Exec("helm", "repo", "index", shelf)
	values := func(size string) lab.Files {
		return lab.Files{"charts/app/values.yaml": lab.Testdata(t, "charts/app/values.yaml") + "lib: {size: " + size + "}\n"}
	}
	s.Deploy(with(with(lab.Release("dependency_update = true"), values("small")), lab.Files{
		".gitignore":            "*.tfstate*\n.terraform*\n*.tgz\nChart.lock\n",
		"charts/app/Chart.yaml": `{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: lib, version: "1.x", repository: "` + server.URL + `"}]}`,
	}))
	s.Chain("--pull-charts=false").Is(0).Says("lib are not vendored")
	s.Chain().Is(0).Omits("not vendored")

	// A newer version in the range says nothing against what was deployed.
	s.File("lib/templates/more.yaml", configMap("more", "  a: b"))
	s.Exec("helm", "package", filepath.Join(s.Home, "lib"), "--version", "1.3.0", "-d", shelf)
	s.Exec("helm", "repo", "index", shelf)
	s.Chain().Is(0).Omits("not vendored")

	landQuietly(s, values("large"))
	s.Chain("--pull-charts=false").Is(1, "chart-changed").Says("values.yaml")
	s.Chain().Is(1, "chart-changed").At("chart-changed", "data.size")
}

func TestAChartBehindALinkAndAnAbsolutePath(t *testing.T) {
	s := scenario(t)
	lab.Write(t, s.Checkout, lab.Files{"shared/cm.yaml": configMap("linked", "  a: b"), "charts/app/templates/.keep": "\n"})
	lab.Must(t, os.Symlink("../../../shared/cm.yaml", filepath.Join(chartDir(s), "templates", "linked.yaml")))
	s.Deploy(lab.Files{"infra/main.tf": strings.Replace(lab.Release("")["infra/main.tf"], `"../charts/app"`, `abspath("${path.module}/../charts/app")`, 1)})
	s.Chain().Is(0, "outside-triggers").Says("shared/cm.yaml do not start a run", "charts/app at")
	landQuietly(s, lab.Files{"shared/cm.yaml": configMap("linked", "  a: c")})
	s.Chain().Is(1, "chart-changed", "outside-triggers").At("chart-changed", "data.a")
}
