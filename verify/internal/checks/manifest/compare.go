package manifest

import (
	"reflect"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/schema"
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

func compare(release *evidence.Release, ref evidence.Ref, object *evidence.Object) comparison {
	render := release.Render
	want, have := render.Want[ref], render.Have[ref]
	if want == have {
		return comparison{}
	}
	if want == nil || have == nil {
		return comparePresence(release, ref, object)
	}
	node := schema.Builtin(object.APIVersion, ref.Kind)
	if live := release.Live[ref]; live != nil && live.Schema != nil {
		node = live.Schema
	}
	against := func(others ...evidence.Objects) []drift.Difference {
		var found []drift.Difference
		for _, other := range others {
			if other[ref] != nil && other[ref] != want {
				found = append(found, drift.Objects(withVersion(ref, want), withVersion(ref, other[ref]), node)...)
			}
		}
		return found
	}
	twins, stored, probes := against(render.Twins...), against(render.Stored), against(render.Probes...)
	edits := slices.DeleteFunc(slices.Clone(stored), func(d drift.Difference) bool { return drift.Volatile(d, twins) })
	newInChart := render.Stored != nil && render.Stored[ref] == nil
	byCommit := commitExplains(release, ref)
	var c comparison
	for _, change := range against(render.Have) {
		overlaps := func(other drift.Difference) bool { return overlap(other, change) }
		switch {
		case render.Edited && wasFixed(change, stored, twins):
			c.edited.add(change)
		case drift.Volatile(change, twins):
			c.exemptions = append(c.exemptions, finding.Exemption{
				Object: ref.String(), Path: change.Path.String(), Reason: "it is different in every render",
			})
		case newInChart, byCommit, slices.ContainsFunc(edits, overlaps):
			c.edited.add(change)
		case isGeneratedChecksum(render, ref, change, node):
			c.checksumSettles = true
		case storedIsComplete(render), drift.Volatile(change, probes):
			c.fromCluster.add(change)
		default:
			c.edited.add(change)
		}
	}
	return c
}

func overlap(a, b drift.Difference) bool { return a.Path.Covers(b.Path) || b.Path.Covers(a.Path) }

// isGeneratedChecksum reports whether a change is to a checksum that is random while lookup finds
// nothing. A chart that generates a secret once, and sums its own template of it, has one.
func isGeneratedChecksum(render evidence.Render, ref evidence.Ref, change drift.Difference, node *schema.Node) bool {
	if len(render.Blind) < 2 || render.Blind[0][ref] == nil || render.Blind[1][ref] == nil {
		return false
	}
	if !evidence.IsChecksum(drift.Text(change.Want)) || !evidence.IsChecksum(drift.Text(change.Got)) {
		return false
	}
	generated := drift.Objects(withVersion(ref, render.Blind[0][ref]), withVersion(ref, render.Blind[1][ref]), node)
	return slices.ContainsFunc(generated, func(d drift.Difference) bool { return d.Path.Covers(change.Path) })
}

// storedIsComplete reports whether Helm's copy of the chart would show every edit. Helm keeps no
// subcharts, so with them only a probe can clear a difference.
func storedIsComplete(render evidence.Render) bool {
	if render.Stored == nil || render.HasSubcharts {
		return false
	}
	// The chart may have had some when Helm rendered it.
	for _, object := range render.Have {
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
	return len(effect.Files) > 0 && effect.After != nil && same(effect.Before, render.Have) && same(effect.After, render.Want)
}

// wasFixed reports whether Helm's copy of the chart reproduces the stored value, which was then
// not random even if an edit has made it so.
func wasFixed(change drift.Difference, stored, twins []drift.Difference) bool {
	// A shorter value may be reproduced by chance.
	const minLength = 5
	same := func(d drift.Difference) bool {
		return d.Path.Covers(change.Path) && reflect.DeepEqual(d.Got, change.Got)
	}
	return len(drift.Text(change.Got)) >= minLength &&
		slices.ContainsFunc(stored, same) && !slices.ContainsFunc(twins, same)
}

func withVersion(ref evidence.Ref, object *evidence.Object) map[string]any {
	body := drift.Comparable(ref, object.Body)
	body["apiVersion"] = object.APIVersion
	return body
}

// comparePresence judges an object that only one of the two manifests has.
func comparePresence(release *evidence.Release, ref evidence.Ref, object *evidence.Object) comparison {
	render := release.Render
	if randomlyNamed(render, ref, object) {
		exemption := finding.Exemption{Object: ref.String(), Reason: "its name is different in every render"}
		return comparison{exemptions: []finding.Exemption{exemption}}
	}
	wanted := render.Want[ref] != nil
	disagrees := func(other evidence.Objects) bool { return (other[ref] != nil) != wanted }
	edited := render.Stored != nil && disagrees(render.Stored) || commitExplains(release, ref)
	if !edited && (storedIsComplete(render) || slices.ContainsFunc(render.Probes, disagrees)) {
		return comparison{fromCluster: differences{found: true}}
	}
	return comparison{edited: differences{found: true}}
}

// randomlyNamed reports whether the object's template makes one of its kind under a new name each time.
func randomlyNamed(render evidence.Render, ref evidence.Ref, object *evidence.Object) bool {
	for other, made := range render.Want {
		renamed := slices.ContainsFunc(render.Twins, func(twin evidence.Objects) bool { return twin[other] == nil })
		if renamed && other.Kind == ref.Kind && strings.EqualFold(made.Template, object.Template) {
			return true
		}
	}
	return false
}
