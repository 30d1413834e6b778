package predict

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/tree"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
)

var shopChart = tree.Memory{
	"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
	"values.yaml": `{replicaCount: 1, resources: {}, image: {tag: "1", pullPolicy: Always}, unused: 5, first: "", second: "",
 ingress: {enabled: false, host: a, annotations: {}}, migrate: {command: up}, greeting: hi}`,
	"values.schema.json": `{"properties": {"priority": {"type": "string"}}}`,
	"templates/all.yaml": `replicas: {{ .Values.replicaCount }}
resources: {{ toJson .Values.resources }}
image: {{ with .Values.image }}{{ .tag }} {{ .pullPolicy }}{{ end }}
either: {{ if or .Values.first .Values.second }}yes{{ end }}
ingress: {{ if .Values.ingress.enabled }}{{ .Values.ingress.host }} {{ .Values.ingress.annotations }}{{ end }}`,
	"templates/hook.yaml": "metadata: {annotations: {helm.sh/hook: pre-upgrade}}\ncommand: {{ .Values.migrate.command }}",
	"templates/NOTES.txt": "{{ .Values.greeting }}",
}

// unusedIn returns the unused values of a commit that adds values to a release that had none.
func unusedIn(t *testing.T, source *helmchart.Chart, values string, isNew bool) []string {
	r := install(t, chartOf(t), nil)
	next, before := apply{chart: source, values: et.YAML(values)}, map[string]any{}
	if isNew {
		before = nil
	}
	outline, err := r.outlineOf(next)
	if err == nil {
		_, err = r.files(r.requestFor(next))
	}
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, v := range r.unusedValues(outline, before, newValues(next.values)) {
		found = append(found, strings.TrimSpace(fmt.Sprintf("%s %s%s", v.Path, v.Nearest, v.Switch)))
	}
	return found
}

func TestUnusedValues(t *testing.T) {
	const random, lookup = "password: {{ randAlphaNum 20 }}", `{{ if lookup "v1" "Secret" "a" "b" }}{{ .Values.unused }}{{ end }}`
	for _, row := range []struct {
		name, values, template string
		missing                []string
		isNew                  bool
		want                   []string
	}{
		{name: "a real change", values: "{replicaCount: 2, resources: {anything: 1}}"},
		{name: "a typo beside a real change", values: "{replicaCount: 2, resorces: {cpu: 1}}", want: []string{"resorces resources"}},
		{name: "a typo within a new map", values: "image: {tag: v2, pulPolicy: Never}", want: []string{"image.pulPolicy image.pullPolicy"}},
		{name: "a key at the wrong depth", values: "tag: v2", want: []string{"tag image.tag"}},
		{name: "another chart's name for it", values: "replicas: 2", want: []string{"replicas replicaCount"}},
		{name: "a key from the schema", values: "priorty: high", want: []string{"priorty priority"}},
		{name: "nothing like it", values: "zebra: 1", want: []string{"zebra"}},
		{name: "a default that no template reads", values: "unused: 6", want: []string{"unused"}},
		{name: "a feature that is off", values: "ingress: {enabled: false, host: b}", want: []string{"ingress.host ingress.enabled"}},
		{name: "a feature that is turned on", values: "ingress: {enabled: true, host: b}"},
		{name: "restated defaults", values: `{replicaCount: "1", image: {tag: "1"}, resources: {}, extra: false}`},
		{name: "hooks and notes", values: "{migrate: {command: down}, greeting: hello}"},
		{name: "two values that stand in for each other", values: "{first: a, second: b}"},
		{name: "a random chart", values: "{resorces: 1, unused: 6}", template: random, want: []string{"resorces resources"}},
		{name: "behind a lookup", values: "unused: 6", template: lookup},
		{name: "a missing subchart", values: "{redis: {port: 1}, global: {a: b}, zebra: 1}", missing: []string{"redis"}, want: []string{"zebra"}},
		{name: "a new release", values: "{resorces: 1, zebra: 1, unused: 6}", isNew: true, want: []string{"resorces resources"}},
	} {
		t.Run(row.name, func(t *testing.T) {
			source := chartOf(t, shopChart, tree.Memory{"templates/more.yaml": row.template})
			source.Missing = row.missing
			if got := unusedIn(t, source, row.values, row.isNew); !slices.Equal(got, row.want) {
				t.Errorf("got %q, want %q", got, row.want)
			}
		})
	}
}
