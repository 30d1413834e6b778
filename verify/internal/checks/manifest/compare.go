package manifest

import (
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// comparison holds the differences between rollcall's render of one object and Helm's manifest, grouped by their cause.
type comparison struct {
	// edited holds the differences that a change to the chart or its values causes. fromCluster holds those that come
	// from the template function lookup, or from the cluster's version and APIs.
	edited, fromCluster differences
	// exemptions lists the fields that differ in every render, such as random passwords.
	exemptions []finding.Exemption
	// checksumWillChange means that Helm's manifest has a checksum of data that the chart generated at install. lookup
	// finds the stored data from then on, so the next upgrade changes the checksum once.
	checksumWillChange bool
}

// differences is one group of differences. If found is set and changes is empty, the whole object exists on only one
// side.
type differences struct {
	found   bool
	changes []drift.Difference
}

func (d *differences) add(change drift.Difference) {
	d.found, d.changes = true, append(d.changes, change)
}

// compare finds the differences in one object, and works out the cause of each from the extra renders in
// evidence.Render. For example, a field that differs between two renders of the same chart is random, and a field that
// differs between the chart and Helm's stored copy of the chart was edited. A difference with no other explanation
// counts as an edit.
func compare(release *evidence.Release, ref evidence.Ref) comparison {
	render := release.Render
	if render.After[ref] == render.Before[ref] {
		return comparison{}
	}
	if render.After[ref] == nil || render.Before[ref] == nil {
		return comparePresence(release, ref)
	}
	object := change.Of(render.Renders, ref, release.Live[ref])
	object.ComparesAPIVersion = true
	random := object.Random()
	stored := object.Against(render.OfStoredChart)
	inOtherClusters := object.Against(render.ForOtherClusters...)
	edits := change.ByPath(slices.DeleteFunc(slices.Clone(stored), func(d drift.Difference) bool { return drift.Volatile(d, random) }))
	newInChart := render.OfStoredChart != nil && render.OfStoredChart[ref] == nil
	byCommit := commitExplains(release, ref)
	var c comparison
	for _, d := range object.Against(render.Before) {
		switch {
		case render.Edited && wasDeterministic(d, stored, random):
			c.edited.add(d)
		case drift.Volatile(d, random):
			c.exemptions = append(c.exemptions, finding.Exemption{
				Object: ref.String(), Path: d.Path.String(), Reason: "it is different in every render",
			})
		case newInChart, byCommit, edits.Overlaps(d.Path):
			c.edited.add(d)
		case isGeneratedChecksum(object, ref, render.WithoutLookups, d):
			c.checksumWillChange = true
		case storedIsComplete(render), drift.Volatile(d, inOtherClusters):
			c.fromCluster.add(d)
		default:
			c.edited.add(d)
		}
	}
	return c
}

// isGeneratedChecksum reports whether a difference is in a checksum that is random as long as lookup finds nothing.
// This happens in a chart that generates a Secret at install, reads it back with lookup afterwards, and puts a checksum
// of the Secret's template in a pod annotation.
func isGeneratedChecksum(object change.Object, ref evidence.Ref, withoutLookups []evidence.Objects, d drift.Difference) bool {
	if len(withoutLookups) < 2 || withoutLookups[0][ref] == nil || withoutLookups[1][ref] == nil {
		return false
	}
	if !evidence.IsChecksum(drift.Text(d.Want)) || !evidence.IsChecksum(drift.Text(d.Got)) {
		return false
	}
	generated := object.Between(withoutLookups[0], withoutLookups[1])
	return slices.ContainsFunc(generated, func(other drift.Difference) bool { return other.Path.Covers(d.Path) })
}

// storedIsComplete reports whether comparing with Helm's stored copy of the chart would reveal every edit. Helm does
// not store subcharts. For a chart that has some, only a render for another cluster can show that a difference is not
// an edit.
func storedIsComplete(render evidence.Render) bool {
	if render.OfStoredChart == nil || render.HasSubcharts {
		return false
	}
	// The chart may have had subcharts when Helm rendered it, even though it has none at this commit.
	for _, object := range render.Before {
		if object.Subchart() != "" {
			return false
		}
	}
	return true
}

// commitExplains reports whether Helm has an object as the chart rendered it before the commit, while the current
// render is the object after the commit. This detects the deletion of a subchart that created no object of its own.
func commitExplains(release *evidence.Release, ref evidence.Ref) bool {
	if release.Configured == nil || release.Configured.Effect == nil {
		return false
	}
	effect, render := release.Configured.Effect, release.Render
	same := func(a, b evidence.Objects) bool { return reflect.DeepEqual(a.Body(ref), b.Body(ref)) }
	return len(effect.Files) > 0 && effect.After != nil && same(effect.Before, render.Before) && same(effect.After, render.After)
}

// wasDeterministic reports whether Helm's stored copy of the chart reproduces the value in Helm's manifest. If it does,
// the value was not random when it was deployed, so a random value in the current render is the result of an edit.
func wasDeterministic(change drift.Difference, stored, random []drift.Difference) bool {
	// A shorter value may be reproduced by chance.
	const minLength = 5
	same := func(d drift.Difference) bool {
		return d.Path.Covers(change.Path) && reflect.DeepEqual(d.Got, change.Got)
	}
	return len(drift.Text(change.Got)) >= minLength &&
		slices.ContainsFunc(stored, same) && !slices.ContainsFunc(random, same)
}

// comparePresence judges an object that is either in the render or in Helm's manifest, but not in both.
func comparePresence(release *evidence.Release, ref evidence.Ref) comparison {
	render := release.Render
	if change.RandomlyNamed(render.Renders, ref) {
		exemption := finding.Exemption{Object: ref.String(), Reason: "its name is different in every render"}
		return comparison{exemptions: []finding.Exemption{exemption}}
	}
	wanted := render.After[ref] != nil
	disagrees := func(other evidence.Objects) bool { return (other[ref] != nil) != wanted }
	edited := render.OfStoredChart != nil && disagrees(render.OfStoredChart) || commitExplains(release, ref)
	if !edited && (storedIsComplete(render) || slices.ContainsFunc(render.ForOtherClusters, disagrees)) {
		return comparison{fromCluster: differences{found: true}}
	}
	return comparison{edited: differences{found: true}}
}
