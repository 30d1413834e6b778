package drift

import (
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
)

// Step is the way from one form of an object to the next.
type Step struct {
	before, after map[string]any
	node          *schema.Node
	random        []Difference
	// Differences leaves out what varies from render to render. Want is the later side.
	Differences []Difference
}

// NewStep compares two forms of an object. twins are other renders of after.
func NewStep(before, after map[string]any, twins []map[string]any, node *schema.Node) Step {
	s := Step{before: before, after: after, node: node}
	for _, twin := range twins {
		s.random = append(s.random, Objects(after, twin, node)...)
	}
	s.Differences = s.from(before)
	return s
}

func (s Step) from(other map[string]any) []Difference {
	return slices.DeleteFunc(Objects(s.after, other, s.node), func(d Difference) bool { return Volatile(d, s.random) })
}

// Position says on which side of one difference an object is. It may be on neither.
type Position struct{ Before, After bool }

// Locate returns an object's position for each of the step's differences.
func (s Step) Locate(object map[string]any) []Position {
	fromBefore, fromAfter := Objects(s.before, object, s.node), s.from(object)
	positions := make([]Position, len(s.Differences))
	for i, d := range s.Differences {
		p := Position{Before: !lacks(fromBefore, d.Path), After: !lacks(fromAfter, d.Path)}
		switch d.Kind {
		case Added: // only the earlier side has the field
			p.After = !p.Before || !hasMore(fromAfter, d.Path)
		case Removed:
			p.Before = !p.After && !hasMore(fromBefore, d.Path)
		case Changed:
		}
		positions[i] = p
	}
	return positions
}

// Overlaps reports whether the difference is at, above or within a path.
func (d Difference) Overlaps(path fieldpath.Path) bool {
	return d.Path.Covers(path) || path.Covers(d.Path)
}

// OnlyDefaults reports whether the difference is an addition of nothing but the API server's defaults.
func (d Difference) OnlyDefaults() bool { return d.Kind == Added && d.allDefaults() }

// StillTo reports whether an object has yet to make this step. pending is how it departs from the later side.
func (d Difference) StillTo(pending []Difference) bool {
	if d.Kind == Added {
		return hasMore(pending, d.Path)
	}
	return lacks(pending, d.Path)
}

func lacks(found []Difference, path fieldpath.Path) bool {
	return slices.ContainsFunc(found, func(d Difference) bool { return d.Kind != Added && d.Overlaps(path) })
}

// hasMore reports whether something other than a default was added at a path. An item without a key
// may be anywhere in its list.
func hasMore(found []Difference, path fieldpath.Path) bool {
	if path.Last().Kind == fieldpath.Index {
		path = path[:len(path)-1]
	}
	return slices.ContainsFunc(found, func(d Difference) bool {
		return d.Kind == Added && d.Overlaps(path) && !d.allDefaults()
	})
}
