package desired

import (
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// HasUnknown reports whether the values have this very unknown at a path, or in a map above it. It may be in
// another item of a list.
func (in *Spec) HasUnknown(path fieldpath.Path, unknown *value.Unknown) (found bool) {
	sameStep := func(a, b fieldpath.Step) bool {
		return a.Kind == b.Kind && a.Name == b.Name
	}
	in.walk(func(at fieldpath.Path, n *node, _ Source) {
		if len(at) > len(path) || !slices.EqualFunc(at, path[:len(at)], sameStep) {
			return
		}
		for _, own := range []*value.Unknown{n.unknown, n.open} {
			found = found || own != nil && own.Fingerprint == unknown.Fingerprint
		}
	})
	return found
}

// IsOpen reports whether a path is that of a known map or list which may have more entries.
func (in *Spec) IsOpen(path fieldpath.Path) bool {
	n := in.root.find(path)
	return n != nil && n.unknown == nil && n.open != nil
}

// MayDeclare is Declares, and also true of a path within something that is wholly unknown.
func (in *Spec) MayDeclare(path fieldpath.Path) bool {
	n := in.root
	for _, step := range path {
		if n == nil || n.unknown != nil {
			break
		}
		n = n.child(step)
	}
	return n != nil
}

// HasLiterals reports whether a path is that of a text with holes, of which the rest is known.
func (in *Spec) HasLiterals(path fieldpath.Path) bool {
	n := in.root.find(path)
	return n != nil && n.literals != nil
}
