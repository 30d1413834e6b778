package tfeval

import (
	"reflect"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// resourceReference returns the value of TYPE.NAME or data.TYPE.NAME.
func (i *instance) resourceReference(name string, at value.Location) value.Value {
	block := i.module.Resources[name]
	switch {
	case strings.HasPrefix(name, "ephemeral."):
		return value.NewUnknown(value.Reason{Cause: value.Resource, Name: i.prefix + name, At: at}).With(value.Sensitive)
	case block == nil:
		return undeclared(name, at)
	}
	return memoized(&i.values, "resource", name, at, func() value.Value {
		x := i.expand(block)
		if x.unknown {
			placeholder := i.resourceObject(name, block, i.placeholderRepetition(x.countOrForEach), x.provenance())
			return value.Derive("instances", x.countOrForEach, placeholder)
		}
		return x.blockValue(func(n int) value.Value { return i.resourceObject(name, block, x.repetitions[n], x.provenance()) })
	})
}

// resourceObject returns the value of a reference to one resource instance, by combining its configuration with its
// state.
//
// State lags behind the configuration until the next apply, so arguments come from the configuration. The other
// attributes come from state, but only if state agrees with every argument. Once an argument has changed, anything that
// the provider computes may change too, so those attributes are then unknown.
func (i *instance) resourceObject(name string, block *hclsyntax.Block, r repetition, decidedBy value.Provenance) value.Value {
	address := i.prefix + name + r.suffix
	arguments := i.arguments(block.Body, r.scope, metaArguments)
	if isKubectlSource(block) {
		return i.kubectlSource(address, block, arguments)
	}
	i.noteReference(address, block, arguments, decidedBy)
	inState, typeInState, exists := i.stateAttributes(address)
	if exists {
		ignored := Resource{IgnoreChanges: ignoredPaths(block)}
		for name := range arguments {
			if ignored.Ignores(name) {
				delete(arguments, name)
			}
		}
	}
	configured := objectOf(arguments)
	i.SpendOn(configured)
	reason := value.Reason{Cause: value.Resource, Name: address, At: locate(block)}
	o := stateOverlay{unknown: value.NewUnknown(reason, configured).With(value.FromState), upToDate: exists}
	for _, name := range configured.Keys() {
		attribute, _ := inState.Field(name)
		o.upToDate = o.upToDate && (attribute.IsNull() || agrees(arguments[name].Value, attribute, i.Spend))
	}
	inState = i.in.Withhold.attributes(address, typeInState, inState)
	fields := o.fields(inState)
	for name, a := range arguments {
		attribute, _ := inState.Field(name)
		switch {
		case a.Blocks:
			fields[name] = o.blocks(a.Value, attribute)
		case !a.Value.IsNull():
			fields[name] = o.argument(a.Value, attribute)
		}
	}
	return value.Open(o.unknown, fields)
}

// stateOverlay combines the configured arguments of one instance with its attributes in state.
type stateOverlay struct {
	// unknown is the value of whatever neither the configuration nor state provides.
	unknown value.Value
	// upToDate means that the instance is in state, and that state agrees with the configuration.
	upToDate bool
}

// fields returns the attributes in state, or none if state is out of date.
func (o stateOverlay) fields(inState value.Value) map[string]value.Value {
	fields := map[string]value.Value{}
	if o.upToDate {
		for _, name := range inState.Keys() {
			fields[name], _ = inState.Field(name)
		}
	}
	return fields
}

// argument returns the value of one configured argument. The provider's schema is not available, so the attribute in
// state is used to learn the argument's type and whether the provider marks it as sensitive.
func (o stateOverlay) argument(configured, inState value.Value) value.Value {
	if inState.Provenance().Sensitive() {
		configured = configured.With(value.Sensitive)
	}
	want, primitive := configured.Text()
	got, ok := inState.Text()
	switch {
	case primitive && ok && want == got:
		return configured.Retype(inState.Cty())
	case configured.Known() && reflect.DeepEqual(configured.Go(), inState.Go()):
		return configured.WithUncertainType(value.MaybeOtherCollection)
	case o.upToDate && configured.Known() && !inState.IsNull():
		// The provider normalised the value, or filled in defaults.
		return inState.With(configured.Provenance())
	}
	return configured.With(value.FromState).WithUncertainType(value.MaybeOtherCollection | value.MaybeString)
}

// blocks returns the value of the nested blocks of one type. A single block is combined with state field by field.
// Several blocks may be a set, which state orders differently, so they are either taken whole from state or unknown.
func (o stateOverlay) blocks(configured, inState value.Value) value.Value {
	if configured.Len() != 1 || !configured.Item(0).IsMapping() || inState.IsSequence() && inState.Len() > 1 {
		if o.upToDate && configured.Known() && !inState.IsNull() {
			return inState.With(configured.Provenance())
		}
		return value.Derive("blocks", o.unknown, configured)
	}
	block, blockInState := configured.Item(0), inState
	if inState.IsSequence() && inState.Len() == 1 {
		blockInState = inState.Item(0)
	}
	fields := o.fields(blockInState)
	for _, name := range block.Keys() {
		field, _ := block.Field(name)
		attribute, _ := blockInState.Field(name)
		switch {
		case field.IsSequence() && field.Len() > 0 && field.Item(0).IsMapping():
			fields[name] = o.blocks(field, attribute)
		case !field.IsNull():
			fields[name] = o.argument(field, attribute)
		}
	}
	object := value.Open(o.unknown, fields)
	switch {
	case inState.IsMapping():
		return object
	case inState.IsSequence():
		return value.Tuple([]value.Value{object}).WithUncertainType(value.MaybeOtherCollection)
	}
	// Without state it is not known whether the block is an object or a list of one object, so both block.name and
	// block[0].name are made to work.
	either := map[string]value.Value{"0": object}
	for name, field := range fields {
		either[name] = field
	}
	return value.Open(o.unknown, either)
}
