//go:build e2e && linux

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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
	s.Chain().Is(0) // this waits for any minReadySeconds
	return root
}

// cpuOf returns the CPU time of a process that has ended, with that of its children.
func cpuOf(command *exec.Cmd) time.Duration {
	return command.ProcessState.UserTime() + command.ProcessState.SystemTime()
}

// timeProgram runs a program that must succeed, and returns its CPU time.
func (r chartRoot) timeProgram(program lab.Program, args ...string) time.Duration {
	command := r.Command(r.Path(program), args...)
	var stderr strings.Builder
	command.Stderr = &stderr
	if err := command.Run(); err != nil {
		r.Fatalf("%s: %v\n%s", command, err, stderr.String())
	}
	return cpuOf(command)
}

// timeHelm returns the CPU time of rendering one chart with Helm.
func (r chartRoot) timeHelm(name string) time.Duration {
	return r.timeProgram(r.Helm, "template", name, "charts/real/"+name, "-n", name, "-f", "infra/values/"+name+".yaml",
		"--kube-version", "1.34.0")
}

// timeRollcall runs a command that must pass, and returns its CPU time. A preview may also find that a chart's schema refuses
// the value of proposeAnnotation.
func (r chartRoot) timeRollcall(args ...string) time.Duration {
	running := r.Start(append(args, "--workspace", standin.Workspace)...)
	if result := running.Result(); !strings.Contains(result.Stdout, "'podAnnotations' not allowed") && result.Exit != 0 {
		r.Fatalf("rollcall ended with %d:\n%s", result.Exit, result)
	}
	return cpuOf(running.Cmd)
}

// proposeAnnotation opens a pull request that annotates the pods of one chart, and returns its commit. Nearly every chart has
// that value.
func (r chartRoot) proposeAnnotation(name string) string {
	defer r.Withdraw()
	file := "infra/values/" + name + ".yaml"
	values, err := os.ReadFile(filepath.Join(r.Checkout, file))
	lab.Must(r, err)
	return r.Propose(lab.Files{file: string(values) + "podAnnotations: {team: payments}\n"}).Head
}

// compareEach times some work for each chart beside one helm template of it. It reports the ratio of the sums, and the
// median and the worst ratio.
func (r chartRoot) compareEach(b *testing.B, work func(name string) time.Duration) {
	ours, helms := map[string]time.Duration{}, map[string]time.Duration{}
	for b.Loop() {
		for _, name := range r.names {
			ours[name] += work(name)
			helms[name] += r.timeHelm(name)
		}
	}
	ratio := func(name string) float64 { return ours[name].Seconds() / helms[name].Seconds() }
	names := slices.SortedFunc(slices.Values(r.names), func(a, b string) int { return cmp.Compare(ratio(b), ratio(a)) })
	var table strings.Builder
	var oursInAll, helmInAll time.Duration
	for _, name := range names {
		oursInAll, helmInAll = oursInAll+ours[name], helmInAll+helms[name]
		fmt.Fprintf(&table, "%s %.1f (%d ms); ", name, ratio(name), ours[name].Milliseconds()/int64(b.N))
	}
	b.Log(table.String())
	b.ReportMetric(oursInAll.Seconds()/helmInAll.Seconds(), "x-helm")
	b.ReportMetric(ratio(names[0]), "worst-x-helm")
	b.ReportMetric(ratio(names[len(names)/2]), "median-x-helm")
}

func ownCluster(b *testing.B) *lab.Scenario {
	own, err := lab.StartControlPlane("bench")
	lab.Must(b, err)
	b.Cleanup(own.Stop)
	return lab.NewScenario(b, own)
}

// BenchmarkCharts compares the CPU time of rollcall on the charts in $CHARTS with that of rendering each chart once.
// The two take turns, so that a machine whose speed varies slows both alike.
func BenchmarkCharts(b *testing.B) {
	dir := os.Getenv("CHARTS")
	if dir == "" {
		b.Skip("CHARTS names no folder of charts")
	}
	root := installCharts(ownCluster(b), dir)
	b.Run("verify all", func(b *testing.B) {
		var ours, helm, plan time.Duration
		for b.Loop() {
			ours += root.timeRollcall("verify")
			for _, name := range root.names {
				helm += root.timeHelm(name)
			}
			root.AsAdmin(func() { plan += root.timeProgram(root.Engine, "-chdir=infra", "plan") })
		}
		b.ReportMetric(ours.Seconds()/float64(b.N), "cpu-s/op")
		b.ReportMetric(helm.Seconds()/float64(b.N), "helm-cpu-s/op")
		b.ReportMetric(plan.Seconds()/float64(b.N), "plan-cpu-s/op")
		b.ReportMetric(ours.Seconds()/helm.Seconds(), "x-helm")
	})
	b.Run("verify one", func(b *testing.B) {
		root.compareEach(b, func(name string) time.Duration { return root.timeRollcall("verify", "--release", name+"/"+name) })
	})
	commits := map[string]string{}
	for _, name := range root.names {
		commits[name] = root.proposeAnnotation(name)
	}
	b.Run("preview one", func(b *testing.B) {
		root.compareEach(b, func(name string) time.Duration {
			return root.timeRollcall("preview", "--dir", "infra", "--commit", commits[name])
		})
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
			cpu += cpuOf(running.Cmd)
		}
		b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	})
}
