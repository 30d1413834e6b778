package fieldpath

import (
	"slices"
)

// Lookup holds items by their paths, and finds those that overlap a path: one of the two paths covers the other. It is for asking
// about many paths, each of which would otherwise be compared with every item. The zero Lookup is empty and ready to use.
type Lookup[T any] struct {
	items []T
	paths []Path
	root  branch
}

// branch is a node of the tree of steps. An item hangs at the end of its path, or else before the first step of its path that can
// match several others, such as a wildcard.
type branch struct {
	// positions refers to Lookup.items.
	positions []int
	children  map[exactStep]*branch
}

// exactStep is a step that matches no other exactStep than itself.
type exactStep struct {
	kind  Kind
	name  string
	index int
	key   Key
}

func (s Step) exact() (step exactStep, isExact bool) {
	step = exactStep{kind: s.Kind, name: s.Name, index: s.Index}
	if s.Kind == Item && len(s.Keys) == 1 {
		step.key = s.Keys[0]
		return step, true
	}
	return step, s.Kind == Field || s.Kind == Index
}

// LookupOf returns a Lookup of some items.
func LookupOf[T any](items []T, pathOf func(T) Path) *Lookup[T] {
	l := &Lookup[T]{}
	for _, item := range items {
		l.Add(pathOf(item), item)
	}
	return l
}

// Add adds an item. The path must not be modified afterwards.
func (l *Lookup[T]) Add(path Path, item T) {
	at := &l.root
	for _, step := range path {
		key, isExact := step.exact()
		if !isExact {
			break
		}
		if at.children == nil {
			at.children = map[exactStep]*branch{}
		}
		if at.children[key] == nil {
			at.children[key] = &branch{}
		}
		at = at.children[key]
	}
	at.positions = append(at.positions, len(l.items))
	l.items, l.paths = append(l.items, item), append(l.paths, path)
}

// search calls found with the position of each item that overlaps a path, in no order. It stops and reports true when found does.
func (l *Lookup[T]) search(path Path, found func(position int) bool) bool {
	check := func(position int) bool {
		own := l.paths[position]
		return (own.Covers(path) || path.Covers(own)) && found(position)
	}
	at := &l.root
	for _, step := range path {
		key, isExact := step.exact()
		if !isExact {
			break
		}
		if slices.ContainsFunc(at.positions, check) {
			return true
		}
		if at = at.children[key]; at == nil {
			return false
		}
	}
	return at.searchAll(check)
}

func (b *branch) searchAll(found func(position int) bool) bool {
	if slices.ContainsFunc(b.positions, found) {
		return true
	}
	for _, child := range b.children {
		if child.searchAll(found) {
			return true
		}
	}
	return false
}

// Overlaps reports whether any item overlaps a path.
func (l *Lookup[T]) Overlaps(path Path) bool { return l.search(path, func(int) bool { return true }) }

// Any reports whether any item that overlaps a path passes a test.
func (l *Lookup[T]) Any(path Path, test func(T) bool) bool {
	return l.search(path, func(position int) bool { return test(l.items[position]) })
}

// Overlapping returns the items that overlap a path, in the order in which they were added.
func (l *Lookup[T]) Overlapping(path Path) []T {
	var positions []int
	l.search(path, func(position int) bool {
		positions = append(positions, position)
		return false
	})
	slices.Sort(positions)
	items := make([]T, len(positions))
	for i, position := range positions {
		items[i] = l.items[position]
	}
	return items
}

// Set is a Lookup of paths alone. The zero Set is empty and ready to use.
type Set struct{ members Lookup[Path] }

// Add adds a path, which must not be modified afterwards.
func (s *Set) Add(path Path) { s.members.Add(path, path) }

// Overlaps reports whether the path is a member, lies inside one, or contains one.
func (s *Set) Overlaps(path Path) bool { return s.members.Overlaps(path) }

// Has reports whether a member names the same field as the path.
func (s *Set) Has(path Path) bool {
	return s.members.Any(path, func(member Path) bool { return len(member) == len(path) })
}

// Covers reports whether a member covers the path.
func (s *Set) Covers(path Path) bool {
	return s.members.Any(path, func(member Path) bool { return member.Covers(path) })
}

// HasAbove reports whether the path lies inside a shorter member.
func (s *Set) HasAbove(path Path) bool {
	return s.members.Any(path, func(member Path) bool { return len(member) < len(path) })
}

// HasBelow reports whether a longer member lies inside the path.
func (s *Set) HasBelow(path Path) bool {
	return s.members.Any(path, func(member Path) bool { return len(member) > len(path) })
}
