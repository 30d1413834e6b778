package evidence

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/secrecy"
)

// Inputs holds the values and templates that a unit's objects were made from. Redaction uses it to work out which
// fields of the objects contain secrets.
type Inputs struct {
	// Classifier tells which of the values are secrets.
	secrecy.Classifier
	// Package names what was rendered, such as a chart. Reports print it, so it is not a secret.
	Package string
	// Values holds every known set of input values, such as those in state and those of each Helm revision.
	Values []map[string]any
	// Public holds values that are committed to git in clear text. They may be shown even if no object has them.
	Public []string
	// Rendered holds the objects that rollcall rendered from the values, in order to compare them.
	Rendered []Objects
	// Renderings says which set of values produced which objects.
	Renderings []Rendering
	// Masked pairs objects with the same objects rendered with placeholders in place of secrets.
	Masked []MaskedRender
	// Traced means that the release has a Trace, so Masked has an entry for each of Renderings that used a secret.
	Traced bool
	// Opaque means that any text in the objects may be a secret, and that rollcall cannot tell which. That happens for
	// a kubectl_manifest whose configuration was not evaluated, because state marks all of yaml_body as sensitive.
	Opaque bool
	// Templates is the text of the chart's templates and default values. It is set only if Traced is.
	Templates []string
}

// Rendering is a set of objects, with the values that they were rendered from.
type Rendering struct {
	Values  map[string]any
	Objects Objects
	// Past means that the objects are of an earlier version of the unit.
	Past bool
	// Recorded means that the objects come from a revision that Helm stored, so they were made from Values and the
	// chart alone. When rollcall renders Helm's copy of a chart itself, that copy's defaults may add a secret which
	// Values lacks.
	Recorded bool
}

// MaskedRender shows which fields contain secrets, even if the chart encoded or hashed them. Masked is the same render
// as Original, but with a placeholder for every secret, so any field that differs between the two was made from a
// secret. If Masked lacks an object, any field of that object may contain a secret.
type MaskedRender struct {
	Original, Masked Objects
	// TextOnly means that only the text which Original has in the differing fields is secret. Another value in the same
	// field, such as one that somebody set by hand, may be shown.
	TextOnly bool
}

// Trace records which fields of a release's objects were made from secrets. Finding that out takes extra renders, so
// rollcall does it only when a report has something to print about the release.
type Trace struct {
	// Clearances says which values the configuration shows to be harmless. Unlike the clearances in
	// ConfiguredResource.Inputs, it also covers the values of earlier commits.
	Clearances secrecy.Clearances
	Masked     []MaskedRender
	// ChartText is the chart's templates and default values.
	ChartText []string
}

// PairWithMasked pairs a rendering with its masked render. masked is nil if there is no such render, as when the chart
// rejects the placeholders.
func (in Inputs) PairWithMasked(r Rendering, masked Objects) MaskedRender {
	return MaskedRender{Original: r.Objects, Masked: masked, TextOnly: r.Past || in.HighestLevel(r.Values) < secrecy.Sensitive}
}

// renderings lists every set of objects that Helm or rollcall has rendered for the release, each with its values.
func (r *Release) renderings() []Rendering {
	var all []Rendering
	for i, revision := range r.Revisions {
		all = append(all,
			Rendering{Values: revision.Values, Objects: revision.Objects, Past: i > 0, Recorded: true},
			Rendering{Values: revision.Values, Objects: revision.Hooks, Past: i > 0, Recorded: true})
	}
	if newest := r.Newest(); newest != nil && r.InState != nil && len(r.Render.After)+len(r.Render.Hooks.Want) > 0 {
		wanted := r.WantedValues(newest)
		all = append(all, Rendering{Values: wanted, Objects: r.Render.After}, Rendering{Values: wanted, Objects: r.Render.Hooks.Want})
		if r.Render.BeforeIsRendered(newest) {
			all = append(all, Rendering{Values: newest.Values, Objects: r.Render.Before})
		}
	}
	if effect := r.RenderedEffect(); effect != nil {
		all = append(all,
			Rendering{Values: effect.BeforeValues, Objects: effect.Before, Past: true},
			Rendering{Values: effect.AfterValues, Objects: effect.After})
	}
	return slices.DeleteFunc(all, func(each Rendering) bool { return len(each.Objects) == 0 })
}

// BeforeIsRendered reports whether rollcall rendered Before, rather than taking the manifest of the newest revision.
func (r Render) BeforeIsRendered(newest *Revision) bool {
	return len(r.Before) > 0 && !maps.Equal(r.Before, newest.Objects)
}

// RenderedEffect returns the commit's effect on the release, if rollcall rendered the objects before and after the
// commit itself. Otherwise it returns nil.
func (r *Release) RenderedEffect() *Effect {
	if r.Configured == nil || r.Configured.Effect == nil || r.Configured.Effect.AfterValues == nil {
		return nil
	}
	return r.Configured.Effect
}
