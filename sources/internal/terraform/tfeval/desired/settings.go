package desired

import (
	"errors"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

var errNotSetSyntax = errors.New("is not in Helm's --set syntax")

// setting is one item of set, set_list or set_sensitive.
type setting struct {
	tfstate.Setting
	// item is the whole object, name its name and content its value.
	item, name, content value.Value
	source              Source
}

// itemsOf returns an argument's elements. An unknown argument counts as one element, and so does a
// single block in a JSON file.
func itemsOf(argument tfeval.Argument) []value.Value {
	if v := argument.Value; !v.IsSequence() && !v.IsNull() {
		return []value.Value{v}
	}
	return argument.Value.Items()
}

func field(item value.Value, name string) value.Value {
	v, ok := item.Field(name)
	if !ok && !item.ShapeKnown() {
		return item
	}
	return v
}

func readSetting(argument string, item value.Value, provider2 bool) setting {
	s := setting{item: item, name: field(item, "name"), content: field(item, "value")}
	s.source = Source{Argument: argument, Location: s.content.Location(), Provenance: item.Provenance()}
	if argument == "set_sensitive" {
		s.source.Provenance = s.source.Provenance.Union(value.Sensitive)
	}
	s.Name, _ = s.name.Text()
	s.Value, _ = s.content.Text()
	s.Type, _ = field(item, "type").Text()
	if argument == "set_list" {
		var list []*string
		for _, element := range s.content.Items() {
			if text, ok := element.Text(); ok {
				list = append(list, &text)
			}
		}
		s.Setting = tfstate.ListSetting(s.Name, list, provider2)
	}
	return s
}

// ordered sorts settings as the provider does. A checksum of something unknown may sort anywhere,
// so such a setting goes last, where it hides the most.
func ordered(settings []setting, hashed bool) []setting {
	plain := make([]tfstate.Setting, len(settings))
	for i, s := range settings {
		plain[i] = s.Setting
	}
	var sorted, unknown []setting
	for _, i := range tfstate.Order(plain, hashed) {
		if hashed && !settings[i].item.Known() {
			unknown = append(unknown, settings[i])
		} else {
			sorted = append(sorted, settings[i])
		}
	}
	for i := range unknown {
		rivals := 0
		for _, other := range settings {
			if other.Name == unknown[i].Name {
				rivals++
			}
		}
		// It may lose to another of the same name, so not even its known text is sure.
		if rivals > 1 {
			unknown[i].content = value.Derive("order", unknown[i].item)
		}
	}
	return append(sorted, unknown...)
}

// pathOf returns where a name leads, by letting Helm's parser set it.
func pathOf(name, kind string) (fieldpath.Path, bool) {
	probe := map[string]any{}
	if (tfstate.Setting{Name: name, Value: "x", Type: kind}).Into(probe) != nil {
		return nil, false
	}
	var path fieldpath.Path
	for data := any(probe); len(path) <= nested.MaxDepth; {
		switch container := data.(type) {
		case map[string]any:
			if len(container) != 1 {
				return nil, false
			}
			for key, child := range container {
				path, data = append(path, fieldpath.Step{Name: key}), child
			}
		case []any:
			if len(container) == 0 {
				return nil, false
			}
			last := len(container) - 1
			path, data = append(path, fieldpath.Step{Kind: fieldpath.Index, Index: last}), container[last]
		default:
			return path, true
		}
	}
	return nil, false
}

// apply sets one value below root, and returns the new root.
func (s setting) apply(root *node) (*node, error) {
	root.context = root.context.Union(s.name.Provenance().Influence())
	if !s.name.Known() || !field(s.item, "type").Known() {
		return s.applyAnywhere(root), nil
	}
	path, plain := pathOf(s.Name, s.Type)
	if !s.content.Known() {
		if !plain {
			return s.applyAnywhere(root), nil
		}
		leaf := unknownNode(s.item.Unknown(), s.source)
		literals := value.Literals(s.content.Spans())
		if known := strings.Join(literals, ""); known != "" && !strings.ContainsAny(known, `,\{`) && s.Type != "literal" {
			leaf.literals = literals
		}
		return s.put(root, path, func(*node) *node { return leaf }), nil
	}
	alone := map[string]any{}
	if s.Into(alone) != nil || nested.CheckDepth(alone) != nil {
		return nil, errNotSetSyntax
	}
	written := fromData(alone, s.source)
	if leaf := written.find(path); plain && leaf != nil && written.onlyHolds(path) {
		return s.put(root, path, func(*node) *node { return leaf }), nil
	}
	// A comma made several assignments of it. They merge like a file, unless they index a list.
	if strings.Contains(s.Name+s.Value, "[") {
		reason := value.Reason{Cause: value.Unsupported, Name: "one setting assigns to several list items", At: s.source.Location}
		for key := range written.fields {
			written.fields[key] = unknownNode(value.NewUnknown(reason, s.item).Unknown(), s.source)
		}
	}
	return merge(root, written), nil
}

// applyAnywhere blurs all that a setting with an unknown name may reach: what its known prefix names.
func (s setting) applyAnywhere(root *node) *node {
	prefix := value.Literals(s.name.Spans())[0]
	var path fieldpath.Path
	if cut := strings.LastIndex(prefix, "."); cut > 0 && prefix[cut-1] != '\\' && field(s.item, "type").Known() {
		path, _ = pathOf(prefix[:cut], "")
	}
	if s.Type == "literal" {
		path = nil
	}
	return s.put(root, path, func(old *node) *node { return merge(old, unknownNode(s.item.Unknown(), s.source)) })
}

// put replaces the node at a path, and makes the maps and lists on the way as Helm's parser does.
func (s setting) put(n *node, path fieldpath.Path, replace func(old *node) *node) *node {
	if len(path) == 0 {
		return replace(n)
	}
	step := path[0]
	if step.Kind == fieldpath.Index {
		if n != nil && (n.unknown != nil || n.open != nil) {
			n.blur(combine(n.open, s.put(nil, path, replace).digest()), s.source.Provenance)
			return n
		}
		if n == nil || n.items == nil {
			n = &node{source: s.container()}
		}
		for len(n.items) <= step.Index {
			n.items = append(n.items, &node{source: s.container()})
		}
		n.items[step.Index] = s.put(n.items[step.Index], path[1:], replace)
		return n
	}
	if n == nil || n.fields == nil {
		fresh := emptyMap(s.container())
		if n != nil {
			fresh.open, fresh.context = n.unknown, n.provenance().Influence()
		}
		n = fresh
	}
	child := n.fields[step.Name]
	if child == nil && n.open != nil {
		child = unknownNode(n.open, s.container())
	}
	n.fields[step.Name] = s.put(child, path[1:], replace)
	return n
}

// container is the source of a map or list that the setting made on its way.
func (s setting) container() Source {
	return Source{Argument: s.source.Argument, Location: s.source.Location, Provenance: s.name.Provenance()}
}

func (n *node) child(step fieldpath.Step) *node {
	switch {
	case n == nil:
		return nil
	case step.Kind != fieldpath.Index:
		return n.fields[step.Name]
	case step.Index >= 0 && step.Index < len(n.items):
		return n.items[step.Index]
	}
	return nil
}

func (n *node) find(path fieldpath.Path) *node {
	for _, step := range path {
		n = n.child(step)
	}
	return n
}

// onlyHolds reports whether nothing branches off a path that exists.
func (n *node) onlyHolds(path fieldpath.Path) bool {
	for _, step := range path {
		next := n.child(step)
		other := func(item *node) bool { return item != next && item.data() != nil }
		if len(n.fields) > 1 || slices.ContainsFunc(n.items, other) {
			return false
		}
		n = next
	}
	return true
}
