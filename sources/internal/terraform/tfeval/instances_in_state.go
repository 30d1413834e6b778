package tfeval

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// repetitionsInState returns the instances that state has for a block whose count or for_each is unknown. It is safe to
// compare these with state. If the configuration still has such an instance, the instance has the arguments that are
// evaluated for it here. If the configuration has dropped the instance, state is out of date anyway.
func (i *instance) repetitionsInState(address string, x expansion) []repetition {
	if !i.in.InstancesFromState {
		return nil
	}
	first, _ := slices.BinarySearchFunc(i.in.State, address, func(inState *tfstate.Instance, address string) int {
		return strings.Compare(inState.Address, address)
	})
	var found []repetition
	seen := map[string]bool{}
	for _, inState := range i.in.State[first:] {
		rest, matches := strings.CutPrefix(inState.Address, address)
		if !matches {
			break
		}
		suffix := leadingKey.FindString(rest)
		isUnkeyedModule := suffix == "" && rest != "" && x.repeat == byCount
		if !Within(inState.Address, address) || isUnkeyedModule || i.result.Moves.Apply(inState.Address) != inState.Address {
			continue
		}
		if r, fits := i.repetitionFor(suffix, x); fits && !seen[r.suffix] && i.Spend(instanceSteps) {
			found, seen[r.suffix] = append(found, r), true
		}
	}
	return found
}

// repetitionFor returns the repetition for an instance key from state, such as [0]. It reports false if the key is of
// the wrong kind for the block, such as a string key for a block with count.
func (i *instance) repetitionFor(suffix string, x expansion) (repetition, bool) {
	text := strings.TrimSuffix(strings.TrimPrefix(suffix, "["), "]")
	index, err := strconv.Atoi(text)
	switch {
	case x.repeat == ifEnabled && suffix == "":
		return repetition{scope: i.scope()}, true
	// Terraform moves an instance with no key to the first index when its block is given a count.
	case x.repeat == byCount && (err == nil || suffix == ""):
		count := value.Object(map[string]value.Value{"index": value.Int(index)})
		return repetition{key: strconv.Itoa(index), suffix: keySuffix(value.Int(index)), scope: i.scope().Bind("count", count)}, true
	case x.repeat == byKey && strings.HasPrefix(text, `"`):
		quoted, err := tfconfig.Expression("", text)
		if err != nil {
			return repetition{}, false
		}
		key := i.Value(quoted, expr.Scope{})
		name, known := key.Text()
		each := keyValueObject(expr.Element{Key: key, Value: value.Derive("element", x.countOrForEach, key)})
		return repetition{key: name, suffix: suffix, scope: i.scope().Bind("each", each)}, known && key.Type() == cty.String
	}
	return repetition{}, false
}

// listInstances returns the instances that state has for a gap's block, and records them in the gap. The gap then covers
// only the instances that are not in state.
func (i *instance) listInstances(gap *Gap, x expansion) []repetition {
	inState := i.repetitionsInState(gap.Address, x)
	for _, r := range inState {
		gap.Listed = append(gap.Listed, gap.Address+r.suffix)
	}
	if i.in.InstancesFromState {
		gap.CountFingerprint = x.countOrForEach.Fingerprint()
	}
	return inState
}
