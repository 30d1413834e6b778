package release_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestValuesThatAlterNoObject(t *testing.T) {
	path := fieldpath.MustParse
	idle := func(values ...evidence.UnusedValue) func(*et.World) {
		return func(w *et.World) {
			declared := w.Declare(w.App)
			declared.Effect = &evidence.Effect{UnusedValues: values}
			declared.Changes = []evidence.Change{{InState: true, Mismatch: evidence.Mismatch{
				Field: evidence.Field{Argument: "values", Path: path("resorces")}, Want: "canary",
				Location: &evidence.Block{File: "infra/values.yaml", Line: 7},
			}}}
		}
	}
	typo := evidence.UnusedValue{Path: path("resorces"), NotInChart: true, Nearest: path("resources")}
	deployed, warning := expect.Pass("deployed"), expect.Warn("change-had-no-effect")
	expect.Check(t, "release", []expect.Row{{
		Name:  "every value did something",
		Given: idle(),
		Want:  expect.Findings{deployed},
	}, {
		Name:  "a key is mistyped",
		Given: idle(typo),
		Want:  expect.Findings{deployed, warning.Says("Did you mean resources?").Located("infra/values.yaml", 7).Omits("canary")},
	}, {
		Name:  "its feature is off",
		Given: idle(evidence.UnusedValue{Path: path("ingress.host"), Switch: path("ingress.enabled")}),
		Want:  expect.Findings{deployed, warning.Says("ingress.host", "ingress.enabled is false")},
	}, {
		Name: "a later commit took it back",
		Given: func(w *et.World) {
			idle(typo)(w)
			w.App.Configured.Reverted = true
		},
		Want: expect.Findings{deployed},
	}})
}
