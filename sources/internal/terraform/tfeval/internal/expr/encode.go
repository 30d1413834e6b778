package expr

import (
	"strings"

	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// encodable reports whether it is known how v itself is encoded. The elements of a collection are not considered.
func encodable(v value.Value) bool {
	return v.ShapeKnown() && (v.IsSequence() || !mayBeString(v))
}

// nodeHole returns the hole that takes the place of an element which cannot be encoded. name is the encoding function.
func nodeHole(name string, v value.Value, lead string) value.Span {
	if v.Known() {
		reason := value.Reason{Cause: value.Resource, Name: "the type of a conditional's result", At: v.Location()}
		v = value.NewUnknown(reason, v)
	}
	hole := &value.Hole{Unknown: value.Derive(name, v).Unknown(), Shape: value.Node, Lead: lead, Encodes: &v}
	return value.Span{Hole: hole, Provenance: v.Provenance(), At: v.Location(), Encoded: true, Secret: secretString(v)}
}

// encodedSpan returns the span for text that was written for v. The text of a collection, such as a bracket, does not
// depend on the collection's elements.
func encodedSpan(text string, v value.Value) value.Span {
	provenance := v.Provenance()
	if v.Len() > 0 {
		provenance = v.Own()
	}
	return value.Span{Text: text, Provenance: provenance, At: v.Location(), Encoded: true, Secret: secretString(v)}
}

// secretString returns v if it is a string with something sensitive in it, and nil otherwise.
func secretString(v value.Value) *value.Value {
	if v.Type() != cty.String || !v.Provenance().Sensitive() {
		return nil
	}
	return new(v)
}

// jsonEncode evaluates jsonencode. Each element gets its own span, and an unknown element becomes a hole.
func (c invocation) jsonEncode(root value.Value) value.Value {
	if !c.SpendOn(root) {
		return c.unknown()
	}
	var spans []value.Span
	valid := true
	primitive := func(raw cty.Value) string {
		text, err := ctyjson.Marshal(raw, raw.Type())
		valid = valid && err == nil
		return string(text)
	}
	var write func(prefix string, v value.Value)
	write = func(prefix string, v value.Value) {
		switch {
		case !encodable(v):
			spans = append(spans, encodedSpan(prefix, v), nodeHole(c.name, v, ""))
		case v.IsNull():
			spans = append(spans, encodedSpan(prefix+"null", v))
		case v.IsMapping() || v.IsSequence():
			opening, closing := "[", "]"
			if v.IsMapping() {
				opening, closing = "{", "}"
			}
			spans = append(spans, encodedSpan(prefix+opening, v))
			separator := ""
			for _, element := range Elements(v) {
				if v.IsMapping() {
					separator += primitive(element.Key.Cty()) + ":"
				}
				write(separator, element.Value)
				separator = ","
			}
			spans = append(spans, encodedSpan(closing, v))
		default:
			spans = append(spans, encodedSpan(prefix+primitive(v.Cty()), v))
		}
	}
	write("", root)
	if !valid {
		return c.fail()
	}
	return value.Concat(spans).With(root.Own())
}

// placeholder takes the place of an unknown element while the rest of a value is encoded as YAML.
const placeholder = "rollcall-unknown-element"

// yamlEncode evaluates yamlencode. It encodes the value with a placeholder for each unknown element, and then turns the
// placeholders in the text into holes.
func (c invocation) yamlEncode(root value.Value) value.Value {
	if !c.SpendOn(root) || !encodable(root) {
		return c.unknown().AsHole(value.Hole{})
	}
	raw, holes := withPlaceholders(root)
	encoded, err := ctyyaml.Standard.Marshal(raw)
	if err != nil {
		return c.fail()
	}
	text := string(encoded)
	if holes == 0 {
		findSpans := func() []value.Span {
			if spans, ok := splitYAML(text, root); ok {
				return spans
			}
			return []value.Span{{Text: text, Provenance: root.Provenance()}}
		}
		return value.LazyString(text, root.Provenance(), findSpans).With(root.Own())
	}
	spans, ok := splitYAML(text, root)
	if !ok || strings.Count(text, placeholder) != holes {
		return c.unknown().AsHole(value.Hole{})
	}
	return value.Concat(spans).With(root.Own())
}

// withPlaceholders returns v with a placeholder for each element that cannot be encoded, and the number of placeholders.
func withPlaceholders(v value.Value) (raw cty.Value, holes int) {
	switch {
	case !encodable(v):
		return cty.StringVal(placeholder), 1
	case v.Len() == 0 || v.Known() && v.AnyTypeUncertainty()&value.MaybeString == 0:
		return v.Cty(), 0
	}
	var items []cty.Value
	fields := map[string]cty.Value{}
	for _, element := range Elements(v) {
		child, n := withPlaceholders(element.Value)
		holes += n
		key, _ := element.Key.Text()
		items = append(items, child)
		fields[key] = child
	}
	if v.IsMapping() {
		return cty.ObjectVal(fields), holes
	}
	return cty.TupleVal(items), holes
}

// splitYAML splits encoded text into one span for each line, with the provenance of the element that the line belongs
// to, and turns placeholders into holes. It reports false if it cannot match the lines with the elements.
func splitYAML(text string, root value.Value) ([]value.Span, bool) {
	var document yaml.Node
	// The YAML parser counts these characters as line breaks too, so its line numbers would not match the lines below.
	if strings.ContainsAny(text, "\r\u0085\u2028\u2029") {
		return nil, false
	}
	if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) != 1 {
		return nil, false
	}
	owners := map[int]value.Value{1: root}
	if !findOwners(document.Content[0], root, owners) {
		return nil, false
	}
	var spans []value.Span
	var owner value.Value
	number := 0
	for line := range strings.Lines(text) {
		number++
		if v, ok := owners[number]; ok {
			owner = v
		}
		before, after, found := strings.Cut(line, ` "`+placeholder+`"`)
		if !found || encodable(owner) {
			spans = append(spans, encodedSpan(line, owner))
			continue
		}
		// A collection would start on the next line, so the space is part of the hole.
		spans = append(spans, encodedSpan(before, owner), nodeHole("yamlencode", owner, " "), encodedSpan(after, owner))
	}
	return spans, true
}

// findOwners records the innermost element that starts on each line. It reports false if the YAML does not have v's
// structure.
func findOwners(node *yaml.Node, v value.Value, owners map[int]value.Value) bool {
	if !v.ShapeKnown() || v.Len() == 0 {
		owners[node.Line] = v
		return true
	}
	stride := 1
	if v.IsMapping() {
		stride = 2
	}
	if len(node.Content) != stride*v.Len() {
		return false
	}
	for i, element := range Elements(v) {
		owners[node.Content[stride*i].Line] = element.Value
		if !findOwners(node.Content[stride*i+stride-1], element.Value, owners) {
			return false
		}
	}
	return true
}
