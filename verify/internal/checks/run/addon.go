package run

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// isKeptConfiguration reports whether state has configuration_values for an EKS add-on although the commit sets none.
// The AWS provider takes a missing argument to mean "leave the values as they are", so no apply removes them.
func isKeptConfiguration(m evidence.Mismatch) bool { return m.Argument == evidence.AddonConfiguration }

// keptConfiguration reports an add-on that still uses configuration_values although its resource sets none. It returns
// nil if ignore_changes covers the argument, or if the values may simply come from an input that rollcall was not
// given.
func (c comparison) keptConfiguration(s subject) *finding.Draft {
	at := slices.IndexFunc(s.differing, isKeptConfiguration)
	if at < 0 || s.differing[at].Ignored {
		return nil
	}
	m := s.differing[at]
	inputsKnown := m.InputSource != evidence.MayBeOverridden
	var d *finding.Draft
	switch {
	case m.Outdated && inputsKnown:
		d = finding.ConfigurationKept.New("configuration_values was deleted from %s, but the old values are still in force", s.Address)
	case m.Outdated:
		d = finding.ConfigurationUndeclared.New(
			"configuration_values seems to have been deleted from %s, but the old values are still in force", s.Address).
			WithNotes("The apply may have had inputs that set them. " + passAllInputs)
	case inputsKnown:
		d = finding.ConfigurationUndeclared.New("%s sets no configuration_values, but the add-on still has values set", s.Address)
	default:
		return nil
	}
	d.WithRemedy(`Terraform's plan will not show this. Declare the values to keep them, or set configuration_values = "{}" `+
		"to go back to the defaults. Then apply:", remedy.Apply(c.Terraform()))
	d.Location = cmp.Or(m.Location, s.Block)
	return s.attribute(d)
}
