package desired

import (
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// HasUnknown reports whether the values have an unknown with the same fingerprint at a path, or at one of the path's
// parents. List indexes are ignored, so the unknown may be in another item of the same list.
func (spec *Spec) HasUnknown(path fieldpath.Path, unknown *value.Unknown) (found bool) {
	sameStep := func(a, b fieldpath.Step) bool {
		return a.Kind == b.Kind && a.Name == b.Name
	}
	spec.walk(func(at fieldpath.Path, n *node, _ Source) {
		if len(at) > len(path) || !slices.EqualFunc(at, path[:len(at)], sameStep) {
			return
		}
		for _, own := range []*value.Unknown{n.unknown, n.open} {
			found = found || own != nil && own.Fingerprint == unknown.Fingerprint
		}
	})
	return found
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
