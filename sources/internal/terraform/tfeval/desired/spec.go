// Package desired turns an evaluated Terraform resource into a Spec, which is what the resource asks Helm or the cluster
// for. It then compares that Spec with state, or with the Spec of another commit.
//
// Start with Of, which builds a Spec from the configuration. FromState and FromAttributes build a Spec from state, and
// Compare compares two Specs. A Spec's values are a tree of nodes (tree.go) in which any part may be unknown. Most of
// the package builds that tree: from YAML text with holes (document.go, holes.go, text.go), from a release's set
// arguments (settings.go), or from the arguments of other resources (resource.go).
package desired

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// Spec is what one resource asks for, either in the configuration or in state. It is immutable once built.
//
// Most fields apply only to a helm_release. For any other resource, Type is set, and Kind, Name and Namespace identify
// the Kubernetes object that it writes. The "values" of such a resource are that object or, for an EKS add-on, its
// configuration.
type Spec struct {
	Type, Kind string
	// Resource is the evaluated resource, with all its arguments. It is nil for a Spec that was built from state.
	Resource *tfeval.Resource

	Name, Namespace, Chart, Repository, Version Field[string]
	ResetValues, ReuseValues                    Field[bool]
	// WriteOnlyRevision is set_wo_revision. State does not store write-only values, so this is the only sign that one
	// has changed.
	WriteOnlyRevision Field[string]
	// PostRenderer is the post-renderer's path and arguments.
	PostRenderer Field[string]
	// PostRender means that a post-renderer is, or may be, configured.
	PostRender bool
	// WriteOnly holds the names in set_wo, with "" for a name that is unknown. Values leaves these settings out, as
	// state does.
	WriteOnly []string

	// Values is the known part of the arguments values, set, set_list and set_sensitive, merged. An unknown field is
	// left out, and an unknown list item is nil.
	Values map[string]any
	// Unknown lists the parts that are missing from Values because they could not be evaluated.
	Unknown []UnknownPath
	// Problem says why the provider would reject the values. If it is set, the values are wholly unknown.
	Problem error

	// root is the tree of values, including the unknown parts.
	root *node
	// nonRelease is nil for a helm_release.
	nonRelease *nonRelease
}

// Field is the value of one scalar argument.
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

// UnknownPath is a part of the values that could not be evaluated. An empty Path means all the values.
type UnknownPath struct {
	Path    fieldpath.Path
	Unknown *value.Unknown
	// Open means that the map or list at Path is known, but may have more entries.
	Open bool
	Source
}

// valueArguments lists the arguments of a helm_release that hold Helm values, in the order in which the provider merges
// them.
var valueArguments = []string{"values", "set", "set_list", "set_sensitive"}

// New returns the Spec of a helm_release instance in the configuration.
func New(r *tfeval.Resource) *Spec {
	spec := &Spec{
		Type: r.Type, Resource: r,
		Name: stringField(r, "name"), Namespace: stringField(r, "namespace"), Chart: stringField(r, "chart"),
		Repository: stringField(r, "repository"), Version: stringField(r, "version"),
		ResetValues: boolField(r, "reset_values"), ReuseValues: boolField(r, "reuse_values"),
		PostRender: len(itemsOf(r.Arguments["postrender"])) > 0, PostRenderer: postRenderer(r),
		WriteOnlyRevision: stringField(r, "set_wo_revision"),
	}
	if spec.Namespace.Value == "" && spec.Namespace.Unknown == nil {
		spec.Namespace.Value, spec.Namespace.Set = "default", false
	}
	for _, item := range itemsOf(r.Arguments["set_wo"]) {
		name, _ := field(item, "name").Text()
		spec.WriteOnly = append(spec.WriteOnly, name)
	}
	root, err := mergeArguments(r)
	if err != nil {
		var inputs []value.Value
		for _, name := range valueArguments {
			inputs = append(inputs, r.Arguments[name].Value)
		}
		invalid := value.Fail("the release's values", r.Location, inputs...)
		if errors.Is(err, tfstate.ErrTooDeep) {
			invalid = value.NewUnknown(value.Reason{Cause: value.Limit, Name: err.Error(), At: r.Location}, inputs...)
		}
		spec.Problem = err
		root = unknownNode(invalid.Unknown(), Source{Location: r.Location, Provenance: invalid.Provenance()})
	}
	spec.setValues(root)
	return spec
}

// FromState returns the Spec of a helm_release in state, for Compare.
func FromState(inState *evidence.ReleaseInState) *Spec {
	text := func(s string) Field[string] { return Field[string]{Value: s, Set: s != ""} }
	spec := &Spec{
		Name: text(inState.Name), Namespace: text(inState.Namespace), Chart: text(inState.Chart),
		Repository: text(inState.Repository), Version: text(inState.Version), PostRender: inState.PostRender,
		PostRenderer: text(inState.PostRenderer), WriteOnlyRevision: text(strconv.Itoa(inState.WriteOnlyRevision)),
		ResetValues: Field[bool]{Value: inState.ResetValues, Set: true},
		ReuseValues: Field[bool]{Value: inState.ReuseValues, Set: true},
	}
	if inState.SensitiveChart {
		spec.Chart.Provenance, spec.Version.Provenance = value.Sensitive, value.Sensitive
	}
	if inState.SensitiveRepository {
		spec.Repository.Provenance = value.Sensitive
	}
	root := fromData(inState.Values, Source{})
	root.markSensitive(inState.Sensitive)
	if inState.ValuesProblem != nil {
		root = unknownNode(value.Fail("the values in state", value.Location{}).Unknown(), Source{})
	}
	spec.setValues(root)
	return spec
}

// markSensitive marks parts of the node as sensitive. If sensitive is a map, its keys select the fields to mark,
// recursively. Any other value, including nil, marks the whole node.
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

// setValues stores the tree of values, and fills in Values and Unknown from it.
func (spec *Spec) setValues(root *node) {
	spec.root = root
	spec.Values, _ = root.data().(map[string]any)
	if spec.Values == nil {
		spec.Values = map[string]any{}
	}
	spec.walk(func(path fieldpath.Path, n *node, source Source) {
		if unknown := combineUnknowns(n.unknown, n.open); unknown != nil {
			found := UnknownPath{Path: slices.Clone(path), Unknown: unknown, Open: n.unknown == nil, Source: source}
			spec.Unknown = append(spec.Unknown, found)
		}
	})
}

// walk visits every node of the values, parents first. The Source that it passes includes what could have changed the
// node's parents. The path is reused, so visit must copy it to keep it.
func (spec *Spec) walk(visit func(fieldpath.Path, *node, Source)) {
	var descend func(path fieldpath.Path, n *node, influence value.Provenance)
	descend = func(path fieldpath.Path, n *node, influence value.Provenance) {
		influence = influence.Union(n.influence)
		source := n.source
		source.Provenance = source.Provenance.Union(influence)
		visit(path, n, source)
		for _, key := range n.keys() {
			descend(append(path, fieldpath.Step{Name: key}), n.fields[key], influence)
		}
		for i, item := range n.items {
			descend(append(path, fieldpath.Step{Kind: fieldpath.Index, Index: i}), item, influence)
		}
	}
	descend(nil, spec.root, value.Provenance{})
}

// Leaf is a known scalar of the values.
type Leaf struct {
	Path  fieldpath.Path
	Value any
	Source
}

// Leaves returns every known scalar, in the order of their paths.
func (spec *Spec) Leaves() []Leaf {
	var leaves []Leaf
	spec.walk(func(path fieldpath.Path, n *node, source Source) {
		if n.unknown == nil && n.fields == nil && n.items == nil {
			leaves = append(leaves, Leaf{Path: slices.Clone(path), Value: n.scalar, Source: source})
		}
	})
	return leaves
}

// Source says where the value at a path came from, and what could have changed it. For an absent path, it returns the
// location of the nearest parent that exists, and what could have added the path.
func (spec *Spec) Source(path fieldpath.Path) Source {
	n := spec.root
	var influence value.Provenance
	for _, step := range path {
		influence = influence.Union(n.influence)
		child := n.child(step)
		if child == nil {
			if n.fields == nil {
				influence = influence.Union(n.provenance())
			}
			return Source{Location: n.source.Location, Provenance: influence}
		}
		n = child
	}
	source := n.source
	source.Provenance = n.provenance().Union(influence)
	return source
}

// postRenderer returns the post-renderer's path and arguments as one line, separated by single spaces.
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
	// Prefer the line on which the text was written. It is more useful than a wrapper module's `version = var.version`.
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

// isProvider2 reports whether a release is written for version 2.x of the Helm provider, in which set and postrender are
// blocks. In a plan of that version, postrender is a list even if the block is absent.
func isProvider2(r *tfeval.Resource) bool {
	blocks := slices.ContainsFunc(valueArguments, func(name string) bool { return r.Arguments[name].Blocks })
	return blocks || r.Arguments["postrender"].Value.IsSequence()
}

// mergeArguments merges a release's values, set, set_list and set_sensitive into one tree, as the provider does.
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
			makeRepeatsUnknown(settings)
		}
		for _, s := range inProviderOrder(settings, provider2 && name != "set_list") {
			var err error
			if root, err = s.apply(root); err != nil {
				return nil, fmt.Errorf("the item of %s at %s %w", name, s.source.Location, err)
			}
		}
	}
	for _, name := range valueArguments {
		root.influence = root.influence.Union(r.Arguments[name].Value.Own().Influence())
	}
	return root, nil
}

// makeRepeatsUnknown makes the value of a setting unknown if an earlier setting has the same name. It is for .tf.json
// files, which look the same for versions 2 and 3 of the provider. The two versions apply settings in different orders,
// so it is not known which setting wins.
func makeRepeatsUnknown(settings []setting) {
	earlier := map[string]value.Value{}
	for i, s := range settings {
		if previous, ok := earlier[s.Name]; ok {
			reason := value.Reason{Cause: value.Unsupported, Name: "the order of repeated settings depends on the provider's version"}
			settings[i].content = value.NewUnknown(reason, previous, s.item)
			settings[i].item = value.Object(map[string]value.Value{"value": settings[i].content})
		}
		earlier[s.Name] = settings[i].item
	}
}
