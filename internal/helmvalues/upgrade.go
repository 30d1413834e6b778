// Package helmvalues holds Helm's rules for values: which ones an upgrade ends up with, and how --set names them.
package helmvalues

import "github.com/rollcall/rollcall/internal/nested"

// Rule says what an upgrade does with the values of the previous revision.
type Rule int

const (
	// Replace drops the previous values, and uses only those that were passed.
	Replace Rule = iota
	// Reuse merges the passed values over the previous ones. It also keeps the default values of the previous chart.
	Reuse
	// CarryOver keeps the previous values. Helm does this when an upgrade passes no values at all, so deleting
	// the last value from a helm_release changes nothing in the cluster.
	CarryOver
)

// RuleFor returns the rule that Helm follows for an upgrade with these settings and values.
func RuleFor(resetValues, reuseValues bool, passed map[string]any) Rule {
	switch {
	case resetValues:
		return Replace
	case reuseValues:
		return Reuse
	case len(passed) == 0:
		return CarryOver
	}
	return Replace
}

// Values returns the values that the new revision gets.
func (r Rule) Values(previous, passed map[string]any) map[string]any {
	switch r {
	case Reuse:
		return nested.Merge(previous, passed)
	case CarryOver:
		return previous
	default:
		return passed
	}
}
