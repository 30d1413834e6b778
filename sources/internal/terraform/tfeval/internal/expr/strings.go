package expr

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// editString evaluates a string function a second time, span by span, so that the text around a hole stays known and
// each part keeps its provenance. It reports false for a function or arguments that it cannot handle.
func (c invocation) editString() (value.Value, bool) {
	switch c.name {
	case "join":
		return c.join()
	case "format":
		return c.format()
	case "chomp":
		return c.trim(c.args[0], false, func(r rune) bool { return r == '\n' || r == '\r' }), true
	case "trimspace":
		return c.trim(c.args[0], true, unicode.IsSpace), true
	case "indent":
		width, ok := integer(c.args[0])
		if !ok || width < 0 {
			break
		}
		spans := indent(c.args[1].Spans(), "\n"+strings.Repeat(" ", width))
		return value.Concat(spans).With(c.args[1].Own()).With(c.args[0].Provenance()), true
	case "replace":
		return c.replace()
	}
	return value.Value{}, false
}

// changedHole returns a copy of a hole whose fingerprint records that an operation was applied to it.
func changedHole(hole value.Hole, operation string) *value.Hole {
	before := value.Concat([]value.Span{{Hole: &hole}})
	after := hole
	after.Unknown = value.Derive(operation, before).Unknown()
	return &after
}

// indent replaces each line break in the spans with lineBreak, which is a line break followed by spaces.
func indent(spans []value.Span, lineBreak string) []value.Span {
	spans = slices.Clone(spans)
	for i, span := range spans {
		spans[i].Text = strings.ReplaceAll(span.Text, "\n", lineBreak)
		if span.Hole == nil {
			continue
		}
		hole := changedHole(*span.Hole, "indent"+lineBreak)
		hole.Lead = strings.ReplaceAll(hole.Lead, "\n", lineBreak)
		hole.Trail = strings.ReplaceAll(hole.Trail, "\n", lineBreak)
		hole.Indent += len(lineBreak) - 1
		hole.Choices = nil
		for _, choice := range span.Hole.Choices {
			hole.Choices = append(hole.Choices, indent(choice, lineBreak))
		}
		spans[i].Hole = hole
	}
	return spans
}

func (c invocation) replace() (value.Value, bool) {
	old, oldKnown := c.args[1].Text()
	replacement, replacementKnown := c.args[2].Text()
	// A longer pattern could match across the edge of a hole.
	if !oldKnown || !replacementKnown || !c.args[0].Known() && utf8.RuneCountInString(old) != 1 {
		return value.Value{}, false
	}
	spans := c.args[0].Spans()
	for i, span := range spans {
		spans[i].Text = strings.ReplaceAll(span.Text, old, replacement)
		spans[i].Verbatim = span.Verbatim && !strings.Contains(old+replacement, "\n")
		if span.Hole != nil {
			spans[i].Hole = changedHole(value.Hole{Unknown: span.Hole.Unknown}, "replace"+old+"\x00"+replacement)
		}
		if span.Hole != nil || spans[i].Text != span.Text {
			spans[i].Provenance = span.Provenance.Union(c.args[2].Provenance())
		}
	}
	return value.Concat(spans).With(c.args[0].Own()).With(c.args[1].Provenance()), true
}

// trim removes characters from the end of v, and from its start too if both is set.
func (c invocation) trim(v value.Value, both bool, cut func(rune) bool) value.Value {
	spans := v.Spans()
	c.trimEdge(spans, false, cut)
	if both {
		c.trimEdge(spans, true, cut)
	}
	return value.Concat(spans).With(v.Own())
}

// trimEdge trims one end of the spans in place: the start if start is set, and otherwise the end. A hole at that end may
// be blank, in which case the real trimming continues past it. The white space on the hole's inner side is therefore
// moved into the hole's Lead or Trail.
func (c invocation) trimEdge(spans []value.Span, start bool, cut func(rune) bool) {
	var hole *value.Hole
	for n := range spans {
		span := &spans[len(spans)-1-n]
		if start {
			span = &spans[n]
		}
		if span.Hole != nil {
			hole = changedHole(*span.Hole, c.name)
			span.Hole = hole
			continue
		}
		text := span.Text
		if start {
			span.Text = strings.TrimLeftFunc(text, cut)
			removed := text[:len(text)-len(span.Text)]
			if span.Verbatim {
				span.At.Line += strings.Count(removed, "\n")
			}
			if hole != nil {
				hole.Trail += removed
			}
		} else {
			span.Text = strings.TrimRightFunc(text, cut)
			if hole != nil {
				hole.Lead = text[len(span.Text):] + hole.Lead
			}
		}
		if span.Text != "" {
			return
		}
	}
}

func (c invocation) join() (value.Value, bool) {
	separator := c.args[0]
	var parts []value.Value
	var decidedBy value.Provenance
	for _, list := range c.args[1:] {
		if !list.IsSequence() {
			return list, false
		}
		decidedBy = decidedBy.Union(list.Own())
		for _, item := range list.Items() {
			if len(parts) > 0 {
				parts = append(parts, separator)
			}
			parts = append(parts, item)
		}
	}
	v := c.interpolate(parts, c.at)
	return v.With(decidedBy), !v.Failed()
}

// format evaluates the format function if the only verbs are a plain %s and %%. It reports false otherwise.
func (c invocation) format() (value.Value, bool) {
	rest, ok := c.args[0].Text()
	if !ok {
		return value.Value{}, false
	}
	var parts []value.Value
	args := c.args[1:]
	for {
		text, after, found := strings.Cut(rest, "%")
		parts = append(parts, value.String(text))
		switch {
		case !found:
			v := c.interpolate(parts, c.at)
			return v.With(c.args[0].Provenance()), len(args) == 0 && !v.Failed()
		case strings.HasPrefix(after, "%"):
			parts = append(parts, value.String("%"))
		case strings.HasPrefix(after, "s") && len(args) > 0:
			parts = append(parts, args[0])
			args = args[1:]
		default:
			return value.Value{}, false
		}
		rest = after[1:]
	}
}
