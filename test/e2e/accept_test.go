//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

func TestAcceptedDriftPassesUntilItChanges(t *testing.T) {
	s := scenario(t)
	web := workload("Deployment", "web", "replicas: 1,", "")
	s.Install(strings.Replace(web, "name: app,", "name: app, resources: {limits: {memory: 256Mi}},", 1) +
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: canary-chart}}")
	setMemory := func(amount string) {
		s.Kubectl("set", "resources", "deployment/web", "--limits", "memory="+amount)
		s.Settle()
	}
	setPassword := func(password string) {
		s.Kubectl("patch", "secret/login", "-p", `{"stringData":{"password":"`+password+`"}}`)
	}
	s.Kubectl("scale", "deployment/web", "--replicas", "2")
	s.Kubectl("patch", "deployment/web", "-p", inContainer(`"readinessProbe":{"tcpSocket":{"port":80}}`))
	setMemory("262Mi")
	setPassword("canary-first")
	s.Check().Is(1, "field-added", "field-changed")

	file := filepath.Join(s.Dir, ".rollcall.yaml")
	accept := func() (lab.Result, string) {
		result := s.Start("accept", "--release", s.Namespace+"/*", "--reason", "Found on the first day").Result()
		text, err := os.ReadFile(file)
		lab.Must(t, err)
		return result, string(text)
	}
	result, written := accept()
	result.Is(0).Says("Added 4 rules").Omits("canary")
	if strings.Contains(written, "canary") || strings.Contains(written, "Y2FuYXJ5") || !strings.Contains(written, "value: '262Mi'") {
		t.Fatalf("the file is:\n%s", written)
	}
	s.Check("--strict").Is(0).Says("Ignored by rule: 4")
	result, again := accept()
	result.Is(0).Says("No rule was added")
	if again != written {
		t.Fatalf("a second run changed the file to:\n%s", again)
	}

	setMemory("9Gi")
	s.Check().Is(1, "field-changed").Says("The ignore rule on line 10 accepted another value")
	setMemory("274726912")
	s.Check("--strict").Is(0)
	lab.NextSecond()
	setPassword("canary-second")
	s.Check().Is(1, "field-changed").At("field-changed", "data.password").Says("accepted an earlier write").Omits("canary")
}
