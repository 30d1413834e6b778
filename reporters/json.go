package reporters

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/rollcall/rollcall/verify"
)

// JSON writes the report for programs. docs/report.schema.json describes it.
func JSON(w io.Writer, report verify.Report) error {
	encoded, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	// Escape what an Actions runner or a terminal would act on. These are JSON escapes, so the values stay exactly the
	// same.
	var out strings.Builder
	for line := range strings.SplitSeq(strings.ReplaceAll(string(encoded), "##[", `#\u0023[`), "\n") {
		out.WriteString(escapeUnprintable(line) + "\n")
	}
	_, err = io.WriteString(w, out.String())
	return err
}
