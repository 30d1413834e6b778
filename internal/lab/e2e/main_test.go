//go:build e2e

// Package e2e runs rollcall on the real lab.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/lab"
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
	for _, request := range cluster.ReaderRequests() {
		if !strings.Contains(request, `"verb":"get"`) && !strings.Contains(request, `"verb":"list"`) {
			fmt.Println("FAIL: rollcall did more than read:", request)
			return 1
		}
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
	return lab.NewScenario(t, own)
}

// until repeats a look until it gives the result, for states that controllers take a moment to reach.
func until(t *testing.T, look func() lab.Result, exit int, alarms ...string) lab.Result {
	t.Helper()
	var result lab.Result
	slices.Sort(alarms)
	_ = lab.Eventually(func() error {
		if result = look(); result.Exit != exit || !slices.Equal(result.Alarms(), alarms) {
			return errors.New("not yet")
		}
		return nil
	})
	return result.Is(exit, alarms...)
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
