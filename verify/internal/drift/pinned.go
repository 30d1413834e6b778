package drift

import "slices"

// SameValue reports whether two values of the differing field mean the same to the API server, as the quantities 1Gi and 1024Mi do.
// nil stands for a field that is absent.
func (d Difference) SameValue(a, b any) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	var trial differ
	trial.compare(Difference{Path: slices.Clip(d.Path), Want: a, Got: b, schema: d.schema})
	return len(trial.found) == 0
}
