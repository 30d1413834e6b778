package helm

import (
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/evidence"
)

func TestWhichHooksAreReadFromTheCluster(t *testing.T) {
	hook := func(kind, annotations string) string {
		return "{apiVersion: v1, kind: " + kind + ", metadata: {name: a, annotations: {" + annotations + "}}}\n"
	}
	const atInstall = "helm.sh/hook: pre-install"
	for _, c := range []struct {
		name, template string
		install        bool
		reads          int
	}{
		{name: "an install hook, after an upgrade", template: hook("Secret", atInstall), reads: 1},
		{name: "an install hook, after the install", template: hook("Secret", atInstall), install: true},
		{name: "an upgrade hook", template: hook("Secret", `helm.sh/hook: "pre-install, pre-upgrade"`)},
		{name: "a deleted one", template: hook("Secret", atInstall+", helm.sh/hook-delete-policy: hook-succeeded")},
		{name: "a Pod", template: hook("Pod", atInstall)},
		{name: "a test", template: hook("Secret", "helm.sh/hook: test")},
		{name: "one that the manifest takes over", template: hook("Secret", "") + "---\n" + hook("Secret", atInstall)},
	} {
		t.Run(c.name, func(t *testing.T) {
			source := &Chart{files: []*loader.BufferedFile{
				{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
				{Name: "templates/all.yaml", Data: []byte(c.template)},
			}}
			render := job{parser: newParser(), load: source.load, capabilities: chartutil.DefaultCapabilities}
			out, err := render.render()
			if err != nil || len(out.hooks) != 1 {
				t.Fatalf("got %d hooks and %v", len(out.hooks), err)
			}
			newest := &evidence.Revision{Install: c.install, Objects: out.manifest, Hooks: out.hooks}
			reads := 0
			renderer := &Renderer{
				release: &Release{Release: &evidence.Release{Revisions: []*evidence.Revision{newest}}},
				current: func(evidence.Ref, string) evidence.Current {
					reads++
					return evidence.Current{Done: true}
				},
			}
			if renderer.keptHooks(out.hooks, render); reads != c.reads {
				t.Errorf("got %d reads, want %d", reads, c.reads)
			}
		})
	}
}

func TestAStoredHookIsTheOneThatWasRendered(t *testing.T) {
	const hook = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b, annotations: {helm.sh/hook: pre-install}}\ndata:\n  a: |\n    text\n"
	files := chartFiles{"templates/b.yaml": hook}
	if outdated := (installation{files: files}).renderer(t).FromSource(files.chart(nil)).Hooks.Want; len(outdated) > 0 {
		t.Errorf("%v may be out of date, straight after the install", outdated.Refs())
	}
}
