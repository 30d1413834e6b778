package verify_test

import (
	"testing"
	"time"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func pin(value any) *verify.Pin { return &verify.Pin{Value: value} }

func TestPinnedRules(t *testing.T) {
	ignored := expect.Findings{expect.Pass("ignored")}
	failsBecause := func(code, why string) expect.Findings {
		return expect.Findings{expect.Fail(code).Says("The ignore rule on line 3 " + why)}
	}
	widget := func(declared, live string) func(*et.World) {
		return func(w *et.World) {
			w.Install("other", et.With(et.WidgetYAML, "spec: {limits: {memory: "+declared+"}}"))
			w.Edit(et.Widget, "kubectl", "spec: {limits: {memory: "+live+"}}")
		}
	}
	limit := ignoring(verify.IgnoreRule{Path: fieldpath.MustParse("spec.limits.memory"), Value: pin("262Mi"), Declared: pin("256Mi")})
	level := fieldpath.MustParse("data.level")
	setLevel := func(value string) func(*et.World) {
		return func(w *et.World) { w.Edit(et.Settings, "kubectl", "data: {level: "+value+"}") }
	}
	addRetry := func(fields string) func(*et.World) {
		return func(w *et.World) {
			w.Install("other", et.WidgetYAML)
			w.Edit(et.Widget, "kubectl", "spec: {retry: {"+fields+"}}")
		}
	}
	retry := ignoring(verify.IgnoreRule{Path: fieldpath.MustParse("spec.retry"), Value: pin(map[string]any{"times": int64(3)})})
	written := func(manager string, at time.Time) verify.Policy {
		return ignoring(verify.IgnoreRule{Path: level, Manager: manager, WrittenAt: at})
	}
	commitChangesLevel := func(w *et.World) { changing(w, settingsWith("data: {level: warn}"), settingsWith("{}")) }
	expect.Alarms(t, []expect.Row{
		{Name: "the pinned value", Policy: limit, Given: widget("256Mi", "262Mi"), Want: ignored},
		{Name: "both values respelled", Policy: limit, Given: widget("0.25Gi", "274726912"), Want: ignored},
		{Name: "another value", Policy: limit, Given: widget("256Mi", "9Gi"), Want: failsBecause("field-changed", "accepted another value")},
		{
			Name: "another declared value", Policy: limit, Given: widget("512Mi", "262Mi"),
			Want: failsBecause("field-changed", "accepted the difference from another declared value"),
		},
		{Name: "a removal", Policy: ignoring(verify.IgnoreRule{Path: level, Value: pin(nil)}), Given: setLevel("null"), Want: ignored},
		{
			Name: "a value where a removal was accepted", Policy: ignoring(verify.IgnoreRule{Path: level, Value: pin(nil)}),
			Given: setLevel("debug"), Want: failsBecause("field-changed", "accepted another value"),
		},
		{
			Name: "a removal where a value was accepted", Policy: ignoring(verify.IgnoreRule{Path: level, Value: pin("debug")}),
			Given: setLevel("null"), Want: failsBecause("field-changed", "accepted another value"),
		},
		{
			Name: "a field within the pinned one", Policy: ignoring(verify.IgnoreRule{Path: level[:1], Value: pin("debug")}),
			Given: setLevel("debug"), Want: failsBecause("field-changed", "accepted another value"),
		},
		{Name: "an added structure", Policy: retry, Given: addRetry("times: 3"), Want: ignored},
		{
			Name: "an added structure that has grown", Policy: retry, Given: addRetry("times: 3, forever: true"),
			Want: failsBecause("field-added", "accepted another value"),
		},
		{Name: "the pinned write", Policy: written("kubectl", et.Edited), Given: setLevel("debug"), Want: ignored},
		{
			Name: "a later write", Policy: written("kubectl", et.Edited.Add(-time.Second)), Given: setLevel("debug"),
			Want: failsBecause("field-changed", "accepted an earlier write"),
		},
		{
			Name: "another writer", Policy: written("k9s", et.Edited), Given: setLevel("debug"),
			Want: failsBecause("field-changed", "accepted an earlier write"),
		},
		{
			Name: "a commit that changes the field after the pinned write", Policy: written("kubectl", et.Edited),
			Given: func(w *et.World) {
				setLevel("debug")(w)
				commitChangesLevel(w)
				w.Branch.Landed = et.Edited.Add(time.Minute)
			},
			Want: failsBecause("field-changed", "does not hold for a commit"),
		},
		{
			Name:   "a change that is not live is no removal",
			Policy: ignoring(verify.IgnoreRule{Path: level, Value: pin(nil), Declared: pin(nil)}),
			Given:  func(w *et.World) { levelIsMissing(w) }, Want: failsBecause("change-not-live", "does not hold for a commit"),
		},
	})
}
