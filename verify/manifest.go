package verify

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

func (j *judge) manifest(release *evidence.Release) []*draft {
	render := release.Render
	intended := release.Intent != nil && asIntended(release, release.Newest())
	if !render.Read() {
		return unread(render.Link)
	}
	var drafts []*draft
	var exemptions []Exemption
	if len(render.EditedFiles) > 0 {
		drafts = append(drafts, j.chartChanged(release, "Files of "+chartPlace(render)+" differ from Helm's copy").detail(some(render.EditedFiles)))
	}
	all := evidence.Objects{}
	maps.Copy(all, render.Have)
	maps.Copy(all, render.Want)
	for _, ref := range all.Refs() {
		comparison := compareRenders(release, ref, all[ref])
		exemptions = append(exemptions, comparison.exemptions...)
		if comparison.real != nil {
			drafts = append(drafts, j.renderDiffers(release, ref, intended).differences(comparison.real.changes))
		}
		if comparison.varying == nil {
			continue
		}
		d := codeRenderVaries.say("%s would render differently now, because of lookup or a change in the cluster", ref).
			mend("Nothing in git is behind. The release's next upgrade will make this change.")
		if render.LookupProblem != nil {
			d = unreadable(render.LookupProblem)
		}
		drafts = append(drafts, d.object(ref).differences(comparison.varying.changes))
	}
	switch {
	case len(drafts) > 0:
	case !intended:
		drafts = append(drafts, codeSkipped.say("the release is not as Terraform asks, and no effect of that on its objects was found"))
	case render.Origin == evidence.FromRecord:
		drafts = append(drafts, codeRenders.say("chart, version and values agree, so Helm's manifest stands for the render"))
	default:
		drafts = append(drafts, codeRenders.say("%s renders to what Helm stored", chartPlace(render)))
	}
	drafts[0].Exemptions = exemptions
	drafts[0].note(render.Limits...)
	return drafts
}

func chartPlace(render evidence.Render) string {
	if render.Commit != "" {
		return render.Where + " at " + evidence.Short(render.Commit)
	}
	return render.Where
}

func (j *judge) renderDiffers(release *evidence.Release, ref evidence.Ref, intended bool) *draft {
	effect := "change"
	if release.Render.Have[ref] == nil {
		effect = "create"
	} else if release.Render.Want[ref] == nil {
		effect = "delete"
	}
	if len(valueChanges(release.Intent, release.Newest())) > 0 || !intended && release.Render.Origin == evidence.FromRepository {
		return codeRenderDiffers.say("What Terraform asks for would %s %s", effect, ref).object(ref).
			note(idleTolerations(release.Cluster, release.Render.Want.Body(ref), release.Render.Have.Body(ref))...)
	}
	return j.chartChanged(release, "The chart "+chartPlace(release.Render)+" would "+effect+" "+ref.String()+", but Helm has an older copy").object(ref)
}

func (j *judge) chartChanged(release *evidence.Release, summary string) *draft {
	cure := "Terraform does not look inside a chart. Raise the version in Chart.yaml and apply."
	if release.Render.Origin == evidence.FromRepository {
		cure = "This version was published again with other content. Publish the change under a new version, and set that on " + release.Intent.Address + "."
	}
	return codeChartChanged.say("%s", summary).mend(append([]string{cure}, j.replace(release, "Or replace the release.")...)...)
}

// outcome is a way in which one object differs. With no changes, it exists on one side only.
type outcome struct{ changes []drift.Difference }

func (o *outcome) with(change drift.Difference) *outcome {
	if o == nil {
		o = &outcome{}
	}
	o.changes = append(o.changes, change)
	return o
}

type renderComparison struct {
	real, varying *outcome
	exemptions    []Exemption
}

// compareRenders sorts an object's differences into edits, effects of the cluster, and chance.
func compareRenders(release *evidence.Release, ref evidence.Ref, object *evidence.Object) renderComparison {
	render := release.Render
	want, have := render.Want[ref], render.Have[ref]
	if want == have {
		return renderComparison{}
	}
	if want == nil || have == nil {
		return comparePresence(render, ref, object)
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
	// A value that Helm's copy of an edited chart reproduces was fixed, and has been made random.
	wasFixed := func(change drift.Difference) bool {
		same := func(d drift.Difference) bool {
			return d.Path.Covers(change.Path) && reflect.DeepEqual(d.Got, change.Got)
		}
		const unlikelyByChance = 5
		return render.Edited && len(drift.Text(change.Got)) >= unlikelyByChance && slices.ContainsFunc(stored, same) && !slices.ContainsFunc(twins, same)
	}
	edits := slices.DeleteFunc(slices.Clone(stored), func(d drift.Difference) bool { return drift.Volatile(d, twins) })
	var c renderComparison
	for _, change := range against(render.Have) {
		overlaps := func(other drift.Difference) bool {
			return other.Path.Covers(change.Path) || change.Path.Covers(other.Path)
		}
		switch {
		case wasFixed(change):
			c.real = c.real.with(change)
		case drift.Volatile(change, twins):
			c.exemptions = append(c.exemptions, Exemption{Object: ref.String(), Path: change.Path.String(), Reason: "it is different in every render"})
		case render.Stored != nil && render.Stored[ref] == nil, slices.ContainsFunc(edits, overlaps):
			c.real = c.real.with(change)
		// Helm keeps no subcharts, so with them only a probe can clear a difference.
		case render.Stored != nil && !render.HasSubcharts, drift.Volatile(change, probes):
			c.varying = c.varying.with(change)
		default:
			c.real = c.real.with(change)
		}
	}
	return c
}

func withVersion(ref evidence.Ref, object *evidence.Object) map[string]any {
	body := drift.Comparable(ref, object.Body)
	body["apiVersion"] = object.APIVersion
	return body
}

// comparePresence judges an object that only one of the two manifests has.
func comparePresence(render evidence.Render, ref evidence.Ref, object *evidence.Object) renderComparison {
	wanted := render.Want[ref] != nil
	disagrees := func(other evidence.Objects) bool { return (other[ref] != nil) != wanted }
	if randomlyNamed(render, ref, object) {
		return renderComparison{exemptions: []Exemption{{Object: ref.String(), Reason: "its name is different in every render"}}}
	}
	edited := render.Stored != nil && disagrees(render.Stored)
	if !edited && (render.Stored != nil && !render.HasSubcharts || slices.ContainsFunc(render.Probes, disagrees)) {
		return renderComparison{varying: &outcome{}}
	}
	return renderComparison{real: &outcome{}}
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
