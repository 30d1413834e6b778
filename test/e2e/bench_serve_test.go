//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

const (
	serviceTargets    = 100
	releasesPerTarget = 5
)

// teams is a root whose variable picks some teams' releases.
var teams = fmt.Sprintf(`variable "teams" { default = null }
resource "helm_release" "app" {
  for_each  = { for i in range(%d) : "app-${i}" => i if var.teams == null || tostring(floor(i / %d)) == var.teams }
  name      = each.key
  namespace = "team-${floor(each.value / %[2]d)}"
  chart     = "../charts/fleet"
  wait      = false
  values    = ["team: t${each.value}"]

  disable_openapi_validation = true
}
`, serviceTargets*releasesPerTarget, releasesPerTarget)

// stateOf returns the part of a state that applying one team alone would have written.
func stateOf(b *testing.B, whole []byte, team int) string {
	var state standin.Object
	lab.Must(b, json.Unmarshal(whole, &state))
	resource := state["resources"].([]any)[0].(standin.Object)
	resource["instances"] = slices.DeleteFunc(resource["instances"].([]any), func(instance any) bool {
		return instance.(standin.Object)["attributes"].(standin.Object)["namespace"] != fmt.Sprint("team-", team)
	})
	part, err := json.Marshal(state)
	lab.Must(b, err)
	return string(part)
}

// childrenMB is the memory that a process's children hold now, apart from the program that they share with it.
func childrenMB(parent procfs.Proc) (total float64) {
	all, _ := procfs.AllProcs()
	for _, each := range all {
		stat, _ := each.Stat() // it may have ended
		if stat.PPID != parent.PID {
			continue
		}
		// Until it has started its program, a child shows its parent's memory.
		if args, _ := each.CmdLine(); slices.Contains(args, "render-worker") {
			status, _ := each.NewStatus()
			total += float64(status.RssAnon) / 1e6
		}
	}
	return total
}

// BenchmarkService runs one service, whose targets each have a namespace and a state, through 1,000
// verifications after the first of each. The interval is short, so that the service is never idle.
func BenchmarkService(b *testing.B) {
	own, err := lab.StartControlPlane("fleet")
	lab.Must(b, err)
	b.Cleanup(own.Stop)
	s := lab.NewScenario(b, own)
	s.Limit = time.Hour
	for team := range serviceTargets {
		s.Objects(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: team-%d}}", team))
	}
	s.Land(with(lab.Chart(b, "fleet", "charts/fleet"), lab.Files{"infra/main.tf": teams}))
	lab.Must(b, s.Apply())
	targets, whole := "interval: 20s\ntargets:\n", s.State()
	for team := range serviceTargets {
		namespace := fmt.Sprint("team-", team)
		lab.Must(b, lab.Eventually(func() error { return own.Settled(namespace) }))
		lab.Must(b, own.GiveAddresses(namespace))
		state := s.File(namespace+".tfstate", stateOf(b, whole, team))
		targets += fmt.Sprintf("- {name: %s, repo: $REPO, dir: infra, state: %q, var: teams=%d}\n", namespace, state, team)
	}

	service := s.StartService(targets)
	started := time.Now()
	process, err := procfs.NewProc(service.Process.Process.Pid)
	lab.Must(b, err)
	var renderers float64
	verifications := func() float64 { return service.Metric("rollcall_verifications_total") }
	// A phase's least value is what stays when the garbage and the reads in flight are gone.
	phase := func(until float64) (heap, goroutines float64) {
		var heaps, counts []float64
		for ; verifications() < until; time.Sleep(100 * time.Millisecond) {
			renderers = max(renderers, childrenMB(process))
			heaps, counts = append(heaps, service.Metric("go_memstats_heap_alloc_bytes")), append(counts, service.Metric("go_goroutines"))
		}
		slices.Sort(counts)
		return slices.Min(heaps) / 1e6, counts[len(counts)/2]
	}
	phase(serviceTargets)
	b.ReportMetric(time.Since(started).Seconds(), "first-round-s")
	earlyHeap, earlyGoroutines := phase(serviceTargets + 300)
	phase(serviceTargets + 700)
	lateHeap, lateGoroutines := phase(serviceTargets + 1000)

	status, err := process.NewStatus()
	lab.Must(b, err)
	times, err := process.Stat()
	lab.Must(b, err)
	const ticksPerSecond = 100
	peak, cpu := float64(status.VmHWM)/1e6, times.CPUTime()+float64(times.CUTime+times.CSTime)/ticksPerSecond
	for unit, value := range map[string]float64{
		"ns/op": 0, "peak-MB": peak, "renderers-MB": renderers, "early-heap-MB": earlyHeap, "late-heap-MB": lateHeap,
		"early-goroutines": earlyGoroutines, "late-goroutines": lateGoroutines,
		"cpu-s/verification": cpu / verifications(),
	} {
		b.ReportMetric(value, unit)
	}
	if peak+renderers > 500 || lateHeap > 1.2*earlyHeap || lateGoroutines > 1.1*earlyGoroutines {
		b.Errorf("the peak was %.0f MB, the heap went from %.0f to %.0f MB, and goroutines from %.0f to %.0f",
			peak+renderers, earlyHeap, lateHeap, earlyGoroutines, lateGoroutines)
	}
	if log := service.Log.String(); strings.Count(log, `"msg":"verified"`) != serviceTargets || strings.Count(log, `"verdict":"pass"`) != serviceTargets {
		b.Errorf("not every verification passed:\n%.3000s", log)
	}
}
