package tfcompare

import (
	"maps"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// This file compares the arguments of any type of resource with the attributes of the same names in state. A provider
// may normalize a value or fill in a default, so a difference alone proves nothing. A change counts as not applied only
// if state still has the value from before the change.

// changeStatus says whether state shows that a change to an argument was applied.
type changeStatus int

const (
	// applied means that state has the new value, and outdated means that state has the old value.
	applied changeStatus = iota
	outdated
	// undecided means that state has neither value, or that the new value cannot be evaluated.
	undecided
)

// argumentChange is an argument that two commits set differently. It may also be a map key or a nested argument.
type argumentChange struct {
	path fieldpath.Path
	// now and then are the values in the newer and the older commit, and are null if the argument is not set there.
	// inState is the value in state.
	now, then, inState value.Value
	location           value.Location
	// isKey means that the path ends in a map key, where false and 0 are not the same as unset. inMap means that both
	// commits set that map. A provider may fill in a missing argument, but it never adds a key to such a map.
	isKey, inMap bool
	// notInState means that state has no attribute of this name, not even a null one.
	notInState bool
}

// argumentChanges lists how a resource instance differs from its earlier version, which may be nil. It leaves out the
// arguments that are compared as part of the resource's spec, the write-only arguments, which state never holds, and
// whatever ignore_changes covers.
func argumentChanges(now, then *tfeval.Resource, inState value.Value) []argumentChange {
	var before map[string]tfeval.Argument
	if then != nil {
		before = then.Arguments
	}
	var changes []argumentChange
	for _, name := range sortedUnion(slices.Collect(maps.Keys(now.Arguments)), slices.Collect(maps.Keys(before))) {
		if provider.IsSpecArgument(now.Type, name) || provider.IsWriteOnly(name) {
			continue
		}
		orDefault := func(v value.Value) value.Value {
			if v.IsNull() {
				return provider.Default(now.Type, name).With(v.Provenance())
			}
			return v
		}
		argument := now.Arguments[name]
		if argument.Value.IsNull() && provider.KeepsRemoved(now.Type, name) {
			continue
		}
		attribute, inState := inState.Field(name)
		whole := argumentChange{
			path: fieldpath.Path{{Name: name}}, now: orDefault(argument.Value), then: orDefault(before[name].Value), inState: attribute,
			location: argument.Location, notInState: !inState,
		}
		// Once an argument is taken out of ignore_changes, the next apply changes it from the value in state to the
		// configured value, even if the argument itself was not edited.
		if then != nil && then.Ignores(name) && !slices.EqualFunc(now.IgnoreChanges, then.IgnoreChanges, slices.Equal) {
			whole.then = attribute
		}
		changes = append(changes, whole.split(argument.Blocks || before[name].Blocks)...)
	}
	return slices.DeleteFunc(changes, func(change argumentChange) bool { return ignores(now, change.path) })
}

// differsFromState reports whether state differs from an instance in an argument that the instance sets, or whose
// default rollcall knows. If it does not, there is no need to search history for a commit that was never applied.
func differsFromState(r otherResource) bool {
	inState := r.attributes(func(name string) bool {
		_, isSet := r.Arguments[name]
		return (isSet || !provider.Default(r.Type, name).IsNull()) && !provider.IsSpecArgument(r.Type, name)
	})
	asInState := &tfeval.Resource{Type: r.Type, Arguments: map[string]tfeval.Argument{}}
	for _, name := range inState.Keys() {
		argument := r.Arguments[name]
		argument.Value, _ = inState.Field(name)
		asInState.Arguments[name] = argument
	}
	return slices.ContainsFunc(argumentChanges(r.Resource, asInState, inState), func(change argumentChange) bool {
		return change.status() == outdated && !change.now.Provenance().State()
	})
}

func sortedUnion(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// ignores reports whether ignore_changes covers a path or something below it. The path has no index for a single nested
// block, so the "0" in an entry such as scaling_config[0].desired_size is skipped.
func ignores(r *tfeval.Resource, path fieldpath.Path) bool {
	keys := path.Keys()
	return slices.ContainsFunc(r.IgnoreChanges, func(ignored []string) bool {
		ignored = slices.DeleteFunc(slices.Clone(ignored), func(step string) bool { return step == "0" })
		shared := min(len(ignored), len(keys))
		return slices.Equal(ignored[:shared], keys[:shared])
	})
}

// split descends through maps and single nested blocks, and returns the smallest parts that have changed. inBlock means
// that the value is a block, whose fields are arguments rather than map keys.
func (c argumentChange) split(inBlock bool) []argumentChange {
	if c.now.Fingerprint() == c.then.Fingerprint() {
		return nil
	}
	now, then := soleBlock(c.now), soleBlock(c.then)
	inState := soleBlock(c.inState)
	hasFields := func(v value.Value) bool { return v.IsMapping() || isEmpty(v) }
	if !now.IsMapping() && !then.IsMapping() || !hasFields(now) || !hasFields(then) || !hasFields(inState) {
		return []argumentChange{c}
	}
	var changes []argumentChange
	for _, key := range sortedUnion(now.Keys(), then.Keys()) {
		inner := c
		inner.path, inner.isKey, inner.inMap = c.path.Child(key), !inBlock, !inBlock && now.IsMapping() && then.IsMapping()
		inner.now, _ = now.Field(key)
		inner.then, _ = then.Field(key)
		inner.inState, _ = inState.Field(key)
		changes = append(changes, inner.split(inBlock && (inner.now.IsSequence() || inner.then.IsSequence()))...)
	}
	return changes
}

// soleBlock unwraps a list that holds exactly one block, which is how Terraform represents a single nested block. It
// returns any other value unchanged.
func soleBlock(v value.Value) value.Value {
	if v.IsSequence() && v.Len() == 1 && v.Item(0).IsMapping() {
		return v.Item(0)
	}
	return v
}

// isEmpty reports whether providers treat a value as if it were not set: null, "", false, 0 or an empty collection.
func isEmpty(v value.Value) bool {
	text, isPrimitive := v.Text()
	if isPrimitive {
		return text == "" || text == "false" || text == "0"
	}
	return v.IsNull() || v.ShapeKnown() && v.Len() == 0
}

// stateMatches reports whether the value in state is the configured value, allowing for the way providers normalize
// values.
func stateMatches(inState, configured value.Value) bool {
	if configured.IsNull() || inState.IsNull() {
		return isEmpty(configured) && isEmpty(inState)
	}
	areLists := configured.IsSequence() && inState.IsSequence()
	return configured.Known() && tfeval.Agrees(configured, inState) && (!areLists || configured.Len() == inState.Len())
}

// stateMayMatch is like stateMatches, but also accepts a configured value that is not fully known. A string with holes
// may match if its known parts do, and any other unknown value may always match.
func stateMayMatch(inState, configured value.Value) bool {
	if text, isText := inState.Text(); isText && !configured.ShapeKnown() {
		return value.Matches(value.Literals(configured.Spans()), text)
	}
	return !configured.Known() || stateMatches(inState, configured)
}

// status compares the value in state with the old and the new value of the argument.
func (c argumentChange) status() changeStatus {
	hasNew, hasOld := stateMatches(c.inState, c.now), stateMatches(c.inState, c.then)
	if c.isKey {
		hasNew, hasOld = hasNew && c.inState.IsNull() == c.now.IsNull(), hasOld && c.inState.IsNull() == c.then.IsNull()
	}
	_, wasPrimitive := c.then.Text()
	switch {
	case c.now.IsNull() && !c.inMap && wasPrimitive && hasOld && !c.inState.IsNull():
		// The argument was removed and state still has its old value. That value may be false while the provider's
		// default is true, so matching an unset argument does not show that the removal was applied.
		return undecided
	case c.notInState && !isEmpty(c.now):
		return undecided
	case hasNew && hasOld && c.now.IsSequence() && !isEmpty(c.now):
		// State matches both lists. Either only the order has changed, which does not matter in a set, or a block has
		// lost an argument, whose value the provider may keep.
		if !reflect.DeepEqual(c.now.Go(), c.inState.Go()) {
			return undecided
		}
		return applied
	case hasNew:
		return applied
	case c.now.IsNull() && !c.inMap:
		// The argument was removed. State may still have the old value because the provider keeps it, or because it is
		// the provider's default.
		if !stateMayMatch(c.inState, c.then) {
			return applied
		}
		return undecided
	case c.now.Known() && hasOld, !c.now.Known() && !stateMayMatch(c.inState, c.now) && stateMayMatch(c.inState, c.then):
		return outdated
	}
	return undecided
}

// mayBeOld reports whether state does not have the new value, and may have the old.
func (c argumentChange) mayBeOld() bool {
	return c.status() != applied && stateMayMatch(c.inState, c.then)
}
