package predict

import (
	"errors"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// MergedChange is what a merged commit changed in the configuration of one release.
type MergedChange struct {
	Configured *evidence.ConfiguredResource
	Charts     Charts
}

// arguments returns the release's arguments on one side of the commit.
func (c MergedChange) arguments(side Side) *evidence.ReleaseInState {
	arguments := *c.Configured.InState
	for _, change := range c.Configured.Changes {
		value, _ := valueOn(side, change.Mismatch)
		setArgument(&arguments, change.Argument, value, change.Sensitive)
	}
	return &arguments
}

// Chart returns the release's chart on one side of the commit. It is nil if only Helm's copy is available.
func (c MergedChange) Chart(side Side) (*helmchart.Chart, error) {
	arguments := c.arguments(side)
	// The comparison with Helm's manifest reports a chart that cannot be found or pulled, so those errors are dropped here.
	local, _ := c.Charts.Local(side, arguments)
	if local.Dir == "" {
		pulled, _ := pull(c.Charts, arguments)
		return pulled, nil
	}
	loaded, err := local.Load()
	if helmchart.IsUnknownContent(err) {
		err = nil
	}
	return loaded, err
}

// EditedFiles lists what the commit changed in the release's local chart.
func (c MergedChange) EditedFiles() []string {
	if c.Configured.InState == nil {
		return nil
	}
	before, _ := c.Charts.Local(BeforeCommit, c.arguments(BeforeCommit))
	after, _ := c.Charts.Local(AfterCommit, c.arguments(AfterCommit))
	if before.Dir == "" || after.Dir == "" || before.ID == after.ID {
		return nil
	}
	oldChart, oldErr := before.Load()
	newChart, newErr := after.Load()
	if errors.Join(oldErr, newErr) != nil {
		return []string{tfeval.DisplayPath(after.Dir)}
	}
	return changedChartFiles(oldChart, newChart, after.Dir)
}

// AddsOrRemovesRelease reports whether the commit added or removed the whole release.
func (c MergedChange) AddsOrRemovesRelease() bool {
	return slices.ContainsFunc(c.Configured.Changes, func(change evidence.Change) bool { return change.IsWholeResource() })
}

func (c MergedChange) changesArgument(names ...string) bool {
	return slices.ContainsFunc(c.Configured.Changes, func(change evidence.Change) bool { return slices.Contains(names, change.Argument) })
}

// EffectOptions is what Effect needs to know besides the change and the release.
type EffectOptions struct {
	// EditedFiles is the result of MergedChange.EditedFiles.
	EditedFiles []string
	// Landed is when the commit reached the deployed branch.
	Landed time.Time
	// FindUnusedValues asks for the changed values that make no difference. That takes a few renders for each value.
	FindUnusedValues bool
}

// Effect works out what a merged commit does to the objects of a release. It renders the release on both sides of the
// commit. Where it cannot, it looks for the two Helm revisions between which the change was applied.
// release is nil if Helm has no record of it.
func Effect(change MergedChange, release *Release, options EffectOptions) *evidence.Effect {
	var effect evidence.Effect
	switch {
	case release == nil:
		effect.WhyNotRendered = "no Helm record of the release was read"
	case release.facts.InState.ValuesProblem != nil:
		effect.WhyNotRendered = "Terraform's values could not be read"
	case !change.AddsOrRemovesRelease() || options.FindUnusedValues:
		effect = release.renderEffect(change, options)
	}
	effect.Files = options.EditedFiles
	if release != nil && effect.After == nil {
		before, after := revisionsAround(release.facts, change.Configured.Changes, options.Landed)
		if after != nil {
			effect.Before, effect.After, effect.Revisions = before.Objects, after.Objects, [2]int{before.Number, after.Number}
			// A record that has no chart only leaves the versions out of the report.
			oldChart, _ := release.records.Chart(before)
			newChart, _ := release.records.Chart(after)
			effect.Chart = compareCharts(oldChart, newChart, before.Objects)
		}
	}
	return &effect
}

func (r *Release) renderEffect(change MergedChange, options EffectOptions) evidence.Effect {
	configured := change.Configured
	var before, after apply
	var valuesAreKnown bool
	before.values, after.values, valuesAreKnown = valuesOnBothSides(configured, r.base.Values)
	var newOutline *outline
	var err error
	if after.chart, err = change.Chart(AfterCommit); err == nil {
		newOutline, err = r.outlineOf(after)
	}
	if err != nil {
		return evidence.Effect{WhyNotRendered: "the chart cannot be loaded"}
	}
	if change.AddsOrRemovesRelease() {
		first := configured.Changes[0]
		if first.GotAbsent && first.InState && configured.Later == "" {
			return evidence.Effect{UnusedValues: r.unusedValues(newOutline, nil, newValues(after.values))}
		}
		return evidence.Effect{}
	}

	changesChart := len(options.EditedFiles) > 0 || change.changesArgument("chart", "repository", "version")
	before.chart = after.chart
	if changesChart {
		before.chart, err = change.Chart(BeforeCommit)
	}
	mayBeForSubchart := slices.ContainsFunc(configured.Changes, func(c evidence.Change) bool {
		return c.Argument == evidence.ValuesArgument && !newOutline.covers(c.Path)
	})
	var effect evidence.Effect
	switch {
	case !valuesAreKnown:
		effect.WhyNotRendered = "a changed value cannot be evaluated"
	case change.changesArgument("name", "namespace", "reset_values", "reuse_values"):
		effect.WhyNotRendered = "the commit also changes name, namespace, reset_values or reuse_values"
	case r.facts.InState.PostRender, change.changesArgument("postrender"):
		effect.WhyNotRendered = "the release has a post-renderer, which rollcall does not run"
	case err != nil:
		effect.WhyNotRendered = "the chart from before the commit cannot be loaded"
	case changesChart && (before.chart == nil || after.chart == nil):
		effect.WhyNotRendered = "the old or the new version of the chart was not pulled"
	case mayBeForSubchart || changesChart && (newOutline.lacksSubcharts() || !before.chart.IsComplete()):
		effect.WhyNotRendered = "the change may affect subcharts that were not pulled"
	default:
		effect = r.renderBothSides(before, after, configured.Changes)
	}

	// Helm's copy of the chart is the commit's chart only once the commit's other arguments have been applied.
	chartIsOutdated := after.chart == nil && slices.ContainsFunc(configured.Changes, func(c evidence.Change) bool {
		return c.Argument != evidence.ValuesArgument && !c.InState
	})
	edits := appliedEdits(configured)
	if len(edits) > 0 && !chartIsOutdated && options.FindUnusedValues {
		effect.UnusedValues = r.unusedValues(newOutline, before.values, edits)
	}
	return effect
}

func (r *Release) renderBothSides(before, after apply, changes []evidence.Change) evidence.Effect {
	oldObjects, oldErr := r.renderManifest(r.requestFor(before))
	made, newErr := r.rendersOf(after).objects()
	if errors.Join(oldErr, newErr) != nil {
		// The error may quote a secret, and the comparison with Helm's manifest already reports a chart that is broken.
		return evidence.Effect{WhyNotRendered: "the chart fails to render before or after the commit"}
	}
	effect := evidence.Effect{
		Renders: beforeAndAfter(oldObjects, made.manifest, r.rendersOf(after)), BeforeValues: before.values, AfterValues: after.values,
		Chart: compareCharts(decoded(before.chart), decoded(after.chart), oldObjects),
	}
	withOldSecrets, changesSecrets := after, false
	withOldSecrets.values = nested.Clone(after.values)
	for _, change := range changes {
		if change.Sensitive && change.Argument == evidence.ValuesArgument {
			// valuesOnBothSides has already checked that the path fits the values.
			setValue(withOldSecrets.values, BeforeCommit, change.Mismatch)
			changesSecrets = true
		}
	}
	if changesSecrets {
		effect.OtherSecrets, _ = r.renderManifest(r.requestFor(withOldSecrets)) // without it, a report shows no value
	}
	return effect
}

// valuesOnBothSides returns state's values as they are before the commit, and after it. known is false if some
// change could not be evaluated, and so had to be left as state has it.
func valuesOnBothSides(configured *evidence.ConfiguredResource, inState map[string]any) (before, after map[string]any, known bool) {
	before, after = nested.Clone(inState), nested.Clone(inState)
	known = len(configured.UnevaluatedChanges()) == 0
	for _, change := range configured.Changes {
		if change.Argument != evidence.ValuesArgument {
			continue
		}
		oldFits, newFits := change.Path.Fits(before, change.GotAbsent), change.Path.Fits(after, change.WantAbsent)
		if !oldFits || !newFits || isPartlyUnknown(configured, change.Mismatch) {
			known = false
			continue
		}
		setValue(before, BeforeCommit, change.Mismatch)
		setValue(after, AfterCommit, change.Mismatch)
	}
	return before, after, known
}

// appliedEdits returns the values that the commit set, and that state has.
func appliedEdits(configured *evidence.ConfiguredResource) []valueEdit {
	var edits []valueEdit
	for _, c := range configured.Changes {
		if c.Argument == evidence.ValuesArgument && c.InState && !c.WantAbsent && !isPartlyUnknown(configured, c.Mismatch) {
			edits = append(edits, valueEdit{path: c.Path, from: c.Got, to: c.Want, added: c.GotAbsent})
		}
	}
	return edits
}
