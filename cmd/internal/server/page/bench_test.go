package page

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
)

// BenchmarkAHundredTargets measures one refresh of an open tab, for targets with ten releases each.
func BenchmarkAHundredTargets(b *testing.B) {
	w := et.Healthy()
	for i := range 9 {
		w.Install("app"+strconv.Itoa(i), et.With(et.WebYAML, "metadata: {name: app"+strconv.Itoa(i)+"}"))
	}
	site, report := Site{Now: et.Now}, verify.Judge(w.Evidence, verify.Policy{Service: &verify.Service{}})
	for i := range 100 {
		site.Targets = append(site.Targets, Target{Name: "shop-" + strconv.Itoa(i), Report: report, Since: &et.Now, CheckedAt: &et.Now})
	}
	for name, serve := range map[string]func(http.ResponseWriter, *http.Request) error{"targets": site.ServeTargets, "releases": site.ServeReleases} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				answer := httptest.NewRecorder()
				if err := serve(answer, httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/", nil)); err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(answer.Body.Len())/1000, "kB")
			}
		})
	}
}
