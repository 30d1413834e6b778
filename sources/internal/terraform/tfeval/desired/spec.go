// Package desired turns an evaluated resource into what it asks of Helm or of the cluster, and
// compares that with state or with another commit.
package desired

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Spec is what one resource asks for. It is immutable once made. Most fields are a helm_release's;
// another resource has its Type, and the Kind, Name and Namespace of its object.
type Spec struct {
	Type, Kind string
	// Resource has every other argument. It is nil for an intent from state.
	Resource *tfeval.Resource

	Name, Namespace, Chart, Repository, Version Field[string]
	ResetValues, ReuseValues                    Field[bool]
	// WriteOnlyRevision is set_wo_revision, which is all that shows a change to a write-only value.
	WriteOnlyRevision Field[string]
	// PostRenderer is the post-renderer's path and arguments.
	PostRenderer Field[string]
	// PostRender means that a post-renderer is, or may be, configured.
	PostRender bool
	// WriteOnly holds the names in set_wo, with "" for an unknown one. Values leaves them out, as state does.
	WriteOnly []string

	// Values is the known part of values and every kind of set, merged. An unknown field is left out,
	// and an unknown list item is nil.
	Values map[string]any
	// Unknown lists what Values lacks.
	Unknown []UnknownPath
	// Problem says why the provider would refuse the values, which are then wholly unknown.
	Problem error

	root *node
	// other is nil for a helm_release.
	other *other
}

// Field is one argument.
type Field[T comparable] struct {
	// Value is the provider's default if the argument is not set, and zero if it is unknown.
	Value      T
	Set        bool
	Unknown    *value.Unknown
	Provenance value.Provenance
	Location   value.Location
	// literals is the known text around the holes.
	literals []string
}

// UnknownPath is a part of the values that could not be evaluated. An empty path is all of them.
type UnknownPath struct {
	Path    fieldpath.Path
	Unknown *value.Unknown
	// Open means that the map or list at Path is known, but may have more entries.
	Open bool
	Source
}

// valueArguments are merged in this order.
var valueArguments = []string{"values", "set", "set_list", "set_sensitive"}

// New returns the intent of a helm_release instance.
func New(r *tfeval.Resource) *Spec {
	in := &Spec{
		Type: r.Type, Resource: r,
		Name: stringField(r, "name"), Namespace: stringField(r, "namespace"), Chart: stringField(r, "chart"),
		Repository: stringField(r, "repository"), Version: stringField(r, "version"),
		ResetValues: boolField(r, "reset_values"), ReuseValues: boolField(r, "reuse_values"),
		PostRender: len(itemsOf(r.Arguments["postrender"])) > 0, PostRenderer: postRenderer(r),
		WriteOnlyRevision: stringField(r, "set_wo_revision"),
	}
	if in.Namespace.Value == "" && in.Namespace.Unknown == nil {
		in.Namespace.Value, in.Namespace.Set = "default", false
	}
	for _, item := range itemsOf(r.Arguments["set_wo"]) {
		name, _ := field(item, "name").Text()
		in.WriteOnly = append(in.WriteOnly, name)
	}
	root, err := mergeArguments(r)
	if err != nil {
		var inputs []value.Value
		for _, name := range valueArguments {
			inputs = append(inputs, r.Arguments[name].Value)
		}
		invalid := value.Fail("the release's values", r.Location, inputs...)
		in.Problem = err
		root = unknownNode(invalid.Unknown(), Source{Location: r.Location, Provenance: invalid.Provenance()})
	}
	in.setValues(root)
	return in
}

// FromState returns what state holds, for Compare.
func FromState(stored *evidence.ReleaseInState) *Spec {
	text := func(s string) Field[string] { return Field[string]{Value: s, Set: s != ""} }
	in := &Spec{
		Name: text(stored.Name), Namespace: text(stored.Namespace), Chart: text(stored.Chart),
		Repository: text(stored.Repository), Version: text(stored.Version), PostRender: stored.PostRender,
		PostRenderer: text(stored.PostRenderer), WriteOnlyRevision: text(strconv.Itoa(stored.WriteOnlyRevision)),
		ResetValues: Field[bool]{Value: stored.ResetValues, Set: true},
		ReuseValues: Field[bool]{Value: stored.ReuseValues, Set: true},
	}
	if stored.SensitiveChart {
		in.Chart.Provenance, in.Version.Provenance = value.Sensitive, value.Sensitive
	}
	if stored.SensitiveRepository {
		in.Repository.Provenance = value.Sensitive
	}
	root := fromData(stored.Values, Source{})
	root.markSensitive(stored.Sensitive)
	if stored.ValuesProblem != nil {
		root = unknownNode(value.Fail("the values in state", value.Location{}).Unknown(), Source{})
	}
	in.setValues(root)
	return in
}

func (n *node) markSensitive(sensitive any) {
	fields, isMap := sensitive.(map[string]any)
	if !isMap || n.fields == nil {
		n.source.Provenance = value.Sensitive
		for _, child := range slices.Concat(n.items, slices.Collect(maps.Values(n.fields))) {
			child.markSensitive(nil)
		}
		return
	}
	for key, inner := range fields {
		if child := n.fields[key]; child != nil {
			child.markSensitive(inner)
		}
	}
}

func (in *Spec) setValues(root *node) {
	in.root = root
	if in.Values, _ = root.data().(map[string]any); in.Values == nil {
		in.Values = map[string]any{}
	}
	in.walk(func(path fieldpath.Path, n *node, source Source) {
		if unknown := combine(n.unknown, n.open); unknown != nil {
			found := UnknownPath{Path: slices.Clone(path), Unknown: unknown, Open: n.unknown == nil, Source: source}
			in.Unknown = append(in.Unknown, found)
		}
	})
}

// walk visits every node, parents first. The path is valid only during the call.
func (in *Spec) walk(visit func(fieldpath.Path, *node, Source)) {
	var descend func(path fieldpath.Path, n *node, context value.Provenance)
	descend = func(path fieldpath.Path, n *node, context value.Provenance) {
		context = context.Union(n.context)
		source := n.source
		source.Provenance = source.Provenance.Union(context)
		visit(path, n, source)
		for _, key := range n.keys() {
			descend(append(path, fieldpath.Step{Name: key}), n.fields[key], context)
		}
		for i, item := range n.items {
			descend(append(path, fieldpath.Step{Kind: fieldpath.Index, Index: i}), item, context)
		}
	}
	descend(nil, in.root, value.Provenance{})
}

// Leaf is a known scalar of the values.
type Leaf struct {
	Path  fieldpath.Path
	Value any
	Source
}

// Leaves returns every known scalar, in the order of their paths.
func (in *Spec) Leaves() []Leaf {
	var leaves []Leaf
	in.walk(func(path fieldpath.Path, n *node, source Source) {
		if n.unknown == nil && n.fields == nil && n.items == nil {
			leaves = append(leaves, Leaf{Path: slices.Clone(path), Value: n.scalar, Source: source})
		}
	})
	return leaves
}

// Source says where the value at a path came from, and what could have changed it. For an absent
// path it has the place of the nearest parent, and what could have added the path.
func (in *Spec) Source(path fieldpath.Path) Source {
	n := in.root
	var context value.Provenance
	for _, step := range path {
		context = context.Union(n.context)
		child := n.child(step)
		if child == nil {
			if n.fields == nil {
				context = context.Union(n.provenance())
			}
			return Source{Location: n.source.Location, Provenance: context}
		}
		n = child
	}
	source := n.source
	source.Provenance = n.provenance().Union(context)
	return source
}

func postRenderer(r *tfeval.Resource) Field[string] {
	argument := r.Arguments["postrender"]
	f := Field[string]{Provenance: argument.Value.Provenance(), Location: r.Location}
	for _, block := range itemsOf(argument) {
		f.Set, f.Location = true, argument.Location
		if !block.Known() {
			f.Unknown = value.Derive("postrender", block).Unknown()
			return f
		}
		words := []value.Value{field(block, "binary_path")}
		if args := field(block, "args"); args.IsSequence() {
			words = append(words, args.Items()...)
		}
		for _, word := range words {
			if !word.IsNull() {
				f.Value = strings.Join(strings.Fields(f.Value+" "+fmt.Sprint(word.Go())), " ")
			}
		}
	}
	return f
}

func stringField(r *tfeval.Resource, name string) Field[string] {
	argument, ok := r.Arguments[name]
	v := argument.Value
	f := Field[string]{Set: !v.IsNull(), Unknown: v.Unknown(), Provenance: v.Provenance(), Location: r.Location}
	if ok {
		f.Location = argument.Location
	}
	// The line that holds the text says more than a wrapper's `version = var.version`.
	if at := v.Location(); at.File != "" {
		f.Location = at
	}
	text, _ := v.Text()
	f.Value = strings.TrimSpace(text)
	if f.Unknown != nil {
		f.literals = value.Literals(v.Spans())
	}
	return f
}

func boolField(r *tfeval.Resource, name string) Field[bool] {
	f := stringField(r, name)
	on := f.Value == "true" || f.Value == "1"
	return Field[bool]{Value: on, Set: f.Set, Unknown: f.Unknown, Provenance: f.Provenance, Location: f.Location}
}

// isProvider2 recognises provider 2.x by its blocks. In a plan, an absent block is an empty list.
func isProvider2(r *tfeval.Resource) bool {
	blocks := slices.ContainsFunc(valueArguments, func(name string) bool { return r.Arguments[name].Blocks })
	return blocks || r.Arguments["postrender"].Value.IsSequence()
}

func mergeArguments(r *tfeval.Resource) (*node, error) {
	root := emptyMap(Source{Location: r.Location})
	for i, item := range itemsOf(r.Arguments["values"]) {
		layer, err := parseItem(item)
		if err != nil {
			return nil, fmt.Errorf("values[%d] %w", i, err)
		}
		root = merge(root, layer)
	}
	provider2 := isProvider2(r)
	for _, name := range valueArguments[1:] {
		var settings []setting
		for _, item := range itemsOf(r.Arguments[name]) {
			settings = append(settings, readSetting(name, item, provider2))
		}
		if !provider2 && strings.HasSuffix(r.Arguments[name].Location.File, ".json") {
			blurRepeats(settings)
		}
		for _, s := range ordered(settings, provider2 && name != "set_list") {
			var err error
			if root, err = s.apply(root); err != nil {
				return nil, fmt.Errorf("the item of %s at %s %w", name, s.source.Location, err)
			}
		}
	}
	for _, name := range valueArguments {
		root.context = root.context.Union(r.Arguments[name].Value.Own().Influence())
	}
	return root, nil
}

// blurRepeats is for JSON files, which look the same for both provider lines and so hide the order.
func blurRepeats(settings []setting) {
	earlier := map[string]value.Value{}
	for i, s := range settings {
		if rival, ok := earlier[s.Name]; ok {
			reason := value.Reason{Cause: value.Unsupported, Name: "the order of repeated settings depends on the provider"}
			settings[i].content = value.NewUnknown(reason, rival, s.item)
			settings[i].item = value.Object(map[string]value.Value{"value": settings[i].content})
		}
		earlier[s.Name] = settings[i].item
	}
}
