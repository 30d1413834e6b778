package desired

import (
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// yamlText is a YAML document in which each hole is replaced by a token, so that it can be parsed. It maps positions in
// the text back to the spans that they came from.
type yamlText struct {
	yaml  string
	spans []value.Span
	// These are byte offsets into yaml. starts holds the offset of each span, followed by the length of the text. lines
	// holds the offset of each line, and characters holds the offset of each character.
	starts, lines, characters []int
	// lineHoles holds the holes that are alone on their lines. They get no token; see insertLines.
	lineHoles []lineHole
	// structure is what decided which lines the document has.
	structure value.Provenance

	// whole is the source of the whole document.
	whole Source
	// multiline holds the unquoted scalars with a hole that may continue on further lines, and so add entries to the
	// parent.
	multiline map[*node]*value.Unknown
	// untraceable means that some value could not be traced to its position in the text.
	untraceable bool
}

// lineHole is a hole that is alone on its line. line counts from 1, and column from 0.
type lineHole struct {
	value.Span
	line, column int
}

func newYAMLText(spans []value.Span) *yamlText {
	t := &yamlText{spans: spans, lines: []int{0}, multiline: map[*node]*value.Unknown{}}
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

// offset returns the byte offset at which a syntax node starts.
func (t *yamlText) offset(syntax *yaml.Node) int {
	if syntax.Line < 1 || syntax.Line > len(t.lines) {
		return len(t.yaml)
	}
	// The parser counts columns in characters. A table avoids scanning the line each time, which would be slow for a
	// document that is one long line of JSON.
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

// entryEnd returns the offset at which the entry before child i of a collection ends. end is where the collection ends.
func (t *yamlText) entryEnd(collection *yaml.Node, i, end int) int {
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

// source returns the file and line of the text at start, and the provenance of all the text from start to end.
func (t *yamlText) source(start, end int) Source {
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

func (t *yamlText) lineOf(offset int) int { return sort.SearchInts(t.lines, offset+1) }
