package reporters

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/rollcall/rollcall/verify"
)

// diffLines shows a change: - is what should be there, and + what is. With a limit above 0, a
// value is cut to that many characters.
func diffLines(change verify.Change, limit int) []string {
	by := ""
	if change.Manager != "" {
		by = "  # by " + change.Manager
		if !change.Time.IsZero() {
			by += ", " + change.Time.UTC().Format(time.DateTime) + " UTC"
		}
	}
	line := func(sign string, value any) string {
		return sign + " " + change.Path + ": " + cut(compact(value), limit)
	}
	want, wantIsText := change.Want.(string)
	got, gotIsText := change.Got.(string)
	switch {
	case change.Redacted && change.Kind == "removed":
		// It may never have been there, as when a commit that adds it was not applied.
		return []string{"- " + change.Path + ": (missing; the value is not shown)" + by}
	case change.Redacted:
		sign := map[string]string{"added": "+", "changed": "!"}[change.Kind]
		return []string{sign + " " + change.Path + ": (" + change.Kind + "; the value is not shown)" + by}
	case change.Kind == "added":
		return []string{line("+", change.Got) + by}
	case change.Kind == "removed":
		return []string{line("-", change.Want) + by}
	case wantIsText && gotIsText && spansLines(want+got):
		return append([]string{"! " + change.Path + ":" + by}, changedLines(want, got, limit)...)
	}
	return []string{line("-", change.Want), line("+", change.Got) + by}
}

// spansLines reports whether text has enough lines to be worth comparing line by line.
func spansLines(text string) bool {
	return strings.Contains(strings.TrimSpace(text), "\n") && strings.Count(text, "\n") > 2
}

// changedLines leaves out the lines that two texts start and end with.
func changedLines(want, got string, limit int) []string {
	const shown = 8
	a, b := strings.Split(want, "\n"), strings.Split(got, "\n")
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	var lines []string
	for side, text := range [][]string{a, b} {
		sign := "-+"[side : side+1]
		for i, line := range text {
			if limit > 0 && i == shown {
				lines = append(lines, fmt.Sprintf("%s   … %d more lines", sign, len(text)-shown))
				break
			}
			lines = append(lines, sign+"   "+cut(escapeUnprintable(line), limit))
		}
	}
	return lines
}

func compact(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // the values came from JSON
	return escapeUnprintable(strings.TrimSpace(text.String()))
}

// escapeUnprintable writes what a terminal would obey as \uXXXX, which is also valid inside JSON.
func escapeUnprintable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func cut(text string, limit int) string {
	if runes := []rune(text); limit > 0 && len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// diffOf shows a finding's changes. With a limit above 0, it shows that many and counts the rest.
func diffOf(f verify.Finding, limit int) []string {
	const valueWidth = 160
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
