package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// faultRow is the binary with the default settings, on the real clock, once it has opened a gate.
type faultRow struct {
	*deployment
	service *lab.Service
	open    *standin.Pull
	cluster *httptest.Server
}

func startFaultRow(b *testing.B) *faultRow {
	r := &faultRow{deployment: deployed(b)}
	delete(r.Env, "ROLLCALL_TIMEOUT")
	r.listen("127.0.0.1:0")
	r.Env["KUBECONFIG"] = r.File("own.kubeconfig", lab.Kubeconfig("lab", "server: "+r.cluster.URL, ""))
	r.open = r.openPull("infra/main.tf")
	r.service = r.StartService("targets:" + prod)
	r.service.Until("the end of the verification", func() bool { return r.watches.Count("deployments") == 1 })
	return r
}

// listen serves the cluster at an address that can be closed, so that connections are really refused.
func (r *faultRow) listen(address string) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	lab.Must(r, err)
	r.cluster = &httptest.Server{Listener: listener, Config: &http.Server{Handler: r.Proxies["kube"]}}
	r.cluster.Start()
	r.Cleanup(r.closeCluster)
}

func (r *faultRow) closeCluster() { _ = r.cluster.Config.Close() }

// secondsUntil returns how long it takes until the gate has a state.
func (r *faultRow) secondsUntil(state string) float64 {
	started := time.Now()
	r.service.Until("the gate to be "+state, r.hasState(r.open.Head, gateStatus, state))
	return time.Since(started).Seconds()
}

// writesInBlip makes a source silent for 40 s, with a poll or a heartbeat early in that time, and counts the statuses that follow.
func (r *faultRow) writesInBlip(source string) float64 {
	count := func() int {
		return len(r.GitHub.History(r.open.Head, gateStatus)) + len(r.GitHub.History(r.merged.Merged, verifyStatus))
	}
	before := count()
	r.Proxies[source].Inject("hung", 0, -1)
	r.service.Until("a request", r.hasMetFault(source))
	time.Sleep(40 * time.Second)
	r.Proxies[source].Inject("", 0, 0)
	time.Sleep(time.Minute)
	return float64(count() - before)
}

// BenchmarkFaults lets several services meet one fault each, side by side. A fault begins just after a poll, which is the worst moment.
func BenchmarkFaults(b *testing.B) {
	var rows sync.WaitGroup
	var reporting sync.Mutex
	for unit, measure := range map[string]func(r *faultRow) float64{
		"git-silent-s": func(r *faultRow) float64 {
			r.Proxies["git"].Inject("hung", 0, -1)
			r.Merge("Add a release", lab.Files{"infra/more.tf": anotherRelease})
			return r.secondsUntil("error")
		},
		"cluster-silent-s": func(r *faultRow) float64 {
			r.Proxies["kube"].Inject("hung", 0, -1)
			return r.secondsUntil("error")
		},
		"cluster-recovery-s": func(r *faultRow) float64 {
			r.closeCluster()
			r.secondsUntil("error")
			time.Sleep(31 * time.Second)
			r.listen(r.cluster.Listener.Addr().String())
			return r.secondsUntil("success")
		},
		"restart-without-git-s": func(r *faultRow) float64 {
			r.service.Stop(syscall.SIGKILL)
			r.Proxies["git"].Inject("hung", 0, -1)
			r.service = r.StartService("targets:" + prod)
			return r.secondsUntil("error")
		},
		"folders-after-5-kills": func(r *faultRow) float64 {
			for range 5 {
				r.service.Stop(syscall.SIGKILL)
				r.service = r.StartService("targets:" + prod)
				r.service.Until("a verification", func() bool { return r.service.Metric("rollcall_verifications_total") > 0 })
			}
			r.service.Stop(syscall.SIGTERM)
			return float64(len(r.gitCaches()))
		},
		"git-blip-writes":     func(r *faultRow) float64 { return r.writesInBlip("git") },
		"cluster-blip-writes": func(r *faultRow) float64 { return r.writesInBlip("kube") },
	} {
		rows.Go(func() {
			value := measure(startFaultRow(b))
			reporting.Lock()
			defer reporting.Unlock()
			b.ReportMetric(value, unit)
		})
	}
	rows.Wait()
	b.ReportMetric(0, "ns/op")
}

// BenchmarkSlowTargets verifies 100 targets whose cluster takes 2 s over every request. Each reads a Deployment of 2 MB, so that the
// evidence of a verification under way shows in the service's memory.
func BenchmarkSlowTargets(b *testing.B) {
	const targets, mostAtOnce, mostMB = 100, 12, 500
	d := deployed(b)
	d.Limit = time.Hour
	padding := `"example.test/padding":"` + strings.Repeat("x", 2<<20) + `",`
	state := d.File("state.json", string(d.Restore(healthyRecording).State))
	d.watches.Next = d.Tape
	const annotation = `"deployment.kubernetes.io/revision":"2"`
	lab.Must(b, d.Tape.Replace("/deployments/", annotation, padding+annotation))
	delete(d.Env, "ROLLCALL_WORKSPACE")
	var begun atomic.Int64
	d.Proxies["kube"].Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/apis" {
			begun.Add(1)
		}
		time.Sleep(2 * time.Second)
		d.watches.ServeHTTP(w, r)
	}))
	file := "targets:\n"
	for i := range targets {
		file += fmt.Sprintf("- {name: env%d, repo: $REPO, dir: infra, state: %q}\n", i, state)
	}
	s, started := d.StartService(file), time.Now()
	var atOnce, peak, done float64
	for ; done < targets; time.Sleep(250 * time.Millisecond) {
		reading := float64(begun.Load())
		done = s.Metric("rollcall_verifications_total")
		atOnce, peak = max(atOnce, reading-done), max(peak, s.Metric("process_resident_memory_bytes")/1e6)
	}
	for unit, value := range map[string]float64{"ns/op": 0, "at-once": atOnce, "peak-MB": peak, "round-s": time.Since(started).Seconds()} {
		b.ReportMetric(value, unit)
	}
	if passed := strings.Count(s.Log.String(), `"verdict":"pass"`); atOnce > mostAtOnce || peak > mostMB || passed != targets {
		b.Errorf("%.0f verifications ran at once, in %.0f MB:\n%.2000s", atOnce, peak, &s.Log)
	}
}
