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

// This file compares the arguments of any type of resource with the attributes of the same names in state.
// A provider may respell a value or fill one in, so a mere difference shows nothing. What shows that a change
// was not applied is that state has the value from before it.

// standing is what state says of a change to an argument.
type standing int

const (
	// applied means that state has the new value, and outdated that it has the old.
	applied standing = iota
	outdated
	// undecided means that it has neither, or that the new value is not known.
	undecided
)

// argumentChange is an argument, or a key or a nested argument within one, that two commits set differently.
type argumentChange struct {
	path fieldpath.Path
	// now and then are null where it is not set. held is state's.
	now, then, held value.Value
	location        value.Location
	// isKey means a key of a map, for which false and 0 are values like any other. inMap means that both commits
	// set that map. Unlike an argument, no provider fills such a key in.
	isKey, inMap bool
	// notInState means that state has no attribute of this name, not even a null one.
	notInState bool
}

// argumentChanges lists how an instance differs from an earlier one, which may be nil. It leaves out what is
// compared as the resource's intent, what state never holds, and what ignore_changes covers.
func argumentChanges(now, then *tfeval.Resource, held value.Value) []argumentChange {
	var before map[string]tfeval.Argument
	if then != nil {
		before = then.Arguments
	}
	var changes []argumentChange
	for _, name := range sortedUnion(slices.Collect(maps.Keys(now.Arguments)), slices.Collect(maps.Keys(before))) {
		if provider.IsIntent(now.Type, name) || provider.IsWriteOnly(name) {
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
		attribute, inState := held.Field(name)
		whole := argumentChange{
			path: fieldpath.Path{{Name: name}}, now: orDefault(argument.Value), then: orDefault(before[name].Value), held: attribute,
			location: argument.Location, notInState: !inState,
		}
		// Taking an argument out of ignore_changes asks for its value anew.
		if then != nil && then.Ignores(name) && !slices.EqualFunc(now.IgnoreChanges, then.IgnoreChanges, slices.Equal) {
			whole.then = attribute
		}
		changes = append(changes, whole.split(argument.Blocks || before[name].Blocks)...)
	}
	return slices.DeleteFunc(changes, func(change argumentChange) bool { return ignores(now, change.path) })
}

// departsFrom reports whether state has anything else than an instance asks for, in an argument that the instance
// sets or whose default we know. Only then can state be that of an earlier commit.
func departsFrom(r *tfeval.Resource, held value.Value) bool {
	asInState := &tfeval.Resource{Type: r.Type, Arguments: map[string]tfeval.Argument{}}
	for _, name := range held.Keys() {
		if argument, isSet := r.Arguments[name]; isSet || !provider.Default(r.Type, name).IsNull() {
			argument.Value, _ = held.Field(name)
			asInState.Arguments[name] = argument
		}
	}
	return slices.ContainsFunc(argumentChanges(r, asInState, held), func(change argumentChange) bool {
		return change.standing() == outdated && !change.now.Provenance().State()
	})
}

func sortedUnion(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// ignores reports whether ignore_changes covers a path, or something in it. Paths leave out the index of a single block.
func ignores(r *tfeval.Resource, path fieldpath.Path) bool {
	keys := path.Keys()
	return slices.ContainsFunc(r.IgnoreChanges, func(ignored []string) bool {
		ignored = slices.DeleteFunc(slices.Clone(ignored), func(step string) bool { return step == "0" })
		shared := min(len(ignored), len(keys))
		return slices.Equal(ignored[:shared], keys[:shared])
	})
}

// split goes down through maps and single blocks to the smallest parts that have changed.
func (c argumentChange) split(inBlock bool) []argumentChange {
	if c.now.Fingerprint() == c.then.Fingerprint() {
		return nil
	}
	now, then := soleBlock(c.now), soleBlock(c.then)
	held := soleBlock(c.held)
	hasFields := func(v value.Value) bool { return v.IsMapping() || isEmpty(v) }
	if !now.IsMapping() && !then.IsMapping() || !hasFields(now) || !hasFields(then) || !hasFields(held) {
		return []argumentChange{c}
	}
	var changes []argumentChange
	for _, key := range sortedUnion(now.Keys(), then.Keys()) {
		inner := c
		inner.path, inner.isKey, inner.inMap = c.path.Child(key), !inBlock, !inBlock && now.IsMapping() && then.IsMapping()
		inner.now, _ = now.Field(key)
		inner.then, _ = then.Field(key)
		inner.held, _ = held.Field(key)
		changes = append(changes, inner.split(inBlock && (inner.now.IsSequence() || inner.then.IsSequence()))...)
	}
	return changes
}

func soleBlock(v value.Value) value.Value {
	if v.IsSequence() && v.Len() == 1 && v.Item(0).IsMapping() {
		return v.Item(0)
	}
	return v
}

// isEmpty reports whether a value is one that providers do not tell from one that is not set.
func isEmpty(v value.Value) bool {
	text, isPrimitive := v.Text()
	if isPrimitive {
		return text == "" || text == "false" || text == "0"
	}
	return v.IsNull() || v.ShapeKnown() && v.Len() == 0
}

// holds reports whether state has what a commit asks for, allowing for the provider's spelling.
func holds(held, asked value.Value) bool {
	if asked.IsNull() || held.IsNull() {
		return isEmpty(asked) && isEmpty(held)
	}
	return asked.Known() && tfeval.Agrees(asked, held) && (!asked.IsSequence() || !held.IsSequence() || asked.Len() == held.Len())
}

// mayHold is holds for a text with holes, and true of any other unknown.
func mayHold(held, asked value.Value) bool {
	if text, isText := held.Text(); isText && !asked.ShapeKnown() {
		return value.Matches(value.Literals(asked.Spans()), text)
	}
	return !asked.Known() || holds(held, asked)
}

func (c argumentChange) standing() standing {
	hasNew, hasOld := holds(c.held, c.now), holds(c.held, c.then)
	if c.isKey {
		hasNew, hasOld = hasNew && c.held.IsNull() == c.now.IsNull(), hasOld && c.held.IsNull() == c.then.IsNull()
	}
	_, wasPrimitive := c.then.Text()
	switch {
	case c.now.IsNull() && !c.inMap && wasPrimitive && hasOld && !c.held.IsNull():
		// It may have been removed from false, and the provider's default be true.
		return undecided
	case c.notInState && !isEmpty(c.now):
		return undecided
	case hasNew && hasOld && c.now.IsSequence() && !isEmpty(c.now):
		// Only the order has changed, which does not matter in a set, or a block has lost an argument, which the
		// provider may keep.
		if !reflect.DeepEqual(c.now.Go(), c.held.Go()) {
			return undecided
		}
		return applied
	case hasNew:
		return applied
	case c.now.IsNull() && !c.inMap:
		// The provider may keep the value of an argument that is removed, or have it as its default.
		if !mayHold(c.held, c.then) {
			return applied
		}
		return undecided
	case c.now.Known() && hasOld, !c.now.Known() && !mayHold(c.held, c.now) && mayHold(c.held, c.then):
		return outdated
	}
	return undecided
}

// mayBeOld reports whether state does not have the new value, and may have the old.
func (c argumentChange) mayBeOld() bool { return c.standing() != applied && mayHold(c.held, c.then) }
