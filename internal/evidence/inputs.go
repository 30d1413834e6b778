package evidence

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/secrecy"
)

// Inputs is what a unit's objects were made from. Redaction uses it to find where secrets went.
type Inputs struct {
	// Classifier tells which of the values are secrets.
	secrecy.Classifier
	// Package names what was rendered, such as a chart. Reports print it, so it is not a secret.
	Package string
	// Values holds each known set of input values.
	Values []map[string]any
	// Public holds values that are committed to git in clear text. They may be shown even if no object has them.
	Public []string
	// Rendered holds the objects that rollcall rendered from the values, in order to compare them.
	Rendered []Objects
	// Renderings says which values made which objects.
	Renderings []Rendering
	// Masked pairs objects with what they would be without their secrets. It covers Renderings only if Traced is set.
	Masked []MaskedRender
	Traced bool
	// Opaque means that any text in the objects may be sensitive, and that nothing says which.
	Opaque bool
	// Templates is the text that the objects were rendered from. It is set only if Traced is.
	Templates []string
}

// Rendering is some objects, with the values that they were made from.
type Rendering struct {
	Values  map[string]any
	Objects Objects
	// Past means that the objects are of an earlier version of the unit.
	Past bool
	// Recorded means that Helm rendered the objects. When rollcall renders Helm's copy of a chart, the chart's
	// stored defaults may add a secret that Values lacks.
	Recorded bool
}

// MaskedRender shows where secrets went, however a chart transformed them on the way. Masked is Original rendered with
// a placeholder for every secret, so whatever differs between the two was made from a secret.
// If Masked lacks an object, any part of that object may have been.
type MaskedRender struct {
	Original, Masked Objects
	// TextOnly means that only the text which Original has in the differing fields is secret. Another value in the same
	// field, such as one that somebody set by hand, may be shown.
	TextOnly bool
}

// Trace records where the secrets of a release went. Finding that out takes renders, so it is done only for a
// release about which a report has something to print.
type Trace struct {
	// Clearances also covers the values of earlier commits, which those of ConfiguredResource do not.
	Clearances secrecy.Clearances
	Masked     []MaskedRender
	// ChartText is the chart's templates and default values.
	ChartText []string
}

// PairWithMasked pairs a rendering with its masked render, which is nil if the chart refused the placeholders.
func (in Inputs) PairWithMasked(r Rendering, masked Objects) MaskedRender {
	return MaskedRender{Original: r.Objects, Masked: masked, TextOnly: r.Past || in.HighestLevel(r.Values) < secrecy.Sensitive}
}

// renderings lists what Helm made of the release's values, and what we did.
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

// RenderedEffect returns what the commit does to the release, if we rendered both sides of that.
func (r *Release) RenderedEffect() *Effect {
	if r.Configured == nil || r.Configured.Effect == nil || r.Configured.Effect.AfterValues == nil {
		return nil
	}
	return r.Configured.Effect
}
