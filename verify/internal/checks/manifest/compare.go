package manifest

import (
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// comparison is one object's differences, sorted by what explains them.
type comparison struct {
	// edited comes from the chart or its values, and fromCluster from lookup or the cluster's capabilities.
	edited, fromCluster differences
	// exemptions is what differs by chance.
	exemptions []finding.Exemption
	// checksumSettles means that a checksum was taken of generated data, which lookup now finds.
	checksumSettles bool
}

// differences that are found with no changes mean that the object exists on one side only.
type differences struct {
	found   bool
	changes []drift.Difference
}

func (d *differences) add(change drift.Difference) {
	d.found, d.changes = true, append(d.changes, change)
}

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
	random, stored, inOtherClusters := object.Random(), object.Against(render.OfStoredChart), object.Against(render.ForOtherClusters...)
	edits := slices.DeleteFunc(slices.Clone(stored), func(d drift.Difference) bool { return drift.Volatile(d, random) })
	newInChart := render.OfStoredChart != nil && render.OfStoredChart[ref] == nil
	byCommit := commitExplains(release, ref)
	var c comparison
	for _, d := range object.Against(render.Before) {
		switch {
		case render.Edited && wasFixed(d, stored, random):
			c.edited.add(d)
		case drift.Volatile(d, random):
			c.exemptions = append(c.exemptions, finding.Exemption{
				Object: ref.String(), Path: d.Path.String(), Reason: "it is different in every render",
			})
		case newInChart, byCommit, change.AnyOverlaps(edits, d.Path):
			c.edited.add(d)
		case isGeneratedChecksum(object, ref, render.WithoutLookups, d):
			c.checksumSettles = true
		case storedIsComplete(render), drift.Volatile(d, inOtherClusters):
			c.fromCluster.add(d)
		default:
			c.edited.add(d)
		}
	}
	return c
}

// isGeneratedChecksum reports whether a change is to a checksum that is random while lookup finds
// nothing. A chart that generates a secret once, and sums its own template of it, has one.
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

// storedIsComplete reports whether Helm's copy of the chart would show every edit. Helm keeps no
// subcharts, so with them only a probe can clear a difference.
func storedIsComplete(render evidence.Render) bool {
	if render.OfStoredChart == nil || render.HasSubcharts {
		return false
	}
	// The chart may have had some when Helm rendered it.
	for _, object := range render.Before {
		if object.Subchart() != "" {
			return false
		}
	}
	return true
}

// commitExplains reports whether Helm has an object as it was before the commit, and the chart
// renders it as it is after. That shows the deletion of a subchart which made no object of its own.
func commitExplains(release *evidence.Release, ref evidence.Ref) bool {
	if release.Configured == nil || release.Configured.Effect == nil {
		return false
	}
	effect, render := release.Configured.Effect, release.Render
	same := func(a, b evidence.Objects) bool { return reflect.DeepEqual(a.Body(ref), b.Body(ref)) }
	return len(effect.Files) > 0 && effect.After != nil && same(effect.Before, render.Before) && same(effect.After, render.After)
}

// wasFixed reports whether Helm's copy of the chart reproduces the stored value, which was then
// not random even if an edit has made it so.
func wasFixed(change drift.Difference, stored, random []drift.Difference) bool {
	// A shorter value may be reproduced by chance.
	const minLength = 5
	same := func(d drift.Difference) bool {
		return d.Path.Covers(change.Path) && reflect.DeepEqual(d.Got, change.Got)
	}
	return len(drift.Text(change.Got)) >= minLength &&
		slices.ContainsFunc(stored, same) && !slices.ContainsFunc(random, same)
}

// comparePresence judges an object that only one of the two manifests has.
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
