package run

import (
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
)

// namingFields are the fields that identify a Kubernetes object.
var namingFields = []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}

// inContent reports whether a mismatch is in an object's content, rather than in the fields that identify the object.
func inContent(m evidence.Mismatch) bool {
	return m.Argument == evidence.ValuesArgument && !slices.Contains(namingFields, m.Path.String())
}

// withoutRefreshed returns a resource's mismatches, except those that a refresh copied from the cluster into state.
// Those were caused by a controller, an admission webhook or a person, and not by a missing apply, so the live check
// judges them.
func (c comparison) withoutRefreshed(s subject) mismatches {
	ref, object := s.unit.SoleObject()
	if len(s.differing) == 0 || object == nil || object.Refreshed == nil || object.Refreshed.Configured == nil {
		return s.differing
	}
	if s.unit.Live[ref].Body == nil || c.Identity.Misplaced(s.unit) {
		return s.differing.where(func(m evidence.Mismatch) bool { return !inContent(m) || m.Outdated || m.Changed })
	}
	drifts := drift.ByPath(drift.AgainstConfiguration(s.unit, ref, c.State.PartialResources))
	liveDifferences := sync.OnceValue(s.liveDifferences)
	return s.differing.where(func(m evidence.Mismatch) bool {
		path := s.pathOf(m)
		// The live check accepts an extra list item, because an admission webhook may have added it. Here state shows
		// that an earlier commit asked for the item, so its removal was not applied.
		if m.Outdated && !drifts.Overlaps(path) && liveDifferences().Any(path, isOtherItem) {
			return true
		}
		return !inContent(m) || drifts.Any(path, func(d drift.Drift) bool {
			// An admission webhook may change a value, but it is unlikely to choose exactly the value of an earlier
			// commit.
			excused := d.Cause == drift.Exempt && (!m.Outdated || d.Rescaled())
			return !overwrittenSince(d, m) && !excused
		})
	})
}

// liveDifferences returns how the live object differs from the configuration.
func (s subject) liveDifferences() *fieldpath.Lookup[drift.Difference] {
	ref, object := s.unit.SoleObject()
	live := s.unit.Live[ref]
	return change.ByPath(drift.Objects(drift.Comparable(ref, object.Refreshed.Configured), drift.Comparable(ref, live.Body), live.Schema))
}

// isOtherItem reports whether a difference consists of list items that the configuration does not ask for.
func isOtherItem(d drift.Difference) bool {
	_, isList := d.Got.([]any)
	isItem := d.Path.Last().Kind != fieldpath.Field
	return d.Kind == drift.Added && (isList || isItem) && !d.OnlyDefaults()
}

// overwrittenSince reports whether another field manager may have changed a value after Terraform applied it. Ownership
// alone does not show that: on an imported object, other managers own values that Terraform has yet to replace.
func overwrittenSince(d drift.Drift, m evidence.Mismatch) bool {
	if d.Manager == "" || !m.Outdated {
		return d.Manager != ""
	}
	// managedFields has one timestamp for all of a manager's fields. A controller may write other fields at any time,
	// so its timestamp does not say when it wrote this field.
	mayBeBusy := d.Author == drift.Software && !d.Rescaled()
	return !mayBeBusy && !d.Time.Before(m.LastEdit.Time)
}

// pathOf converts the path of a mismatch to the form that the live check uses, in which list items are named by their
// keys and a Secret's stringData is under data.
func (s subject) pathOf(m evidence.Mismatch) fieldpath.Path {
	ref, _ := s.unit.SoleObject()
	path := drift.Keyed(m.Path, s.Object.Configured, s.unit.Live[ref].Schema)
	if ref.Is("", "Secret") && len(path) > 0 && path[0].Name == "stringData" {
		path[0].Name = "data"
	}
	return path
}

// describeObject adds mismatches to a finding as differences in the Kubernetes object, so that they are displayed and
// redacted in the same way as drift.
func (s subject) describeObject(d *finding.Draft, all mismatches) *finding.Draft {
	var differences []drift.Difference
	if s.unit != nil && s.Object.Configured != nil {
		if ref, object := s.unit.SoleObject(); object != nil {
			d.Ref = ref
			configured, inState := drift.Comparable(ref, s.Object.Configured), drift.Comparable(ref, s.Object.InState)
			differences = slices.DeleteFunc(drift.Objects(configured, inState, s.unit.Live[ref].Schema), drift.Difference.OnlyDefaults)
		}
	}
	shown, positions := make([]bool, len(differences)), fieldpath.Lookup[int]{}
	for i, difference := range differences {
		positions.Add(difference.Path, i)
	}
	for _, m := range all {
		if !inContent(m) {
			if len(m.Path) > 0 {
				m.Argument = m.Path.String()
			}
			releasediff.Describe(d, mismatches{m}, "state has")
			continue
		}
		found := false
		if len(differences) > 0 { // without any, there may be no unit to give the path its keys
			for _, i := range positions.Overlapping(s.pathOf(m)) {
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
