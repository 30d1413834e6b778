package run

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
)

var namingFields = []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}

// inContent reports whether a mismatch is in what an object holds, and not in which object it is.
func inContent(m evidence.Mismatch) bool {
	return m.Argument == evidence.ValuesArgument && !slices.Contains(namingFields, m.Path.String())
}

// withoutRefreshed leaves out the mismatches that a refresh copied from the cluster into state. They
// are the work of a controller, of admission or of a person, all of which the live check judges.
func (c comparison) withoutRefreshed(s subject) mismatches {
	ref, object := s.unit.SoleObject()
	if len(s.differing) == 0 || object == nil || object.Refreshed == nil || object.Refreshed.Configured == nil {
		return s.differing
	}
	if s.unit.Live[ref].Body == nil || c.Identity.Misplaced(s.unit) {
		return s.differing.where(func(m evidence.Mismatch) bool { return !inContent(m) || m.Outdated || m.Changed })
	}
	drifts := drift.Asked(s.unit, ref, c.State.PartialResources)
	return s.differing.where(func(m evidence.Mismatch) bool {
		path := s.pathOf(m)
		// The live check lets pass an item that admission may have added, but state shows it to be an earlier commit's.
		if m.Outdated && !slices.ContainsFunc(drifts, func(d drift.Drift) bool { return d.Overlaps(path) }) && s.hasOtherItems(path) {
			return true
		}
		return !inContent(m) || slices.ContainsFunc(drifts, func(d drift.Drift) bool {
			// Admission may have changed a value, but hardly to just the one that an earlier commit had.
			excused := d.Cause == drift.Exempt && (!m.Outdated || d.Rescaled())
			return d.Overlaps(path) && !overwrittenSince(d, m) && !excused
		})
	})
}

// hasOtherItems reports whether a list in the live object has items that the configuration does not ask for.
func (s subject) hasOtherItems(path fieldpath.Path) bool {
	ref, object := s.unit.SoleObject()
	live := s.unit.Live[ref]
	differences := drift.Objects(drift.Comparable(ref, object.Refreshed.Configured), drift.Comparable(ref, live.Body), live.Schema)
	return slices.ContainsFunc(differences, func(d drift.Difference) bool {
		_, isList := d.Got.([]any)
		isItem := d.Path.Last().Kind != fieldpath.Field
		return d.Kind == drift.Added && (isList || isItem) && d.Overlaps(path) && !d.OnlyDefaults()
	})
}

// overwrittenSince reports whether another manager may have changed a value after it was applied.
// Managers also own values that Terraform has yet to replace, as on an object that was imported.
func overwrittenSince(d drift.Drift, m evidence.Mismatch) bool {
	if d.Manager == "" || !m.Outdated {
		return d.Manager != ""
	}
	// A manager has one time for all of its fields, so that of busy software says nothing of this one.
	mayBeBusy := d.Author == drift.Software && !d.Rescaled()
	return !mayBeBusy && !d.Time.Before(m.LastEdit.Time)
}

// pathOf spells the place of a mismatch as the live check would.
func (s subject) pathOf(m evidence.Mismatch) fieldpath.Path {
	ref, _ := s.unit.SoleObject()
	path := drift.Keyed(m.Path, s.Object.Configured, s.unit.Live[ref].Schema)
	if ref.Is("", "Secret") && len(path) > 0 && path[0].Name == "stringData" {
		path[0].Name = "data"
	}
	return path
}

// describeObject shows mismatches as differences in the object, so that they are named and redacted as drift is.
func (s subject) describeObject(d *finding.Draft, all mismatches) *finding.Draft {
	var differences []drift.Difference
	if s.unit != nil && s.Object.Configured != nil {
		if ref, object := s.unit.SoleObject(); object != nil {
			d.Ref = ref
			asked, held := drift.Comparable(ref, s.Object.Configured), drift.Comparable(ref, s.Object.InState)
			differences = slices.DeleteFunc(drift.Objects(asked, held, s.unit.Live[ref].Schema), drift.Difference.OnlyDefaults)
		}
	}
	shown := make([]bool, len(differences))
	for _, m := range all {
		if !inContent(m) {
			if len(m.Path) > 0 {
				m.Argument = m.Path.String()
			}
			releasediff.Describe(d, mismatches{m}, "state has")
			continue
		}
		found := false
		for i, difference := range differences {
			if difference.Overlaps(s.pathOf(m)) {
				shown[i], found = true, true
			}
		}
		if !found {
			d.WithDetails(m.String() + " differs")
		}
	}
	for i, difference := range differences {
		if shown[i] {
			d.Drifts = append(d.Drifts, drift.Drift{Difference: difference})
		}
	}
	return d
}
