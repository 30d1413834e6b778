//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

// releaseModule is a module that wraps one helm_release.
const releaseModule = `variable "name" {}
variable "namespace" {}
variable "repository" { default = "https://` + lab.ChartHost + `" }
variable "chart_version" { default = "1.0.0" }
variable "values" { default = [] }

resource "helm_release" "this" {
  name       = var.name
  namespace  = var.namespace
  repository = var.repository
  chart      = "app"
  version    = var.chart_version
  values     = var.values
  wait       = false
}
`

// appChart returns a version of the chart app, whose image has that tag.
func appChart(t *testing.T, version string) lab.Files {
	files := lab.Chart(t, "app", "app")
	files["app/Chart.yaml"] = "{apiVersion: v2, name: app, version: " + version + "}"
	files["app/values.yaml"] = strings.Replace(files["app/values.yaml"], "app:1.0", "app:"+version, 1)
	return files
}

// stateInCluster is a backend block that needs no flag, wherever rollcall runs.
func stateInCluster() lab.Files {
	return backendBlock("kubernetes", "    secret_suffix = \"root\"\n    namespace     = \"$NS\"")
}

// applyAfresh applies as a pipeline does, with the modules that a new init takes.
func applyAfresh(s *lab.Scenario) {
	s.Helper()
	s.Init("-upgrade")
	s.Terraform("apply")
	s.Settle()
}

// inFreshClone runs a command with no flags, in a directory of a shallow clone of a ref.
func inFreshClone(s *lab.Scenario, ref, dir, command string) (result lab.Result) {
	s.Helper()
	s.Clone(ref, func() {
		s.Dir = filepath.Join(s.Dir, dir)
		delete(s.Env, "KUBE_CONFIG_PATH") // that is the administrator's
		result = s.Start(command).Result()
	})
	return result
}

func verifyAfresh(s *lab.Scenario) lab.Result {
	s.Helper()
	return inFreshClone(s, "main", "infra", "verify")
}

// previewAfresh previews a pull request, and leaves the checkout at main.
func previewAfresh(s *lab.Scenario, dir string, files lab.Files) lab.Result {
	s.Helper()
	expanded := lab.Files{}
	for name, content := range files {
		expanded[name] = s.Expand(content)
	}
	pull := s.Propose(expanded)
	s.Withdraw()
	return inFreshClone(s, fmt.Sprintf("refs/pull/%d/head", pull.Number), dir, "preview")
}

func TestARootAsTeamsWriteIt(t *testing.T) {
	s := scenario(t)
	const ociHost, token = "oci.example.test", "canary-registry-token"
	s.Host(ociHost, standin.NewRegistry())
	s.Exec("helm", "push", s.File("app-1.0.0.tgz", string(lab.TarGz(t, appChart(t, "1.0.0")))), "oci://"+ociHost+"/charts")
	for _, version := range []string{"1.0.0", "1.1.0"} {
		s.PublishChart(with(appChart(t, version), lab.Files{
			"app/charts/cache/Chart.yaml":        "{apiVersion: v2, name: cache, version: 1.0.0}",
			"app/charts/cache/values.yaml":       "size: small",
			"app/charts/cache/templates/cm.yaml": configMap("cache", "  size: {{ .Values.size }}\n  release: v"+version),
		}))
	}
	wrapper := s.PublishToGit("modules", "v1.0.0", lab.Files{"release/main.tf": releaseModule})
	publishPlatform := func(version string, workers int) string {
		return s.PublishModule("platform", version, lab.Files{"main.tf": fmt.Sprintf(`variable "namespace" {}
variable "web_version" {}
variable "web_values_file" { default = null }

module "web" {
  source        = "git::%[1]s//release?ref=v1.0.0"
  name          = "web"
  namespace     = var.namespace
  chart_version = var.web_version
  values        = var.web_values_file == null ? [] : [file(var.web_values_file)]
}

module "worker" {
  source     = "git::%[1]s//release?ref=v1.0.0"
  name       = "worker"
  namespace  = var.namespace
  repository = "oci://%[2]s/charts"
  values     = [yamlencode({ replicas = %[3]d })]
}
`, wrapper, ociHost, workers)})
	}
	source := publishPlatform("1.0.0", 2)
	publishPlatform("1.1.0", 3)
	s.ModuleRegistry().Token, s.Env["TF_TOKEN_registry_example_test"] = token, token
	root := func(module, chart, more string) lab.Files {
		return lab.Files{"infra/main.tf": fmt.Sprintf(
			"module \"platform\" {\n source = %q\n version = %q\n namespace = \"$NS\"\n web_version = %q\n %s\n}\n", source, module, chart, more)}
	}
	const valuesFile = `web_values_file = "${path.root}/../values/web.yaml"`
	s.Land(with(with(root("1.0.0", "1.0.0", valuesFile), stateInCluster()), lab.Files{"values/web.yaml": "cache: {size: medium}\n"}))
	applyAfresh(s)
	verifyAfresh(s).Is(0).Says("state holds what", "in 2 releases").Omits(token, "could not be")
	var service *lab.Service
	withEnv(s, map[string]string{"KUBE_CONFIG_PATH": ""}, func() {
		service = s.StartService("poll: 1s\ntargets: [{name: prod, repo: $REPO, dir: infra, trustedHosts: [" + lab.GitHost + "]}]")
	})

	// merge previews a change and merges it. Until it is applied, verify and the service must fail.
	merge := func(files lab.Files, diff ...string) (preview lab.Result, commit string) {
		t.Helper()
		preview = previewAfresh(s, "infra", files).Says(diff...)
		commit = s.Land(files).Merged
		verifyAfresh(s).Is(1, "commit-not-applied").Says("not live").Says(diff[0]).Omits(token)
		service.Await("prod", verify.Fail, commit, "commit-not-applied")
		applyAfresh(s)
		return preview, commit
	}
	deploy := func(files lab.Files, diff ...string) {
		t.Helper()
		preview, commit := merge(files, diff...)
		preview.Is(0)
		verifyAfresh(s).Is(0).Says(": live", diff[0])
		service.Await("prod", verify.Pass, commit)
	}
	deploy(root("1.0.0", "1.1.0", valuesFile), "example.test/app:1.1.0", "data.release")
	deploy(root("1.1.0", "1.1.0", valuesFile), "spec.replicas", "Deployment/"+s.Namespace+"/worker")
	deploy(lab.Files{"values/web.yaml": "cache: {size: large}\n"}, "data.size", "large")

	preview, commit := merge(root("1.1.0", "1.1.0", ""), "cache")
	preview.Is(1, "values-carried-over")
	verifyAfresh(s).Is(1, "values-carried-over").At("render-differs", "data.size")
	service.Await("prod", verify.Fail, commit, "values-carried-over")

	// Without the token, the report says which one the registry needs.
	withEnv(s, map[string]string{"TF_TOKEN_registry_example_test": ""}, func() {
		verifyAfresh(s).Says("module.platform could not be fetched: "+lab.RegistryHost+" answered 401", "TF_TOKEN_registry_example_test")
	})
}

// moduleCall returns a root that makes the release app with a module.
func moduleCall(source, arguments string) lab.Files {
	return lab.Files{"infra/main.tf": fmt.Sprintf("module \"app\" {\n source = %q\n name = \"app\"\n namespace = \"$NS\"\n %s\n}\n", source, arguments)}
}

func TestALateApplyOfAnEarlierChartDoesNotProveALaterOne(t *testing.T) {
	s := scenario(t)
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		s.PublishChart(appChart(t, version))
	}
	source := s.PublishModule("release", "1.0.0", lab.Files{"main.tf": releaseModule})
	root := func(chart string) lab.Files {
		return moduleCall(source, "version = \"1.0.0\"\nchart_version = \""+chart+"\"")
	}
	s.Land(with(root("1.0.0"), stateInCluster()))
	applyAfresh(s)
	earlier := s.Land(root("1.1.0")).Merged
	s.Land(root("1.2.0"))
	lab.NextSecond()
	s.Git("checkout", "-q", earlier)
	applyAfresh(s)
	s.Git("checkout", "-q", "main")
	verifyAfresh(s).Is(1, "commit-not-applied").Says(`"example.test/app:1.1.0" → "example.test/app:1.2.0"`, "/app: not live", "State holds what "+earlier[:7])
}

func TestANewerReleaseOfAModuleInARange(t *testing.T) {
	s := scenario(t)
	s.PublishChart(appChart(t, "1.0.0"))
	module := func(replicas string) lab.Files {
		return lab.Files{"main.tf": strings.Replace(releaseModule, "values     = var.values", `values = concat(["replicas: `+replicas+`"], var.values)`, 1)}
	}
	source := s.PublishModule("release", "1.0.0", module("1"))
	root := func(image string) lab.Files {
		return moduleCall(source, "version = \"~> 1.0\"\nvalues = [\"image: example.test/app:"+image+"\"]")
	}
	s.Land(with(root("one"), stateInCluster()))
	applyAfresh(s)
	s.PublishModule("release", "1.1.0", module("3"))
	s.PublishModule("release", "2.0.0", module("5"))
	verifyAfresh(s).Is(0).Says("State agrees with version 1.0.0 of module.app", "will take 1.1.0").Omits("could not be compared")

	preview := previewAfresh(s, "infra", root("two")).Is(0).Says("will take 1.1.0").Report.Preview
	if own, others := preview.Changes[0].Objects[0].Fields, preview.Unapplied[0].Objects[0].Fields; len(own) != 1 ||
		own[0].After != "example.test/app:two" || len(others) != 1 || others[0].Path != "spec.replicas" {
		t.Errorf("the commit's own: %+v; the newer module's: %+v", own, others)
	}
	s.Land(root("two"))
	verifyAfresh(s).Is(1, "commit-not-applied").At("commit-not-applied", "image")
	applyAfresh(s)
	verifyAfresh(s).Is(0).Omits("State agrees with version")
}

func TestARunnerWithNoInternetKeepsPassing(t *testing.T) {
	s := scenario(t)
	s.PublishChart(appChart(t, "1.0.0"))
	s.PublishChart(appChart(t, "1.1.0"))
	source := s.PublishModule("release", "1.0.0", lab.Files{"main.tf": releaseModule})
	root := func(chart, values string) lab.Files {
		return moduleCall(source, fmt.Sprintf("version = \"1.0.0\"\nchart_version = %q\nvalues = [%q]", chart, values))
	}
	s.Deploy(root("1.0.0", "replicas: 1"))
	for _, host := range []string{lab.RegistryHost, lab.GitHost, lab.ChartHost} {
		s.Internet.Serve(host, nil)
	}
	// The state is where Terraform keeps it for a root with no backend block, and the module is as init left it.
	fromBackend(s).Is(0).Says("state holds what", "the chart could not be pulled, so Helm's copy of it was used", lab.ChartHost+" could not be read")
	preview := func(files lab.Files) lab.Result {
		s.Propose(lab.Files{"infra/main.tf": s.Expand(files["infra/main.tf"])})
		defer s.Withdraw()
		return s.Preview()
	}
	preview(root("1.0.0", "replicas: 2")).Is(0).Says("spec.replicas", "Helm's copy of the chart app 1.0.0 from "+lab.ChartHost+" was used")
	preview(root("1.1.0", "replicas: 1")).Is(2, "unreadable").Says("The chart app 1.1.0 from " + lab.ChartHost + " could not be pulled")
}

func TestABumpedDependencyThatTerraformDoesNotSee(t *testing.T) {
	s := scenario(t)
	s.PublishChart(appChart(t, "1.0.0"))
	s.PublishChart(appChart(t, "1.1.0"))
	wrapper := func(version string) lab.Files {
		return lab.Files{"charts/wrapper/Chart.yaml": `{apiVersion: v2, name: wrapper, version: 1.0.0,
 dependencies: [{name: app, version: ` + version + `, repository: "https://` + lab.ChartHost + `"}]}`}
	}
	release := lab.Release("dependency_update = true")
	release["infra/main.tf"] = strings.Replace(release["infra/main.tf"], "charts/app", "charts/wrapper", 1)
	s.Land(with(with(release, wrapper("1.0.0")), with(stateInCluster(), lab.Files{".gitignore": ".terraform*\ncharts/*/charts\nChart.lock\n"})))
	applyAfresh(s)
	verifyAfresh(s).Is(0).Says("renders to what Helm stored")

	previewAfresh(s, "infra", wrapper("1.1.0")).Is(1, "chart-changed").Says("example.test/app:1.1.0")
	s.Land(wrapper("1.1.0"))
	if out := s.Terraform("apply"); !strings.Contains(out, "0 changed") {
		t.Fatalf("Terraform saw the bump after all:\n%s", out)
	}
	verifyAfresh(s).Is(1, "chart-changed").At("chart-changed", "spec.template.spec.containers[name=app].image")
	s.Internet.Serve(lab.ChartHost, nil)
	verifyAfresh(s).Is(1, "chart-changed").Says("Chart.yaml")
}

func moduleWithChart(t *testing.T) lab.Files {
	return with(lab.Chart(t, "app", "chart"), lab.Files{"main.tf": `variable "name" {}
variable "namespace" {}
resource "helm_release" "this" {
  name      = var.name
  namespace = var.namespace
  chart     = "${path.module}/chart"
  wait      = false
}`})
}

func TestANewerReleaseOfAModuleThatHoldsItsChart(t *testing.T) {
	s := scenario(t)
	source := s.PublishModule("app", "1.0.0", moduleWithChart(t))
	s.Land(with(moduleCall(source, `version = "~> 1.0"`), stateInCluster()))
	applyAfresh(s)
	s.PublishModule("app", "2.0.0", lab.Files{"README.md": "The chart is the same."})
	s.PublishModule("app", "1.1.0", lab.Files{"chart/templates/more.yaml": configMap("more", "  a: b")})
	verifyAfresh(s).Is(0).Says("State agrees with version 1.0.0", "will take 1.1.0")
	s.PublishModule("app", "1.2.0", lab.Files{"chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.2.0}"})
	verifyAfresh(s).Is(0).Says("will take 1.2.0")

	// Version 2.0.0 has the deployed chart too, but nothing shows that it was ever applied.
	s.PublishModule("app", "2.1.0", lab.Files{"chart/Chart.yaml": "{apiVersion: v2, name: app, version: 2.1.0}"})
	s.Land(moduleCall(source, `version = "~> 2.0"`))
	verifyAfresh(s).Is(1, "wrong-chart-version")
	applyAfresh(s)
	verifyAfresh(s).Is(0)
}

func TestAChartInARemoteModule(t *testing.T) {
	s := scenario(t)
	source := "git::" + s.PublishToGit("app", "v1.0.0", moduleWithChart(t)) + "?ref="
	s.PublishToGit("app", "v1.1.0", lab.Files{"chart/templates/more.yaml": configMap("more", "  a: b")})
	s.PublishToGit("app", "v1.2.0", lab.Files{"chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.2.0}"})
	s.Land(with(moduleCall(source+"v1.0.0", ""), stateInCluster()))
	applyAfresh(s)
	verifyAfresh(s).Is(0).Says("renders to what Helm stored")

	// The chart's version stays, so Terraform sees nothing to do.
	previewAfresh(s, "infra", moduleCall(source+"v1.1.0", "")).Is(1, "chart-changed")
	s.Land(moduleCall(source+"v1.1.0", ""))
	applyAfresh(s)
	verifyAfresh(s).Is(1, "chart-changed").Says("would create ConfigMap")

	previewAfresh(s, "infra", moduleCall(source+"v1.2.0", "")).Is(0).Says("ConfigMap/" + s.Namespace + "/more added")
	s.Land(moduleCall(source+"v1.2.0", ""))
	applyAfresh(s)
	verifyAfresh(s).Is(0)
}

func TestFilesAsACheckoutHasThem(t *testing.T) {
	s := scenario(t)
	shared := s.PublishToGit("shared", "", with(lab.Chart(t, "app", "chart"), lab.Files{"values.yaml": "replicas: 1\n"}))
	s.Land(lab.Files{".gitattributes": "*.ps1 text eol=crlf\n"})
	s.Git("submodule", "add", "-q", shared, "vendor/shared")
	release := lab.Release(`values = [file("../vendor/shared/values.yaml"), yamlencode({ config = { script = file("start.ps1") } })]`)
	release["infra/main.tf"] = strings.Replace(release["infra/main.tf"], "../charts/app", "../vendor/shared/chart", 1)
	s.Land(with(with(release, stateInCluster()), lab.Files{"infra/start.ps1": "Write-Host one\nWrite-Host two\n"}))
	lab.Must(t, os.Remove(filepath.Join(s.Checkout, "infra", "start.ps1")))
	s.Git("checkout", "-q", "infra/start.ps1")
	applyAfresh(s)
	if script := s.Kubectl("get", "configmap/app", "-o", "jsonpath={.data.script}"); !strings.Contains(script, "one\r\n") {
		t.Fatalf("git did not check the script out with CRLF: %q", script)
	}
	verifyAfresh(s).Is(0).Says("vendor/shared/chart at", "renders to what Helm stored").Omits("could not be compared")

	s.PublishToGit("shared", "", lab.Files{"values.yaml": "replicas: 3\n"})
	s.Git("submodule", "update", "-q", "--remote")
	bump := s.GitHub.AddPull(standin.Pull{Files: []string{"vendor/shared"}})
	s.Gate("--pr", fmt.Sprint(bump.Number), "--github=false").Omits("Not affected", "changes no file")
	s.Land(lab.Files{})
	verifyAfresh(s).Is(1, "commit-not-applied").At("commit-not-applied", "replicas")

	// A checkout that has the submodule needs no download.
	s.Internet.Serve(lab.GitHost, nil)
	applyAfresh(s)
	fromBackend(s).Is(0).Says("spec.replicas").Omits("could not be")
	verifyAfresh(s).Says("of the submodule vendor/shared could not be fetched: " + lab.GitHost)
}

func TestAWarmCacheDownloadsNothingThatIsPinned(t *testing.T) {
	s := scenario(t)
	s.PublishChart(appChart(t, "1.0.0"))
	s.Deploy(moduleCall(s.PublishModule("release", "1.0.0", lab.Files{"main.tf": releaseModule}), `version = "1.0.0"`))
	cache := filepath.Join(s.Home, "cache")
	requests := func() []string {
		s.Internet.Requests()
		fromBackend(s, "--cache-dir", cache).Is(0).Says("renders to what Helm stored")
		return s.Internet.Requests()
	}
	cold := requests()
	if warm := requests(); !slices.Equal(warm, []string{lab.ChartHost + "/index.yaml"}) {
		t.Errorf("with a warm cache, it asked for %v", warm)
	}
	entries, err := filepath.Glob(filepath.Join(cache, "*"))
	lab.Must(t, err)
	for _, entry := range entries {
		lab.Must(t, os.Truncate(entry, 40))
	}
	if damaged := requests(); !maps.Equal(setOf(damaged), setOf(cold)) {
		t.Errorf("with a damaged cache, it asked for %v, and with none for %v", damaged, cold)
	}
}

func setOf(items []string) map[string]bool {
	set := map[string]bool{}
	for _, item := range items {
		set[item] = true
	}
	return set
}
