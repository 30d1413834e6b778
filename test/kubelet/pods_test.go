//go:build e2e && linux

package kubelet

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// workload returns a workload of one container. pod and container add YAML entries, each followed by a comma.
func workload(s *lab.Scenario, kind, pod, container string) string {
	built, err := images.shell(s.Namespace)
	lab.Must(s, err)
	return fmt.Sprintf(`
---
{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
 template: {metadata: {labels: {app: web}}, spec: {%s containers: [{%s name: app, image: %q}]}}}}
`, kind, pod, container, built.name)
}

// check waits for as long as rollcall does by default.
func check(s *lab.Scenario) lab.Result { return s.Check("--timeout", "5m") }

func TestALivenessProbeThatNeverSucceedsFails(t *testing.T) {
	s := scenario(t)
	s.Install(workload(s, "Deployment", "", "livenessProbe: {httpGet: {port: 8080}},"))
	check(s).Is(1, "crash-loop").Says("killed by its liveness probe", "connection refused")
}

func TestAProbeIsWaitedForBeyondTheSettleTime(t *testing.T) {
	s := scenario(t)
	s.Install(workload(s, "Deployment", "terminationGracePeriodSeconds: 1,",
		"livenessProbe: {httpGet: {port: 8080}, initialDelaySeconds: 35, periodSeconds: 2},"))
	check(s).Is(1, "crash-loop").Says("killed by its liveness probe")
}

func TestAHealthyProbePasses(t *testing.T) {
	s := scenario(t)
	s.Install(workload(s, "Deployment", "", "livenessProbe: {exec: {command: [sh, -c, exit]}, timeoutSeconds: 5},"))
	check(s).Is(0).Says("of 37s")
}

func TestAPodThatCannotStartFails(t *testing.T) {
	const fromSecret = "env: [{name: A, valueFrom: {secretKeyRef: {name: %s, key: password}}}],"
	for name, c := range map[string]struct{ kind, pod, container, cause string }{
		"no Secret": {kind: "Deployment", container: fmt.Sprintf(fromSecret, "absent"), cause: `secret "absent" not found`},
		"no key":    {kind: "StatefulSet", container: fmt.Sprintf(fromSecret, "empty"), cause: "couldn't find key password"},
		"root":      {kind: "DaemonSet", pod: "securityContext: {runAsNonRoot: true}, nodeSelector: {kubernetes.io/hostname: " + nodeName + "},", cause: "image will run as root"},
		"no volume": {"Deployment", "volumes: [{name: v, configMap: {name: absent}}],", "volumeMounts: [{name: v, mountPath: /v}],", `configmap "absent" not found`},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t)
			s.Objects("{apiVersion: v1, kind: Secret, metadata: {name: empty}}")
			s.Install(workload(s, c.kind, c.pod, c.container))
			result := check(s).Is(1, "pod-cannot-start")
			if !strings.Contains(result.Stderr, c.cause) || !strings.Contains(fmt.Sprint(result.Finding("pod-cannot-start").Details), c.cause) {
				t.Errorf("the progress and the finding should both say %s:\n%s", c.cause, result)
			}
			if c.kind == "StatefulSet" {
				s.Install(workload(s, c.kind, "", ""))
				s.Mend(check(s).Is(1, "restart-needed"), "restart-needed")
				s.Check("--settle", "0").Is(0)
			}
		})
	}
}

func TestASecretThatComesLateRaisesNoAlarm(t *testing.T) {
	s := scenario(t)
	s.Install(workload(s, "Deployment", "volumes: [{name: v, secret: {secretName: late}}],", "volumeMounts: [{name: v, mountPath: /v}],"))
	s.Check("--timeout", "20s").Is(3, "rollout-in-progress").Says(`secret "late" not found`)
	s.Objects("{apiVersion: v1, kind: Secret, metadata: {name: late}}")
	check(s).Is(0)
}

func TestTheCommandForACrashLoopPrintsItsLog(t *testing.T) {
	s := scenario(t)
	s.Install(workload(s, "Deployment", "", `command: [sh, -c, "echo last words; exit 1"],`))
	remedy := check(s).Is(1, "crash-loop").Finding("crash-loop").Remedy
	_, command, _ := strings.Cut(remedy, "\n")
	s.AsAdmin(func() {
		if log := s.Exec("sh", "-c", command); log != "last words" {
			t.Errorf("%s\nprinted %q", remedy, log)
		}
	})
}

func TestABadCommandShowsTheRuntimesMessage(t *testing.T) {
	s := scenario(t)
	s.Install(workload(s, "Deployment", "", "command: [serve],"))
	check(s).Is(1, "crash-loop").Says("executable file not found").Omits("kubectl logs")
}

func TestAFailedJobIsTheBrokenLinkBesidePodsThatSettle(t *testing.T) {
	s := scenario(t)
	s.Install(workload(s, "Deployment", "", "") + fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never,
 containers: [{name: app, image: "%s/lab:%s", command: [sh, -c, "exit 1"]}]}}}}`, images.host, s.Namespace))
	s.Settle()
	s.Check("--settle", "1h").Is(1, "job-failed").Says("pods-settling", "job-failed ← first broken link").Omits("pods-settling  ←")
}

func TestOnlyAnotherImageUnderOneTagWarns(t *testing.T) {
	s := scenario(t)
	chart := strings.Replace(workload(s, "Deployment", "", "imagePullPolicy: Always,"), "spec: {selector", "spec: {replicas: {{ .Values.replicas }}, selector", 1)
	scaleTo := func(replicas string) {
		s.Install(chart, "--set", "replicas="+replicas)
		s.Settle()
	}
	scaleTo("1")
	built, err := images.shell(s.Namespace)
	lab.Must(t, err)
	images.retag(built, s.Namespace)
	scaleTo("2")
	if ids := strings.Fields(s.Kubectl("get", "pods", "-o", "jsonpath={..imageID}")); len(ids) != 2 || ids[0] == ids[1] {
		t.Fatalf("the pods should report one image under two digests, and report %q", ids)
	}
	lab.Must(t, lab.Eventually(func() error {
		if s.Kubectl("get", "nodes", "-o", "jsonpath={..status.images}") == "" {
			return errors.New("the new kubelet lists no images yet")
		}
		return nil
	}))
	s.Check("--settle", "0").Is(0)

	_, err = images.shell(s.Namespace, "another build")
	lab.Must(t, err)
	scaleTo("3")
	lab.Must(t, lab.Eventually(func() error {
		lab.NextSecond()
		if result := s.Check("--settle", "0"); len(result.Alarms()) == 0 {
			return errors.New("nothing is said of the other image")
		}
		return nil
	}))
	s.Check("--settle", "0").Is(0, "mixed-digests").Says("2 different digests")
}
