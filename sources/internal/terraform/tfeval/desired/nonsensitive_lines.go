package desired

import (
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// nonSensitiveLine is a line of a sensitive string that is itself known and not sensitive. Its text has no indentation.
type nonSensitiveLine struct {
	text       string
	provenance value.Provenance
}

// nonSensitiveLines returns the lines of a sensitive scalar that have nothing sensitive in them. The scalar's entry
// covers the bytes from start to end. Lines can be traced only in a literal block scalar, or in a string that yamlencode
// or jsonencode wrote.
func (t *yamlText) nonSensitiveLines(syntax *yaml.Node, start, end int) []nonSensitiveLine {
	at := sort.Search(len(t.spans), func(i int) bool { return t.starts[i+1] > t.offset(syntax) })
	switch {
	case at < len(t.spans) && t.spans[at].Secret != nil:
		encoded := newYAMLText(t.spans[at].Secret.Spans())
		return encoded.nonSensitiveLinesBetween(0, len(encoded.yaml))
	case syntax.Style&yaml.LiteralStyle != 0:
		return t.nonSensitiveLinesBetween(start, end)
	}
	return nil
}

func (t *yamlText) nonSensitiveLinesBetween(start, end int) []nonSensitiveLine {
	var lines []nonSensitiveLine
	for line := range strings.Lines(t.yaml[start:max(start, end)]) {
		content := strings.TrimSpace(line)
		from := start + strings.Index(line, content)
		provenance := t.source(from, from+len(content)).Provenance
		if content != "" && !provenance.Sensitive() && !strings.Contains(content, tokenStart) {
			lines = append(lines, nonSensitiveLine{text: content, provenance: provenance})
		}
		start += len(line)
	}
	return lines
}

// NonSensitiveLines returns the non-sensitive lines of each string value that is only partly sensitive, such as a configuration
// file with a password on one line.
func (spec *Spec) NonSensitiveLines() []Leaf {
	var leaves []Leaf
	spec.walk(func(path fieldpath.Path, n *node, _ Source) {
		for _, line := range n.nonSensitiveLines {
			leaves = append(leaves, Leaf{Path: slices.Clone(path), Value: line.text, Source: Source{Provenance: line.provenance}})
		}
	})
	return leaves
}
