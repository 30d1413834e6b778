package predict

import (
	"cmp"
	"maps"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/tree"

	"helm.sh/helm/v3/pkg/release"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
)

// chartFiles are laid over those of a small chart.
type chartFiles map[string]string

// printing returns a template whose ConfigMap has a text as its data.
func printing(name, text string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  a: |-\n    is " + text + "\n"
}

func (layer chartFiles) chart(t *testing.T, more chartFiles) *helmchart.Chart {
	return chartOf(t, tree.Memory{
		"values.yaml": "image: {tag: one}", "motd": "hello",
		"templates/_own.tpl": `{{ define "own" }}{{ .Chart.Description }}{{ end }}`,
		"templates/a.yaml":   printing("a", `{{ .Values.image.tag }} {{ .Values.size }} {{ .Files.Get "motd" }} {{ include "own" . }}`),
	}, tree.Memory(layer), tree.Memory(more))
}

// installation is a release whose manifest is rendered by Helm's engine, and parsed from text as a stored one is.
type installation struct {
	files  chartFiles
	values string
	// alter stands for whatever came between the render and the record.
	alter func(manifest string) string
}

func (in installation) release(t *testing.T) *Release {
	source, values := in.files.chart(t, nil), et.YAML(cmp.Or(in.values, "size: 1"))
	r := install(t, source, values)
	files, err := r.files(r.requestFor(apply{chart: source, values: values}))
	if err != nil {
		t.Fatal(err)
	}
	newest := r.facts.Newest()
	newest.Objects, newest.Hooks = evidence.Objects{}, evidence.Objects{}
	for name, text := range files {
		stored, into := "---\n# Source: "+name+"\n"+strings.TrimSpace(text)+"\n", newest.Objects
		if strings.Contains(text, release.HookAnnotation) {
			stored, into = strings.TrimSpace(text), newest.Hooks
		} else if in.alter != nil {
			stored = in.alter(stored)
		}
		if err := r.records.Parser().Parse(stored, into); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func TestAnUneditedChartRendersToWhatHelmStored(t *testing.T) {
	r := installation{}.release(t)
	if result := r.CompareWithChart(chartFiles{}.chart(t, nil), noSecrets); !r.Reproduces(result) {
		t.Errorf("got %+v", result)
	}
}

func TestOtherClustersAreRenderedOnlyForADifferenceThatIsNotExplained(t *testing.T) {
	const generated = `{{ $kept := lookup "v1" "Secret" "ns" "kept" }}{{ if $kept }}kept{{ else }}{{ randAlphaNum 20 }}{{ end }}`
	sum := func(of string) string { return "'{{ include \"" + of + "\" . | sha256sum }}'" }
	for data, isExplained := range map[string]bool{
		"{a: " + sum("password") + ", b: same}":                              true,
		"{a: " + sum("password") + ", b: '{{ .Capabilities.KubeVersion }}'}": false,
		"{a: " + sum("password") + ", b: " + sum("version") + "}":            false,
	} {
		files := chartFiles{
			"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}",
			"templates/_b.tpl":      `{{ define "password" }}` + generated + `{{ end }}{{ define "version" }}{{ .Capabilities.KubeVersion }}{{ end }}`,
			"templates/b.yaml":      "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: " + data + "}",
		}
		r := installation{files: files}.release(t)
		r.cluster.(*fakeCluster).objects, r.base = []map[string]any{{"kind": "Secret"}}, r.base.ForOlderCluster(-1)
		result := r.CompareWithChart(files.chart(t, nil), noSecrets)
		if len(result.WithoutLookups) != 2 || (result.ForOtherClusters == nil) != isExplained {
			t.Errorf("%s has %d renders without lookups, and %d for other clusters", data, len(result.WithoutLookups), len(result.ForOtherClusters))
		}
	}
}

// Each of these would pass if it were not rendered.
func TestWhatOnlyARenderShows(t *testing.T) {
	const subchart = "charts/sub/Chart.yaml"
	patched := func(manifest string) string { return strings.Replace(manifest, "is one", "is patched", 1) }
	withSubchart := func(files chartFiles) installation {
		files[subchart] = "{apiVersion: v2, name: sub, version: 1.0.0}"
		return installation{files: files}
	}
	reading := func(text string) chartFiles { return chartFiles{"templates/b.yaml": printing("b", text)} }
	upgradeCluster := func(r *Release) { r.base = r.base.ForOlderCluster(-1) }
	for name, row := range map[string]struct {
		installation
		edit  chartFiles
		since func(*Release)
	}{
		"an edited template": {edit: chartFiles{"templates/a.yaml": printing("a", "other")}},
		"a new template":     {edit: reading("new")},
		"a deleted template": {edit: chartFiles{"templates/a.yaml": ""}},
		"an edited default":  {edit: chartFiles{"values.yaml": "image: {tag: two}"}},
		"an edited file":     {edit: chartFiles{"motd": "goodbye"}},
		"edited metadata":    {edit: chartFiles{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, description: b}"}},
		"other values":       {since: func(r *Release) { r.base.Values = et.YAML("size: 2") }},

		"a new subchart": {edit: withSubchart(chartFiles{"charts/sub/templates/b.yaml": printing("b", "new")}).files},
		"an edited subchart": {
			installation: withSubchart(chartFiles{"charts/sub/templates/b.yaml": printing("b", "old")}),
			edit:         chartFiles{"charts/sub/templates/b.yaml": printing("b", "new")},
		},
		"a deleted subchart": {
			installation: withSubchart(chartFiles{"charts/sub/templates/b.yaml": printing("b", "old")}),
			edit:         chartFiles{subchart: "", "charts/sub/templates/b.yaml": ""},
		},
		"a deleted library": {
			installation: withSubchart(chartFiles{
				"charts/sub/templates/_b.tpl": `{{ define "shared" }}b{{ end }}`, "templates/b.yaml": printing("b", `{{ include "shared" . }}`),
			}),
			edit: chartFiles{subchart: "", "charts/sub/templates/_b.tpl": ""},
		},
		"a deleted library, by a computed name": {
			installation: withSubchart(chartFiles{
				"charts/sub/templates/_b.tpl": `{{ define "shared" }}b{{ end }}`, "templates/b.yaml": printing("b", `{{ include (lower "SHARED") . }}`),
			}),
			edit: chartFiles{subchart: "", "charts/sub/templates/_b.tpl": ""},
		},
		"a deleted library, that filled an empty definition": {
			installation: withSubchart(chartFiles{
				"charts/sub/templates/_b.tpl": `{{ define "shared" }}b{{ end }}`,
				"templates/b.yaml":            printing("b", `{{ block "shared" . }}{{ end }}`),
			}),
			edit: chartFiles{subchart: "", "charts/sub/templates/_b.tpl": ""},
		},

		"a post-renderer that state has lost": {installation: installation{alter: patched}},
		"a post-renderer that drops comments": {
			installation: installation{alter: func(manifest string) string { return strings.ReplaceAll(patched(manifest), "# Source: ", "#") }},
		},

		"a newer cluster": {installation: installation{files: reading("{{ .Capabilities.KubeVersion }}")}, since: upgradeCluster},
		"a newer cluster, in a value": {
			installation: installation{files: reading("{{ tpl .Values.text . }}"), values: `text: "{{ .Capabilities.KubeVersion }}"`},
			since:        upgradeCluster,
		},
		"a newer cluster, in a file": {
			installation: installation{files: chartFiles{
				"text": "{{ .Capabilities.KubeVersion }}", "templates/b.yaml": printing("b", `{{ tpl (.Files.Get "text") . }}`),
			}},
			since: upgradeCluster,
		},
		"a lookup": {
			installation: installation{files: reading(`{{ len (lookup "v1" "Secret" "ns" "peer") }}`)},
			since:        func(r *Release) { r.cluster.(*fakeCluster).objects = []map[string]any{{"kind": "Secret"}} },
		},
		"the clock": {installation: installation{files: reading("{{ now.UnixNano }}")}},
	} {
		t.Run(name, func(t *testing.T) {
			r := row.release(t)
			if row.since != nil {
				row.since(r)
			}
			if result := r.CompareWithChart(row.files.chart(t, row.edit), noSecrets); result.Problem == nil && maps.Equal(result.After, result.Before) {
				t.Error("no difference was found")
			}
		})
	}
}

func TestTheDefaultsOfADeletedSubchartAreMissed(t *testing.T) {
	for _, c := range []struct{ reads, defaults string }{
		{reads: `.Values.sub.port`},
		{reads: `toJson .Values.sub`},
		{reads: `toJson .Values.sub`, defaults: `sub: {host: a}`},
		{reads: `toJson .Values.sub.tls`, defaults: `sub: {tls: {host: a}}`},
		{reads: `with .Values.sub }}{{ .port }}{{ end`},
		{reads: `toJson .Values`},
		{reads: `toJson (index . "Values")`},
		{reads: `tpl .Values.text .`, defaults: `text: "{{ toJson .Values.sub }}"`},
	} {
		files := chartFiles{
			"values.yaml": "image: {tag: one}\n" + c.defaults, "templates/b.yaml": printing("b", "{{ "+c.reads+" }}"),
			"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "charts/sub/values.yaml": "{port: 1, tls: {port: 2}}",
		}
		without := files.chart(t, chartFiles{"charts/sub/Chart.yaml": "", "charts/sub/values.yaml": ""})
		result := installation{files: files}.release(t).CompareWithChart(without, noSecrets)
		if result.Problem == nil && maps.Equal(result.After, result.Before) {
			t.Errorf("%+v: no difference was found", c)
		}
	}
}

func TestALookupOfAListHasTheFieldsOfTheAPIServersList(t *testing.T) {
	files := chartFiles{"templates/b.yaml": printing("b", `{{ lookup "v1" "Service" "apps" "" | keys | sortAlpha }}`)}
	objects := installation{files: files}.release(t).facts.Newest().Objects
	got := objects.Body(evidence.Ref{Kind: "ConfigMap", Namespace: et.Namespace, Name: "b"})["data"].(map[string]any)["a"]
	if want := "is [apiVersion items kind metadata]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
