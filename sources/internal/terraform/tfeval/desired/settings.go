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
	// item is the whole evaluated object. name and content are its name and value fields.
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

// field returns a field of an item. If the item is unknown, its field is unknown too.
func field(item value.Value, name string) value.Value {
	v, ok := item.Field(name)
	if !ok && !item.ShapeKnown() {
		return item
	}
	return v
}

// readSetting reads one item of the named argument. provider2 means version 2.x of the Helm provider.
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

// inProviderOrder sorts settings into the order in which the provider applies them. hashed means that the provider sorts
// them by a checksum, as version 2.x does. The checksum of a partly unknown setting could sort anywhere, so such a
// setting goes last, where it makes the most values unknown.
func inProviderOrder(settings []setting, hashed bool) []setting {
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
		sameName := 0
		for _, other := range settings {
			if other.Name == unknown[i].Name {
				sameName++
			}
		}
		// Another setting of the same name may override this setting, so even the known text around its holes is
		// uncertain.
		if sameName > 1 {
			unknown[i].content = value.Derive("order", unknown[i].item)
		}
	}
	return append(sorted, unknown...)
}

// pathOf returns the path in the values that a setting's name refers to. It finds the path by letting Helm's parser set
// a probe value. It reports false unless the name sets exactly one path. settingType is the setting's type argument.
func pathOf(name, settingType string) (fieldpath.Path, bool) {
	probe := map[string]any{}
	if (tfstate.Setting{Name: name, Value: "x", Type: settingType}).Into(probe) != nil {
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

// apply applies the setting to a tree of values, and returns the new root.
func (s setting) apply(root *node) (*node, error) {
	root.influence = root.influence.Union(s.name.Provenance().Influence())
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
		known := strings.Join(literals, "")
		hasSetSyntax := strings.ContainsAny(known, `,\{`)
		if known != "" && !hasSetSyntax && s.Type != "literal" {
			leaf.literals = literals
		}
		return s.put(root, path, func(*node) *node { return leaf }), nil
	}
	alone := map[string]any{}
	if s.Into(alone) != nil {
		return nil, errNotSetSyntax
	} else if nested.CheckDepth(alone) != nil {
		return nil, tfstate.ErrTooDeep
	}
	written := fromData(alone, s.source)
	if leaf := written.find(path); plain && leaf != nil && written.onlyHolds(path) {
		return s.put(root, path, func(*node) *node { return leaf }), nil
	}
	// A comma in the setting turned it into several assignments, as in a=1,b=2. They can be merged like a values file,
	// unless they index into a list.
	if strings.Contains(s.Name+s.Value, "[") {
		reason := value.Reason{Cause: value.Unsupported, Name: "one setting assigns to several list items", At: s.source.Location}
		for key := range written.fields {
			written.fields[key] = unknownNode(value.NewUnknown(reason, s.item).Unknown(), s.source)
		}
	}
	return merge(root, written), nil
}

// applyAnywhere applies a setting whose path is not known, by making unknown everything that it could set. The known
// start of the name limits that: a setting named "image.${var.x}" affects only the values under image.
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

// put replaces the node at a path, and creates the maps and lists on the way to it as Helm's parser does.
func (s setting) put(n *node, path fieldpath.Path, replace func(old *node) *node) *node {
	if len(path) == 0 {
		return replace(n)
	}
	step := path[0]
	if step.Kind == fieldpath.Index {
		if n != nil && (n.unknown != nil || n.open != nil) {
			n.makeUnknown(combineUnknowns(n.open, s.put(nil, path, replace).digest()), s.source.Provenance)
			return n
		}
		if n == nil || n.items == nil {
			n = &node{source: s.containerSource()}
		}
		for len(n.items) <= step.Index {
			n.items = append(n.items, &node{source: s.containerSource()})
		}
		n.items[step.Index] = s.put(n.items[step.Index], path[1:], replace)
		return n
	}
	if n == nil || n.fields == nil {
		fresh := emptyMap(s.containerSource())
		if n != nil {
			fresh.open, fresh.influence = n.unknown, n.provenance().Influence()
		}
		n = fresh
	}
	child := n.fields[step.Name]
	if child == nil && n.open != nil {
		child = unknownNode(n.open, s.containerSource())
	}
	n.fields[step.Name] = s.put(child, path[1:], replace)
	return n
}

// containerSource returns the source of a map or list that the setting creates on the way to its value.
func (s setting) containerSource() Source {
	return Source{Argument: s.source.Argument, Location: s.source.Location, Provenance: s.name.Provenance()}
}

// onlyHolds reports whether the tree has nothing in it but the value at path. The path must exist.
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
