//go:build e2e && linux

package kubelet

import (
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/test/lab"
)

// outline is what rollcall's rules go by in a pod's status. Counts, times and messages are left out.
func outline(s *lab.Scenario, name string) string {
	var pod corev1.Pod
	lab.Must(s, json.Unmarshal([]byte(s.Kubectl("get", "pod", name, "-o", "json")), &pod))
	text := string(pod.Status.Phase)
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			text += ", Ready is " + string(condition.Status)
		}
	}
	ended := func(state *corev1.ContainerStateTerminated) string {
		return fmt.Sprintf("%s with exit code %d, dated: %t", state.Reason, state.ExitCode, !state.FinishedAt.IsZero())
	}
	for _, c := range pod.Status.ContainerStatuses {
		text += fmt.Sprintf("; ready: %t, restarted: %t", c.Ready, c.RestartCount > 0)
		switch {
		case c.State.Waiting != nil:
			text += ", waiting: " + c.State.Waiting.Reason
		case c.State.Running != nil:
			text += fmt.Sprintf(", running, dated: %t", !c.State.Running.StartedAt.IsZero())
		case c.State.Terminated != nil:
			text += ", ended: " + ended(c.State.Terminated)
		}
		if last := c.LastTerminationState.Terminated; last != nil {
			text += ", last run: " + ended(last)
		}
	}
	return text
}

func TestKWOKWritesWhatAKubeletDoes(t *testing.T) {
	for fate, c := range map[string]struct{ pod, container, tag string }{
		"ready":          {},
		"unready":        {pod: "volumes: [{name: v, secret: {secretName: absent}}],", container: "volumeMounts: [{name: v, mountPath: /v}],"},
		"no-image":       {tag: "absent"},
		"throttled":      {tag: "absent"},
		"fail":           {pod: "restartPolicy: Never,", container: `command: [sh, -c, "exit 1"],`},
		"first-back-off": {container: `command: [sh, -c, "exit 1"],`},
		"crash":          {container: `command: [sh, -c, "a=a; while :; do a=$a$a; done"], resources: {limits: {memory: 32Mi}},`},
	} {
		t.Run(fate, func(t *testing.T) {
			s := scenario(t)
			built, err := images.shell(s.Namespace)
			lab.Must(t, err)
			for _, node := range []string{nodeName, "worker-1"} {
				s.Objects(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {fate: %[2]s}},
					spec: {%[3]s nodeName: %[1]s, containers: [{%[4]s name: app, image: %[5]q}]}}`, node, fate, c.pod, c.container, built.name+c.tag))
			}
			lab.Must(t, lab.Eventually(func() error {
				lab.NextSecond()
				if actual, staged := outline(s, nodeName), outline(s, "worker-1"); actual != staged || actual == "Pending" {
					return fmt.Errorf("the kubelet wrote\n  %s\nand KWOK\n  %s", actual, staged)
				}
				return nil
			}))
			s.Kubectl("delete", "pod", nodeName, "--wait=false")
		})
	}
}
