package run_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// keepsValues has an add-on whose state has a configuration, and whose block has none.
func keepsValues(m evidence.Mismatch) func(*et.World) {
	return func(w *et.World) {
		w.Declare(w.App)
		w.Configuration.Releases = nil
		w.InstallAddon(et.WebYAML)
		m.Argument, m.WantAbsent = evidence.AddonConfiguration, true
		w.Configuration.Resources = []*evidence.ConfiguredResource{{
			Address: et.AddonAddress, Type: "aws_eks_addon", Compared: 3, Mismatches: []evidence.Mismatch{m},
			Block: &evidence.Block{File: "infra/eks.tf", Line: 7},
		}}
	}
}

func TestAnAddonThatKeepsItsConfiguration(t *testing.T) {
	kept := expect.Fail("configuration-kept").On(et.AddonAddress).Located("infra/eks.tf", 7).Says(`configuration_values = "{}"`)
	expect.Alarms(t, []expect.Row{{
		Name: "deleted, and the run applied", Given: keepsValues(evidence.Mismatch{Outdated: true}), Want: expect.Findings{kept},
	}, {
		Name: "deleted, with only a state", Want: expect.Findings{kept},
		Given: func(w *et.World) {
			keepsValues(evidence.Mismatch{Outdated: true})(w)
			w.Run = evidence.Run{ReadStatus: evidence.ReadStatus{Skipped: "the state came from --state"}}
		},
	}, {
		Name: "deleted from a default", Given: keepsValues(evidence.Mismatch{Outdated: true, InputSource: evidence.MayBeOverridden}),
		Want: expect.Findings{expect.Warn("configuration-undeclared").Says("--var-file")},
	}, {
		Name: "never declared", Given: keepsValues(evidence.Mismatch{}),
		Want: expect.Findings{expect.Warn("configuration-undeclared").Says("sets no configuration_values")},
	}, {
		Name: "perhaps given by a variable", Given: keepsValues(evidence.Mismatch{InputSource: evidence.MayBeOverridden}),
	}, {
		Name: "under ignore_changes", Given: keepsValues(evidence.Mismatch{Outdated: true, Ignored: true}),
	}})
}

func TestAnAddonsSensitiveValuesInState(t *testing.T) {
	expect.Alarms(t, []expect.Row{{
		Name: "the commit no longer marks them", Want: expect.Findings{expect.Fail("commit-not-applied").Redacted().Omits("4711")},
		Given: func(w *et.World) {
			keepsValues(evidence.Mismatch{})(w)
			w.Run = evidence.Run{ReadStatus: evidence.ReadStatus{Skipped: "the state came from --state"}}
			inState := et.YAML("pin: 4711")
			w.Resources[0].Inputs = evidence.Inputs{Values: []map[string]any{inState}, Classifier: secrecy.Classifier{Sensitive: inState}}
			w.Configuration.Resources[0].Mismatches = []evidence.Mismatch{{Field: valueAt("pin"), Want: 1, Got: 4711}}
		},
	}})
}
