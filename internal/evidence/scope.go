package evidence

import "slices"

// Scope says which parts of the evidence to read again while rollcall waits for a deployment. A part is also read
// again, whatever the scope says, if its last read failed or its inputs have changed.
type Scope struct {
	// Runs selects the runs of the HCP Terraform workspace.
	Runs bool
	// Infrastructure selects the node groups and Rancher.
	Infrastructure bool
	// AllUnits selects every unit, with its objects and pods. Units selects only the units with these IDs.
	AllUnits bool
	Units    []string
}

// Everything returns the scope of a full read.
func Everything() Scope { return Scope{Runs: true, Infrastructure: true, AllUnits: true} }

// IsEverything reports whether the scope is that of a full read.
func (s Scope) IsEverything() bool { return s.Runs && s.Infrastructure && s.AllUnits }

// HasUnit reports whether the scope includes the unit with the given ID.
func (s Scope) HasUnit(id string) bool { return s.AllUnits || slices.Contains(s.Units, id) }

// HasUnits reports whether the scope includes any unit.
func (s Scope) HasUnits() bool { return s.AllUnits || len(s.Units) > 0 }

// Covers reports whether the scope includes everything that the other scope does.
func (s Scope) Covers(other Scope) bool {
	lacksUnit := slices.ContainsFunc(other.Units, func(id string) bool { return !s.HasUnit(id) })
	lacksRuns := other.Runs && !s.Runs
	lacksInfrastructure := other.Infrastructure && !s.Infrastructure
	lacksAllUnits := other.AllUnits && !s.AllUnits
	return !lacksUnit && !lacksRuns && !lacksInfrastructure && !lacksAllUnits
}

// With returns the union of the scope and some others.
func (s Scope) With(others ...Scope) Scope {
	s.Units = slices.Clone(s.Units)
	for _, other := range others {
		s.Runs, s.Infrastructure, s.AllUnits = s.Runs || other.Runs, s.Infrastructure || other.Infrastructure, s.AllUnits || other.AllUnits
		s.Units = append(s.Units, other.Units...)
	}
	s.Units = slices.Compact(slices.Sorted(slices.Values(s.Units)))
	return s
}
