package desired

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/tfeval/value"
)

// clearLine is a line, without its indentation, that is known and comes from nothing sensitive.
type clearLine struct {
	text       string
	provenance value.Provenance
}

// clearLines returns those of a literal block's lines, whose entry covers the bytes from start to end.
func (t *text) clearLines(start, end int) []clearLine {
	var lines []clearLine
	for line := range strings.Lines(t.yaml[start:max(start, end)]) {
		content := strings.TrimSpace(line)
		from := start + strings.Index(line, content)
		provenance := t.source(from, from+len(content)).Provenance
		if content != "" && !provenance.Sensitive() && !strings.Contains(content, tokenStart) {
			lines = append(lines, clearLine{text: content, provenance: provenance})
		}
		start += len(line)
	}
	return lines
}

// ClearLines returns, of each text that is sensitive in part, the lines that are not.
func (in *Intent) ClearLines() []Leaf {
	var leaves []Leaf
	in.walk(func(path fieldpath.Path, n *node, _ Source) {
		for _, line := range n.clearLines {
			leaves = append(leaves, Leaf{Path: slices.Clone(path), Value: line.text, Source: Source{Provenance: line.provenance}})
		}
	})
	return leaves
}
