//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/cmd/enginetest"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// whileWaiting verifies the namespace, and runs act once rollcall waits for a finding that has the
// text anywhere in it. The engine runs in the test's process, so nothing is left to timing.
func whileWaiting(t *testing.T, s *lab.Scenario, settle time.Duration, text string, act func()) lab.Result {
	t.Helper()
	request := enginetest.NewRequest(s.World)
	request.Sources.Releases, request.Sources.Network.Clock = []string{s.Namespace + "/*"}, clock.RealClock{}
	request.Timeout, request.Policy.Settle = 2*time.Minute, settle
	acted := false
	request.OnWait = func(pending verify.Findings) {
		if !acted && strings.Contains(fmt.Sprint(pending), text) {
			acted = true
			act()
		}
	}
	report, err := enginetest.Run(t.Context(), request)
	result := lab.Result{T: t, Exit: enginetest.ExitCode(report, err), Report: report, Stdout: fmt.Sprintf("%+v", report)}
	if !acted {
		t.Fatalf("rollcall never waited for %q:\n%s", text, result)
	}
	return result
}

func setFate(s *lab.Scenario, app, fate string) {
	s.Helper()
	s.Kubectl("label", "pods", "-l", "app="+app, "fate="+fate, "--overwrite")
}

// crash breaks a Deployment's pods, and waits until the cluster shows it.
func crash(s *lab.Scenario, app string) {
	s.Helper()
	setFate(s, app, "crash")
	s.Kubectl("wait", "pods", "-l", "app="+app, "--timeout=60s",
		"--for=jsonpath={.status.containerStatuses[0].restartCount}=4")
}

func TestWhatBreaksWhileWeWaitForSomethingElse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		damage func(*lab.Scenario)
		alarms []string
	}{
		"nothing": {damage: func(*lab.Scenario) {}},
		"a crash": {func(s *lab.Scenario) { crash(s, "web") }, []string{"crash-loop"}},
		"an edit": {func(s *lab.Scenario) { s.Kubectl("set", "image", "deploy/web", "app=x") }, []string{"field-changed"}},
		"a loss":  {func(s *lab.Scenario) { s.Kubectl("delete", "deployment/web") }, []string{"object-missing"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t)
			s.Install(workload("Deployment", "web", "", ""))
			s.Settle()
			s.RunHelm("install", "slow", s.ChartOf(workload("Deployment", "slow", "", "")), "--set", "fate=unready")
			await(s, "deployment/slow", "jsonpath={.status.replicas}=1")
			whileWaiting(t, s, 0, "0 of 1 pod", func() {
				c.damage(s)
				setFate(s, "slow", "ready")
			}).Is(len(c.alarms), c.alarms...)
		})
	}
}

func TestNewPodsMustStayUp(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "", ""))
	s.Settle()
	const unsettled = "not given time to settle"
	once(s, "--settle", "1h")().Is(0).Says(unsettled)
	s.Check("--settle", "1h", "--timeout", "1s").Is(3, "pods-settling")

	started, err := time.Parse(time.RFC3339,
		s.Kubectl("get", "pods", "-o", "jsonpath={.items[0].status.containerStatuses[0].state.running.startedAt}"))
	lab.Must(t, err)
	settle := time.Since(started).Round(time.Second) + 3*time.Second
	settled := s.Check("--settle", settle.String()).Is(0).Omits(unsettled)
	late := settled.Report.CheckedAt.Sub(started.Add(settle))
	t.Logf("it passed %s after the settle time", late)
	if late < 0 {
		t.Error("that is too early")
	}

	whileWaiting(t, s, time.Hour, "pods-settling", func() { crash(s, "web") }).Is(1, "crash-loop")
}

func TestAFaultThatHeals(t *testing.T) {
	t.Parallel()
	for fate, message := range map[string]string{"throttled": "pull QPS exceeded", "first-back-off": "back-off 10s"} {
		t.Run(fate, func(t *testing.T) {
			s := scenario(t)
			s.Install(workload("Deployment", "web", "", ""), "--set", "fate="+fate)
			whileWaiting(t, s, 0, message, func() { setFate(s, "web", "ready") }).Is(0)
		})
	}
}

func TestAReadyPodThatKeepsRestarting(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "", ""))
	s.Settle()
	restarted := func(reason string, ago time.Duration) lab.Result {
		at := time.Now().Add(-ago)
		s.Kubectl("patch", "pod", podNames(s)[0], "--subresource=status", "-p", fmt.Sprintf(
			`{"status": {"containerStatuses": [{"name": "app", "image": "app", "imageID": "", "ready": true,
			"restartCount": 4, "state": {"running": {"startedAt": %[1]q}},
			"lastState": {"terminated": {"exitCode": 137, "reason": %[2]q, "startedAt": %[3]q, "finishedAt": %[1]q}}}]}}`,
			at.Format(time.RFC3339), reason, at.Add(-time.Minute).Format(time.RFC3339)))
		return once(s)()
	}
	restarted("OOMKilled", time.Second).Is(1, "crash-loop").Says("4 restarts", "OOMKilled")
	restarted("Error", time.Second).Is(3, "pods-restarting")
	restarted("OOMKilled", time.Hour).Is(0)
}

func TestMinReadySeconds(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "minReadySeconds: 500,", ""))
	await(s, "deployment/web", "jsonpath={.status.readyReplicas}=1")
	once(s)().Is(3, "rollout-in-progress").Says("minReadySeconds")
	s.Install(workload("Deployment", "web", "minReadySeconds: 1,", ""))
	s.Check().Is(0)
}

func TestAnAutoscalerDoesNotExcuseAnOutage(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "", ""))
	s.Kubectl("scale", "deployment/web", "--replicas", "6")
	s.Kubectl("autoscale", "deployment/web", "--min", "1", "--max", "9")
	s.Settle()
	s.Check().Is(0)
	for _, pod := range podNames(s)[1:] {
		s.Kubectl("patch", "pod", pod, "--subresource=status", "-p",
			`{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`)
	}
	await(s, "deployment/web", "jsonpath={.status.readyReplicas}=1")
	once(s)().Is(3, "rollout-in-progress").Says("1 of 6 pods")

	s.Kubectl("patch", "hpa/web", "-p", `{"spec": {"minReplicas": 2}}`)
	s.Kubectl("scale", "deployment/web", "--replicas", "0")
	s.Mend(s.Check().Is(1, "scaled-to-zero"), "scaled-to-zero")
	s.Check().Is(0)
}

func zeroReplicasUnderKEDA(s *lab.Scenario) {
	s.Objects(crd("keda.sh", "ScaledObject", "Namespaced", "v1alpha1"))
	minimum := func(replicas int) {
		s.Objects(fmt.Sprintf(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web},
			spec: {scaleTargetRef: {name: web}, minReplicaCount: %d}}`, replicas))
	}
	s.Install(workload("Deployment", "web", "", ""))
	s.Kubectl("scale", "deployment/web", "--replicas", "0")
	minimum(0)
	s.Check().Is(0).Says("runs no pod")
	minimum(2)
	s.Check().Is(1, "scaled-to-zero").Says("ScaledObject web is 2")
	s.Install(workload("Deployment", "web", "replicas: 2,", ""))
	s.Kubectl("scale", "deployment/web", "--replicas", "0")
	s.Check().Is(1, "field-changed")
}

func TestAnOperatorRollsAStatefulSet(t *testing.T) {
	s := scenario(t)
	chart := strings.Replace(workload("StatefulSet", "db", "replicas: 2, updateStrategy: {type: OnDelete},", ""),
		"metadata: {name: db}", "metadata: {name: db, labels: {rollout-group: db}}", 1)
	s.Install(chart)
	s.Settle()
	s.Install(chart, "--set", "image=example.test/app:2.0")
	whileWaiting(t, s, 0, "An operator is rolling", func() {
		s.Kubectl("delete", "pod", "db-0", "db-1", "--wait=false")
	}).Is(0).Says("revision 2 replaced 2 pods")
}
