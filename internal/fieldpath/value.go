package fieldpath

import (
	"maps"
	"slices"
	"strconv"
)

// Child returns the path of a map's key. It shares nothing with p.
func (p Path) Child(name string) Path { return append(slices.Clip(p), Step{Name: name}) }

// Keys returns each step's key or position.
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

// List cuts a path before its first position, since positions do not carry over from one list to another.
func (p Path) List() Path {
	if at := slices.IndexFunc(p, func(step Step) bool { return step.Kind == Index }); at >= 0 {
		return p[:at]
	}
	return p
}

// Get returns what a path of keys and positions leads to.
func (p Path) Get(root any) (value any, found bool) {
	value = root
	for _, step := range p {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		switch child, has := fields[step.Name]; {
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

// Set returns a copy of root with a value at the path, or with no such key if absent is set. It
// makes the maps on the way, and fails if a list is too short.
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
