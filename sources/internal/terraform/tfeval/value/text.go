package value

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Span is one part of a string: either known text or a hole. A span with neither is kept for its provenance, which
// records what could have put text at that position, such as a condition that was false.
type Span struct {
	Text       string
	Hole       *Hole
	Provenance Provenance
	At         Location
	// Verbatim means that each line break in Text is also a line break in At.File, so that a position in Text can be
	// traced to its line in the file.
	Verbatim bool
	// Encoded means that yamlencode or jsonencode wrote the span, for one key or element of the encoded value.
	Encoded bool
	// Secret is the encoded element, if that element is a string with something sensitive in it. The element's own spans
	// say which part is sensitive.
	Secret *Value
}

// HoleShape says what kind of text a hole may hold.
type HoleShape int

// The shapes of a hole.
const (
	AnyText HoleShape = iota
	Word              // no white space and no syntax: a number, a bool, a hash, a time
	Node              // one whole YAML or JSON value
)

// Hole is a part of a string that could not be evaluated, such as ${var.x} in "a-${var.x}-b" when var.x has no value.
type Hole struct {
	Unknown *Unknown
	Shape   HoleShape
	// Lead and Trail are white space before and after the hole that counts as part of it, because it is not always
	// there. For example, trimspace removes the white space next to a hole only if the hole is blank.
	Lead, Trail string
	// Indent is the minimum indentation of every line of the hole after the first.
	Indent int
	// Encodes is the value that was being encoded, for a hole whose shape is Node.
	Encodes *Value
	// Choices holds the text of each branch, if the hole is a conditional whose condition is unknown. If the hole is a
	// loop over an unknown collection, it holds the text for zero iterations and for one iteration.
	Choices [][]Span
}

var unknownString = cty.UnknownVal(cty.String).RefineNotNull()

// Concat joins spans into a string. It keeps the slice, so the caller must not modify spans afterwards.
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
	// cty applies Unicode normalisation, which may join characters from different spans. The spans then do not match the
	// text, so their provenance is applied to the whole string instead.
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

// LazyString returns a known string whose spans are expensive to compute, so findSpans is called only when they are
// needed. p must cover the provenance of all the spans.
func LazyString(text string, p Provenance, findSpans func() []Span) Value {
	v := String(text)
	v.all, v.findSpans = p, findSpans
	return v
}

// AsHole turns the unknown value v into a string that consists of one hole.
func (v Value) AsHole(hole Hole) Value {
	hole.Unknown = v.Unknown()
	return Concat([]Span{{Hole: &hole, Provenance: v.all, At: v.at}}).At(v.at)
}

// Spans returns the parts of v as a template would interpolate it. The slice is new, so the caller may modify it.
func (v Value) Spans() []Span {
	var spans []Span
	switch {
	case v.findSpans != nil:
		spans = v.findSpans()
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

// Literals returns the known text before, between and after the holes. The result always has one more item than there
// are holes: for "a-${var.x}" it is "a-" and "".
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

// Matches reports whether the holes between the literals could be filled so as to give text.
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
