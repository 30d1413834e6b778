//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// fromState verifies against Terraform's own state file.
func fromState(s *lab.Scenario, args ...string) lab.Result {
	s.Helper()
	return s.Verify(append([]string{"--state", s.StateFile(), "--dir", "infra", "--timeout", "60s"}, args...)...)
}

// follow requires a finding whose remedy says something, carries that out, and requires a clean
// result. With no files to deploy, it runs the commands that the remedy prints.
func follow(s *lab.Scenario, code, says string, files lab.Files) {
	s.Helper()
	result := fromState(s)
	if found := result.Finding(code); !strings.Contains(found.Remedy, says) {
		s.Fatalf("the remedy of %s lacks %q:\n%s", code, says, result)
	}
	if files == nil {
		s.Mend(result.Omits("canary"), code)
	} else {
		s.Deploy(files)
	}
	fromState(s).Is(0)
}

func chartVersion(version string) lab.Files {
	return lab.Files{"charts/app/Chart.yaml": "{apiVersion: v2, name: app, version: " + version + "}"}
}

// withDefaultImage is the chart's values.yaml with another image.
func withDefaultImage(t *testing.T, tag string) string {
	return strings.Replace(lab.Testdata(t, "charts/app/values.yaml"), "app:1.0", "app:"+tag, 1)
}

// upgradeToOtherChart upgrades the release by hand to a copy of its chart that has another default image.
func upgradeToOtherChart(t *testing.T, s *lab.Scenario, name, version string) {
	lab.Write(t, s.Home, with(lab.Chart(t, "app", "other"), lab.Files{
		"other/values.yaml": withDefaultImage(t, "other"),
		"other/Chart.yaml":  fmt.Sprintf("{apiVersion: v2, name: %s, version: %s}", name, version),
	}))
	s.RunHelm("upgrade", "app", filepath.Join(s.Home, "other"))
}

// interrupt gives Helm's newest record the status that a killed helm would have left in it.
func interrupt(t *testing.T, s *lab.Scenario, status string) {
	name := s.Kubectl("get", "secret", "-l", "owner=helm,status=deployed", "-o", "name")
	packed, err := base64.StdEncoding.DecodeString(s.Kubectl("get", name, "-o", "go-template={{.data.release | base64decode}}"))
	lab.Must(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	lab.Must(t, err)
	var record map[string]any
	lab.Must(t, json.NewDecoder(unzipped).Decode(&record))
	record["info"].(map[string]any)["status"] = status
	plain, err := json.Marshal(record)
	lab.Must(t, err)
	s.Kubectl("patch", name, "-p", fmt.Sprintf(`{"metadata": {"labels": {"status": %q}}, "stringData": {"release": %q}}`,
		status, base64.StdEncoding.EncodeToString(plain)))
}

func failToApply(s *lab.Scenario, files lab.Files) {
	s.Helper()
	s.Land(files)
	if s.Apply() == nil {
		s.Fatalf("the apply succeeded")
	}
}

func replicas(n int) string { return fmt.Sprintf("values = [\"replicas: %d\"]\n", n) }

func TestRemediesAfterHelmWasInterrupted(t *testing.T) {
	s := scenario(t)
	const impatient = "timeout = 1\n"
	s.Deploy(lab.Release(impatient + replicas(1)))
	interrupt(t, s, "pending-install")
	follow(s, "release-stuck", "helm uninstall", nil)

	s.Deploy(lab.Release(impatient + replicas(2)))
	s.RunHelm("rollback", "app", "1")
	interrupt(t, s, "pending-rollback")
	follow(s, "release-stuck", "helm rollback app 2", nil)

	interrupt(t, s, "uninstalling")
	follow(s, "release-stuck", "helm uninstall", nil)

	s.RunHelm("uninstall", "app", "--keep-history")
	follow(s, "release-missing", "helm uninstall", nil)
}

func TestRemediesAfterAFailure(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(replicas(1)))
	failToApply(s, lab.Release(replicas(-1)))
	follow(s, "release-failed", "Fix the cause", lab.Release(replicas(2)))

	if _, err := s.TryHelm("upgrade", "app", chartDir(s), "--set", "replicas=-1"); err == nil {
		t.Fatal("the upgrade succeeded")
	}
	follow(s, "release-failed", "helm rollback", nil)

	failToApply(s, lab.Release("atomic = true\n"+replicas(-1)))
	follow(s, "upgrade-reverted", "Fix the cause", lab.Release(replicas(1)))
}

func TestRemediesWhenAPlanShowsNothing(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release("version = \"1.0.0\"\n" + replicas(1)))
	upgradeToOtherChart(t, s, "other", "1.0.0")
	follow(s, "wrong-chart-version", "helm rollback", nil)

	s.Land(lab.Files{"charts/app/values.yaml": withDefaultImage(t, "2.0")})
	follow(s, "chart-changed", "Raise the version in Chart.yaml, and in the resource's version",
		with(lab.Release("version = \"1.0.1\"\n"+replicas(1)), chartVersion("1.0.1")))

	// With Terraform's revision pruned, there is nothing to roll back to.
	loseHistory := func() {
		s.RunHelm("upgrade", "app", chartDir(s), "--set", "replicas=3")
		s.Kubectl("delete", "secret", "-l", "owner=helm,status=superseded")
	}
	loseHistory()
	follow(s, "upgraded-by-hand", "Set reset_values = true", lab.Release("reset_values = true\n"+replicas(1)))
	loseHistory()
	follow(s, "upgraded-by-hand", "Change any value", lab.Release("reset_values = true\n"+replicas(2)))
}

func TestRemediesWithReuseValues(t *testing.T) {
	s := scenario(t)
	const reuse, reset = "reuse_values = true\n", "reset_values = true\n"
	s.Deploy(lab.Release(reuse + replicas(1)))
	upgradeToOtherChart(t, s, "app", "2.0.0")
	follow(s, "wrong-chart-version", "helm rollback", nil)

	// A new version is deployed with the old default image.
	s.Deploy(with(chartVersion("1.0.1"), lab.Files{"charts/app/values.yaml": withDefaultImage(t, "2.0")}))
	follow(s, "chart-changed", "Replace it with reset_values = true", lab.Release(reset+replicas(1)))

	s.Deploy(lab.Release(reuse + `values = ["replicas: 1\nnothing: null\nenv: {A: b}"]`))
	fromState(s).Is(0)

	// Helm drops this null, and the value comes back as one of the old chart's defaults.
	const removed = `values = ["replicas: 1\nnothing: null\nenv: {A: null}"]`
	s.Deploy(lab.Release(reuse + removed))
	follow(s, "render-differs", "Replace it with reset_values = true", lab.Release(reset+removed))

	s.Deploy(lab.Release(reuse + replicas(1)))
	s.Land(with(chartVersion("1.0.2"), lab.Files{"charts/app/values.yaml": withDefaultImage(t, "3.0")}))
	follow(s, "wrong-chart-version", "Replace it with reset_values = true", lab.Release(reset+replicas(1)))
}

func TestRemediesWithWriteOnlyValues(t *testing.T) {
	s := scenario(t)
	root := func(revision, replicas int) lab.Files {
		return lab.Release(fmt.Sprintf(`values = ["replicas: %d\nenv: {PIN: placeholder}"]
set_wo = [{ name = "env.PIN", value = "canary-pin" }, { name = "secret.KEY", value = "canary-key" }]
set_wo_revision = %d`, replicas, revision))
	}
	s.Deploy(root(1, 1))
	fromState(s).Is(0).Says("Helm has each of them")

	s.Deploy(root(1, 2))
	fromState(s).Is(1, "write-only-dropped").At("write-only-dropped", "env.PIN", "secret.KEY").Omits("canary")
	follow(s, "write-only-dropped", "Raise set_wo_revision", root(2, 2))

	upgradeToOtherChart(t, s, "app", "2.0.0")
	follow(s, "wrong-chart-version", "helm rollback", nil)

	s.Land(lab.Files{"charts/app/values.yaml": withDefaultImage(t, "2.0")})
	follow(s, "chart-changed", "Raise set_wo_revision in the same change", with(root(3, 2), chartVersion("1.0.1")))

	s.Kubectl("set", "env", "deployment/app", "PIN=other")
	fromState(s).Is(1, "field-changed").Omits("canary")
}

func TestRemediesWithOnlyWriteOnlyValues(t *testing.T) {
	s := scenario(t)
	const pin = `set_wo = [{ name = "env.PIN", value = "canary-pin" }]` + "\n"
	s.Deploy(lab.Release(pin + tolerated))
	follow(s, "write-only-dropped", "set_wo_revision = 1", lab.Release(pin+"set_wo_revision = 1\n"+tolerated))

	// With no other value, Helm carries over all the previous ones.
	s.Deploy(lab.Release(pin + "set_wo_revision = 1"))
	follow(s, "values-carried-over", "Raise set_wo_revision", lab.Release(pin+"set_wo_revision = 2\nreset_values = true"))
}

func TestRemediesWhenStateIsNotWhatHelmHas(t *testing.T) {
	s := scenario(t)
	setState := func(state string) { lab.Write(t, s.Checkout, lab.Files{"infra/terraform.tfstate": state}) }
	s.Deploy(lab.Release(replicas(1)))
	older := string(s.State())
	s.Deploy(lab.Release(replicas(2)))
	setState(older)
	follow(s, "values-differ", "this state does not record", lab.Release(replicas(2)))

	s.Land(lab.Release(replicas(3)))
	setState(strings.Replace(string(s.State()), "replicas: 2", "replicas: 3", 1))
	follow(s, "values-differ", "Set reset_values = true", lab.Release("reset_values = true\n"+replicas(3)))
}

func TestTheIncidentInAnImportedRelease(t *testing.T) {
	for name, before := range map[string][]string{"Install complete": nil, "Rollback to 1": {"rollback", "app", "1"}} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t)
			s.Land(with(lab.Release(tolerated), lab.Files{
				"infra/import.tf": "import {\n to = helm_release.app\n id = \"$NS/app\"\n}\n",
			}))
			s.RunHelm("install", "app", chartDir(s), "--set-json", `tolerations=[{"key":"CriticalAddonsOnly","operator":"Exists"}]`)
			if before != nil {
				s.RunHelm(before...)
			}
			lab.Must(t, s.Apply())
			fromState(s).Is(0)
			s.Deploy(lab.Release("values = []"))
			if history := s.RunHelm("history", "app", "--max", "1"); !strings.Contains(history, name) {
				t.Errorf("the provider did not repeat the description:\n%s", history)
			}
			fromState(s).Is(1, "values-carried-over").Omits("started or replaced")
			follow(s, "values-carried-over", "reset_values = true", lab.Release("values = []\nreset_values = true"))
		})
	}
}

func TestTwoResourcesThatMakeOneRelease(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(replicas(1)))
	second := lab.Release("upgrade_install = true\n" + replicas(2))["infra/main.tf"]
	s.Deploy(lab.Files{"infra/copy.tf": strings.Replace(second, `"app" {`, `"copy" {`, 1)})
	result := fromState(s).Is(1, "release-collision").Says("helm_release.app and helm_release.copy")
	s.Mend(result, "release-collision")
	s.Deploy(lab.Files{"infra/main.tf": ""})
	fromState(s).Is(0)
	if left := strings.Fields(s.RunHelm("list", "-q")); !slices.Equal(left, []string{"app"}) {
		t.Errorf("Helm has the releases %v", left)
	}
}
