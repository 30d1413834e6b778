//go:build e2e

package typed

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/test/lab"
)

// argument is one in a resource's block, and another value for it.
type argument struct {
	field
	body  *hclwrite.Body
	name  string
	other cty.Value
}

// otherWords holds another valid value for the arguments of the lab's root that take one of a few.
var otherWords = map[string]string{
	"Retain": "Delete", "Delete": "Retain", "Recycle": "Retain", "Forbid": "Replace", "Replace": "Forbid", "Local": "Cluster",
	"OnDelete": "RollingUpdate", "Recreate": "RollingUpdate", "ClientIP": "None", "Ignore": "Fail", "Exact": "Equivalent",
}

// another returns a value that differs and is likely to be valid too, or null.
func another(v cty.Value) cty.Value {
	switch {
	case v.Type() == cty.Bool:
		return v.Not()
	case v.Type() == cty.Number:
		return v.Add(cty.NumberIntVal(1))
	case v.Type() == cty.String:
		if quantity, err := resource.ParseQuantity(v.AsString()); err == nil {
			quantity.Add(quantity)
			return cty.StringVal(quantity.String())
		}
		return cty.StringVal(cmp.Or(otherWords[v.AsString()], v.AsString()+"x"))
	case v.Type().IsObjectType() && v.LengthInt() > 0:
		entries := v.AsValueMap()
		first := keysOf(entries)[0]
		entries[first] = another(entries[first])
		return cty.ObjectVal(entries)
	case v.Type().IsTupleType() && v.LengthInt() > 1:
		return cty.TupleVal(v.AsValueSlice()[1:])
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

// updatable lists a block's arguments that the provider would plan to change in place. Text comes last, since it is
// the likeliest to be one of a few valid words.
func (l *learner) updatable(parent field, body *hclwrite.Body) (all []argument) {
	for _, name := range keysOf(body.Attributes()) {
		x, _ := hclsyntax.ParseExpression(body.GetAttribute(name).Expr().BuildTokens(nil).Bytes(), "", hcl.InitialPos)
		v, diagnostics := x.Value(nil)
		f, mapped := inside(parent, name)
		if mapped && !diagnostics.HasErrors() && !l.of(f).forcesReplacement && !another(v).IsNull() && !another(v).RawEquals(v) {
			all = append(all, argument{field: f, body: body, name: name, other: another(v)})
		}
	}
	for _, block := range body.Blocks() {
		if f, mapped := inside(parent, block.Type()); mapped && block.Type() != "metadata" {
			all = append(all, l.updatable(f, block.Body())...)
		}
	}
	isText := func(a argument) bool { return a.other.Type() == cty.String }
	return slices.Concat(slices.DeleteFunc(slices.Clone(all), isText), slices.DeleteFunc(all, func(a argument) bool { return !isText(a) }))
}

// differsIn reports whether a plan would change a field.
func differsIn(name string, f field, before, after any) bool {
	if f.at == name && f.name != "" {
		return !reflect.DeepEqual(before, after)
	}
	if blocks, isBlocks := after.([]any); isBlocks {
		others, _ := before.([]any)
		for i := range blocks {
			if differsIn(name, f, objectAt(others, i), objectAt(blocks, i)) {
				return true
			}
		}
	}
	attributes, _ := after.(map[string]any)
	others, _ := before.(map[string]any)
	return slices.ContainsFunc(keysOf(attributes), func(attribute string) bool {
		inner, mapped := inside(f, attribute)
		return mapped && strings.HasPrefix(name, inner.at) && differsIn(name, inner, others[attribute], attributes[attribute])
	})
}

// learnFromApplies creates each resource of the lab's typed root with another value for one argument, applies the real
// value, and sees whether the plan is then empty. The provider decides what to send by the fields of spec, so a few
// arguments are tried for each of those.
func (l *learner) learnFromApplies() map[string]bool {
	const triesPerField = 2
	topField := func(f field) string {
		words := strings.Split(f.at, ".")
		if words[1] == "spec" {
			return strings.Join(words[:3], ".")
		}
		return strings.Join(words[:2], ".")
	}
	var edited []lab.Variant
	tried, tries := map[string]field{}, map[string][]string{}
	// Some arguments are in every plan, whatever is applied. A copy that is never edited shows which.
	controls := map[string]string{}
	for _, original := range l.TypedResources() {
		root, control := types[original.Labels()[0]].root(), original.Copy(l, "try"+strconv.Itoa(len(edited)))
		edited = append(edited, control)
		for i, candidate := range l.updatable(root, control.Body()) {
			if top := topField(candidate.field); len(tries[top]) < triesPerField && !slices.Contains(tries[top], candidate.at) {
				copied := original.Copy(l, "try"+strconv.Itoa(len(edited)))
				chosen := l.updatable(root, copied.Body())[i]
				controls[copied.Address()] = control.Address()
				chosen.body.SetAttributeValue(chosen.name, chosen.other)
				edited, tried[copied.Address()], tries[top] = append(edited, copied), chosen.field, append(tries[top], chosen.at)
			}
		}
	}
	var restored []lab.Variant
	for _, created := range l.ApplyVariants(edited) {
		restored = append(restored, created.Copy(l, created.Labels()[1]))
	}
	restored = l.ApplyVariants(restored)
	plan, unsent, sent := l.Plan(), map[string][]string{}, map[string]bool{}
	for _, each := range restored {
		f, isTry := tried[each.Address()]
		differs := func(change lab.PlannedChange) bool {
			return differsIn(f.at, types[each.Labels()[0]].root(), change.Before, change.After)
		}
		switch delete(tried, each.Address()); {
		case !isTry || differs(plan[controls[each.Address()]]):
		case differs(plan[each.Address()]):
			unsent[topField(f)] = append(unsent[topField(f)], f.at)
		default:
			sent[topField(f)] = true
		}
	}
	for _, address := range keysOf(tried) {
		l.log("a change of %s was refused, so nothing is learnt of it", tried[address].at)
	}
	never := map[string]bool{}
	for top, names := range unsent {
		if !sent[top] {
			names = []string{top}
		}
		for _, name := range names {
			never[name] = true
		}
	}
	return never
}
