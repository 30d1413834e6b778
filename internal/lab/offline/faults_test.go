package offline

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/lab"
	"github.com/rollcall/rollcall/internal/lab/standin"
)

// trial is one source of one recorded deployment.
type trial struct {
	source          string
	healthy, broken string
	args            []string
}

var trials = []trial{
	{"git", healthyRecording, brokenRecording, nil},
	{"hcp", healthyRecording, brokenRecording, nil},
	{"kube", healthyRecording, brokenRecording, nil},
	{"github", healthyRecording, brokenRecording, []string{"--github"}},
	{"eks", "nodes-healthy", "nodes-phantom", []string{"--aws", "--rancher-context", "lab"}},
	{"kube", "nodes-healthy", "nodes-phantom", []string{"--aws", "--rancher-context", "lab"}},
}

// eachFault runs rollcall with every fault, starting at seeded points of its conversation with the source.
func eachFault(t *testing.T, tr trial, recording string, clean, repeats, spoilt int, timeout string, judge func(lab.Result) bool) {
	t.Parallel()
	w := lab.NewWorld(t)
	if w.Replay(recording) == nil {
		w.Env["ROLLCALL_WORKSPACE"], w.Env["ROLLCALL_STATE"] = "", w.File("state", string(w.Restore(recording).State))
		w.Merge("nodes", change("nodes"))
	}
	// With no checkout, every object has to come from the remote.
	w.Dir, w.Limit = t.TempDir(), time.Minute
	proxy := w.Proxies[tr.source]
	verify := func(patience string) lab.Result {
		w.HCP.ForgetRequests()
		w.GitHub.Update(func() { w.GitHub.Statuses, w.GitHub.Comments, w.GitHub.Used = nil, nil, 0 })
		w.GitHub.ForgetWrites()
		return w.Verify(append([]string{"--timeout", timeout, "--request-timeout", patience}, tr.args...)...)
	}
	if result := verify("30s"); result.Exit != clean {
		t.Fatalf("with no fault:\n%s", result)
	}
	requests, _ := proxy.Counts()
	random := rand.New(rand.NewPCG(1, uint64(len(recording)+len(tr.source))))
	for _, fault := range standin.Faults {
		patience := "2s"
		if fault == "hung" {
			patience = "500ms"
		}
		for range repeats {
			skip := random.IntN(requests)
			proxy.Inject(fault, skip, spoilt)
			// The lab's limit is past every deadline here, and a run that it kills has exit -1.
			if result := verify(patience); result.Exit < 0 || !judge(result) {
				t.Errorf("%s after %d requests gave exit %d:\n%s", fault, skip, result.Exit, result)
			}
		}
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	const repeats = 6
	if runs := len(trials) * len(standin.Faults) * repeats; runs < 500 {
		t.Fatalf("the matrix has only %d runs", runs)
	}
	for _, tr := range trials {
		name := fmt.Sprint(tr.source, " ", tr.healthy)
		t.Run(name+"/broken is never green", func(t *testing.T) {
			eachFault(t, tr, tr.broken, 1, repeats, -1, "0", func(r lab.Result) bool { return r.Exit != 0 })
		})
		t.Run(name+"/healthy never fails", func(t *testing.T) {
			eachFault(t, tr, tr.healthy, 0, 2, -1, "0", func(r lab.Result) bool { return r.Exit != 1 })
		})
		t.Run(name+"/a passing fault is retried", func(t *testing.T) {
			eachFault(t, tr, tr.healthy, 0, 1, 1, "30s", func(r lab.Result) bool { return r.Exit == 0 })
		})
	}
}

// The proxy can only drop a connection that it has accepted, so a closed port is tried apart.
func TestAClosedPort(t *testing.T) {
	w, _ := healthy(t)
	address, err := lab.FreeAddress()
	lab.Must(t, err)
	closed := "http://" + address
	for variable, value := range map[string]string{
		"ROLLCALL_REPO": closed + "/infra.git", "ROLLCALL_TFC_ADDRESS": closed, "GITHUB_API_URL": closed,
		"KUBECONFIG": w.File("closed", lab.Kubeconfig("closed", "server: "+closed, "")),
	} {
		before := w.Env[variable]
		w.Env[variable] = value
		if result := w.Verify("--github", "--request-timeout", "2s").Says("connection refused"); result.Exit != 2 {
			t.Errorf("%s gave exit %d", variable, result.Exit)
		}
		w.Env[variable] = before
	}
}
