package redact

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
)

// HidesDeclared reports whether a text that one of the unit's manifests has at a path must be hidden. HidesField hides a whole
// list if a secret reaches any of it, since a live list may be arranged in any way. A manifest was itself compared with its masked
// render, so here only the field counts.
func (r *Redactor) HidesDeclared(ref evidence.Ref, path fieldpath.Path, text string) bool {
	overlaps := func(field fieldpath.Path) bool { return field.Covers(path) || path.Covers(field) }
	return r.hideValues || r.recordDecision(slices.ContainsFunc(r.fields[ref], overlaps) || r.texts[ref][text] || r.isSecret(path, text))
}
