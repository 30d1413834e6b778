package value

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Span is a stretch of a string: known text, or a hole. An empty one records what could have put
// text in its place.
type Span struct {
	Text       string
	Hole       *Hole
	Provenance Provenance
	At         Location
	// Verbatim means that each line break in Text is one in At.File too.
	Verbatim bool
	// Encoded means that yamlencode or jsonencode wrote the span, for one key or element.
	Encoded bool
	// Secret is the element, if that is a string with something sensitive in it. Its own spans say which part.
	Secret *Value
}

// Shape is what a hole may hold.
type Shape int

// The shapes of a hole.
const (
	AnyText Shape = iota
	Word          // no white space and no syntax: a number, a bool, a hash, a time
	Node          // one whole YAML or JSON value
)

// Hole is unknown text.
type Hole struct {
	Unknown *Unknown
	Shape   Shape
	// Lead and Trail are white space that the hole took in, because it is there unless the hole is blank.
	Lead, Trail string
	// Indent is the least indentation of any line after its first.
	Indent int
	// Encodes is the value that a Node stands for.
	Encodes *Value
	// Choices holds the branches of an undecided condition. For a loop it holds no pass and one pass.
	Choices [][]Span
}

var unknownString = cty.UnknownVal(cty.String).RefineNotNull()

// Concat returns the string that spans spell. It keeps spans.
func Concat(spans []Span) Value {
	v := Value{spans: spans, size: 1}
	var text strings.Builder
	for _, span := range spans {
		text.WriteString(span.Text)
		v.all = v.all.Union(span.Provenance)
		v.partial = v.partial || span.Hole != nil
		v.size += nodeSize + len(span.Text)
		if span.Hole != nil {
			v.size += span.Hole.size()
		}
	}
	if v.partial {
		v.raw = unknownString
		return v
	}
	v.raw = cty.StringVal(text.String())
	// Unicode normalisation may join characters across spans.
	if v.raw.AsString() != text.String() {
		v.spans, v.own = nil, v.all
	}
	return v
}

func (h *Hole) size() int {
	size := 0
	if h.Encodes != nil {
		size = h.Encodes.size
	}
	for _, span := range slices.Concat(h.Choices...) {
		size += nodeSize + len(span.Text)
		if span.Hole != nil {
			size += span.Hole.size()
		}
	}
	return size
}

// Lazy returns a known string whose spans are costly to find. p covers all of them.
func Lazy(text string, p Provenance, split func() []Span) Value {
	v := String(text)
	v.all, v.split = p, split
	return v
}

// AsHole returns the unknown value v as a string that is one hole.
func (v Value) AsHole(hole Hole) Value {
	hole.Unknown = v.Unknown()
	return Concat([]Span{{Hole: &hole, Provenance: v.all, At: v.at}}).At(v.at)
}

// Spans returns a new slice with the parts of v, as a template would interpolate it.
func (v Value) Spans() []Span {
	var spans []Span
	switch {
	case v.split != nil:
		spans = v.split()
	case len(v.spans) > 0:
		spans = slices.Clone(v.spans)
	case v.partial:
		hole := &Hole{Unknown: v.Unknown()}
		if v.Type() == cty.Number || v.Type() == cty.Bool {
			hole.Shape = Word
		}
		spans = []Span{{Hole: hole, Provenance: v.all}}
	default:
		text, _ := v.Text()
		spans = []Span{{Text: text}}
	}
	for i := range spans {
		spans[i].Provenance = spans[i].Provenance.Union(v.own)
		if v.own.Sensitive() {
			spans[i].Secret = nil
		}
		if spans[i].At.File == "" {
			spans[i].At = v.at
		}
	}
	return spans
}

// Literals returns the known text around the holes: one item more than there are holes.
func Literals(spans []Span) []string {
	var literals []string
	var text strings.Builder
	for _, span := range spans {
		text.WriteString(span.Text)
		if span.Hole != nil {
			literals = append(literals, text.String())
			text.Reset()
		}
	}
	return append(literals, text.String())
}

// Matches reports whether some text between the literals would spell text.
func Matches(literals []string, text string) bool {
	last := len(literals) - 1
	if last == 0 {
		return literals[0] == text
	}
	rest, ok := strings.CutPrefix(text, literals[0])
	for i := 1; ok && i < last; i++ {
		_, rest, ok = strings.Cut(rest, literals[i])
	}
	return ok && strings.HasSuffix(rest, literals[last])
}
