package helmvalues

import (
	"fmt"
	"testing"
)

func TestWhichValuesAnUpgradeGets(t *testing.T) {
	previous, some := map[string]any{"a": 1}, map[string]any{"b": 2}
	for _, row := range []struct {
		reset, reuse bool
		passed       map[string]any
		want         string
	}{
		{passed: some, want: "map[b:2]"},
		{want: "map[a:1]"},
		{reset: true, want: "map[]"},
		{reuse: true, passed: some, want: "map[a:1 b:2]"},
		{reuse: true, want: "map[a:1]"},
		{reset: true, reuse: true, passed: some, want: "map[b:2]"},
	} {
		if got := fmt.Sprint(RuleFor(row.reset, row.reuse, row.passed).Values(previous, row.passed)); got != row.want {
			t.Errorf("%+v: got %s", row, got)
		}
	}
}
