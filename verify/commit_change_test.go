package verify_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify"
)

// changing has the commit take App from one set of manifests to another, and leaves the cluster alone.
func changing(w *et.World, before, after []string) *evidence.ConfiguredResource {
	declared := w.Declare(w.App)
	declared.Effect = &evidence.Effect{Renders: evidence.Renders{Before: et.Objects(before...), After: et.Objects(after...)}}
	declared.Inputs.Rendered = []evidence.Objects{declared.Effect.Before, declared.Effect.After}
	w.Configuration.Reach = evidence.ReachesRoot
	return declared
}

func TestWhatTheCommitChanged(t *testing.T) {
	web := func(patch string) []string { return []string{et.With(et.WebYAML, patch)} }
	settings := func(patch string) []string { return []string{et.With(et.SettingsYAML, patch)} }
	tolerating := func(list string) []string { return web("{spec: {template: {spec: {tolerations: " + list + "}}}}") }
	input := func(argument, path string, got, want any) evidence.Change {
		field := evidence.Field{Argument: argument}
		if path != "" {
			field.Path = fieldpath.MustParse(path)
		}
		return evidence.Change{Mismatch: evidence.Mismatch{Field: field, Got: got, Want: want}, InState: true}
	}
	for _, row := range []struct {
		name  string
		given func(*et.World)
		want  []string
	}{{
		name:  "a field is live",
		given: func(w *et.World) { changing(w, web("{spec: {replicas: 1}}"), web("{}")) },
		want:  []string{"live", "Deployment/apps/web spec.replicas changed 1 2 live"},
	}, {
		name: "one field of two is live",
		given: func(w *et.World) {
			changing(w, settings("{data: {color: blue}}"), settings("{data: {level: debug}}"))
		},
		want: []string{
			"not-live", "ConfigMap/apps/settings data.level changed info debug not-live",
			"ConfigMap/apps/settings data.color changed blue red live",
		},
	}, {
		name: "one removed key is gone, and another is not",
		given: func(w *et.World) {
			changing(w, settings("{data: {old: x}}"), settings("{data: {color: null}}"))
		},
		want: []string{
			"not-live", "ConfigMap/apps/settings data.color removed red <nil> not-live",
			"ConfigMap/apps/settings data.old removed x <nil> live",
		},
	}, {
		name: "an item that was removed from a list is still there",
		given: func(w *et.World) {
			w.Upgrade(w.App, tolerating("[{key: a}, {key: b}]")...)
			changing(w, tolerating("[{key: a}, {key: b}]"), tolerating("[{key: b}]"))
		},
		want: []string{"not-live", "Deployment/apps/web spec.template.spec.tolerations[0] removed map[key:a] <nil> not-live"},
	}, {
		name: "an item that was removed from a list is gone",
		given: func(w *et.World) {
			w.Upgrade(w.App, tolerating("[{key: b}]")...)
			changing(w, tolerating("[{key: a}, {key: b}]"), tolerating("[{key: b}]"))
		},
		want: []string{"live", "Deployment/apps/web spec.template.spec.tolerations[0] removed map[key:a] <nil> live"},
	}, {
		name:  "objects come and go",
		given: func(w *et.World) { changing(w, []string{et.WidgetYAML}, []string{et.LoginYAML}) },
		want:  []string{"not-live", "Secret/apps/login  added <nil> <nil> not-live", "Widget/apps/gadget  removed <nil> <nil> live"},
	}, {
		name: "a later commit changed it again",
		given: func(w *et.World) {
			changing(w, web("{spec: {replicas: 4}}"), web("{spec: {replicas: 3}}")).Later = et.Later
		},
		want: []string{"superseded", "Deployment/apps/web spec.replicas changed 4 3 superseded"},
	}, {
		name: "the object cannot be read",
		given: func(w *et.World) {
			changing(w, settings("{data: {color: blue}}"), settings("{}"))
			w.App.Live[et.Settings] = &evidence.LiveObject{Problem: et.Forbidden("configmaps")}
		},
		want: []string{"unknown", "ConfigMap/apps/settings data.color changed blue red unknown"},
	}, {
		name: "a random field is no change",
		given: func(w *et.World) {
			declared := changing(w, settings("{data: {id: aaaa}}"), settings("{data: {id: bbbb}}"))
			declared.Effect.Repeats = []evidence.Objects{et.Objects(settings("{data: {id: cccc}}")...)}
		},
		want: []string{"no-effect"},
	}, {
		name: "a Secret's value is hidden, wherever else it lands",
		given: func(w *et.World) {
			changing(w, append(settings("{}"), et.With(et.LoginYAML, "{data: {password: b2xk}}")),
				append(settings("{data: {color: "+et.Password+"}}"), et.LoginYAML))
		},
		want: []string{
			"not-live", "Secret/apps/login data.password changed <nil> <nil> not-live",
			"ConfigMap/apps/settings data.color changed <nil> <nil> not-live",
		},
	}, {
		name: "what the chart made of a sensitive value is hidden, and its neighbour is not",
		given: func(w *et.World) {
			declared := changing(w, settings("{data: {level: warn, color: blue}}"), settings("{}"))
			declared.Changes = []evidence.Change{input("values", "color", "EULB", "DER")}
			declared.Changes[0].Sensitive = true
			declared.Effect.OtherSecrets = et.Objects(settings("{data: {color: blue}}")...)
		},
		want: []string{
			"live", "ConfigMap/apps/settings data.color changed <nil> <nil> live",
			"ConfigMap/apps/settings data.level changed warn info live",
		},
	}, {
		name: "without the objects, the inputs are listed",
		given: func(w *et.World) {
			declared := changing(w, nil, nil)
			declared.Effect = &evidence.Effect{WhyNotRendered: "the chart is not in git"}
			declared.Changes = []evidence.Change{input("version", "", "0.9.0", "1.0.0"), input("values", "db.dsn", "x", "canary")}
		},
		want: []string{"applied", "version  changed 0.9.0 1.0.0 applied", "values db.dsn changed <nil> <nil> applied"},
	}} {
		t.Run(row.name, func(t *testing.T) {
			w := et.Healthy()
			row.given(w)
			release := verify.Judge(w.Evidence, verify.Policy{}).Change.Releases[0]
			got := []string{release.Status}
			for _, p := range release.Parts {
				got = append(got, fmt.Sprintf("%s %s %s %v %v %s", p.Object+p.Argument, p.Path, p.Kind, p.Before, p.After, p.Status))
			}
			if !slices.Equal(got, row.want) {
				t.Errorf("got %q, want %q", got, row.want)
			}
		})
	}
}
