package verify_test

import (
	"fmt"
	"testing"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
)

// BenchmarkJudge judges 500 healthy releases, each upgraded once.
func BenchmarkJudge(b *testing.B) {
	w := et.Healthy()
	for i := range 500 {
		name := fmt.Sprintf("app-%d", i)
		web := et.With(et.WebYAML, "metadata: {name: "+name+"}")
		settings := et.With(et.SettingsYAML, "metadata: {name: "+name+"}")
		w.Upgrade(w.Install(name, web, settings), et.With(web, et.Container("image: web@sha256:2")), settings)
		w.Mutate(et.RefOf(web), `{metadata: {annotations: {deployment.kubernetes.io/revision: "2"}},
			spec: {revisionHistoryLimit: 10, progressDeadlineSeconds: 600}}`)
	}
	b.ReportAllocs()
	for b.Loop() {
		if report := verify.Judge(w.Evidence, verify.Policy{}); report.Verdict != verify.Pass {
			b.Fatalf("got %s", report.Verdict)
		}
	}
}
