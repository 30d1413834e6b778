package rollout_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

const restartWeb = "kubectl rollout restart deployment.apps/web -n apps --context prod"

var (
	levelAsEnv = evidence.ConfigUse{Ref: et.Settings, Keys: []string{"level"}, FixedAtStart: true}
	allAsEnv   = evidence.ConfigUse{Ref: et.Settings, FixedAtStart: true}
	allMounted = evidence.ConfigUse{Ref: et.Settings}
)

func TestStaleConfiguration(t *testing.T) {
	upgraded := func(data string, use evidence.ConfigUse) func(*et.World) {
		return func(w *et.World) {
			w.Upgrade(w.App, et.WebYAML, et.With(et.SettingsYAML, "data: "+data))
			w.Consume(et.Web, use)
		}
	}
	edited := func(patch string, use evidence.ConfigUse) func(*et.World) {
		return func(w *et.World) {
			w.Edit(et.Settings, "kubectl-patch", patch)
			w.Consume(et.Web, use)
		}
	}
	expect.Check(t, "rollout", []expect.Row{{
		Name:  "a key that is read as a variable changed",
		Given: upgraded("{level: debug}", levelAsEnv),
		Want: expect.Findings{
			expect.Fail("stale-config").Says("Revision 2 changed level in ConfigMap/apps/settings").Command(restartWeb),
		},
	}, {
		Name:  "another key changed",
		Given: upgraded("{color: blue}", levelAsEnv),
		Want:  expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name: "a key that the container overrides changed",
		Given: upgraded("{level: debug}",
			evidence.ConfigUse{Ref: et.Settings, Overridden: []string{"level"}, FixedAtStart: true}),
		Want: expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:  "mounted data changed",
		Given: upgraded("{level: debug}", allMounted),
		Want:  expect.Findings{expect.Pass("rolled-out"), expect.Warn("config-may-be-stale").Command(restartWeb)},
	}, {
		Name: "a checksum replaced the pods",
		Given: func(w *et.World) {
			web := et.With(et.WebYAML, "spec: {template: {metadata: {annotations: {checksum: b}}}}")
			w.Upgrade(w.App, web, et.With(et.SettingsYAML, "data: {level: debug}"))
			w.Consume(et.Web, levelAsEnv)
		},
		Want: expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name: "the revision that made the change is named, not a later one",
		Given: func(w *et.World) {
			upgraded("{level: debug}", levelAsEnv)(w)
			upgraded("{level: debug, color: blue}", levelAsEnv)(w)
		},
		Want: expect.Findings{expect.Fail("stale-config").Says("Revision 2 changed level")},
	}, {
		Name: "another release changed the data",
		Given: func(w *et.World) {
			w.Upgrade(w.Install("secrets", et.LoginYAML), et.With(et.LoginYAML, "data: {password: bmV3}"))
			w.Consume(et.Web, evidence.ConfigUse{Ref: et.Login, FixedAtStart: true})
		},
		Want: expect.Findings{
			expect.Fail("stale-config").On("apps/web").Says("changed password"), expect.Pass("rolled-out"),
		},
	}, {
		Name: "a hook changed the data",
		Given: func(w *et.World) {
			upgraded("{level: debug}", levelAsEnv)(w)
			for _, revision := range w.App.Revisions {
				revision.Hooks = evidence.Objects{et.Settings: revision.Objects[et.Settings]}
				delete(revision.Objects, et.Settings)
			}
		},
		Want: expect.Findings{expect.Fail("stale-config")},
	}, {
		Name:  "a person wrote the data",
		Given: edited("data: {level: debug}", allAsEnv),
		Want: expect.Findings{
			expect.Pass("rolled-out"), expect.Warn("config-may-be-stale").Says("kubectl-patch wrote ConfigMap"),
		},
	}, {
		Name:  "a person wrote the key in use",
		Given: edited("data: {level: debug}", levelAsEnv),
		Want:  expect.Findings{expect.Pass("rolled-out"), expect.Warn("config-may-be-stale")},
	}, {
		Name:  "a person wrote another key",
		Given: edited("data: {color: blue}", levelAsEnv),
		Want:  expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:  "a person wrote a label that is named like the key in use",
		Given: edited("metadata: {labels: {level: top}}", levelAsEnv),
		Want:  expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:  "a person wrote a label",
		Given: edited("metadata: {labels: {owner: me}}", allAsEnv),
		Want:  expect.Findings{expect.Pass("rolled-out")},
	}})
}
