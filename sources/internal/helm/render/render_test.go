package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

func TestOnlyCallsOfNowAreShifted(t *testing.T) {
	const later = `(now | dateModify "9613h1m1s")`
	got := shiftNow(`now {{ now | date "now" }} {{ .Values.now $now now.Unix knows }}`)
	if want := `now {{ ` + later + ` | date "now" }} {{ .Values.now $now ` + later + `.Unix knows }}`; got != want {
		t.Errorf("got %s", got)
	}
}

func load(t *testing.T, files tree.Memory) func() (*chart.Chart, error) {
	t.Helper()
	loaded, err := helmchart.Load(t.Context(), files, "app", helmchart.Dependencies{})
	if err != nil {
		t.Fatal(err)
	}
	return loaded.Copy
}

func TestARenderLeavesTheChartAsItWas(t *testing.T) {
	request := Request{Capabilities: chartutil.DefaultCapabilities, Chart: load(t, tree.Memory{
		"app/Chart.yaml": `{apiVersion: v2, name: app, version: 1.0.0,
 dependencies: [{name: sub, version: 1.0.0, alias: other, condition: wanted}]}`,
		"app/values.yaml":                 "image: {tag: one}",
		"app/templates/a.yaml":            `{{ $_ := set .Values.image "tag" (print .Values.image.tag "+") }}{{ .Values.image.tag }} {{ now.Year }}`,
		"app/charts/sub/Chart.yaml":       "{apiVersion: v2, name: sub, version: 1.0.0}",
		"app/charts/sub/templates/b.yaml": "{{ .Chart.Name }}",
	})}
	first, err := Render(InProcess, request)
	if err != nil || first.Files["app/charts/other/templates/b.yaml"] != "other" {
		t.Fatalf("got %v, %v", first, err)
	}
	without := request.Later()
	without.Values = map[string]any{"wanted": false}
	if other, err := Render(InProcess, without); err != nil || len(other.Files) != len(first.Files)-1 {
		t.Fatalf("got %v, %v", other, err)
	}
	if again, err := Render(InProcess, request); err != nil || !maps.Equal(first.Files, again.Files) {
		t.Errorf("got %v, %v; want %v", again, err, first)
	}
}

func TestASchemaErrorSaysWhichValuesAreRefused(t *testing.T) {
	const schema = `{"properties": {"db": {"properties": {"port": {"type": "integer"}, "a/b": {"type": "integer"}}}}}`
	refused := map[string]any{"db": map[string]any{"port": "text", "a/b": "text"}}
	_, err := Render(InProcess, Request{
		Capabilities: chartutil.DefaultCapabilities, ValidateOnly: true, Values: map[string]any{"db": refused["db"], "sub": refused},
		Chart: load(t, tree.Memory{
			"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "app/values.schema.json": schema,
			"app/charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "app/charts/sub/values.schema.json": schema,
		}),
	})
	var invalid *SchemaError
	if !errors.As(err, &invalid) {
		t.Fatalf("got %v", err)
	}
	slices.SortFunc(invalid.Paths, slices.Compare)
	if got := fmt.Sprint(invalid.Paths); got != "[[db a/b] [db port] [sub db a/b] [sub db port]]" {
		t.Errorf("the refused values are %s", got)
	}
}
