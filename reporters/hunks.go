package reporters

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/aymanbagabas/go-udiff"
	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	contextLines = 1
	// contextRunes is how much of a long line stays on each side of a difference.
	contextRunes = 24
	// A shortened diff has at most shownHunks hunks, and at most shownRun consecutive lines with the same sign.
	shownHunks = 5
	shownRun   = 8
)

// hunks compares two texts line by line, and returns the lines of a unified diff. With a width above 0, it shortens
// both long lines and a long diff.
func hunks(want, got string, width int) []string {
	if !strings.HasSuffix(want, "\n") && !strings.HasSuffix(got, "\n") {
		want, got = want+"\n", got+"\n" // mention a missing final newline only if the texts differ in it
	}
	diff, err := udiff.ToUnifiedDiff("", "", want, udiff.Lines(want, got), contextLines)
	if err != nil {
		return []string{"  the texts cannot be compared: " + err.Error()}
	}
	var lines []string
	for i, hunk := range diff.Hunks {
		if width > 0 && i == shownHunks {
			return append(lines, "  … and "+prose.Count(len(diff.Hunks)-i, "more hunk"))
		}
		lines = append(lines, fmt.Sprintf("@@ line %d @@", hunk.FromLine))
		shown := hunkLines(hunk.Lines, width)
		limit := shownHunks * shownRun
		if width > 0 && len(shown) > limit {
			shown = append(shown[:limit], "  … and more")
		}
		lines = append(lines, shown...)
	}
	return lines
}

func hunkLines(lines []udiff.Line, width int) (shown []string) {
	var removed, added []string
	flush := func() {
		shown = slices.Concat(shown, signedLines("-", removed, added, width), signedLines("+", added, removed, width))
		removed, added = nil, nil
	}
	for _, line := range lines {
		content, ended := strings.CutSuffix(line.Content, "\n")
		content = escapeInvisible(content)
		if !ended {
			content += " (no newline at the end)"
		}
		switch line.Kind {
		case udiff.Delete:
			removed = append(removed, content)
		case udiff.Insert:
			added = append(added, content)
		case udiff.Equal:
			flush()
			shown = append(shown, "    "+prose.Truncate(content, width))
		}
	}
	flush()
	return shown
}

// signedLines returns the removed or the added lines of one edit, each with the sign in front. others are the lines on
// the opposite side of the edit. Each line is shortened against the nearby line in others that starts most like it.
func signedLines(sign string, lines, others []string, width int) (shown []string) {
	for i, line := range lines {
		if width > 0 && i == shownRun {
			return append(shown, sign+"   … "+prose.Count(len(lines)-i, "more line"))
		}
		counterpart, longest := "", -1
		for _, other := range others[min(max(i-shownRun, 0), len(others)):min(i+shownRun, len(others))] {
			shared := sharedStart(line, other)
			if shared > longest {
				counterpart, longest = other, shared
			}
		}
		shown = append(shown, sign+"   "+shortenAgainst(line, counterpart, width))
	}
	return shown
}

// sharedStart returns the length of the common prefix of two strings.
func sharedStart(a, b string) (bytes int) {
	for bytes < min(len(a), len(b)) && a[bytes] == b[bytes] {
		bytes++
	}
	return bytes
}

// shortenAgainst returns a line in a form that keeps its differences from another line visible. If width is above 0 and
// either line is longer, it leaves out the long stretches that the two lines share. It also escapes characters that
// could be mistaken for the other line's.
func shortenAgainst(line, other string, width int) string {
	ours, theirs := []rune(line), []rune(other)
	tooLong := width > 0 && max(len(ours), len(theirs)) > width
	var b strings.Builder
	shared := func(runes []rune, keepStart, keepEnd int) {
		if tooLong && len(runes) > keepStart+keepEnd+1 {
			runes = slices.Concat(runes[:keepStart], []rune("…"), runes[len(runes)-keepEnd:])
		}
		b.WriteString(string(runes))
	}
	if other == "" || line == other {
		return prose.Truncate(line, width)
	}
	from := 0
	for _, edit := range differences(ours, theirs) {
		shared(ours[from:edit.Start], contextRunes, contextRunes)
		changed, replacement := string(ours[edit.Start:edit.End]), string(theirs[edit.ReplStart:edit.ReplEnd])
		if mayBeLookalike(changed, replacement) {
			changed = escapeRunes(changed, notASCII)
		}
		b.WriteString(changed)
		from = edit.End
	}
	shared(ours[from:], contextRunes, 0)
	return prose.Truncate(b.String(), width)
}

// differences returns the edits that turn a into b. It skips their common prefix first, because the library limits its
// search, and beyond that limit may report a whole line as changed.
func differences(a, b []rune) []lcs.Diff {
	start := 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	edits := lcs.DiffRunes(a[start:], b[start:])
	for i, e := range edits {
		edits[i] = lcs.Diff{Start: start + e.Start, End: start + e.End, ReplStart: start + e.ReplStart, ReplEnd: start + e.ReplEnd}
	}
	return edits
}

func notASCII(r rune) bool { return r > unicode.MaxASCII }

// mayBeLookalike reports whether a single character has replaced a single ASCII character. The two may look the same,
// as a Cyrillic а and a Latin a do, or a dash and a hyphen.
func mayBeLookalike(changed, original string) bool {
	return utf8.RuneCountInString(changed) == 1 && len(original) == 1
}
