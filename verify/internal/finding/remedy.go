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
	if d.Undo != nil {
		return d.Undo(d.Drifts, hidePatch)
	}
	return WithoutPatch(d.Remedy)
}

// WithoutPatch returns the parts of a remedy that has no patch. The text may have several lines.
func WithoutPatch(text string) RemedyParts { return RemedyParts{Intro: strings.Split(text, "\n")} }

// WithPatch returns the parts of a remedy that is a patch command, after a sentence that introduces it.
func WithPatch(intro, patch string) RemedyParts {
	return RemedyParts{Intro: []string{intro}, Patch: patch}
}
