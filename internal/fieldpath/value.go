package fieldpath

import (
	"maps"
	"slices"
	"strconv"

	"github.com/rollcall/rollcall/internal/nested"
)

// Child returns a new path that is p followed by a map key. It does not modify p.
func (p Path) Child(name string) Path { return append(slices.Clip(p), Step{Name: name}) }

// Keys returns the map key or the list position of each step, as strings.
func (p Path) Keys() []string {
	keys := make([]string, len(p))
	for i, step := range p {
		keys[i] = step.Name
		if step.Kind == Index {
			keys[i] = strconv.Itoa(step.Index)
		}
	}
	return keys
}

// OutermostList returns the part of a path before its first list position, which is the path of the outermost list. It is for
// comparing two versions of a list, in which the same position may hold different items. A path with no position is
// returned whole.
func (p Path) OutermostList() Path {
	if at := slices.IndexFunc(p, func(step Step) bool { return step.Kind == Index }); at >= 0 {
		return p[:at]
	}
	return p
}

// Get returns the value that the path leads to. It follows only map keys and list positions, so it finds nothing for a
// path with an Item or Wildcard step.
func (p Path) Get(root any) (value any, found bool) {
	value = root
	for _, step := range p {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		child, has := fields[step.Name]
		switch {
		case step.Kind == Field && has:
			value = child
		case step.Kind == Index && step.Index < len(items):
			value = items[step.Index]
		default:
			return nil, false
		}
	}
	return value, true
}

// Set returns a copy of root that has the value at the path. If absent is true, it deletes the path's last key instead.
// It creates any missing maps on the way, and fails if a list is too short.
func (p Path) Set(root, value any, absent bool) (changed any, ok bool) {
	if !p.Fits(root, absent) {
		return nil, false
	}
	const copies = true
	return p.set(root, value, absent, copies), true
}

// SetInPlace is like Set, but modifies root, which must not be nil. That avoids a copy for each of many edits. If it fails, root is
// as it was.
func (p Path) SetInPlace(root map[string]any, value any, absent bool) (ok bool) {
	if !p.Fits(root, absent) {
		return false
	}
	// A later edit may lead into the value, which is not this one's to modify.
	value = nested.MapStrings(value, func(text string) string { return text })
	if len(p) == 0 {
		clear(root)
		maps.Copy(root, nested.Map(value))
		return true
	}
	const copies = false
	p.set(root, value, absent, copies)
	return true
}

// Fits reports whether Set would succeed.
func (p Path) Fits(root any, absent bool) bool {
	for i, step := range p {
		items := nested.List(root)
		switch {
		case step.Kind == Field && absent && !p[i:].isIn(root):
			return true
		case step.Kind == Field:
			root = nested.Value(root, step.Name)
		case step.Kind == Index && step.Index < len(items):
			root = items[step.Index]
		default:
			return false
		}
	}
	return true
}

func (p Path) isIn(root any) bool {
	_, found := p.Get(root)
	return found
}

// set edits a root that the path fits, and returns it. If copies is set, it edits a copy of each map and list on the way.
func (p Path) set(root, value any, absent, copies bool) any {
	if len(p) == 0 {
		return value
	}
	step, rest := p[0], p[1:]
	if step.Kind == Index {
		items := nested.List(root)
		if copies {
			items = slices.Clone(items)
		}
		items[step.Index] = rest.set(items[step.Index], value, absent, copies)
		return items
	}
	if absent && !p.isIn(root) {
		return root
	}
	fields := nested.Map(root)
	if copies || fields == nil {
		fields = nested.Merge(fields, nil)
	}
	if absent && len(rest) == 0 {
		delete(fields, step.Name)
	} else {
		fields[step.Name] = rest.set(fields[step.Name], value, absent, copies)
	}
	return fields
}
