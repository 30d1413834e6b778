package tfeval

import (
	"encoding/json"
	"reflect"
	"slices"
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
	return named(&i.values, "resource", name, at, func() value.Value {
		x := i.expand(block)
		if x.failed {
			return value.Derive("instances", x.by, i.resourceObject(name, block, i.anyRepetition(x.by), x.shape()))
		}
		return x.gather(func(n int) value.Value { return i.resourceObject(name, block, x.repetitions[n], x.shape()) })
	})
}

// resourceObject lays an instance's configuration over its state. State is behind the configuration
// until an apply, so an argument comes from the configuration. Once an argument has changed, so may
// anything that the provider computes.
func (i *instance) resourceObject(name string, block *hclsyntax.Block, r repetition, shape value.Provenance) value.Value {
	address := i.prefix + name + r.suffix
	arguments := i.arguments(block.Body, r.scope, metaArguments)
	if isKubectlSource(block) {
		return i.kubectlSource(address, block, arguments)
	}
	i.noteReference(address, block, arguments, shape)
	stored, storedType, exists := i.stored(address)
	if exists {
		ignored := Resource{IgnoreChanges: ignoredPaths(block)}
		for name := range arguments {
			if ignored.Ignores(name) {
				delete(arguments, name)
			}
		}
	}
	configured := objectOf(arguments)
	i.Handle(configured)
	reason := value.Reason{Cause: value.Resource, Name: address, At: locate(block)}
	o := overlay{unknown: value.NewUnknown(reason, configured).With(value.FromState), current: exists}
	for _, name := range configured.Keys() {
		attribute, _ := stored.Field(name)
		o.current = o.current && (attribute.IsNull() || agrees(arguments[name].Value, attribute, i.Spend))
	}
	stored = i.in.Withhold.attributes(address, storedType, stored)
	fields := o.fields(stored)
	for name, a := range arguments {
		attribute, _ := stored.Field(name)
		switch {
		case a.Blocks:
			fields[name] = o.blocks(a.Value, attribute)
		case !a.Value.IsNull():
			fields[name] = o.argument(a.Value, attribute)
		}
	}
	return value.Open(o.unknown, fields)
}

type overlay struct {
	// unknown stands for whatever neither the configuration nor state says.
	unknown value.Value
	// current means that state agrees with the configuration.
	current bool
}

// fields returns the stored attributes that still hold.
func (o overlay) fields(stored value.Value) map[string]value.Value {
	fields := map[string]value.Value{}
	if o.current {
		for _, name := range stored.Keys() {
			fields[name], _ = stored.Field(name)
		}
	}
	return fields
}

func (o overlay) argument(configured, stored value.Value) value.Value {
	if stored.Provenance().Sensitive() {
		configured = configured.With(value.Sensitive)
	}
	want, primitive := configured.Text()
	got, ok := stored.Text()
	switch {
	case primitive && ok && want == got:
		return configured.Retype(stored.Cty())
	case configured.Known() && reflect.DeepEqual(configured.Go(), stored.Go()):
		return configured.Doubting(value.CollectionKind)
	case o.current && configured.Known() && !stored.IsNull():
		// The provider normalised the value, or filled in defaults.
		return stored.With(configured.Provenance())
	}
	return configured.With(value.FromState).Doubting(value.CollectionKind | value.MaybeString)
}

// blocks overlays a single nested block. Several may be a set, which state orders in its own way.
func (o overlay) blocks(configured, stored value.Value) value.Value {
	if configured.Len() != 1 || !configured.Item(0).IsMapping() || stored.IsSequence() && stored.Len() > 1 {
		if o.current && configured.Known() && !stored.IsNull() {
			return stored.With(configured.Provenance())
		}
		return value.Derive("blocks", o.unknown, configured)
	}
	block, storedBlock := configured.Item(0), stored
	if stored.IsSequence() && stored.Len() == 1 {
		storedBlock = stored.Item(0)
	}
	fields := o.fields(storedBlock)
	for _, name := range block.Keys() {
		field, _ := block.Field(name)
		attribute, _ := storedBlock.Field(name)
		switch {
		case field.IsSequence() && field.Len() > 0 && field.Item(0).IsMapping():
			fields[name] = o.blocks(field, attribute)
		case !field.IsNull():
			fields[name] = o.argument(field, attribute)
		}
	}
	object := value.Open(o.unknown, fields)
	switch {
	case stored.IsMapping():
		return object
	case stored.IsSequence():
		return value.Tuple([]value.Value{object}).Doubting(value.CollectionKind)
	}
	// Without state, the block may be an object or a list of one.
	either := map[string]value.Value{"0": object}
	for name, field := range fields {
		either[name] = field
	}
	return value.Open(o.unknown, either)
}

// Agrees reports whether state holds all that is known of a configured value. It allows for what providers do:
// they fill in defaults, reorder sets and reformat JSON.
func Agrees(configured, stored value.Value) bool {
	return agrees(configured, stored, func(int) bool { return true })
}

// agrees gives up, and reports true, once spend refuses a step.
func agrees(configured, stored value.Value, spend func(steps int) bool) bool {
	switch {
	case !spend(1) || !configured.ShapeKnown() || configured.IsNull():
		return true
	case configured.IsMapping():
		return !slices.ContainsFunc(configured.Keys(), func(key string) bool {
			want, _ := configured.Field(key)
			got, _ := stored.Field(key)
			return !agrees(want, got, spend)
		})
	case configured.IsSequence() && stored.IsMapping():
		return configured.Len() == 1 && agrees(configured.Item(0), stored, spend)
	case configured.IsSequence():
		candidates := stored.Items()
		missing := slices.ContainsFunc(configured.Items(), func(want value.Value) bool {
			return !slices.ContainsFunc(candidates, func(got value.Value) bool { return agrees(want, got, spend) })
		})
		return !missing && (len(candidates) <= configured.Len() || !configured.Known())
	}
	want, _ := configured.Text()
	got, _ := stored.Text()
	return want == got || sameJSON(want, got)
}

// sameJSON allows for providers that reformat documents such as policies.
func sameJSON(a, b string) bool {
	var x, y any
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}
