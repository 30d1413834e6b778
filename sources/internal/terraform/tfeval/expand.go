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
	// instanceSteps is the cost in steps of one instance, in addition to the cost of its expressions.
	instanceSteps = 20
)

// repeat says which meta-argument, if any, decides the instances of a block.
type repeat int

const (
	once repeat = iota
	byCount
	byKey
	ifEnabled // OpenTofu's lifecycle.enabled
)

// expansion lists the instances that a resource, module or import block expands to.
type expansion struct {
	repeat      repeat
	repetitions []repetition
	// countOrForEach is the value of count, for_each or lifecycle.enabled. It is null if the block has none of them.
	countOrForEach value.Value
	// unknown means that the instances cannot be listed. countOrForEach is then an unknown value that says why.
	unknown bool
}

// repetition is one instance of a block.
type repetition struct {
	// key is the for_each key or the count index. suffix is the same key as it appears in an address, such as [0].
	key, suffix string
	// scope is the scope of the block's arguments, in which each or count is defined.
	scope expr.Scope
}

// expand evaluates a block's count, for_each or lifecycle.enabled, and lists the block's instances.
func (i *instance) expand(block *hclsyntax.Block) expansion {
	x := expansion{repetitions: []repetition{{scope: i.scope()}}}
	ok := true
	if count := argument(block, "count"); count != nil {
		x.repeat, x.countOrForEach = byCount, i.Value(count, i.scope())
		x.repetitions, ok = i.countRepetitions(x.countOrForEach)
	} else if forEach := argument(block, "for_each"); forEach != nil {
		x.repeat, x.countOrForEach = byKey, i.Value(forEach, i.scope())
		x.repetitions, ok = i.forEachRepetitions(x.countOrForEach, block.Type == "import")
	} else if enabled := argument(nestedBlock(block, "lifecycle"), "enabled"); enabled != nil {
		x.repeat, x.countOrForEach = ifEnabled, i.Value(enabled, i.scope())
		var text string
		text, ok = x.countOrForEach.Text()
		if text != "true" {
			x.repetitions = nil
		}
	}
	if ok && i.Spend(instanceSteps*len(x.repetitions)) {
		return x
	}
	if x.countOrForEach.Known() {
		const message = "count or for_each is not valid, or makes more than 10000 instances"
		x.countOrForEach = expr.BeyondLimit(message, locate(block), x.countOrForEach)
	}
	return expansion{repeat: x.repeat, countOrForEach: value.Derive("instances", x.countOrForEach), unknown: true}
}

// countRepetitions lists the instances for a count. It reports false if the count is unknown, invalid or too large.
func (i *instance) countRepetitions(count value.Value) ([]repetition, bool) {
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

// forEachRepetitions lists the instances for a for_each. It reports false if the keys are unknown, invalid or too many.
// anySequence is set for an import block, whose for_each may be a list as well as a map or a set.
func (i *instance) forEachRepetitions(collection value.Value, anySequence bool) ([]repetition, bool) {
	// State does not say whether a sequence is a set. Here it must be, because Terraform would reject a list.
	set := collection.IsSequence() && (collection.Type().IsSetType() || collection.TypeUncertainty() != 0)
	isAccepted := set || collection.IsMapping() || anySequence && collection.IsSequence()
	if !isAccepted || collection.Len() > maxInstances {
		return nil, false
	}
	var repetitions []repetition
	for _, element := range expr.Elements(collection) {
		if set {
			element.Key = element.Value
		}
		key, ok := element.Key.Text()
		// Terraform refuses a sensitive key, which would be shown in an address.
		isSensitive := element.Key.Provenance().Sensitive() || collection.Own().Sensitive()
		if (!ok || isSensitive) && !anySequence {
			return nil, false
		}
		scope := i.scope().Bind("each", keyValueObject(element))
		repetitions = append(repetitions, repetition{key: key, suffix: keySuffix(value.String(key)), scope: scope})
	}
	return repetitions, true
}

// placeholderKey is the instance key in the address of a placeholderRepetition.
const placeholderKey = "[*]"

// placeholderRepetition returns a repetition that represents any instance of a block: `each` and `count` are unknown in
// its scope. It lets a block be evaluated once when its instances cannot be listed.
func (i *instance) placeholderRepetition(countOrForEach value.Value) repetition {
	element := expr.AnyElement(countOrForEach)
	count := value.Object(map[string]value.Value{"index": element.Key.Typed(cty.Number)})
	return repetition{suffix: placeholderKey, scope: i.scope().Bind("each", keyValueObject(element)).Bind("count", count)}
}

// provenance returns what decided which instances the block has.
func (x expansion) provenance() value.Provenance { return x.countOrForEach.Own().Influence() }

// blockValue returns the value of a reference to the whole block: a tuple for count, an object for for_each, and
// otherwise the single instance, or null if it is disabled. instanceValue returns the value of the nth instance.
func (x expansion) blockValue(instanceValue func(n int) value.Value) value.Value {
	items := make([]value.Value, len(x.repetitions))
	for n := range items {
		items[n] = instanceValue(n)
	}
	switch {
	case x.repeat == byCount:
		return value.Tuple(items).With(x.provenance())
	case x.repeat == byKey:
		fields := make(map[string]value.Value, len(items))
		for n, r := range x.repetitions {
			fields[r.key] = items[n]
		}
		return value.Object(fields).With(x.provenance())
	case len(items) == 0:
		return value.Null().With(x.provenance())
	}
	return items[0].With(x.provenance())
}
