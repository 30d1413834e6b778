package desired

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// tokenStart is the start of every token. A token is the placeholder that is written into YAML text in place of a hole.
// YAML reads it as a plain word wherever it appears, and it contains the index of the hole's span.
const tokenStart = "rollcallHole"

var tokens = regexp.MustCompile(tokenStart + `(\d+)x`)

func token(span int) string { return tokenStart + strconv.Itoa(span) + "x" }

// holesIn splits a parsed key or string at its tokens, into the known text and the holes. It finds no holes if there are
// no tokens.
func (t *yamlText) holesIn(s string) (literals []string, holes []value.Span) {
	if !strings.Contains(s, tokenStart) {
		return nil, nil
	}
	done := 0
	for _, match := range tokens.FindAllStringSubmatchIndex(s, -1) {
		if i, err := strconv.Atoi(s[match[2]:match[3]]); err == nil && i < len(t.spans) && t.spans[i].Hole != nil {
			literals, holes = append(literals, s[done:match[0]]), append(holes, t.spans[i])
			done = match[1]
		}
	}
	return append(literals, s[done:]), holes
}

// unknownOf returns the unknown and the provenance of a string that consists of literals with holes between them.
func unknownOf(literals []string, holes []value.Span) (*value.Unknown, value.Provenance) {
	spans := []value.Span{{Text: literals[0]}}
	for i, hole := range holes {
		spans = append(spans, hole, value.Span{Text: literals[i+1]})
	}
	v := value.Concat(spans)
	return v.Unknown(), v.Provenance()
}

// mayBreakLine reports whether a span contains a line break, or is a hole that may contain one.
func mayBreakLine(span value.Span) bool {
	if span.Hole == nil {
		return strings.Contains(span.Text, "\n")
	}
	for _, choice := range span.Hole.Choices {
		for _, inner := range choice {
			if mayBreakLine(inner) {
				return true
			}
		}
	}
	return span.Hole.Shape == value.AnyText && span.Hole.Choices == nil
}

// buildString fills in the node for a YAML string. A string with holes is unknown, but the node keeps the known text
// around the holes if the value is certain to be a single scalar.
func (t *yamlText) buildString(n *node, s string, syntax *yaml.Node) {
	literals, holes := t.holesIn(s)
	if len(holes) == 0 {
		n.scalar = s
		return
	}
	unknown, provenance := unknownOf(literals, holes)
	n.unknown, n.source.Provenance = unknown, n.source.Provenance.Union(provenance)
	quoted := syntax.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	encodes := holes[0].Hole.Encodes
	switch {
	case quoted || literals[0] != "":
		n.literals = literals
	case len(holes) == 1 && literals[1] == "" && encodes != nil && encodes.Type() == cty.String && encodes.NotNull():
		n.literals = value.Literals(encodes.Spans())
	case strings.TrimSpace(strings.Join(literals, "")) != "":
		n.literals = literals
	}
	for _, hole := range holes {
		if !quoted && mayBreakLine(hole) {
			t.multiline[n] = combineUnknowns(t.multiline[n], hole.Hole.Unknown)
		}
	}
}

// unknownKey removes a map entry whose key has holes, and marks the map as open. The real key may be any key that
// matches the known text, so every existing entry with a matching key becomes unknown too.
func (t *yamlText) unknownKey(n *node, key string, literals []string, holes []value.Span) {
	unknown, provenance := unknownOf(literals, holes)
	entry := n.fields[key]
	unknown, provenance = combineUnknowns(unknown, entry.digest()), provenance.Union(entry.provenance())
	delete(n.fields, key)
	// A hole at the start of a line may expand to whole lines, which could set any key.
	anyKey := literals[0] == "" && mayBreakLine(holes[0])
	for name, field := range n.fields {
		if anyKey || value.Matches(literals, name) {
			field.makeUnknown(unknown, provenance)
		}
	}
	n.open, n.overrides = combineUnknowns(n.open, unknown), true
	n.influence = n.influence.Union(provenance.Influence())
}

// insertLines accounts for a hole that is alone on its line, and so may expand to any number of lines. Those lines
// belong to the map or list that is open at the hole's column. They may add keys to it, repeat and so replace earlier
// keys, or continue the previous value.
func (t *yamlText) insertLines(n *node, syntax *yaml.Node, hole lineHole) {
	unknown := hole.Hole.Unknown
	if syntax == nil || n.unknown != nil || len(syntax.Content) == 0 || syntax.Style&yaml.FlowStyle != 0 {
		n.makeUnknown(unknown, hole.Provenance)
		return
	}
	// In a map's syntax node, keys and values alternate.
	stride := 1
	if n.fields != nil {
		stride = 2
	}
	before := 0
	for before < len(syntax.Content) && syntax.Content[before].Line < hole.line {
		before += stride
	}
	column := syntax.Column - 1
	switch {
	case column == hole.column && n.fields != nil:
		for i := 0; i < before; i += stride {
			if field := n.fields[syntax.Content[i].Value]; field != nil {
				field.makeUnknown(unknown, hole.Provenance)
			}
		}
		n.open, n.overrides = combineUnknowns(n.open, unknown), true
	case column >= hole.column || before == 0:
		n.makeUnknown(unknown, hole.Provenance)
	default:
		// The hole is indented further than this collection, so it starts within the previous entry. Its later lines may
		// be indented less than its first line, and may then add entries to this collection.
		if column >= hole.Hole.Indent {
			n.open = combineUnknowns(n.open, unknown)
		}
		last := n.fields[syntax.Content[before-stride].Value]
		if n.fields == nil && before <= len(n.items) {
			last = n.items[before-1]
		}
		if last != nil {
			t.insertLines(last, syntax.Content[before-1], hole)
		}
	}
}
