package render

import (
	"testing"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

func TestOnlyAChanceThatIsTakenIsNoticed(t *testing.T) {
	for template, want := range map[string]struct {
		text    string
		noticed bool
	}{
		`{{ randInt 0 1 }}`:                                                  {"0", true},
		`{{- add (randInt (sub 8 1 | int) 8) 1 -}} `:                         {"8", true},
		`{{ "a" | shuffle | quote }}`:                                        {`"a"`, true},
		`{{ randNumeric 3 | len }}`:                                          {"3", true},
		`{{ range $k := keys .Values.one }}{{ $k }}{{ end }}`:                {"a", true},
		`{{ if not (values (dict)) }}none{{ end }}`:                          {"none", true},
		`{{ define "x" }}{{ keys . }}{{ end }}{{ include "x" .Values.one }}`: {"[a]", true},
		`{{ randInt 1 2 | sortAlpha }}`:                                      {"[1]", true},
		`{{ tpl "{{ randInt 0 1 }}" . }}`:                                    {"0", true},
		`{{ $t := "{{ randInt 0 1 }}" }}{{ tpl $t . }}`:                      {"0", true},
		`{{ $.Files.Get "{{ randInt 0 1 }}" }}none`:                          {"none", true},

		`{{ if false }}{{ randInt 0 2 }}{{ end }}unreached`:       {"unreached", false},
		`{{/* keys */}}values {{ "shuffle" }} {{ .Values.keys }}`: {"values shuffle ", false},
		`{{ keys .Values.two | sortAlpha }}`:                      {"[a b]", false},
		`{{ .Values.two | keys | uniq | sortAlpha }}`:             {"[a b]", false},
		`{{ sortAlpha (values .Values.two) }}`:                    {"[1 2]", false},
	} {
		request := Request{Capabilities: chartutil.DefaultCapabilities, Chart: load(t, tree.Memory{
			"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "app/values.yaml": "{one: {a: 1}, two: {a: 1, b: 2}}",
			"app/templates/a.yaml": template,
		})}
		noticed := false
		output, err := Render(InProcess, request.NoticingChance(func() { noticed = true }))
		if got := output.Files["app/templates/a.yaml"]; err != nil || got != want.text || noticed != want.noticed {
			t.Errorf("%s renders %q, %v, and noticed is %t; want %v", template, got, err, noticed, want)
		}
	}
}

func TestAChanceInDataForTplIsNoticed(t *testing.T) {
	const random = "{{ randInt 0 1 }}"
	for name, row := range map[string]struct {
		defaults, file, value string
		noticed               bool
	}{
		"a default":          {defaults: random, noticed: true},
		"a file":             {file: random, noticed: true},
		"a value":            {value: random, noticed: true},
		"words and no calls": {defaults: "shuffle the keys", file: "{{ .Labels.keys }} values", value: "{{ keys .Values | sortAlpha }}"},
	} {
		request := Request{Capabilities: chartutil.DefaultCapabilities, Values: map[string]any{"given": row.value}, Chart: load(t, tree.Memory{
			"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "app/values.yaml": "own: '" + row.defaults + "'",
			"app/file.txt": row.file, "app/templates/a.yaml": `{{ .Values.own }}{{ .Files.Get "file.txt" }}{{ .Values.given }}`,
		})}
		noticed := false
		output, err := Render(InProcess, request.NoticingChance(func() { noticed = true }))
		if got := output.Files["app/templates/a.yaml"]; err != nil || got != row.defaults+row.file+row.value || noticed != row.noticed {
			t.Errorf("%s: the chart renders %q, %v, and noticed is %t", name, got, err, noticed)
		}
	}
}
