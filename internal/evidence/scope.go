package evidence

import "slices"

// Scope names the parts of the evidence to read again. A part that could not be read, or whose
// input has changed, is read again whatever the scope says.
type Scope struct {
	// Runs is the workspace's runs.
	Runs bool
	// Infrastructure is node groups and Rancher.
	Infrastructure bool
	// AllUnits is every unit with its objects and pods, and Units only those with these IDs.
	AllUnits bool
	Units    []string
}

// Everything is the scope of a full read.
func Everything() Scope { return Scope{Runs: true, Infrastructure: true, AllUnits: true} }

// IsEverything reports whether the scope is that of a full read.
func (s Scope) IsEverything() bool { return s.Runs && s.Infrastructure && s.AllUnits }

// HasUnit reports whether the scope takes in a unit.
func (s Scope) HasUnit(id string) bool { return s.AllUnits || slices.Contains(s.Units, id) }

// HasUnits reports whether the scope takes in any unit.
func (s Scope) HasUnits() bool { return s.AllUnits || len(s.Units) > 0 }

// Covers reports whether the scope takes in all that another does.
func (s Scope) Covers(other Scope) bool {
	lacksUnit := slices.ContainsFunc(other.Units, func(id string) bool { return !s.HasUnit(id) })
	return (s.Runs || !other.Runs) && (s.Infrastructure || !other.Infrastructure) && (s.AllUnits || !other.AllUnits) && !lacksUnit
}

// With returns the scope that takes in both.
func (s Scope) With(other Scope) Scope {
	return Scope{
		Runs: s.Runs || other.Runs, Infrastructure: s.Infrastructure || other.Infrastructure, AllUnits: s.AllUnits || other.AllUnits,
		Units: slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Units, other.Units)))),
	}
}
