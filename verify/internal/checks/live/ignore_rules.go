package live

import (
	"fmt"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// ignoreRules returns the end of a sentence that offers rules for .rollcall.yaml, and their YAML. The rules ignore exactly these
// drifts, and only from their field manager. Each is pinned to its values if those may be shown, unless redacted is set.
// The YAML is indented like a command, so that reports print it verbatim.
func ignoreRules(ref evidence.Ref, drifts []drift.Drift, redacted bool) string {
	lines := []string{"add this to .rollcall.yaml:", "  ignore:"}
	for _, d := range drifts {
		pins := ""
		if !redacted && remedy.CanPin(d) {
			pins = fmt.Sprintf(" value: %s, declared: %s,", remedy.YAMLValue(d.Got), remedy.YAMLValue(d.Want))
			lines[0] = "add this, without `value` if any value will do, to .rollcall.yaml:"
		}
		lines = append(lines, fmt.Sprintf("  - {object: %s, path: %s,%s manager: %s, reason: %s}",
			remedy.YAMLString(remedy.LiteralGlob(ref.String())), remedy.YAMLString(d.Path.String()), pins,
			remedy.YAMLString(remedy.LiteralGlob(d.Manager)), remedy.YAMLString(d.Manager+" is meant to write it")))
	}
	return strings.Join(lines, "\n")
}
