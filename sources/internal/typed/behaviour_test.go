//go:build e2e

package typed

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/lab"
)

func TestTheTableIsWhatTheProviderDoes(t *testing.T) {
	s := onCluster(t, lab.KubernetesProvider)
	l := &learner{Scenario: s, log: t.Logf, schemas: s.ResourceSchemas(), fields: map[string]*observed{}}
	l.learnFromPlans()
	learnt := behaviour{
		Defaults:          shortest(l.fields, func(o *observed) string { return o.byDefault }),
		Kept:              shortest(l.fields, func(o *observed) bool { return o.kept }),
		ForcesReplacement: shortest(l.fields, func(o *observed) bool { return o.forcesReplacement }),
		NeverUpdated:      l.learnFromApplies(),
	}
	text, err := json.MarshalIndent(learnt, "", "  ")
	lab.Must(t, err)
	if text = append(text, '\n'); os.Getenv("UPDATE") != "" {
		lab.Must(t, os.WriteFile("behaviour.json", text, 0o600))
	} else if string(text) != string(behaviourJSON) {
		t.Errorf("behaviour.json is out of date; UPDATE=1 make e2e RUN=%s rewrites it", t.Name())
	}
}

// observed is what the provider does with one argument or block.
type observed struct {
	byDefault               string
	kept, forcesReplacement bool
}

type learner struct {
	*lab.Scenario
	log     func(format string, args ...any)
	schemas map[string]lab.ResourceSchema
	// fields is keyed by the whole name of each.
	fields map[string]*observed
}

// shortest keys each entry that is not zero by the shortest end of its name, of two words or more, that has no other entry.
func shortest[V comparable](fields map[string]*observed, entryOf func(*observed) V) map[string]V {
	ends := func(name string) (all []string) {
		words := strings.Split(name, ".")
		for n := 2; n <= len(words); n++ {
			all = append(all, strings.Join(words[len(words)-n:], "."))
		}
		return all
	}
	entries := map[string][]V{}
	for name, o := range fields {
		for _, end := range ends(name) {
			if !slices.Contains(entries[end], entryOf(o)) {
				entries[end] = append(entries[end], entryOf(o))
			}
		}
	}
	table := map[string]V{}
	var zero V
	for name, o := range fields {
		if all := ends(name); entryOf(o) != zero {
			table[all[slices.IndexFunc(all, func(end string) bool { return len(entries[end]) == 1 })]] = entryOf(o)
		}
	}
	return table
}

// inside finds the field that an argument or a block sets, within a block or within each of a list of them.
func inside(parent field, name string) (field, bool) {
	if isList(parent.goType) {
		parent = parent.element()
	}
	if !isBlock(parent.goType) {
		return field{}, false
	}
	s := structureOf(parent.goType)
	f, mapped := s.attribute(name)
	return parent.child(f), mapped && !s.providerOnly(name)
}

func (l *learner) of(f field) *observed {
	if l.fields[f.at] == nil {
		l.fields[f.at] = &observed{}
	}
	return l.fields[f.at]
}

// unknown is a value of any type that no plan knows, so the provider does not validate it.
const unknown = "${jsondecode(timestamp())}"

// configured has the optional blocks down to a depth, and unknown values for every argument or just for the required ones.
// complete reports whether no block was left out.
func configured(f field, schema lab.SchemaBlock, depth int, every bool) (body map[string]any, complete bool) {
	body, complete = map[string]any{}, true
	for name, attribute := range schema.Attributes {
		if _, mapped := inside(f, name); attribute.Required || every && attribute.Optional && mapped {
			body[name] = unknown
		}
	}
	for name, nested := range schema.BlockTypes {
		switch inner, mapped := inside(f, name); {
		case !mapped:
		case nested.MinItems > 0 || depth > 0:
			// Only the optional ones count, so that few resources leave each out once.
			block, whole := configured(inner, nested.Block, depth-1+min(nested.MinItems, 1), every)
			body[name], complete = []any{block}, complete && whole
		default:
			complete = false
		}
	}
	return body, complete
}

// stored has every block once, and a value for every argument.
func stored(f field, schema lab.SchemaBlock) map[string]any {
	var sample func(of any) any
	sample = func(of any) any {
		collection, isCollection := of.([]any)
		switch {
		case !isCollection:
			return map[any]any{"string": "1", "number": 1, "bool": true}[of]
		case collection[0] == "map":
			return map[string]any{"storage": sample(collection[1])}
		}
		return []any{sample(collection[1])}
	}
	attributes := map[string]any{}
	for name, attribute := range schema.Attributes {
		// What is replaced only because it is immutable does not belong in the table.
		if _, mapped := inside(f, name); mapped && name != "immutable" || name == "id" {
			attributes[name] = sample(attribute.Type)
		}
	}
	for name, nested := range schema.BlockTypes {
		if inner, mapped := inside(f, name); mapped {
			attributes[name] = []any{stored(inner, nested.Block)}
		}
	}
	return attributes
}

// learnFromPlans plans to create each type with ever more of its blocks, and to change a full one into each of those.
func (l *learner) learnFromPlans() {
	const everyDepth = 100
	resources := map[string]map[string]any{}
	var state []any
	for name, t := range types {
		// The older names are the same resources. The default account differs from another only in its name.
		if !strings.HasSuffix(name, "_v1") && !strings.HasSuffix(name, "_v2") || strings.Contains(name, "default") {
			continue
		}
		schema, instances := l.schemas[name], map[string]any{}
		update := func(label string, body map[string]any) {
			instances[label] = body
			state = append(state, map[string]any{
				"mode": "managed", "type": name, "name": label, "provider": `provider["registry.terraform.io/hashicorp/kubernetes"]`,
				"instances": []any{map[string]any{"schema_version": schema.Version, "attributes": stored(t.root(), schema.Block)}},
			})
		}
		for depth, complete := 0, false; !complete; depth++ {
			var body map[string]any
			body, complete = configured(t.root(), schema.Block, depth, false)
			if instances["create"+strconv.Itoa(depth)] = body; !complete {
				update("update"+strconv.Itoa(depth), body)
			}
		}
		body, _ := configured(t.root(), schema.Block, everyDepth, true)
		update("update", body)
		resources[name] = instances
	}
	configuration, configurationErr := json.Marshal(map[string]any{"resource": resources})
	stateText, stateErr := json.Marshal(map[string]any{"version": 4, "serial": 1, "lineage": "lab", "resources": state})
	lab.Must(l, errors.Join(configurationErr, stateErr))
	lab.Write(l, l.Checkout, lab.Files{"infra/all.tf.json": string(configuration), "infra/terraform.tfstate": string(stateText)})
	defer lab.Write(l, l.Checkout, lab.Files{"infra/all.tf.json": "", "infra/terraform.tfstate": ""})

	for address, change := range l.Plan("-refresh=false") {
		name, label, _ := strings.Cut(address, ".")
		if strings.HasPrefix(label, "create") {
			l.readCreation(types[name].root(), l.schemas[name].Block, change.After, change.AfterUnknown)
		}
		for _, path := range change.ReplacePaths {
			f, mapped := types[name].root(), false
			for _, step := range path {
				if name, isName := step.(string); isName && f.goType.Kind() != reflect.Map {
					if f, mapped = inside(f, name); !mapped {
						break
					}
				}
			}
			if mapped && f.name != "" {
				l.of(f).forcesReplacement = true
			}
		}
	}
}

// readCreation takes what a plan has put in for the arguments and blocks that were left out.
func (l *learner) readCreation(parent field, schema lab.SchemaBlock, after, afterUnknown any) {
	values, _ := after.(map[string]any)
	unknowns, _ := afterUnknown.(map[string]any)
	for name, attribute := range schema.Attributes {
		if f, mapped := inside(parent, name); mapped {
			o := l.of(f)
			o.kept = o.kept || attribute.Optional && unknowns[name] == true
			if text := fmt.Sprint(values[name]); !slices.Contains([]string{"<nil>", "", "0", "false", "[]", "map[]"}, text) {
				o.byDefault = text
			}
		}
	}
	for name, nested := range schema.BlockTypes {
		f, mapped := inside(parent, name)
		if !mapped {
			continue
		} else if f.name != "" {
			l.of(f).kept = l.of(f).kept || unknowns[name] == true
		}
		if blocks, _ := values[name].([]any); len(blocks) > 0 {
			blocksUnknown, _ := unknowns[name].([]any)
			l.readCreation(f, nested.Block, blocks[0], objectAt(blocksUnknown, 0))
		}
	}
}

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
