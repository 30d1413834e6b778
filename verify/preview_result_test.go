package verify_test

import (
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestWhatAPreviewSaysOfThePatchedObject(t *testing.T) {
	checkPreviews(t, []expect.Row{{
		Name: "the second of two variables of one name is removed",
		Given: func(w *et.World) {
			twice := strings.Replace(et.WebYAML, "value: fast}", "value: fast}, {name: MODE, value: slow}", 1)
			w.Upgrade(w.App, twice, et.SettingsYAML)
			w.Live(et.Web).Body["spec"] = et.YAML(twice)["spec"]
			edited(w, "{}")
		},
		Want: expect.Findings{expect.Fail("patch-loses-field").Says("containers[name=app].env"), changes},
	}, {
		Name:  "replicas are removed",
		Given: func(w *et.World) { edited(w, "spec: {replicas: null}") },
		Want:  expect.Findings{changes, expect.Warn("replicas-reset").Says("from 2 pods to 1")},
	}, {
		Name: "replicas are lowered on purpose", Given: func(w *et.World) { edited(w, "spec: {replicas: 1}") }, Want: expect.Findings{changes},
	}, {
		Name: "an autoscaler has scaled up",
		Given: func(w *et.World) {
			w.Edit(et.Web, "kube-controller-manager", "spec: {replicas: 8}")
			w.Autoscale(et.Web, 1)
			edited(w, web2)
		},
		Want: expect.Findings{changes, expect.Warn("replicas-reset").Says("from 8 pods to 2")},
	}, {
		Name: "a failed upgrade made an object that the commit removes",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.WebYAML, et.SettingsYAML, et.LoginYAML).Status = "failed"
			edited(w, "{}")
		},
		Want: expect.Findings{expect.Fail("object-left-over"), unclear},
	}})
}

func TestWhatAPreviewSaysIsInvalid(t *testing.T) {
	port := func(number string) string { return et.Container("ports: [{containerPort: " + number + "}]") }
	checkPreviews(t, []expect.Row{{
		Name:  "a port",
		Given: func(w *et.World) { edited(w, port("80000")) },
		Want:  expect.Findings{expect.Fail("object-invalid").Says("containerPort must be between 1 and 65535"), changes},
	}, {
		Name: "a port that is made from a placeholder",
		Given: func(w *et.World) {
			edited(w, port("80000")).OtherSecrets = et.Objects(et.With(et.WebYAML, port("90000")), et.SettingsYAML)
		},
		Want: expect.Findings{changes},
	}, {
		Name: "a port that the cluster has accepted",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WebYAML, port("80000")), et.SettingsYAML)
			edited(w, et.With(port("80000"), "spec: {replicas: 3}"))
		},
		Want: expect.Findings{changes},
	}, {
		Name: "a tag that was taken for a number",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WebYAML, et.Container("image: 'web:1'")), et.SettingsYAML)
			edited(w, et.Container("image: 'web:7.3920154e+07'"))
		},
		Want: expect.Findings{changes, expect.Fail("image-invalid")},
	}, {
		Name: "the schema cannot be read",
		Given: func(w *et.World) {
			edited(w, web2).Definitions = map[evidence.Ref]evidence.Fetched[*schema.Definition]{et.Web: {Problem: et.Forbidden("openapi")}}
		},
		Want: expect.Findings{expect.Unknown("unreadable"), changes},
	}})
}

func TestAChangeThatIsNotPreviewedIsNoSuccess(t *testing.T) {
	checkPreviews(t, []expect.Row{{
		Name:  "part of it",
		Given: func(w *et.World) { edited(w, web2).NotPreviewed = []string{"A subchart is missing."} },
		Want:  expect.Findings{expect.Unknown("not-previewed"), changes},
	}, {
		Name:  "it shows, and a post-renderer may alter it",
		Given: func(w *et.World) { edited(w, web2).Caveats = []string{"It has a post-renderer."} },
		Want:  expect.Findings{expect.Warn("not-previewed"), changes},
	}, {
		Name:  "only the post-renderer can show it",
		Given: func(w *et.World) { edited(w, "{}").Caveats = []string{"It has a post-renderer."} },
		Want:  expect.Findings{expect.Unknown("not-previewed"), unclear},
	}})
}
