package expr

import (
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// access evaluates a chain of attributes and indexes, such as module.a[each.key].b. The scope is given the whole chain,
// so that it can evaluate a single output instead of the whole module.
func (e *Evaluator) access(x hclsyntax.Expression, s Scope, at value.Location) value.Value {
	source, keys := e.chain(x, s)
	if failure, ok := firstFailure(keys...); ok {
		return failure.Typed(cty.DynamicPseudoType)
	}
	var v value.Value
	if reference, ok := source.(*hclsyntax.ScopeTraversalExpr); ok {
		var used int
		v, used = s.resolve(reference.Traversal.RootName(), keys, at)
		keys = keys[used:]
	} else {
		v = e.eval(source, s)
	}
	for _, key := range keys {
		v = e.Index(v, key, at)
	}
	return v
}

func (s Scope) resolve(root string, keys []value.Value, at value.Location) (value.Value, int) {
	for b := s.bound; b != nil; b = b.outer {
		if b.name == root {
			return b.value, 0
		}
	}
	if s.Names == nil {
		return value.Fail("the reference to "+root, at), 0
	}
	return s.Names.Resolve(root, keys, at)
}

// chain returns the expression that a chain starts from, and its keys.
func (e *Evaluator) chain(x hclsyntax.Expression, s Scope) (hclsyntax.Expression, []value.Value) {
	switch x := x.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return x, appendKeys(make([]value.Value, 0, len(x.Traversal)-1), x.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		source, keys := e.chain(x.Source, s)
		return source, appendKeys(keys, x.Traversal)
	case *hclsyntax.IndexExpr:
		source, keys := e.chain(x.Collection, s)
		return source, append(keys, e.eval(x.Key, s))
	}
	return x, nil
}

func appendKeys(keys []value.Value, traversal hcl.Traversal) []value.Value {
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			keys = append(keys, value.String(step.Name))
		case hcl.TraverseIndex:
			keys = append(keys, value.FromCty(step.Key))
		}
	}
	return keys
}

// Index returns v[key].
func (e *Evaluator) Index(v, key value.Value, at value.Location) value.Value {
	if v.Failed() {
		return v.Typed(cty.DynamicPseudoType)
	}
	name, named := key.Text()
	if field, ok := v.Field(name); ok && named {
		return field.With(key.Provenance())
	}
	t := v.Type()
	switch {
	case !key.Known() || !v.ShapeKnown():
		// The element is unknown, but the collection's type may still give its type.
		element := e.derive("index", v, key)
		if t.IsListType() || t.IsMapType() {
			return element.Typed(t.ElementType())
		}
		if t.IsObjectType() && t.HasAttribute(name) {
			return element.Typed(t.AttributeType(name))
		}
		return element
	case v.IsSequence() && !t.IsSetType():
		number, _ := key.Convert(cty.Number)
		name, _ = number.Text()
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < v.Len() {
			return v.Item(i).With(key.Provenance())
		}
	}
	return value.Fail("an index or attribute", at, key).With(v.Own())
}

// splat evaluates an expression such as list[*].name.
func (e *Evaluator) splat(x *hclsyntax.SplatExpr, s Scope, at value.Location) value.Value {
	source := e.eval(x.Source, s)
	each := func(item value.Value) value.Value {
		outer := e.splatItems[x.Item]
		e.splatItems[x.Item] = item
		defer func() { e.splatItems[x.Item] = outer }()
		return e.eval(x.Each, s)
	}
	t := source.Type()
	listed := t.IsListType() || t.IsSetType()
	switch {
	case source.Failed():
		return source.Typed(cty.DynamicPseudoType)
	case !source.ShapeKnown():
		return e.derive("splat", each(e.derive("element", source)))
	case source.IsNull() && (listed || t.IsTupleType()):
		return value.Fail("a splat of null", at, source)
	case source.IsNull():
		return value.Tuple(nil).With(source.Own())
	case !source.IsSequence():
		return tupleOf([]value.Value{each(source)})
	}
	items := source.Items()
	for i, item := range items {
		items[i] = each(item)
	}
	result := tupleOf(items).With(source.Own())
	if !listed || result.Failed() {
		return result.WithUncertainType(source.TypeUncertainty())
	}
	if list, ok := result.Convert(cty.List(cty.DynamicPseudoType)); ok && len(items) > 0 && list.ShapeKnown() {
		return list
	}
	return result.WithUncertainType(value.MaybeOtherCollection)
}
