//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// The pods of the release "neighbour" take their environment from the ConfigMap of the release "app". Its chart has a
// template that is a symbolic link.
const (
	neighbourRelease = `resource "helm_release" "neighbour" {
  name       = "neighbour"
  namespace  = "$NS"
  chart      = "../charts/neighbour"
  wait       = false
  depends_on = [helm_release.app]
}
`
	neighbourPods = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: neighbour}, spec: {selector: {matchLabels: {app: neighbour}},
 template: {metadata: {labels: {app: neighbour}},
  spec: {containers: [{name: app, image: "example.test/app:1.0", envFrom: [{configMapRef: {name: app}}]}]}}}}
`
)

func TestAPreviewReadsOtherReleasesOnlyIfTheyMatter(t *testing.T) {
	o := oracle{Scenario: scenario(t)}
	templates := filepath.Join(o.Checkout, "charts", "neighbour", "templates")
	lab.Must(t, os.MkdirAll(templates, 0o750))
	lab.Must(t, os.Symlink("../../linked.yaml", filepath.Join(templates, "linked.yaml")))
	o.Deploy(with(withValues("{config: {level: info}, secret: {k: v}}"), lab.Files{
		"infra/neighbour.tf":                   neighbourRelease,
		"charts/neighbour/Chart.yaml":          "{apiVersion: v2, name: neighbour, version: 1.0.0}",
		"charts/neighbour/templates/pods.yaml": neighbourPods,
		"charts/linked.yaml":                   configMap("linked", "  a: b"),
	}))
	kubeconfig, meter := o.Metered("")
	o.more = []string{"--kubeconfig", kubeconfig}
	preview := func(files lab.Files) lab.Result {
		defer o.Withdraw()
		return o.preview(files)
	}
	readNeighboursObjects := func() bool {
		return slices.ContainsFunc(meter.Take().URIs, func(uri string) bool {
			return strings.Contains(uri, "neighbour") && !strings.Contains(uri, "superseded")
		})
	}
	scaled := withValues("{config: {level: info}, secret: {k: v}, replicas: 3}")

	preview(scaled).Is(0).Says("spec.replicas").Omits("neighbour")
	if readNeighboursObjects() {
		t.Error("a preview that scales one release read the other")
	}
	preview(withValues("{config: {level: info}, secret: {k: other}}")).Is(0, "pods-not-restarted").Omits("neighbour")
	if readNeighboursObjects() {
		t.Error("a preview that changes a Secret read a release that does not use it")
	}
	preview(withValues("{config: {level: debug}, secret: {k: v}}")).Is(0, "pods-not-restarted").Says("Deployment/" + o.Namespace + "/neighbour reads it")
	if !readNeighboursObjects() {
		t.Error("the meter does not show that the other release was read")
	}

	preview(lab.Files{"charts/linked.yaml": configMap("linked", "  a: c")}).Is(1, "chart-changed").Says("linked.yaml")

	// An apply also makes up for a release that is gone, and for a chart whose new version was merged and not applied.
	o.Land(lab.Files{
		"charts/neighbour/Chart.yaml": "{apiVersion: v2, name: neighbour, version: 1.0.1}", "charts/linked.yaml": configMap("linked", "  a: merged"),
	})
	preview(scaled).Is(0).Says("merged")
	o.RunHelm("uninstall", "neighbour")
	preview(scaled).Is(0).Says("Deployment/" + o.Namespace + "/neighbour added")
}

func TestAPreviewFindsWhatOnlyStateOrAnotherReleaseShows(t *testing.T) {
	const cronJob = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: neighbour}, spec: {schedule: "0 0 1 1 *", suspend: true,
 jobTemplate: {spec: {template: {spec: {restartPolicy: Never,
  containers: [{name: app, image: "example.test/app:1.0", envFrom: [{secretRef: {name: app}}]}]}}}}}}
`
	o := oracle{Scenario: scenario(t)}
	// Only the apply is given the chart's path.
	o.Land(with(withValues("{secret: {k: v}}"), lab.Files{
		"infra/neighbour.tf":                   strings.Replace(neighbourRelease, `"../charts/neighbour"`, "var.chart", 1) + `variable "chart" {}`,
		"charts/neighbour/Chart.yaml":          "{apiVersion: v2, name: neighbour, version: 1.0.0}",
		"charts/neighbour/templates/cron.yaml": cronJob,
	}))
	lab.Must(t, o.Apply("-var", "chart=../charts/neighbour"))
	o.Settle()

	o.preview(lab.Files{"charts/neighbour/templates/more.yaml": configMap("more", "  a: b")}).Is(1, "chart-changed")
	o.Withdraw()
	o.preview(withValues("{secret: {}}")).Is(0, "config-deleted").Says("CronJob/" + o.Namespace + "/neighbour")
}
