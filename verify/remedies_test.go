package verify_test

import (
	"fmt"
	"strings"
	"testing"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestPatches(t *testing.T) {
	editAndAdd := func(w *et.World) {
		w.Edit(et.Settings, "kubectl-edit", "{metadata: {labels: {by: hand}}, data: {level: debug, extra: x}}")
	}
	declare := func(w *et.World, level string) {
		w.Upgrade(w.App, et.WebYAML, et.With(et.SettingsYAML, "data: {level: "+level+"}"))
	}
	pointer := "the patch under this object's field-changed does that too"
	expect.Alarms(t, []expect.Row{{
		Name:  "one for an object",
		Given: editAndAdd,
		Want: expect.Findings{
			expect.Fail("field-changed").Says("/data/level", "/data/extra", "/labels/by", "field-added, metadata-added"),
			expect.Fail("field-added").Says(pointer).Omits("kubectl patch"),
			expect.Warn("metadata-added").Says(pointer).Omits("kubectl patch"),
		},
	}, {
		Name:   "it leaves what a rule ignores",
		Policy: ignoring(verify.IgnoreRule{Code: "field-changed"}),
		Given:  editAndAdd,
		Want: expect.Findings{
			expect.Pass("ignored"),
			expect.Fail("field-added").Says("/data/extra", "/labels/by").Omits("/data/level"),
			expect.Warn("metadata-added").Omits("kubectl patch"),
		},
	}, {
		Name: "it holds nothing that a page would alter",
		Given: func(w *et.World) {
			declare(w, `"a\u00a0b ##[c] é"`)
			editSettings(w)
		},
		Want: expect.Findings{expect.Fail("field-changed").Says(`"a\u00a0b #\u0023[c] é"`)},
	}, {
		Name: "a long one gives way to Helm, and added fields keep theirs",
		Given: func(w *et.World) {
			declare(w, strings.Repeat("x", 20_000))
			editAndAdd(w)
		},
		Want: expect.Findings{
			expect.Fail("field-changed").Says("helm rollback web 2").Omits("kubectl patch"),
			expect.Fail("field-added").Says("/data/extra", "/labels/by", "Run it before the remedy for this object's field-changed"),
			expect.Warn("metadata-added"),
		},
	}, {
		Name: "it leaves out a field whose value is a secret",
		Given: func(w *et.World) {
			declare(w, "'db://app:"+et.Password+"@db'")
			editAndAdd(w)
		},
		Want: expect.Findings{
			expect.Fail("field-changed").Redacted().Omits("kubectl patch", et.Password),
			expect.Fail("field-added").Says("/data/extra", "/labels/by").Omits("/data/level", et.Password),
			expect.Warn("metadata-added").Omits("kubectl patch"),
		},
	}, {
		Name: "it leaves out a field whose key is a secret",
		Given: func(w *et.World) {
			w.State.Secrets = []string{et.Password}
			w.Edit(et.Settings, "kubectl-edit", "{metadata: {labels: {by: hand}}, data: {level: debug, "+et.Password+": x}}")
		},
		Want: expect.Findings{
			expect.Fail("field-changed").Says("/data/level", "/labels/by").Omits("field-added", et.Password),
			expect.Fail("field-added").Says("kubectl edit").Omits("kubectl patch", pointer, et.Password),
			expect.Warn("metadata-added").Says(pointer),
		},
	}, {
		Name: "Helm would not remove added fields, however many",
		Given: func(w *et.World) {
			var keys []string
			for i := range 300 {
				keys = append(keys, fmt.Sprintf("added%d: x", i))
			}
			w.Edit(et.Settings, "kubectl-edit", "data: {"+strings.Join(keys, ", ")+"}")
		},
		Want: expect.Findings{expect.Fail("field-added").Says("too long to paste", "kubectl edit").Omits("rollback")},
	}})
}
