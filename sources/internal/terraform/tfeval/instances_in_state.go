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

// repetitionsInState returns the instances that state has of a block whose count or for_each is unknown.
// If the configuration still has such an instance, its arguments are these. If not, state is behind anyway.
func (i *instance) repetitionsInState(address string, x expansion) []repetition {
	if !i.in.InstancesFromState {
		return nil
	}
	first, _ := slices.BinarySearchFunc(i.in.State, address, func(stored *tfstate.Instance, address string) int {
		return strings.Compare(stored.Address, address)
	})
	var found []repetition
	seen := map[string]bool{}
	for _, stored := range i.in.State[first:] {
		rest, matches := strings.CutPrefix(stored.Address, address)
		if !matches {
			break
		}
		suffix := leadingKey.FindString(rest)
		isUnkeyedModule := suffix == "" && rest != "" && x.repeat == byCount
		if !Within(stored.Address, address) || isUnkeyedModule || i.result.Moves.Apply(stored.Address) != stored.Address {
			continue
		}
		if r, fits := i.repetitionFor(suffix, x); fits && !seen[r.suffix] && i.Spend(instanceSteps) {
			found, seen[r.suffix] = append(found, r), true
		}
	}
	return found
}

// repetitionFor reports false if an instance's key is not of the kind that the block gives.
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
		each := pair(expr.Element{Key: key, Value: value.Derive("element", x.by, key)})
		return repetition{key: name, suffix: suffix, scope: i.scope().Bind("each", each)}, known && key.Type() == cty.String
	}
	return repetition{}, false
}

// listInstances has a gap stand only for the instances that state lacks.
func (i *instance) listInstances(gap *Gap, x expansion) []repetition {
	inState := i.repetitionsInState(gap.Address, x)
	for _, r := range inState {
		gap.Listed = append(gap.Listed, gap.Address+r.suffix)
	}
	if i.in.InstancesFromState {
		gap.Instances = x.by.Fingerprint()
	}
	return inState
}
