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
