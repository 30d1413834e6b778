package desired

import (
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// clearLine is a line, without its indentation, that is known and comes from nothing sensitive.
type clearLine struct {
	text       string
	provenance value.Provenance
}

// clearLines returns those of a sensitive scalar, whose entry covers the bytes from start to end.
func (t *text) clearLines(syntax *yaml.Node, start, end int) []clearLine {
	at := sort.Search(len(t.spans), func(i int) bool { return t.starts[i+1] > t.offset(syntax) })
	switch {
	case at < len(t.spans) && t.spans[at].Secret != nil:
		encoded := newText(t.spans[at].Secret.Spans())
		return encoded.clearLinesBetween(0, len(encoded.yaml))
	case syntax.Style&yaml.LiteralStyle != 0:
		return t.clearLinesBetween(start, end)
	}
	return nil
}

func (t *text) clearLinesBetween(start, end int) []clearLine {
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
func (in *Spec) ClearLines() []Leaf {
	var leaves []Leaf
	in.walk(func(path fieldpath.Path, n *node, _ Source) {
		for _, line := range n.clearLines {
			leaves = append(leaves, Leaf{Path: slices.Clone(path), Value: line.text, Source: Source{Provenance: line.provenance}})
		}
	})
	return leaves
}
