package live

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// ignoreRules returns the YAML for .rollcall.yaml that ignores exactly these drifts, and only from their field manager.
// The YAML is indented like a command, so that reports print it verbatim.
func ignoreRules(ref evidence.Ref, drifts []drift.Drift) string {
	lines := []string{"  ignore:"}
	for _, d := range drifts {
		lines = append(lines, fmt.Sprintf("  - {object: %s, path: %s, manager: %s, reason: %s}",
			remedy.YAMLString(literalGlob(ref.String())), remedy.YAMLString(d.Path.String()),
			remedy.YAMLString(literalGlob(d.Manager)), remedy.YAMLString(d.Manager+" is meant to write it")))
	}
	return strings.Join(lines, "\n")
}

var globSyntax = regexp.MustCompile(`[*?\[\]{}\\]`)

// literalGlob escapes a name so that, as a glob, it matches only itself.
func literalGlob(name string) string { return globSyntax.ReplaceAllString(name, `\$0`) }
