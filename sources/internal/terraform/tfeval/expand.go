package tfeval

import (
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

const (
	// maxInstances bounds the count or for_each of one block.
	maxInstances = 10_000
	// instanceSteps is what one instance costs, beside its expressions.
	instanceSteps = 20
)

type repeat int

const (
	once repeat = iota
	byCount
	byKey
	ifEnabled // OpenTofu's lifecycle.enabled
)

// expansion is the instances of a block.
type expansion struct {
	repeat      repeat
	repetitions []repetition
	// by is the count or for_each.
	by value.Value
	// failed means that the instances cannot be listed, and that by is unknown.
	failed bool
}

type repetition struct {
	// key is the for_each key or the index, and suffix spells it for an address.
	key, suffix string
	scope       expr.Scope
}

func (i *instance) expand(block *hclsyntax.Block) expansion {
	x := expansion{repetitions: []repetition{{scope: i.scope()}}}
	ok := true
	if count := argument(block, "count"); count != nil {
		x.repeat, x.by = byCount, i.Value(count, i.scope())
		x.repetitions, ok = i.counted(x.by)
	} else if forEach := argument(block, "for_each"); forEach != nil {
		x.repeat, x.by = byKey, i.Value(forEach, i.scope())
		x.repetitions, ok = i.keyed(x.by, block.Type == "import")
	} else if enabled := argument(nestedBlock(block, "lifecycle"), "enabled"); enabled != nil {
		x.repeat, x.by = ifEnabled, i.Value(enabled, i.scope())
		var text string
		if text, ok = x.by.Text(); text != "true" {
			x.repetitions = nil
		}
	}
	if ok && i.Spend(instanceSteps*len(x.repetitions)) {
		return x
	}
	if x.by.Known() {
		x.by = expr.Limited("count or for_each is not valid, or makes more than 10000 instances", locate(block), x.by)
	}
	return expansion{repeat: x.repeat, by: value.Derive("instances", x.by), failed: true}
}

func (i *instance) counted(count value.Value) ([]repetition, bool) {
	number, _ := count.Convert(cty.Number)
	text, _ := number.Text()
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > maxInstances {
		return nil, false
	}
	repetitions := make([]repetition, n)
	for index := range repetitions {
		bound := value.Object(map[string]value.Value{"index": value.Int(index).With(count.Own().Influence())})
		key := strconv.Itoa(index)
		repetitions[index] = repetition{key: key, suffix: "[" + key + "]", scope: i.scope().Bind("count", bound)}
	}
	return repetitions, true
}

func (i *instance) keyed(collection value.Value, anySequence bool) ([]repetition, bool) {
	// A sequence from state can only be a set, or Terraform would refuse it.
	set := collection.IsSequence() && (collection.Type().IsSetType() || collection.TypeDoubt() != 0)
	if !set && !collection.IsMapping() && (!anySequence || !collection.IsSequence()) || collection.Len() > maxInstances {
		return nil, false
	}
	var repetitions []repetition
	for _, element := range expr.Elements(collection) {
		if set {
			element.Key = element.Value
		}
		key, ok := element.Key.Text()
		// Terraform refuses a sensitive key, which would be shown in an address.
		if (!ok || element.Key.Provenance().Sensitive() || collection.Own().Sensitive()) && !anySequence {
			return nil, false
		}
		scope := i.scope().Bind("each", pair(element))
		repetitions = append(repetitions, repetition{key: key, suffix: keySuffix(value.String(key)), scope: scope})
	}
	return repetitions, true
}

// anyInstance is the key in the address of anyRepetition.
const anyInstance = "[*]"

// anyRepetition stands for every instance of a block, listed or not.
func (i *instance) anyRepetition(by value.Value) repetition {
	element := expr.AnyElement(by)
	count := value.Object(map[string]value.Value{"index": element.Key.Typed(cty.Number)})
	return repetition{suffix: anyInstance, scope: i.scope().Bind("each", pair(element)).Bind("count", count)}
}

// shape is what decided the instances.
func (x expansion) shape() value.Provenance { return x.by.Own().Influence() }

// gather returns the value of a reference to the whole block, given that of each instance.
func (x expansion) gather(of func(n int) value.Value) value.Value {
	items := make([]value.Value, len(x.repetitions))
	for n := range items {
		items[n] = of(n)
	}
	switch {
	case x.repeat == byCount:
		return value.Tuple(items).With(x.shape())
	case x.repeat == byKey:
		fields := make(map[string]value.Value, len(items))
		for n, r := range x.repetitions {
			fields[r.key] = items[n]
		}
		return value.Object(fields).With(x.shape())
	case len(items) == 0:
		return value.Null().With(x.shape())
	}
	return items[0].With(x.shape())
}
