package fieldpath

import (
	"maps"
	"slices"
	"strconv"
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
	if len(p) == 0 {
		return value, true
	}
	step, rest := p[0], p[1:]
	if step.Kind != Field {
		items, _ := root.([]any)
		if step.Kind != Index || step.Index >= len(items) {
			return nil, false
		}
		items = slices.Clone(items)
		items[step.Index], ok = rest.Set(items[step.Index], value, absent)
		return items, ok
	}
	if _, found := p.Get(root); absent && !found {
		return root, true
	}
	old, _ := root.(map[string]any)
	fields := make(map[string]any, len(old)+1)
	maps.Copy(fields, old)
	if absent && len(rest) == 0 {
		delete(fields, step.Name)
		return fields, true
	}
	fields[step.Name], ok = rest.Set(fields[step.Name], value, absent)
	return fields, ok
}
