package run

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// isKeptConfiguration reports whether state has an add-on's configuration_values, and the commit has none.
// The provider takes that to mean "leave them as they are", so no apply changes it.
func isKeptConfiguration(m evidence.Mismatch) bool { return m.Argument == evidence.AddonConfiguration }

// keptConfiguration reports values that are in force in an add-on that declares none, or returns nil.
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
			WithNotes("The apply may have had inputs that set them. " + nameTheInputs)
	case inputsKnown:
		d = finding.ConfigurationUndeclared.New("%s sets no configuration_values, but the add-on has some", s.Address)
	default:
		return nil
	}
	d.WithRemedy(`Terraform's plan will not show this. Declare the values to keep them, or set configuration_values = "{}" `+
		"to go back to the defaults. Then apply:", remedy.Apply(c.Terraform()))
	d.Location = cmp.Or(m.Location, s.Block)
	return s.place(d)
}
