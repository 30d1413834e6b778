//go:build e2e

// Package e2e runs rollcall on the real lab.
package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

var cluster *lab.ControlPlane

func TestMain(m *testing.M) { os.Exit(runAll(m)) }

func runAll(m *testing.M) int {
	var err error
	if cluster, err = lab.StartControlPlane("lab"); err != nil {
		fmt.Println(err)
		return 1
	}
	defer cluster.Stop()
	code := m.Run()
	if err := cluster.CheckOnlyReads(); err != nil {
		fmt.Println("FAIL:", err)
		return 1
	}
	return code
}

// scenario starts a scenario that runs beside the others.
func scenario(t *testing.T) *lab.Scenario {
	t.Parallel()
	return lab.NewScenario(t, cluster)
}

// alone starts a scenario on a cluster of its own, for what would disturb the others.
func alone(t *testing.T, name string) *lab.Scenario {
	own, err := lab.StartControlPlane(name)
	lab.Must(t, err)
	t.Cleanup(own.Stop)
	t.Cleanup(func() { lab.Must(t, own.CheckOnlyReads()) })
	return lab.NewScenario(t, own)
}

// await waits for the cluster to reach a state, so that rollcall is then asked only once.
func await(s *lab.Scenario, object, condition string) {
	s.Helper()
	s.Kubectl("wait", object, "--for=create", "--timeout=60s")
	s.Kubectl("wait", object, "--for="+condition, "--timeout=60s")
}

// workload returns a workload of one container. spec and pod add YAML entries, each followed by a
// comma; its label "fate" and its image come from the values of the same names.
func workload(kind, name, spec, pod string) string {
	return fmt.Sprintf(`
---
{apiVersion: apps/v1, kind: %[1]s, metadata: {name: %[2]s}, spec: {%[3]s selector: {matchLabels: {app: %[2]s}},
 template: {metadata: {labels: {app: %[2]s, fate: "{{ .Values.fate | default "ready" }}"}},
  spec: {%[4]s containers: [{name: app, image: "{{ .Values.image | default "example.test/app:1.0" }}"}]}}}}
`, kind, name, spec, pod)
}
