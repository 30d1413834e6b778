package verify

import (
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// IsPinned reports whether the rule holds only for one value of a field, or for one write to it.
func (r IgnoreRule) IsPinned() bool {
	return r.Value != nil || r.Declared != nil || !r.WrittenAt.IsZero()
}

// whyPinFails says why a rule that is about a difference does not cover it, as the end of a sentence that starts with the rule. It
// returns "" if the rule's pins hold, or if it has none. change is nil for a finding without drifts. The text quotes no value,
// because the field may hold a secret.
func (r IgnoreRule) whyPinFails(d *finding.Draft, change *drift.Drift, commit commitChanges) string {
	const otherValue = "accepted another value"
	switch {
	case !r.IsPinned():
		return ""
	// The drifts of change-not-live have no values, which must not be taken for absent fields.
	case r.Declared == nil && commit.neverReached(d, change), d.Is(finding.ChangeNotLive):
		return "does not hold for a commit that changes what is declared"
	case change == nil:
		return ""
	case len(r.Path) != len(change.Path), r.Value != nil && !change.SameValue(r.Value.Value, change.Got):
		return otherValue
	case !r.WrittenAt.IsZero() && (!r.WrittenAt.Equal(change.Time) || !checks.Matches(r.Manager, change.Manager)):
		return "accepted an earlier write"
	case r.Declared != nil && !change.SameValue(r.Declared.Value, change.Want):
		return "accepted the difference from another declared value"
	}
	return ""
}
