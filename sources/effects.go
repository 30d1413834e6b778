package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/predict"
)

// maxUnusedValueSearches limits how many releases are searched for changed values that the chart does not use. That
// search takes many renders, and can lead only to a warning.
const maxUnusedValueSearches = 10

// effects is the result of working out what the commit does to each release's objects.
type effects struct {
	// comparison is the comparison that the effects were worked out from.
	comparison *comparison
	reach      evidence.Reach
	changed    []changedRelease
}

// changedRelease is a release that the commit changed.
type changedRelease struct {
	configured *evidence.ConfiguredResource
	// files lists what the commit changed in its local chart.
	files []string
	// revision is the number of Helm's newest revision when effect was worked out, or 0 if the release was not
	// installed.
	revision int
	effect   *evidence.Effect
	// writeOnly marks the values that may have come from set_wo.
	writeOnly map[string]any
}

// readEffects works out the effect of the commit on each release that it changed. It keeps an effect from previous
// unless the comparison has changed or the release has a new revision.
func readEffects(ctx context.Context, r *rendering, all releases, previous effects) effects {
	found := previous
	if previous.comparison != r.comparison {
		found = effects{comparison: r.comparison}
		found.reach, found.changed = r.findChangedReleases(ctx, all)
	}
	found.changed = slices.Clone(found.changed)
	var tasks []func()
	for i := range found.changed {
		change := &found.changed[i]
		rel, revision := all.installed(change.configured.InState)
		if change.effect != nil && change.revision == revision {
			continue
		}
		tasks = append(tasks, func() {
			var renderer *predict.Release
			if rel != nil {
				renderer = r.rendererOf(ctx, *rel, rel.evidence(rel.cluster))
			}
			options := predict.EffectOptions{
				EditedFiles: change.files, Landed: r.branch.Landed, FindUnusedValues: i < maxUnusedValueSearches,
			}
			change.revision, change.effect = revision, predict.Effect(r.mergedChange(ctx, change.configured, rel), renderer, options)
			if rel != nil {
				change.effect.History = readRevisionsSince(ctx, *rel, r.branch.Landed)
			}
			if rel != nil && rel.inState.WriteOnly {
				change.writeOnly = markValuesNotInState(rel.records.Newest().Values, rel.inState.Values)
			}
		})
	}
	parallel.Do(tasks...)
	return found
}

// mergedChange returns what the commit changed in a release, with access to the charts before and after it. rel is
// nil unless the release is installed.
func (r *rendering) mergedChange(ctx context.Context, configured *evidence.ConfiguredResource, rel *release) predict.MergedChange {
	find := func(commit string, arguments *evidence.ReleaseInState) (localChart, error) {
		return r.chartAt(ctx, commit, configured.InState, arguments, nil)
	}
	dependencies := func(*evidence.ReleaseInState) helmchart.Dependencies { return r.dependenciesOf(rel) }
	return predict.MergedChange{Configured: configured, Charts: commitCharts{
		ctx: ctx, branch: &r.branch, loads: &r.charts, puller: r.puller, logins: []*evidence.ReleaseInState{configured.InState},
		before: commitSide{commit: r.comparison.baseline, find: find, dependencies: dependencies},
		after:  commitSide{commit: r.branch.ancestry.Landing, find: find, dependencies: dependencies},
	}}
}

// markValuesNotInState marks the values that Helm has and state lacks.
func markValuesNotInState(helm, state map[string]any) map[string]any {
	marks := map[string]any{}
	for name, value := range helm {
		if inner, isMap := value.(map[string]any); isMap {
			marks[name] = markValuesNotInState(inner, nested.Map(state, name))
		} else if _, known := state[name]; !known {
			marks[name] = true
		}
	}
	return marks
}

// installed finds a release from state among those that were read, and returns it with the number of its newest
// revision. It returns nil if the release is not installed.
func (all releases) installed(inState *evidence.ReleaseInState) (*release, int) {
	for i, r := range all {
		if inState != nil && r.inState == inState && r.records.Installed() {
			return &all[i], r.records.Newest().Number
		}
	}
	return nil, 0
}

// findChangedReleases lists the releases that the commit changed, and says whether it changed the Terraform root at
// all. Releases that it added or removed come last.
func (r *rendering) findChangedReleases(ctx context.Context, all releases) (evidence.Reach, []changedRelease) {
	if !r.comparison.Compared() || r.comparison.baseline == "" {
		return evidence.ReachUnknown, nil
	}
	var edited, addedOrRemoved []changedRelease
	for _, configured := range r.comparison.Releases {
		change := changedRelease{configured: configured}
		rel, _ := all.installed(configured.InState)
		merged := r.mergedChange(ctx, configured, rel)
		if merged.AddsOrRemovesRelease() {
			addedOrRemoved = append(addedOrRemoved, change)
			continue
		}
		change.files = merged.EditedFiles()
		if configured.Touched() || len(change.files) > 0 {
			edited = append(edited, change)
		}
	}
	found := slices.Concat(edited, addedOrRemoved)
	if len(found) > 0 || slices.ContainsFunc(r.comparison.Resources, (*evidence.ConfiguredResource).Touched) {
		return evidence.ReachesRoot, found
	}
	return r.reachOf(ctx), nil
}

// reachOf says whether a commit in which no release was seen to change affects the Terraform root at all. If watched
// files did change, seeing no changed release means something only if the configuration can be evaluated both before
// and after the commit.
func (r *rendering) reachOf(ctx context.Context) evidence.Reach {
	b := &r.branch
	same, err := b.haveSameWatchedFiles(ctx, r.comparison.baseline, b.ancestry.Landing, b.ancestry.Landing)
	switch {
	case err != nil:
		return evidence.ReachUnknown
	case same:
		return evidence.ReachesNothing
	}
	evaluator := b.evaluator(b.Tip, r.comparison.state.instances)
	for _, commit := range []string{r.comparison.baseline, b.ancestry.Landing} {
		if _, err := evaluator.At(ctx, commit); err != nil {
			return evidence.ReachUnknown
		}
	}
	return evidence.ReachesRoot
}

// addTo returns the configuration with the effects added. It copies the changed releases, because several snapshots
// share the originals.
func (e effects) addTo(c evidence.Configuration) evidence.Configuration {
	c.Reach, c.Releases = e.reach, slices.Clone(c.Releases)
	for _, change := range e.changed {
		at := slices.Index(c.Releases, change.configured)
		if at >= 0 {
			copied := *change.configured
			copied.Effect = change.effect
			sides := []evidence.Objects{change.effect.Before, change.effect.After}
			copied.Inputs.Rendered = slices.Concat(copied.Inputs.Rendered, sides, change.effect.Repeats)
			copied.Inputs.Sensitive = secrecy.MergeMarks(copied.Inputs.Sensitive, change.writeOnly)
			c.Releases[at] = &copied
		}
	}
	return c
}
