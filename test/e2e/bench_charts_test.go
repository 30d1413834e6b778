//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// chartRoot is one Terraform root with a release of each chart, in a namespace of the chart's name.
type chartRoot struct {
	*lab.Scenario
	names []string
}

// installCharts deploys the charts in dir beside the lab's own, and then a commit that scales that one.
func installCharts(s *lab.Scenario, dir string) chartRoot {
	root := chartRoot{Scenario: s}
	found, _ := filepath.Glob(filepath.Join(dir, "*", "Chart.yaml"))
	if len(found) == 0 {
		s.Fatalf("%s holds no chart", dir)
	}
	files := lab.Release(`values = ["replicas: 1"]`)
	for _, file := range found {
		chart := filepath.Dir(file)
		name := filepath.Base(chart)
		root.names = append(root.names, name)
		lab.Must(s, os.CopyFS(filepath.Join(s.Checkout, "charts", "real", name), os.DirFS(chart)))
		values, _ := os.ReadFile(chart + ".yaml") // most charts need none
		files["infra/values/"+name+".yaml"] = string(values) + "\n"
		files["infra/"+name+"-release.tf"] = fmt.Sprintf(`resource "helm_release" %[1]q {
  name      = %[1]q
  namespace = %[1]q
  chart     = "../charts/real/%[1]s"
  values    = [file("${path.module}/values/%[1]s.yaml")]
  wait      = false

  create_namespace           = true
  disable_openapi_validation = true
}
`, name)
	}
	s.Land(files)
	// One at a time, since a chart may ask whether another's CRDs are there.
	lab.Must(s, s.Apply("-parallelism=1"))
	s.Deploy(lab.Release(`values = ["replicas: 2"]`))
	s.Git("repack", "-adq") // as in a fresh clone
	for _, name := range root.names {
		lab.Must(s, lab.Eventually(func() error { return s.Cluster.Settled(name) }))
		lab.Must(s, s.Cluster.GiveAddresses(name))
	}
	// No container runs in the lab, so a chart's own API never becomes available.
	rule := "ignore: [{object: APIService/*, code: object-not-ready, reason: nothing serves it}]"
	s.Env["ROLLCALL_CONFIG"] = s.File("charts.yaml", rule)
	return root
}

// template renders each chart once with Helm, and returns the CPU time that took.
func (r chartRoot) template() (cpu time.Duration) {
	for _, name := range r.names {
		helm := r.Command(r.Path(r.Helm), "template", name, "charts/real/"+name, "-n", name, "-f", "infra/values/"+name+".yaml")
		var stderr strings.Builder
		helm.Stderr = &stderr
		if err := helm.Run(); err != nil {
			r.Fatalf("helm template %s: %v\n%s", name, err, stderr.String())
		}
		cpu += helm.ProcessState.UserTime() + helm.ProcessState.SystemTime()
	}
	return cpu
}

func ownCluster(b *testing.B) *lab.Scenario {
	own, err := lab.StartControlPlane("bench")
	lab.Must(b, err)
	b.Cleanup(own.Stop)
	return lab.NewScenario(b, own)
}

// BenchmarkCharts verifies the whole chain for the charts in $CHARTS, beside rendering each once.
func BenchmarkCharts(b *testing.B) {
	dir := os.Getenv("CHARTS")
	if dir == "" {
		b.Skip("CHARTS names no folder of charts")
	}
	root := installCharts(ownCluster(b), dir)
	b.Run("rollcall", func(b *testing.B) { measure(b, root.World, root.Cluster, "--workspace", standin.Workspace) })
	b.Run("helm template", func(b *testing.B) {
		var cpu time.Duration
		for b.Loop() {
			cpu += root.template()
		}
		b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	})
}

// largeCRDs renders 20 definitions of 1 MB each, with two versions of 2,000 fields.
const largeCRDs = `{{- range $n := until 20 }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: large{{ $n }}s.bench.example.test
spec:
  group: bench.example.test
  scope: Namespaced
  names:
    kind: Large{{ $n }}
    plural: large{{ $n }}s
  versions:
  {{- range $version := list "v1" "v2" }}
  - name: {{ $version }}
    served: true
    storage: {{ eq $version "v1" }}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          {{- range $section := until 50 }}
          section{{ $section }}:
            type: object
            properties:
              {{- range $field := until 40 }}
              field{{ $field }}:
                description: |-
                  Field {{ $field }} of section {{ $section }} says how the controller treats the pods that it makes.
                  It is optional, and cannot be changed once it has been set.
                type: string
              {{- end }}
          {{- end }}
  {{- end }}
{{- end }}
`

func editLargeCRD(s *lab.Scenario) {
	const field = "/spec/versions/1/schema/openAPIV3Schema/properties/section7/properties/field7/type"
	s.Kubectl(patch("crd/large7s.bench.example.test", `[{"op":"replace","path":"`+field+`","value":"integer"}]`)...)
}

// BenchmarkLargeCRDs verifies a release of 20 MB, as it was installed and with one field edited by hand.
func BenchmarkLargeCRDs(b *testing.B) {
	s := ownCluster(b)
	s.Deploy(with(lab.Release("disable_openapi_validation = true"), lab.Files{"charts/app/templates/crds.yaml": largeCRDs}))
	s.AwaitCRDs("crd", "--all")
	b.Run("healthy", func(b *testing.B) { measure(b, s.World, s.Cluster, "--workspace", standin.Workspace) })
	editLargeCRD(s)
	b.Run("one field edited", func(b *testing.B) {
		var cpu time.Duration
		for b.Loop() {
			running := s.Start("verify", "--workspace", standin.Workspace)
			running.Result().Is(1, "field-changed")
			cpu += running.ProcessState.UserTime() + running.ProcessState.SystemTime()
		}
		b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	})
}
