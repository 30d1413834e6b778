package predict

import (
	"testing"

	"github.com/rollcall/rollcall/sources/internal/tree"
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
			source := chartOf(t, tree.Memory{"templates/all.yaml": c.template})
			r := install(t, source, nil)
			newest := r.facts.Newest()
			newest.Install = c.install
			if len(newest.Hooks) != 1 {
				t.Fatalf("got %d hooks", len(newest.Hooks))
			}
			r.keptHooks(newest.Hooks, r.rendersOf(apply{chart: source}))
			if reads := r.cluster.(*fakeCluster).objectReads; reads != c.reads {
				t.Errorf("got %d reads, want %d", reads, c.reads)
			}
		})
	}
}

func TestAStoredHookIsTheOneThatWasRendered(t *testing.T) {
	const hook = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b, annotations: {helm.sh/hook: pre-install}}\ndata:\n  a: |\n    text\n"
	files := chartFiles{"templates/b.yaml": hook}
	if outdated := (installation{files: files}).release(t).CompareWithChart(files.chart(t, nil), noSecrets).Hooks.Want; len(outdated) > 0 {
		t.Errorf("%v may be out of date, straight after the install", outdated.Refs())
	}
}
