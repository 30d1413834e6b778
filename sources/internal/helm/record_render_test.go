package helm

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/client-go/dynamic"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
)

// chartFiles are laid over those of a small chart.
type chartFiles map[string]string

// printing returns a template whose ConfigMap has a text as its data.
func printing(name, text string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  a: |-\n    is " + text + "\n"
}

func (layer chartFiles) chart(more chartFiles) *Chart {
	files := chartFiles{
		"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "values.yaml": "image: {tag: one}", "motd": "hello",
		"templates/_own.tpl": `{{ define "own" }}{{ .Chart.Description }}{{ end }}`,
		"templates/a.yaml":   printing("a", `{{ .Values.image.tag }} {{ .Values.size }} {{ .Files.Get "motd" }} {{ include "own" . }}`),
	}
	maps.Copy(files, layer)
	maps.Copy(files, more)
	c := &Chart{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if files[name] != "" {
			c.files = append(c.files, &loader.BufferedFile{Name: name, Data: []byte(files[name])})
		}
	}
	return c
}

// installation is a release whose record is made by Helm's engine, and read as a cluster's would be.
type installation struct {
	files  chartFiles
	values string
	// alter stands for whatever came between the render and the record.
	alter   func(manifest string) string
	writers string
}

func (in installation) renderer(t *testing.T) *Renderer {
	j := job{
		parser: newParser(), load: in.files.chart(nil).load, values: et.YAML(cmp.Or(in.values, "size: 1")),
		capabilities: chartutil.DefaultCapabilities, options: chartutil.ReleaseOptions{Name: "app", Revision: 1, IsInstall: true},
	}
	files, err := j.files()
	if err != nil {
		t.Fatal(err)
	}
	record := release.Release{Info: &release.Info{Status: release.StatusDeployed}, Config: j.values}
	record.Chart, _ = j.load()
	for name, text := range files {
		if strings.Contains(text, release.HookAnnotation) {
			record.Hooks = append(record.Hooks, &release.Hook{Manifest: strings.TrimSpace(text)})
		} else {
			record.Manifest += "---\n" + sourceComment + name + "\n" + text
		}
	}
	if in.alter != nil {
		record.Manifest = in.alter(record.Manifest)
	}
	var secret stored
	secret.Data.Release = base64.StdEncoding.EncodeToString([]byte(jsonOf(t, record)))
	if err := json.Unmarshal([]byte(cmp.Or(in.writers, `[{"manager": "terraform-provider-helm"}]`)), &secret.Metadata.Writers); err != nil {
		t.Fatal(err)
	}
	r := &Release{
		Release: &evidence.Release{InState: &evidence.ReleaseInState{Revision: 1}},
		Entries: []Entry{{Number: 1}}, parser: j.parser, packed: map[int]string{},
	}
	if r.add(r.Entries[0], &secret, nil); r.Problem != nil {
		t.Fatal(r.Problem)
	}
	return &Renderer{
		release: r, base: j, Inputs: func() evidence.Inputs { return evidence.Inputs{} },
		current: func(evidence.Ref, string) evidence.Current { return evidence.Current{Done: true} },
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
	upgradeCluster := func(r *Renderer) { r.base = r.base.olderCluster(-1) }
	for name, row := range map[string]struct {
		installation
		edit  chartFiles
		since func(*Renderer)
	}{
		"an edited template": {edit: chartFiles{"templates/a.yaml": printing("a", "other")}},
		"a new template":     {edit: reading("new")},
		"a deleted template": {edit: chartFiles{"templates/a.yaml": ""}},
		"an edited default":  {edit: chartFiles{"values.yaml": "image: {tag: two}"}},
		"an edited file":     {edit: chartFiles{"motd": "goodbye"}},
		"edited metadata":    {edit: chartFiles{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, description: b}"}},
		"other values":       {since: func(r *Renderer) { r.base.values = et.YAML("size: 2") }},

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
		"a post-renderer of helm upgrade":     {installation: installation{alter: patched, writers: `[{"manager": "helm"}]`}},
		"a record edited by hand": {
			installation: installation{alter: patched, writers: `[{"manager": "terraform-provider-helm"}, {"manager": "kubectl-patch"}]`},
		},
		"a record of unknown origin": {installation: installation{alter: patched, writers: `[]`}},
		"an apply that state has not seen": {
			installation: installation{alter: patched}, since: func(r *Renderer) { r.release.InState.Revision = 0 },
		},
		"a post-renderer that drops comments": {
			installation: installation{alter: func(manifest string) string { return strings.ReplaceAll(patched(manifest), sourceComment, "#") }},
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
			since:        func(r *Renderer) { r.base.lookups = findsAnything{} },
		},
		"the clock": {installation: installation{files: reading("{{ now.UnixNano }}")}},
	} {
		t.Run(name, func(t *testing.T) {
			r := row.renderer(t)
			if row.since != nil {
				row.since(r)
			}
			if render := r.FromSource(row.files.chart(row.edit)); render.Problem == nil && maps.Equal(render.Want, render.Have) {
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
		without := files.chart(chartFiles{"charts/sub/Chart.yaml": "", "charts/sub/values.yaml": ""})
		if render := (installation{files: files}).renderer(t).FromSource(without); render.Problem == nil && maps.Equal(render.Want, render.Have) {
			t.Errorf("%+v: no difference was found", c)
		}
	}
}

type findsAnything struct{}

func (findsAnything) GetClientFor(string, string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return fixedAnswer{object: map[string]any{"kind": "Secret"}}, false, nil
}

func TestARenderLeavesTheChartAsItWas(t *testing.T) {
	files := chartFiles{
		"Chart.yaml":            "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: sub, version: 1.0.0, alias: other, condition: wanted}]}",
		"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "charts/sub/templates/b.yaml": printing("b", "{{ .Chart.Name }}"),
		"templates/c.yaml": printing("c", `{{ $_ := set .Values.image "tag" (print .Values.image.tag "+") }}{{ now.Year }}`),
	}
	j := job{load: files.chart(nil).load, capabilities: chartutil.DefaultCapabilities}
	first, err := j.files()
	if err != nil || !strings.Contains(first["app/charts/other/templates/b.yaml"], "is other") {
		t.Fatalf("got %v, %v", first, err)
	}
	without := j.later()
	without.values = et.YAML("wanted: false")
	if other, err := without.files(); err != nil || len(other) != len(first)-1 {
		t.Fatalf("got %v, %v", other, err)
	}
	if again, err := j.files(); err != nil || !maps.Equal(first, again) {
		t.Errorf("got %v, %v; want %v", again, err, first)
	}
}
