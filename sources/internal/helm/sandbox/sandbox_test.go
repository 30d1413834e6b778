package sandbox

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

// TestMain makes the test binary a worker when a sandbox starts it as one.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "worker") {
		_ = Serve(os.Stdin, os.Stdout)
		return
	}
	// The tests run in a zone that TZ has chosen, and that has no daylight saving time.
	if zone, err := time.LoadLocation("Asia/Tokyo"); err == nil {
		time.Local = zone
	}
	os.Exit(m.Run())
}

func TestALimitIsToldFromAnotherFailure(t *testing.T) {
	const looksUp = `{{ (lookup "v1" "Secret" "a" "b").kind }}`
	for name, row := range map[string]struct {
		template    string
		killsWorker bool
		want        string
	}{
		"a lookup":                {template: looksUp, want: "Secret"},
		"a template that fails":   {template: `{{ fail "no good" }}`, want: "no good"},
		"too much output":         {template: `{{ repeat 40000000 "a" }}`, want: "exceeded a resource limit"},
		"too many lookups":        {template: `{{ range until 3000 }}{{ lookup "v1" "Secret" "a" (print .) }}{{ end }}`, want: "resource limit"},
		"one lookup, many times":  {template: `{{ range until 3000 }}` + looksUp + `{{ end }}done`, want: "Secretdone"},
		"a worker that is killed": {template: looksUp, killsWorker: true, want: "stopped unexpectedly: while it rendered app: EOF (signal: killed)"},
	} {
		t.Run(name, func(t *testing.T) {
			box := &Sandbox{Command: []string{os.Args[0], "worker"}}
			defer box.Close()
			loaded := &chart.Chart{
				Metadata: &chart.Metadata{Name: "app"}, Templates: []*chart.File{{Name: "templates/a.yaml", Data: []byte(row.template)}},
			}
			files, err := box.Engine(t.Context())(loaded, render.Request{
				Capabilities: chartutil.DefaultCapabilities,
				Lookup: func(query render.Query) (map[string]any, error) {
					if row.killsWorker {
						return nil, box.process.Process.Kill()
					}
					return map[string]any{"kind": query.Kind}, nil
				},
			})
			if got := fmt.Sprint(files, err); !strings.Contains(got, row.want) {
				t.Errorf("got %s, want %q", got, row.want)
			}
		})
	}
}

func TestASandboxRendersWhatThisProcessDoes(t *testing.T) {
	box := &Sandbox{Command: []string{os.Args[0], "worker"}}
	defer box.Close()
	for _, template := range []string{
		`{{ toDate "2006-01-02" "2024-03-01" | unixEpoch }}`,
		`{{ with .Chart }}{{ list .Keywords .Sources .Maintainers .Dependencies .Annotations | toJson }}{{ end }}`,
	} {
		for _, metadata := range []chart.Metadata{
			{Name: "unset"},
			{
				Name: "empty", Keywords: []string{}, Sources: []string{}, Maintainers: []*chart.Maintainer{},
				Dependencies: []*chart.Dependency{}, Annotations: map[string]string{},
			},
		} {
			loaded := &chart.Chart{Metadata: &metadata, Templates: []*chart.File{{Name: "templates/a.yaml", Data: []byte(template)}}}
			request := render.Request{Capabilities: chartutil.DefaultCapabilities}
			got, gotErr := box.Engine(t.Context())(loaded, request)
			want, wantErr := render.InProcess(loaded, request)
			if gotErr != nil || wantErr != nil || !maps.Equal(got, want) {
				t.Errorf("%s renders %v, %v; want %v, %v", template, got, gotErr, want, wantErr)
			}
		}
	}
}
