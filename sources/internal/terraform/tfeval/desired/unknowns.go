package desired

import (
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// UnknownSet holds the paths of a Spec's unknown parts by their fingerprints. Every list index in those paths is 0.
type UnknownSet map[string]*fieldpath.Set

// Unknowns returns the unknown parts of the values.
func (spec *Spec) Unknowns() UnknownSet {
	set := UnknownSet{}
	spec.walk(func(at fieldpath.Path, n *node, _ Source) {
		for _, own := range []*value.Unknown{n.unknown, n.open} {
			if own == nil {
				continue
			}
			if set[own.Fingerprint] == nil {
				set[own.Fingerprint] = &fieldpath.Set{}
			}
			set[own.Fingerprint].Add(withoutIndexes(at))
		}
	})
	return set
}

// Has reports whether there is an unknown with the same fingerprint at a path, or at one of the path's parents. List indexes
// are ignored, so the unknown may be in another item of the same list.
func (set UnknownSet) Has(path fieldpath.Path, unknown *value.Unknown) bool {
	paths := set[unknown.Fingerprint]
	return paths != nil && paths.Covers(withoutIndexes(path))
}

func withoutIndexes(path fieldpath.Path) fieldpath.Path {
	path = slices.Clone(path)
	for i := range path {
		path[i].Index = 0
	}
	return path
}

// IsOpen reports whether the value at a path is a known map or list that may have more entries.
func (spec *Spec) IsOpen(path fieldpath.Path) bool {
	n := spec.root.find(path)
	return n != nil && n.unknown == nil && n.open != nil
}

// MayHavePath reports whether the values have something at a path, or may have because a parent of the path is wholly
// unknown.
func (spec *Spec) MayHavePath(path fieldpath.Path) bool {
	n := spec.root
	for _, step := range path {
		if n == nil || n.unknown != nil {
			break
		}
		n = n.child(step)
	}
	return n != nil
}

// HasLiterals reports whether the value at a path is a string with holes whose other text is known.
func (spec *Spec) HasLiterals(path fieldpath.Path) bool {
	n := spec.root.find(path)
	return n != nil && n.literals != nil
}
