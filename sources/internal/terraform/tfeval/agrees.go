package tfeval

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Agrees reports whether a value in state matches every known part of a configured value. It tolerates the changes that
// providers make: filling in defaults, reordering sets and reformatting JSON.
func Agrees(configured, inState value.Value) bool {
	return agrees(configured, inState, func(int) bool { return true })
}

// agrees is Agrees with a limit on its work. Once spend reports false, it gives up and reports true.
func agrees(configured, inState value.Value, spend func(steps int) bool) bool {
	switch {
	case !spend(1) || !configured.ShapeKnown() || configured.IsNull():
		return true
	case configured.IsMapping():
		return !slices.ContainsFunc(configured.Keys(), func(key string) bool {
			want, _ := configured.Field(key)
			got, _ := inState.Field(key)
			return !agrees(want, got, spend)
		})
	case configured.IsSequence() && inState.IsMapping():
		return configured.Len() == 1 && agrees(configured.Item(0), inState, spend)
	case configured.IsSequence():
		candidates := inState.Items()
		missing := slices.ContainsFunc(configured.Items(), func(want value.Value) bool {
			return !slices.ContainsFunc(candidates, func(got value.Value) bool { return agrees(want, got, spend) })
		})
		return !missing && (len(candidates) <= configured.Len() || !configured.Known())
	}
	want, _ := configured.Text()
	got, _ := inState.Text()
	return want == got || sameJSON(want, got)
}

// sameJSON reports whether two strings are the same JSON. Providers reformat documents such as policies.
func sameJSON(a, b string) bool {
	var x, y any
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}
