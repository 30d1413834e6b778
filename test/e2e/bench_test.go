//go:build e2e && linux

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

const fleetNamespaces = 10

// fleetLists are the ten kinds that make up a release of the chart fleet.
var fleetLists = []string{
	"/apis/apps/v1/%s/deployments", "/api/v1/%s/services", "/api/v1/%s/configmaps", "/api/v1/%s/secrets", "/api/v1/%s/serviceaccounts",
	"/apis/rbac.authorization.k8s.io/v1/%s/roles", "/apis/rbac.authorization.k8s.io/v1/%s/rolebindings", "/apis/policy/v1/%s/poddisruptionbudgets",
	"/apis/networking.k8s.io/v1/%s/networkpolicies", "/apis/networking.k8s.io/v1/%s/ingresses",
}

// fleet is releases of 12 objects each, spread over 10 namespaces, installed by Terraform.
type fleet struct {
	*lab.Scenario
	size int
}

func namespaceOf(release int) string { return fmt.Sprint("fleet-", release%fleetNamespaces) }

func (f *fleet) grow(size int) {
	f.size = size
	f.Land(with(lab.Chart(f, "fleet", "charts/fleet"), lab.Files{"infra/main.tf": fmt.Sprintf(`resource "helm_release" "app" {
  count     = %d
  name      = "app-${count.index}"
  namespace = "fleet-${count.index %% %d}"
  chart     = "../charts/fleet"
  wait      = false
  values    = ["team: t${count.index}"]

  disable_openapi_validation = true
}
`, size, fleetNamespaces)}))
	lab.Must(f, f.Apply())
	for i := range fleetNamespaces {
		lab.Must(f, lab.Eventually(func() error { return f.Cluster.Settled(namespaceOf(i)) }))
		lab.Must(f, f.Cluster.GiveAddresses(namespaceOf(i)))
	}
}

// loop is what people run today. The server-side diff needs the right to patch.
func (f *fleet) loop() time.Duration {
	var script strings.Builder
	for i := range f.size {
		fmt.Fprintf(&script, "helm get manifest app-%[1]d -n %[2]s | kubectl diff --server-side --force-conflicts -n %[2]s -f - || test $? = 1\nkubectl rollout status deployment/app-%[1]d -n %[2]s\n", i, namespaceOf(i))
	}
	start := time.Now()
	f.AsAdmin(func() { f.Exec("sh", "-e", f.File("loop.sh", script.String())) })
	return time.Since(start)
}

// download fetches the same objects with 100 parallel lists, and does nothing with them.
func (f *fleet) download(b *testing.B) {
	config, err := clientcmd.BuildConfigFromFlags("", f.Cluster.Reader)
	lab.Must(b, err)
	client, err := rest.HTTPClientFor(config)
	lab.Must(b, err)
	var requests sync.WaitGroup
	for i := range fleetNamespaces {
		for _, list := range fleetLists {
			requests.Go(func() {
				address := config.Host + fmt.Sprintf(list, "namespaces/"+namespaceOf(i)) + "?labelSelector=app.kubernetes.io/managed-by%3DHelm"
				req, _ := http.NewRequestWithContext(context.Background(), http.MethodGet, address, nil)
				resp, err := client.Do(req)
				if err != nil || resp.StatusCode != http.StatusOK {
					b.Errorf("%s: %v, %v", list, resp, err)
					return
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				_ = resp.Body.Close()
			})
		}
	}
	requests.Wait()
}

// measure times rollcall as a whole process, and reports its peak memory, CPU time and requests.
func measure(b *testing.B, w *lab.World, c *lab.ControlPlane, args ...string) {
	var peak int64
	var cpu time.Duration
	w.Verify(args...).Is(0) // this also builds the binary
	requests := func() int {
		events, _ := c.ReaderRequests() // there is no log until the first request
		return len(events)
	}
	before := requests()
	for b.Loop() {
		running := w.Start(append([]string{"verify"}, args...)...)
		running.Result().Is(0)
		usage := running.ProcessState.SysUsage().(*syscall.Rusage)
		peak, cpu = max(peak, usage.Maxrss), cpu+running.ProcessState.UserTime()+running.ProcessState.SystemTime()
	}
	b.ReportMetric(float64(peak)/1024, "peak-MB")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(requests()-before)/float64(b.N), "requests/op")
}

func newFleet(b *testing.B) *fleet {
	own, err := lab.StartControlPlane("fleet")
	lab.Must(b, err)
	b.Cleanup(own.Stop)
	f := &fleet{Scenario: lab.NewScenario(b, own)}
	for i := range fleetNamespaces {
		f.Objects("{apiVersion: v1, kind: Namespace, metadata: {name: " + namespaceOf(i) + "}}")
	}
	return f
}

func (f *fleet) verify(b *testing.B) {
	measure(b, f.World, f.Cluster, "--state", f.StateFile(), "--dir", "infra")
}

func BenchmarkFleet(b *testing.B) {
	f := newFleet(b)
	for _, size := range []int{50, 500} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			f.grow(size)
			b.Run("rollcall", f.verify)
			b.Run("download", func(b *testing.B) {
				for b.Loop() {
					f.download(b)
				}
			})
			// One run of the loop is slow enough.
			took := sync.OnceValue(f.loop)
			b.Run("loop", func(b *testing.B) { b.ReportMetric(float64(took()), "ns/op") })
		})
	}
}

// BenchmarkNoise adds to the fleet of 50 what should not set the cost.
func BenchmarkNoise(b *testing.B) {
	f := newFleet(b)
	f.grow(50)
	b.Run("quiet", f.verify)

	for i := range f.size {
		record := fmt.Sprintf("secret/sh.helm.release.v1.app-%d.v1", i)
		data := f.Kubectl("get", record, "-n", namespaceOf(i), "-o", "jsonpath={.data.release}")
		var copies strings.Builder
		for revision := 2; revision <= 100; revision++ {
			fmt.Fprintf(&copies, "---\n{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, data: {release: %s}, metadata: {name: sh.helm.release.v1.app-%d.v%d,"+
				" labels: {owner: helm, name: app-%[2]d, version: '%[3]d', status: superseded}}}\n", data, i, revision)
		}
		lab.Must(b, f.Cluster.Apply(namespaceOf(i), copies.String()))
	}
	b.Run("100 revisions each", f.verify)
	for i := range fleetNamespaces {
		f.Exec("kubectl", "--kubeconfig", f.Cluster.Admin, "delete", "--raw", "/api/v1/namespaces/"+namespaceOf(i)+"/secrets?labelSelector=status%3Dsuperseded")
	}

	var fill sync.WaitGroup
	for i := range fleetNamespaces {
		fill.Go(func() {
			var others strings.Builder
			for n := range 500 {
				fmt.Fprintf(&others, "---\n{apiVersion: v1, kind: Secret, metadata: {name: other-%[1]d}, stringData: {a: %[2]s}}\n"+
					"---\n{apiVersion: v1, kind: Pod, metadata: {name: other-%[1]d, labels: {app: other}}, spec: {schedulerName: none, containers: [{name: a, image: a}]}}\n", n, strings.Repeat("x", 1000))
			}
			if err := f.Cluster.Apply(namespaceOf(i), others.String()); err != nil {
				b.Error(err)
			}
		})
	}
	fill.Wait()
	b.Run("10000 other pods and Secrets", f.verify)
}

// BenchmarkWait measures from the last pod becoming ready to rollcall's exit.
func BenchmarkWait(b *testing.B) {
	f := newFleet(b)
	f.grow(50)
	var lags []time.Duration
	for b.Loop() {
		f.Kubectl("cordon", "worker-1", "worker-2")
		f.Kubectl("delete", "pods", "-n", namespaceOf(0), "-l", "app.kubernetes.io/instance=app-0")
		running := f.Start("verify", "--state", f.StateFile(), "--dir", "infra", "--timeout", "1m")
		time.Sleep(2*time.Second + time.Duration(len(lags))*200*time.Millisecond)
		uncordoned := time.Now()
		f.Kubectl("uncordon", "worker-1", "worker-2")
		running.Result().Is(0)
		lags = append(lags, time.Since(uncordoned))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slices.Max(lags).Seconds(), "worst-s-after-uncordon")
}

// BenchmarkHistory verifies the commit three before the tip, with no checkout to borrow from.
func BenchmarkHistory(b *testing.B) {
	for _, commits := range []int{10, 50_000} {
		b.Run(fmt.Sprint(commits), func(b *testing.B) {
			w := lab.NewWorld(b)
			w.Replay("incident-3-cured")
			importer := w.Command("git", "--git-dir", w.Origin, "fast-import", "--quiet")
			pipe, err := importer.StdinPipe()
			lab.Must(b, err)
			lab.Must(b, importer.Start())
			stream := bufio.NewWriter(pipe)
			for i := range commits {
				from := ""
				if i == 0 {
					from = "from refs/heads/main^0\n"
				}
				_, _ = fmt.Fprintf(stream, "commit refs/heads/main\ncommitter Lab <lab@example.test> %d +0000\ndata 1\nc\n%sM 644 inline notes/%d/%d.txt\ndata 8\n%08d\n", 1_600_000_000+i, from, i%30, i%900, i)
			}
			lab.Must(b, stream.Flush())
			lab.Must(b, pipe.Close())
			lab.Must(b, importer.Wait())
			w.Git("--git-dir", w.Origin, "repack", "-adq")
			commit := w.Git("--git-dir", w.Origin, "rev-parse", "main~3")
			w.HCP.AddRun(standin.Run{Commit: commit})
			w.Dir = filepath.Join(w.Home, "elsewhere")
			lab.Must(b, os.Mkdir(w.Dir, 0o750))
			measure(b, w, cluster, "--repo", w.Remote, "--commit", commit)
		})
	}
}
