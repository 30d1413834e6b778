package offline

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall/rollcall/cmd/enginetest"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

const nodesRecording = "nodes-healthy"

// trial is a healthy recorded deployment that is verified many times over.
type trial struct {
	*lab.World
	t       *testing.T
	posting bool
}

func newTrial(t *testing.T, recording string) *trial {
	t.Parallel()
	w := lab.NewWorld(t)
	if w.Replay(recording) == nil {
		w.Env["ROLLCALL_WORKSPACE"], w.Env["ROLLCALL_STATE"] = "", w.File("state", string(w.Restore(recording).State))
		w.Merge("nodes", lab.Files{"infra/nodes.tf": `resource "aws_eks_node_group" "main" { cluster_name = "prod" }`})
	}
	w.Dir = w.Checkout + "/infra"
	return &trial{World: w, t: t}
}

// withoutCheckout makes every git object come from the remote.
func (tr *trial) withoutCheckout() { tr.Dir = "" }

// idleTimeoutFor is short only where the fault is silence, which takes real time to notice.
func idleTimeoutFor(fault standin.Fault) time.Duration {
	if fault == "hung" {
		return 400 * time.Millisecond
	}
	return 30 * time.Second
}

func (tr *trial) verify(timeout, idleTimeout time.Duration) (exit int, report verify.Report) {
	tr.HCP.ForgetRequests()
	tr.GitHub.Update(func() { tr.GitHub.Statuses, tr.GitHub.Comments, tr.GitHub.Used = nil, nil, 0 })
	tr.GitHub.ForgetWrites()
	request := enginetest.NewRequest(tr.World)
	request.Timeout, request.Sources.Network.IdleTimeout = timeout, idleTimeout
	request.OnPanic = func(text string) { tr.t.Errorf("rollcall panicked: %s", text) }
	if tr.Dir == "" {
		request.Sources.Dir = tr.Home
	}
	if request.Sources.State != "" {
		request.Sources.AWS, request.Sources.RancherContext = true, "lab"
	}
	if tr.posting {
		request.Gate = enginetest.Gate(tr.t, request)
	}
	report, err := enginetest.Run(tr.t.Context(), request)
	return enginetest.ExitCode(report, err), report
}

// Each fault starts at seeded points of a healthy deployment's conversation with each source.
func TestAFaultIsNeverTakenForAFailedDeployment(t *testing.T) {
	t.Parallel()
	for seed, c := range []struct{ source, recording string }{
		{"git", healthyRecording}, {"hcp", healthyRecording}, {"kube", healthyRecording}, {"github", healthyRecording},
		{"eks", nodesRecording}, {"kube", nodesRecording},
	} {
		t.Run(fmt.Sprint(c.source, " ", c.recording), func(t *testing.T) {
			tr := newTrial(t, c.recording)
			tr.posting = c.source == "github"
			if c.source == "git" {
				tr.withoutCheckout()
			}
			if exit, report := tr.verify(0, 0); exit != 0 {
				t.Fatalf("with no fault: %+v", report)
			}
			proxy := tr.Proxies[c.source]
			requests, _ := proxy.Counts()
			random := rand.New(rand.NewPCG(1, uint64(seed)))
			for _, fault := range standin.Faults {
				skip := random.IntN(requests)
				proxy.Inject(fault, skip, -1)
				if exit, report := tr.verify(0, idleTimeoutFor(fault)); exit == 1 {
					t.Errorf("a lasting %s after %d requests failed the deployment: %+v", fault, skip, report)
				}
				skip = random.IntN(requests)
				proxy.Inject(fault, skip, 1)
				if exit, report := tr.verify(time.Minute, idleTimeoutFor(fault)); exit != 0 {
					t.Errorf("one %s after %d requests was not retried: %+v", fault, skip, report)
				}
			}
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
