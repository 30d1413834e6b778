package desired

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// A token is a plain word to YAML wherever it stands.
const tokenStart = "rollcallHole"

var tokens = regexp.MustCompile(tokenStart + `(\d+)x`)

func token(span int) string { return tokenStart + strconv.Itoa(span) + "x" }

// holesIn splits parsed text at its tokens.
func (t *text) holesIn(s string) (literals []string, holes []value.Span) {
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

// unknownOf sums up holes and the text around them.
func unknownOf(literals []string, holes []value.Span) (*value.Unknown, value.Provenance) {
	spans := []value.Span{{Text: literals[0]}}
	for i, hole := range holes {
		spans = append(spans, hole, value.Span{Text: literals[i+1]})
	}
	v := value.Concat(spans)
	return v.Unknown(), v.Provenance()
}

// mayBreakLine reports whether a hole may hold a line break.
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

func (t *text) buildString(n *node, s string, syntax *yaml.Node) {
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
			t.spill[n] = combine(t.spill[n], hole.Hole.Unknown)
		}
	}
}

// unknownKey removes an entry whose key has holes. It may be any key that fits, even one that is there.
func (t *text) unknownKey(n *node, key string, literals []string, holes []value.Span) {
	unknown, provenance := unknownOf(literals, holes)
	entry := n.fields[key]
	unknown, provenance = combine(unknown, entry.digest()), provenance.Union(entry.provenance())
	delete(n.fields, key)
	// A hole that starts the line may be whole lines of its own.
	anyKey := literals[0] == "" && mayBreakLine(holes[0])
	for name, field := range n.fields {
		if anyKey || value.Matches(literals, name) {
			field.blur(unknown, provenance)
		}
	}
	n.open, n.overrides = combine(n.open, unknown), true
	n.context = n.context.Union(provenance.Influence())
}

// insertLines allows for a hole that has a line to itself. Its lines belong to the collection that
// is open at its column. There they may add keys, repeat earlier ones, or extend the last value.
func (t *text) insertLines(n *node, syntax *yaml.Node, hole lineHole) {
	unknown := hole.Hole.Unknown
	if syntax == nil || n.unknown != nil || len(syntax.Content) == 0 || syntax.Style&yaml.FlowStyle != 0 {
		n.blur(unknown, hole.Provenance)
		return
	}
	stride := 1
	if n.fields != nil {
		stride = 2
	}
	before := 0
	for before < len(syntax.Content) && syntax.Content[before].Line < hole.line {
		before += stride
	}
	switch column := syntax.Column - 1; {
	case column == hole.column && n.fields != nil:
		for i := 0; i < before; i += stride {
			if field := n.fields[syntax.Content[i].Value]; field != nil {
				field.blur(unknown, hole.Provenance)
			}
		}
		n.open, n.overrides = combine(n.open, unknown), true
	case column >= hole.column || before == 0:
		n.blur(unknown, hole.Provenance)
	default:
		// Its later lines may be indented less than its first.
		if column >= hole.Hole.Indent {
			n.open = combine(n.open, unknown)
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
