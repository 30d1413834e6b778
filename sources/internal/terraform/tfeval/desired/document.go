package desired

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// maxVariants limits the number of documents that expandChoices produces from one template.
const maxVariants = 32

// parseItem parses one YAML text, such as an item of a release's values argument, which may have holes. If the text has
// conditionals or loops that could not be evaluated, it parses each possible text and keeps what they have in common.
//
// It returns an error only if the text is wholly known. A text with holes that cannot be parsed is unknown.
func parseItem(item value.Value) (*node, error) {
	source := Source{Argument: "values", Location: item.Location(), Provenance: item.Provenance()}
	if item.IsNull() {
		return &node{fields: map[string]*node{}, influence: item.Own().Influence()}, nil
	}
	variants, why := expandChoices(item.Spans())
	var common *node
	for _, spans := range variants {
		n, err := newYAMLText(spans).parse(source)
		switch {
		case err != nil && item.Known():
			return nil, err
		case err != nil:
			return unknownNode(item.Unknown(), source), nil //nolint:nilerr // a hole may be what spoils the syntax
		case common == nil:
			common = n
		default:
			common = commonPart(common, n, why)
		}
	}
	common.influence = common.influence.Union(item.Own().Influence())
	return common, nil
}

// expandChoices returns one document for each combination of branches of the unevaluated directives, such as %{ if },
// that affect the YAML's structure. why covers the unknown conditions. If there are too many combinations, it returns
// the original spans.
func expandChoices(spans []value.Span) (variants [][]value.Span, why *value.Unknown) {
	variants = [][]value.Span{spans}
	for i := 0; i < len(variants); {
		at := slices.IndexFunc(variants[i], isDirective)
		if at < 0 {
			i++
			continue
		}
		variant, span := variants[i], variants[i][at]
		if len(variants)+len(span.Hole.Choices) > maxVariants+1 {
			return [][]value.Span{spans}, nil
		}
		why = combineUnknowns(why, span.Hole.Unknown)
		var expanded [][]value.Span
		for _, choice := range span.Hole.Choices {
			lead := []value.Span{{Text: span.Hole.Lead}, {Provenance: span.Provenance.Influence()}}
			trail := []value.Span{{Text: span.Hole.Trail}}
			choice = slices.Clone(choice)
			for j := range choice {
				choice[j].Provenance = choice[j].Provenance.Union(span.Provenance)
			}
			expanded = append(expanded, slices.Concat(variant[:at], lead, choice, trail, variant[at+1:]))
		}
		variants = slices.Replace(variants, i, i+1, expanded...)
	}
	return variants, why
}

// isDirective reports whether a span is an unevaluated conditional or loop whose branches contain YAML structure: a line
// break or a key.
func isDirective(span value.Span) bool {
	return span.Hole != nil && slices.ContainsFunc(slices.Concat(span.Hole.Choices...), func(inner value.Span) bool {
		return strings.Contains(inner.Text, "\n") || strings.Contains(inner.Text, ": ") || isDirective(inner)
	})
}

// parse builds the tree of values. The data comes from the same YAML parser that the provider uses. That parser gives no
// positions, so a second parser is used only to find where each value is in the text. whole is the source of the whole
// document.
func (t *yamlText) parse(whole Source) (*node, error) {
	data, err := tfstate.ParseValues(t.yaml)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	var syntax *yaml.Node
	if yaml.Unmarshal([]byte(t.yaml), &document) == nil && len(document.Content) == 1 {
		syntax = document.Content[0]
	}
	t.whole = whole
	root := t.build(data, syntax, 0, len(t.yaml))
	root.influence = root.influence.Union(t.structure)
	for _, hole := range t.lineHoles {
		if t.untraceable {
			return nil, tfstate.ErrNotYAMLMap
		}
		t.insertLines(root, syntax, hole)
	}
	return root, nil
}

// build returns the node for data, whose entry covers the bytes from start to end. syntax is the second parser's node
// for the same data, and is nil if that could not be found.
func (t *yamlText) build(data any, syntax *yaml.Node, start, end int) *node {
	n := &node{source: t.source(start, end)}
	// A value that comes from a YAML alias or merge key was written elsewhere, so it gets the provenance of the whole
	// document.
	if syntax == nil || syntax.Kind == yaml.AliasNode {
		t.untraceable = t.untraceable || len(t.yaml) > 0 && data != nil && !isEmptyMap(data)
		syntax, n.source.Provenance = &yaml.Node{}, t.whole.Provenance
	}
	switch data := data.(type) {
	case map[string]any:
		t.buildMap(n, data, syntax, start, end)
	case []any:
		n.items = make([]*node, len(data))
		n.influence, n.source.Provenance = n.source.Provenance.Influence(), value.Provenance{}
		for i, item := range data {
			if len(syntax.Content) != len(data) {
				n.items[i] = t.build(item, nil, start, end)
			} else {
				n.items[i] = t.build(item, syntax.Content[i], t.offset(syntax.Content[i]), t.entryEnd(syntax, i+1, end))
			}
			n.open = combineUnknowns(n.open, t.multiline[n.items[i]])
		}
	case string:
		t.buildString(n, data, syntax)
		if n.source.Provenance.Sensitive() {
			n.nonSensitiveLines = t.nonSensitiveLines(syntax, start, end)
		}
	default:
		n.scalar = data
	}
	return n
}

func isEmptyMap(data any) bool {
	fields, ok := data.(map[string]any)
	return ok && len(fields) == 0
}

// buildMap fills in the node for a YAML map.
func (t *yamlText) buildMap(n *node, data map[string]any, syntax *yaml.Node, start, end int) {
	n.fields = make(map[string]*node, len(data))
	positions := make(map[string]int, len(data))
	if syntax.Kind == yaml.MappingNode {
		for i := 0; i < len(syntax.Content); i += 2 {
			positions[syntax.Content[i].Value] = i
		}
		n.source = t.source(start, t.entryEnd(syntax, 0, end))
	}
	n.influence = n.source.Provenance.Influence()
	for key, field := range data {
		if i, ok := positions[key]; ok {
			n.fields[key] = t.build(field, syntax.Content[i+1], t.offset(syntax.Content[i]), t.entryEnd(syntax, i+2, end))
		} else {
			n.fields[key] = t.build(field, nil, start, end)
		}
	}
	for _, key := range n.keys() {
		n.open = combineUnknowns(n.open, t.multiline[n.fields[key]])
	}
	for _, key := range n.keys() {
		if literals, holes := t.holesIn(key); len(holes) > 0 {
			t.unknownKey(n, key, literals, holes)
		}
	}
}
