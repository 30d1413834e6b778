package desired

import (
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// text is a YAML document with a token in place of each hole, and a map back to its spans.
type text struct {
	yaml  string
	spans []value.Span
	// starts holds the offset of each span and then the end. lines holds that of each line,
	// and characters that of each character.
	starts, lines, characters []int
	// lineHoles are the holes that have a line to themselves. They get no token.
	lineHoles []lineHole
	// structure is what decided which lines there are.
	structure value.Provenance

	whole Source
	// spill holds the scalars with a hole that may run on to further lines.
	spill map[*node]*value.Unknown
	// irregular means that some value could not be traced to its place in the text.
	irregular bool
}

type lineHole struct {
	value.Span
	line, column int
}

func newText(spans []value.Span) *text {
	t := &text{spans: spans, lines: []int{0}, spill: map[*node]*value.Unknown{}}
	var out strings.Builder
	// blank means that the current line has only indentation so far.
	blank := true
	write := func(s string) {
		for i := range len(s) {
			if s[i] == '\n' {
				t.lines = append(t.lines, out.Len()+i+1)
			}
			blank = s[i] == '\n' || blank && s[i] == ' '
		}
		out.WriteString(s)
	}
	for i, span := range spans {
		t.starts = append(t.starts, out.Len())
		if !span.Encoded && (blank || strings.Contains(span.Text, "\n")) {
			t.structure = t.structure.Union(span.Provenance.Influence())
		}
		write(span.Text)
		if span.Hole == nil {
			continue
		}
		write(span.Hole.Lead)
		if blank && span.Hole.Shape != value.Word && endsLine(span.Hole.Trail, spans[i+1:]) {
			column := out.Len() - t.lines[len(t.lines)-1]
			t.lineHoles = append(t.lineHoles, lineHole{Span: span, line: len(t.lines), column: column})
		} else {
			write(token(i))
		}
		write(span.Hole.Trail)
	}
	t.yaml = out.String()
	t.starts = append(t.starts, len(t.yaml))
	return t
}

// endsLine reports whether only white space, holes or a comment come before the next line break.
func endsLine(trail string, rest []value.Span) bool {
	if strings.Contains(trail, "\n") {
		return true
	}
	for _, span := range rest {
		if text := strings.TrimLeft(span.Text, " \t\r"); text != "" {
			return text[0] == '\n' || text[0] == '#'
		}
	}
	return true
}

func (t *text) offset(syntax *yaml.Node) int {
	if syntax.Line < 1 || syntax.Line > len(t.lines) {
		return len(t.yaml)
	}
	// Columns count characters, and one line of JSON may be the whole document.
	if t.characters == nil {
		for offset := range t.yaml {
			t.characters = append(t.characters, offset)
		}
	}
	if i := sort.SearchInts(t.characters, t.lines[syntax.Line-1]) + syntax.Column - 1; i < len(t.characters) {
		return t.characters[i]
	}
	return len(t.yaml)
}

// next returns where the entry before child i of a collection ends.
func (t *text) next(collection *yaml.Node, i, end int) int {
	if i >= len(collection.Content) {
		return end
	}
	offset := t.offset(collection.Content[i])
	before := strings.TrimRight(t.yaml[:offset], " -")
	if strings.HasSuffix(before, "\n") || strings.HasSuffix(before, ",") {
		return len(before) - 1
	}
	return offset
}

// source returns the place of the text at start, and the provenance of all the text up to end.
func (t *text) source(start, end int) Source {
	source := Source{Argument: "values"}
	first := sort.Search(len(t.spans), func(i int) bool { return t.starts[i+1] >= start })
	for i := first; i < len(t.spans) && t.starts[i] <= end; i++ {
		span, from, to := t.spans[i], t.starts[i], t.starts[i+1]
		if from < to && (to <= start || from >= end) {
			continue
		}
		source.Provenance = source.Provenance.Union(span.Provenance)
		if source.Location.File == "" && from < to {
			source.Location = span.At
			if span.Verbatim && from < start {
				source.Location.Line += t.lineOf(start) - t.lineOf(from)
			}
		}
	}
	if source.Location.File == "" {
		source.Location = t.whole.Location
	}
	return source
}

func (t *text) lineOf(offset int) int { return sort.SearchInts(t.lines, offset+1) }
