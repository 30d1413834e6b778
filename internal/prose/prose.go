// Package prose formats counts, lists and times for messages.
package prose

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Count returns "1 pod" or "3 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins the first five names with commas, and counts the rest, as in "a, b, c, d, e and 2 more".
func List(names []string) string { return ListUpTo(names, 5) }

// ListUpTo is like List, but shows up to limit names.
func ListUpTo(names []string, limit int) string {
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}

// Duration formats a duration with a single unit, rounded down, as in "90m" or "3d".
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}

// Timestamp returns a time in UTC, to the second.
func Timestamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// Capitalize puts the first letter of a text in upper case.
func Capitalize(text string) string {
	for _, first := range text {
		return string(unicode.ToUpper(first)) + strings.TrimPrefix(text, string(first))
	}
	return ""
}

// Truncate shortens a text to at most limit characters, ending it with "…". A limit of 0 means no limit.
func Truncate(text string, limit int) string {
	if runes := []rune(text); limit > 0 && len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// Sanitize makes untrusted text safe to print on one line of a terminal. It turns line breaks and tabs into spaces, and
// replaces control characters and those that change the direction of text.
func Sanitize(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Units returns a phrase such as "2 releases and 1 other resource". It leaves out a count that is zero, unless both
// are.
func Units(releases, resources int) string {
	switch {
	case resources == 0:
		return Count(releases, "release")
	case releases == 0:
		return Count(resources, "resource")
	}
	return Count(releases, "release") + " and " + Count(resources, "other resource")
}
