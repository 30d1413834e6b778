package finding

import (
	"slices"
	"strings"
)

// RemedyParts is a draft's remedy with its kubectl patch command set apart, so that the patches of several findings
// can be merged without searching their redacted text. It may still hold secrets.
type RemedyParts struct {
	// Intro holds the lines before the patch. If there is no patch, it holds the whole remedy.
	Intro []string
	// Patch is the command that patches the object, or empty.
	Patch string
	// Outro holds the lines after the patch.
	Outro []string
}

// Lines returns all lines of the remedy in order.
func (p RemedyParts) Lines() []string {
	if p.Patch == "" {
		return p.Intro
	}
	return slices.Concat(p.Intro, []string{p.Patch}, p.Outro)
}

// RemedyParts writes the remedy for the drifts that the draft still has. If hidePatch is set, the remedy suggests
// another way to undo them and has no patch.
func (d *Draft) RemedyParts(hidePatch bool) RemedyParts {
	text := d.Remedy
	if d.Undo != nil {
		text = d.Undo(d.Drifts, hidePatch)
	}
	lines := strings.Split(text, "\n")
	if hidePatch || d.Patch == nil {
		return RemedyParts{Intro: lines}
	}
	// Undo may choose another remedy even though a patch is allowed, for example because the patch is too long.
	at := slices.Index(lines, d.Patch(d.Drifts))
	if at < 0 {
		return RemedyParts{Intro: lines}
	}
	return RemedyParts{Intro: lines[:at], Patch: lines[at], Outro: lines[at+1:]}
}
