package reporters

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/rollcall/rollcall/verify"
)

// diffLines returns the lines that show one change: - is what should be there, and + is what is there. With a limit
// above 0, each value is shortened to that many characters. The values come from the report, so they are already
// redacted.
func diffLines(change verify.Change, limit int) []string {
	by := ""
	if change.Manager != "" {
		by = "  # by " + change.Manager
		if !change.Time.IsZero() {
			by += ", " + change.Time.UTC().Format(time.DateTime) + " UTC"
		}
	}
	line := func(sign string, value any) string {
		return sign + " " + change.Path + ": " + prose.Truncate(compactJSON(value), limit)
	}
	want, wantIsText := change.Want.(string)
	got, gotIsText := change.Got.(string)
	switch {
	case change.Redacted && change.Kind == "removed":
		// Say "missing" and not "removed". The field may never have been there, as when a commit that adds it was not
		// applied.
		return []string{"- " + change.Path + ": (missing; the value is not shown)" + by}
	case change.Redacted:
		sign := map[string]string{"added": "+", "changed": "!"}[change.Kind]
		return []string{sign + " " + change.Path + ": (" + change.Kind + "; the value is not shown)" + by}
	case change.Kind == "added":
		return []string{line("+", change.Got) + by}
	case change.Kind == "removed":
		return []string{line("-", change.Want) + by}
	case wantIsText && gotIsText && (spansLines(want) || spansLines(got)):
		return append([]string{"! " + change.Path + ":" + by}, hunks(want, got, limit)...)
	}
	want, got = compactJSON(change.Want), compactJSON(change.Got)
	return []string{
		"- " + change.Path + ": " + shortenAgainst(want, got, limit),
		"+ " + change.Path + ": " + shortenAgainst(got, want, limit) + by,
	}
}

// spansLines reports whether text has enough lines to be worth comparing line by line.
func spansLines(text string) bool { return strings.Contains(strings.Trim(text, "\n"), "\n") }

// compactJSON returns a value as one line of JSON, with invisible characters escaped.
func compactJSON(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // the values came from JSON
	return escapeInvisible(strings.TrimSpace(text.String()))
}

const valueWidth = 160

// diffOf shows a finding's changes. With a limit above 0, it shows that many and counts the rest.
func diffOf(f verify.Finding, limit int) []string {
	width := valueWidth
	if limit == 0 {
		width = 0
	}
	var lines []string
	for i, change := range f.Changes {
		if limit > 0 && i == limit {
			return append(lines, fmt.Sprintf("  … %d more changes", len(f.Changes)-limit))
		}
		lines = append(lines, diffLines(change, width)...)
	}
	return lines
}
