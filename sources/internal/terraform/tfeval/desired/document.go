package desired

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// maxVariants bounds the documents that the undecided directives of one template are expanded to.
const maxVariants = 32

var errNotYAML = errors.New("is not a YAML map")

// parseItem reads one item of values. It fails only for text that is wholly known.
func parseItem(item value.Value) (*node, error) {
	source := Source{Argument: "values", Location: item.Location(), Provenance: item.Provenance()}
	if item.IsNull() {
		return &node{fields: map[string]*node{}, context: item.Own().Influence()}, nil
	}
	variants, why := expandChoices(item.Spans())
	var sure *node
	for _, spans := range variants {
		n, err := newText(spans).parse(source)
		switch {
		case err != nil && item.Known():
			return nil, err
		case err != nil:
			return unknownNode(item.Unknown(), source), nil //nolint:nilerr // a hole may be what spoils the syntax
		case sure == nil:
			sure = n
		default:
			sure = either(sure, n, why)
		}
	}
	sure.context = sure.context.Union(item.Own().Influence())
	return sure, nil
}

// expandChoices returns a document for each way in which the directives that span lines may go.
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
		why = combine(why, span.Hole.Unknown)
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

// isDirective reports whether a hole chooses between texts that hold YAML's structure.
func isDirective(span value.Span) bool {
	return span.Hole != nil && slices.ContainsFunc(slices.Concat(span.Hole.Choices...), func(inner value.Span) bool {
		return strings.Contains(inner.Text, "\n") || strings.Contains(inner.Text, ": ") || isDirective(inner)
	})
}

// parse takes the values from the provider's parser, and only their positions from a second one.
func (t *text) parse(whole Source) (*node, error) {
	data, err := tfstate.ParseValues(t.yaml)
	if err != nil || nested.CheckDepth(data) != nil {
		return nil, errNotYAML
	}
	var document yaml.Node
	var syntax *yaml.Node
	if yaml.Unmarshal([]byte(t.yaml), &document) == nil && len(document.Content) == 1 {
		syntax = document.Content[0]
	}
	t.whole = whole
	root := t.build(data, syntax, 0, len(t.yaml))
	root.context = root.context.Union(t.structure)
	for _, hole := range t.lineHoles {
		if t.irregular {
			return nil, errNotYAML
		}
		t.insertLines(root, syntax, hole)
	}
	return root, nil
}

// build makes the node for data, whose entry covers the bytes from start to end. syntax may be nil.
func (t *text) build(data any, syntax *yaml.Node, start, end int) *node {
	n := &node{source: t.source(start, end)}
	// What an alias or a merge key brings in was written elsewhere.
	if syntax == nil || syntax.Kind == yaml.AliasNode {
		t.irregular = t.irregular || len(t.yaml) > 0 && data != nil && !isEmptyMap(data)
		syntax, n.source.Provenance = &yaml.Node{}, t.whole.Provenance
	}
	switch data := data.(type) {
	case map[string]any:
		t.buildMap(n, data, syntax, start, end)
	case []any:
		n.items = make([]*node, len(data))
		n.context, n.source.Provenance = n.source.Provenance.Influence(), value.Provenance{}
		for i, item := range data {
			if len(syntax.Content) != len(data) {
				n.items[i] = t.build(item, nil, start, end)
			} else {
				n.items[i] = t.build(item, syntax.Content[i], t.offset(syntax.Content[i]), t.next(syntax, i+1, end))
			}
			n.open = combine(n.open, t.spill[n.items[i]])
		}
	case string:
		t.buildString(n, data, syntax)
		if n.source.Provenance.Sensitive() {
			n.clearLines = t.clearLines(syntax, start, end)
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

func (t *text) buildMap(n *node, data map[string]any, syntax *yaml.Node, start, end int) {
	n.fields = make(map[string]*node, len(data))
	positions := make(map[string]int, len(data))
	if syntax.Kind == yaml.MappingNode {
		for i := 0; i < len(syntax.Content); i += 2 {
			positions[syntax.Content[i].Value] = i
		}
		n.source = t.source(start, t.next(syntax, 0, end))
	}
	n.context = n.source.Provenance.Influence()
	for key, field := range data {
		if i, ok := positions[key]; ok {
			n.fields[key] = t.build(field, syntax.Content[i+1], t.offset(syntax.Content[i]), t.next(syntax, i+2, end))
		} else {
			n.fields[key] = t.build(field, nil, start, end)
		}
	}
	for _, key := range n.keys() {
		n.open = combine(n.open, t.spill[n.fields[key]])
	}
	for _, key := range n.keys() {
		if literals, holes := t.holesIn(key); len(holes) > 0 {
			t.unknownKey(n, key, literals, holes)
		}
	}
}
