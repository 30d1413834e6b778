package helmchart

import (
	"iter"
	"strings"
)

// Actions yields the position and the text of each action of a template, from its opening braces to the first closing ones.
// It does not parse, so it also works on a file that is no valid template, and it includes comments.
func Actions(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for rest := text; ; {
			_, opened, _ := strings.Cut(rest, "{{")
			_, after, isClosed := strings.Cut(opened, "}}")
			start := len(text) - len(opened) - len("{{")
			if !isClosed || !yield(start, text[start:len(text)-len(after)]) {
				return
			}
			rest = after
		}
	}
}
