package spelling_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/spelling"
)

func TestNearest(t *testing.T) {
	names := []string{"context", "contexts", "dir", "reportOnly", "state", "timeout"}
	for typed, want := range map[string]string{
		"timout":      "timeout",
		"tiemout":     "timeout",
		"stat":        "state",
		"report-only": "reportOnly",
		"REPORT_ONLY": "reportOnly",
		"contex":      "context",
		"contextss":   "contexts",
		"pr":          "",
		"namespace":   "",
		"":            "",
	} {
		if got := spelling.Nearest(typed, names); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", typed, got, want)
		}
	}
}
