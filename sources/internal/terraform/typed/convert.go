package typed

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// FromConfiguration returns the Kubernetes object that a resource block configures. arguments is an object in which
// nested blocks are tuples. An unknown element of such a tuple stands for any number of blocks.
func (t Type) FromConfiguration(arguments value.Value) (value.Value, error) {
	return t.convert(converter{}, arguments)
}

// FromState returns the object that a resource's attributes describe, in state or in a plan.
func (t Type) FromState(attributes value.Value) (value.Value, error) {
	return t.convert(converter{zeroIsUnset: true}, attributes)
}

func (t Type) convert(c converter, attributes value.Value) (value.Value, error) {
	if !attributes.IsMapping() {
		return value.Null(), fmt.Errorf("the attributes of the %s are not an object", t.Kind)
	}
	object, err := c.object(t.root(), attributes, nil)
	if err != nil {
		return value.Null(), err
	}
	header := map[string]value.Value{"apiVersion": value.String(t.APIVersion), "kind": value.String(t.Kind)}
	return merge(object, value.Object(header)), nil
}

// converter turns Terraform attributes into the fields of a Kubernetes object. Its methods return null for a field that
// is not set.
type converter struct {
	// zeroIsUnset is set when converting state, where the provider writes a zero value for whatever is not set.
	zeroIsUnset bool
}

// attributePath names an attribute in errors. It never includes a map's key, which may be a secret.
type attributePath []string

func (p attributePath) child(step string) attributePath { return append(slices.Clip(p), step) }

func (p attributePath) isNot(expected string) error {
	return fmt.Errorf("attribute %s is not %s", strings.Join(p, "."), expected)
}

func (c converter) convert(f field, v value.Value, path attributePath) (value.Value, error) {
	switch {
	case v.IsNull():
		return v, nil
	case isBlock(f.goType):
		return c.block(f, v, path)
	case isList(f.goType):
		return c.list(f, v, path)
	case f.goType.Kind() == reflect.Map:
		return mapping(f, v, path)
	case c.zeroIsUnset && isZero(v) && !zeroIsChosen(f, v):
		return value.Null().With(v.Provenance()), nil
	}
	// The provider writes the text "<nil>" for an autoscaler metric's target that lacks the quantity which its type
	// calls for.
	text, known := v.Text()
	isNil := text == "<nil>" && f.goType == quantityType
	if known && (text == "" || isNil) {
		return value.Null().With(v.Provenance()), nil
	}
	return scalar(f, v, path)
}

// zeroIsChosen reports whether a zero in state must have been configured, because the field's default is not zero.
func zeroIsChosen(f field, zero value.Value) bool {
	return f.pointer && zero.Type() != cty.String && !f.byDefault().IsNull()
}

// block converts a nested block that corresponds to one struct. If the block is repeated, only the first counts, as in
// the provider.
func (c converter) block(f field, blocks value.Value, path attributePath) (value.Value, error) {
	switch {
	case !blocks.ShapeKnown():
		return blocks, nil
	case !blocks.IsSequence():
		return value.Null(), path.isNot("a block")
	case blocks.Len() == 0:
		return value.Null().With(blocks.Own()), nil
	}
	return c.object(f, blocks.Item(0), path.child("0"))
}

func (c converter) object(parent field, block value.Value, path attributePath) (value.Value, error) {
	switch {
	case !block.ShapeKnown():
		return value.Derive("block", block), nil
	case !block.IsMapping() && !block.IsNull(): // State has null for a block with nothing set.
		return value.Null(), path.isNot("a block")
	}
	s := structureOf(parent.goType)
	fields := map[string]value.Value{}
	var inlined []value.Value
	// absences is the provenance of the fields that turned out to be null. With other inputs they might be set.
	var absences value.Provenance
	for _, name := range block.Keys() {
		attribute, _ := block.Field(name)
		f, mapped := s.attribute(name)
		switch {
		case s.providerOnly(name):
			continue
		case writeOnly[s.name+"."+name]:
			if !isZero(attribute) {
				fields["data"] = merge(fields["data"], unreadableData(name, attribute))
			}
			continue
		case !mapped && isZero(attribute):
			continue
		case !mapped:
			return value.Null(), path.child(name).isNot("one that this version of rollcall knows")
		}
		if s.name == "Secret" && f.name == "data" {
			attribute = attribute.With(value.Sensitive)
		}
		if name == "binary_data" {
			f.goType = reflect.TypeFor[map[string]string]() // It is in base64 already.
		}
		converted, err := c.convert(parent.child(f), attribute, path.child(name))
		switch {
		case err != nil:
			return value.Null(), err
		case converted.IsNull():
			absences = absences.Union(converted.Provenance().Influence())
		case f.name == "":
			inlined = append(inlined, converted)
		default:
			fields[f.name] = merge(fields[f.name], converted)
		}
	}
	if s.name == "ServiceSpec" {
		dropLoadBalancerFields(fields)
	}
	object := like(block, value.Object(fields)).With(absences)
	for _, part := range inlined {
		object = merge(object, part)
	}
	return object, nil
}

// dropLoadBalancerFields removes from a Service's spec the fields that the provider sends only if its type is
// LoadBalancer.
func dropLoadBalancerFields(spec map[string]value.Value) {
	serviceType, known := spec["type"].Text()
	for _, name := range []string{"allocateLoadBalancerNodePorts", "loadBalancerClass"} {
		v, isSet := spec[name]
		switch {
		case !isSet:
		case serviceType == "LoadBalancer":
			spec[name] = v.With(spec["type"].Provenance().Influence())
		case known, spec["type"].IsNull():
			delete(spec, name)
		default:
			spec[name] = value.Derive("type", spec["type"], v)
		}
	}
}

// unreadableData returns a map with unknown entries. It stands for a Secret's write-only data, which state does not
// hold.
func unreadableData(name string, attribute value.Value) value.Value {
	reason := value.Reason{Cause: value.Resource, Name: "the write-only " + strings.TrimSuffix(name, "_revision"), At: attribute.Location()}
	return value.Open(value.NewUnknown(reason), map[string]value.Value{})
}

func (c converter) list(f field, list value.Value, path attributePath) (value.Value, error) {
	switch {
	case !list.ShapeKnown():
		return list, nil
	case !list.IsSequence():
		return value.Null(), path.isNot("a list")
	case list.Len() == 0:
		return value.Null().With(list.Own()), nil
	}
	var items []value.Value
	for i, item := range list.Items() {
		parts := []value.Value{item}
		if f.id == projectionsField {
			parts = projections(item)
		}
		for _, part := range parts {
			converted, err := c.item(f.element(), part, path.child(strconv.Itoa(i)))
			if err != nil {
				return value.Null(), err
			}
			items = append(items, converted)
		}
	}
	return like(list, value.Tuple(items)), nil
}

func (c converter) item(f field, item value.Value, path attributePath) (value.Value, error) {
	switch {
	case isBlock(f.goType):
		return c.object(f, item, path)
	case item.IsNull(): // The provider's SDK does not tell an empty string in a list from null.
		return like(item, value.String("")), nil
	}
	return scalar(f, item, path)
}

// projections splits a projected volume's `sources` block into blocks that hold one source each.
func projections(sources value.Value) []value.Value {
	if !sources.IsMapping() {
		return []value.Value{sources}
	}
	names := sources.Keys()
	slices.SortStableFunc(names, func(a, b string) int {
		return slices.Index(projectionOrder, a) - slices.Index(projectionOrder, b)
	})
	var split []value.Value
	for _, name := range names {
		blocks, _ := sources.Field(name)
		if !blocks.IsSequence() && !blocks.IsNull() {
			split = append(split, blocks)
		}
		for _, block := range blocks.Items() {
			if block.ShapeKnown() {
				block = like(block, value.Object(map[string]value.Value{name: value.Tuple([]value.Value{block})}))
			}
			split = append(split, block)
		}
	}
	return split
}

func mapping(f field, m value.Value, path attributePath) (value.Value, error) {
	if m.ShapeKnown() && !m.IsMapping() {
		return value.Null(), path.isNot("a map")
	}
	fields := map[string]value.Value{}
	var absences value.Provenance
	for _, key := range m.Keys() {
		entry, _ := m.Field(key)
		if entry.IsNull() {
			absences = absences.Union(entry.Provenance().Influence())
			continue
		}
		converted, err := scalar(f.element(), entry, path.child("*"))
		if err != nil {
			return value.Null(), err
		}
		fields[key] = converted
	}
	if len(fields) == 0 && m.ShapeKnown() {
		return value.Null().With(m.Own()).With(absences), nil
	}
	return withFields(m, fields).With(absences), nil
}
