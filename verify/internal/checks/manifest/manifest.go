// Package manifest checks that each release's chart, rendered with Terraform's values, gives the manifest that Helm
// stored. This catches a chart that was edited without a new version, which Terraform's plan does not notice. The
// package also compares the chart's CRDs and hooks with the cluster, because Helm does not keep those up to date. Start
// at Check.
package manifest

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
	"github.com/rollcall/rollcall/verify/internal/remedy"
	"github.com/rollcall/rollcall/verify/internal/tolerations"
)

// Check compares the render of each installed release with Helm's manifest.
func Check(in checks.Input) []*finding.Draft {
	var drafts []*finding.Draft
	for _, release := range in.Releases {
		unit := release.Unit()
		if !release.Installed() || in.Identity.Misplaced(unit) {
			continue
		}
		for _, d := range judge(in.Terraform(), release) {
			drafts = append(drafts, d.About(unit))
		}
	}
	if len(drafts) == 0 {
		return finding.List(finding.NotChecked.New("there is no release to render"))
	}
	return drafts
}

func judge(terraform evidence.Terraform, release *evidence.Release) []*finding.Draft {
	drafts := judgeManifest(terraform, release)
	// While the release does not match state, it is not clear which chart its CRDs and hooks should come from.
	newest := release.Newest()
	if release.InState == nil || newest.Status != "deployed" || !releasediff.Matches(release, newest) {
		return drafts
	}
	crds, crdNotes := judgeCRDs(release)
	hooks, hookNotes := judgeHooks(release)
	drafts[0].WithNotes(slices.Concat(crdNotes, hookNotes)...)
	return slices.Concat(drafts, crds, hooks)
}

// judgeManifest compares the render with Helm's manifest, object by object. It always returns at least one draft.
func judgeManifest(terraform evidence.Terraform, release *evidence.Release) []*finding.Draft {
	render := release.Render
	if !render.WasRead() {
		return finding.List(finding.FromReadStatus(render.ReadStatus))
	}
	var drafts []*finding.Draft
	var exemptions []finding.Exemption
	var changingChecksums []string
	if len(render.EditedFiles) > 0 {
		drafts = append(drafts, finding.ChartChanged.New("Files of %s differ from Helm's copy", chartName(render)).
			WithDetails(prose.List(render.EditedFiles)).WithRemedy(deployChart(terraform, release)...))
	}
	for _, ref := range change.Refs(render.Before, render.After) {
		c := compare(release, ref)
		exemptions = append(exemptions, c.exemptions...)
		if c.checksumWillChange {
			changingChecksums = append(changingChecksums, ref.String())
		}
		if c.edited.found {
			drafts = append(drafts, differs(terraform, release, ref).WithObject(ref).WithDifferences(c.edited.changes))
		}
		if c.fromCluster.found {
			drafts = append(drafts, dependsOnCluster(render, ref).WithObject(ref).WithDifferences(c.fromCluster.changes))
		}
	}
	if len(drafts) == 0 {
		drafts = append(drafts, noDifference(release))
	}
	drafts[0].Exemptions = exemptions
	drafts[0].WithNotes(render.Caveats...)
	if len(changingChecksums) > 0 {
		drafts[0].WithNotes("The next upgrade will change a checksum of generated data in " + prose.List(changingChecksums) +
			", and so may replace pods once.")
	}
	return drafts
}

// noDifference returns the finding for a release in which no object differs. It is a pass only if the release matches
// state and the real chart was rendered, rather than Helm's stored copy.
func noDifference(release *evidence.Release) *finding.Draft {
	switch {
	case release.InState == nil || !releasediff.Matches(release, release.Newest()):
		return finding.NotChecked.New(
			"the release differs from what Terraform asks for, but no difference in its objects was found")
	case release.Render.WhyNotRendered != "" || release.Render.Origin == evidence.FromRecord:
		d := finding.NotChecked.New("%s", cmp.Or(release.Render.WhyNotRendered, "the chart is not in git, and --pull-charts is false"))
		if reusedDefaults(release) {
			d.WithNotes("With reuse_values, Helm keeps the defaults of the chart that was first installed. " +
				"rollcall needs the chart's source to tell whether this version has different defaults.")
		}
		return d
	}
	return finding.RendersTheSame.New("%s renders to what Helm stored", chartName(release.Render))
}

// differs returns the finding for an object that renders differently because the chart or its values changed.
func differs(terraform evidence.Terraform, release *evidence.Release, ref evidence.Ref) *finding.Draft {
	render := release.Render
	effect := "change"
	if render.Before[ref] == nil {
		effect = "create"
	} else if render.After[ref] == nil {
		effect = "delete"
	}
	if inputsDiffer(release) {
		return finding.RenderDiffers.New("What Terraform asks for would %s %s", effect, ref).
			WithNotes(tolerations.NoEffectNotes(release.Cluster, render.After.Body(ref), render.Before.Body(ref))...)
	}
	d := finding.ChartChanged.New("The chart %s would %s %s, but Helm has an older copy", chartName(render), effect, ref)
	nulls := releasediff.DroppedNulls(release)
	if len(nulls) > 0 && !render.Edited {
		d = finding.RenderDiffers.New("The null at %s would %s %s, but Helm dropped it and kept the earlier value",
			prose.List(nulls), effect, ref)
	}
	return d.WithRemedy(deployChart(terraform, release)...)
}

// reusedDefaults reports whether reuse_values made the newest revision take the chart's defaults from an earlier
// revision.
func reusedDefaults(release *evidence.Release) bool {
	return release.InState.Reuses() && !release.Newest().Install
}

// inputsDiffer reports whether the render used other values than Helm's newest revision, or another version of a
// published chart.
func inputsDiffer(release *evidence.Release) bool {
	newest := release.Newest()
	otherChart := release.Render.Origin == evidence.FromRepository && !releasediff.ChartMatches(release, newest)
	return otherChart || len(releasediff.ValueChanges(release, newest)) > 0
}

// dependsOnCluster returns the finding for an object that renders differently only because the cluster has changed.
func dependsOnCluster(render evidence.Render, ref evidence.Ref) *finding.Draft {
	if render.LookupProblem != nil {
		return finding.FromProblem(render.LookupProblem)
	}
	return finding.RenderDependsOnCluster.New(
		"%s would render differently now, because of the chart's lookup calls or a change in the cluster", ref).
		WithRemedy("No change in git is waiting to be deployed. The release's next upgrade will make this change.")
}

// deployChart returns the remedy for a chart whose content changed while its version did not.
func deployChart(terraform evidence.Terraform, release *evidence.Release) []string {
	var fix string
	switch {
	case release.InState.Reuses():
		fix = remedy.StopReusing(release)
	case release.Render.Origin == evidence.FromRepository:
		fix = remedy.Upgrade(release, "This version was published again with other content. "+
			"Publish the change under a new version, and set that on "+release.InState.Address+".")
	default:
		fix = remedy.Upgrade(release, "Terraform does not notice changes to a chart's files. "+
			"Raise the version in Chart.yaml, and in the resource's version if it has one, and apply.")
	}
	return []string{fix, "Or replace the release. " + remedy.ReplaceRelease(terraform, release)}
}

func chartName(render evidence.Render) string {
	if render.Commit != "" {
		return render.Where + " at " + evidence.Short(render.Commit)
	}
	return render.Where
}
