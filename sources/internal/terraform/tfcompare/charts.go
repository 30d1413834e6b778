package tfcompare

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// LocalChart returns a commit's files, including its remote modules, and the directory among them that holds a
// release's chart. The directory is empty if the release does not name its chart by a path.
func (r *Result) LocalChart(ctx context.Context, commit string, release *evidence.ReleaseInState) (*tfeval.WorkingTree, string) {
	if r.clearanceBuilders[release] == nil {
		return nil, ""
	}
	version, err := r.comparison.At(ctx, commit)
	if err != nil {
		return nil, ""
	}
	if resource := version.instance(r.clearanceBuilders[release].subject); resource != nil {
		return version.Files, resource.LocalChart
	}
	return nil, ""
}

// ChangesConfiguration reports whether a later commit is known to change a file that the root uses.
func (r *Result) ChangesConfiguration(later string) bool {
	return slices.ContainsFunc(r.comparison.laterVersions, func(v *Version) bool { return v.Commit == later })
}

// ModuleChart is a release's chart as it is in another version of the module that contains it.
type ModuleChart struct {
	Files  *tfeval.WorkingTree
	Dir    string
	Module evidence.ModuleVersion
}

// chartModule returns the innermost unpinned module call that leads to a release. It returns nil if there is no such
// call, or if the release's chart is not in a remote module.
func (r *Result) chartModule(ctx context.Context, commit string, release *evidence.ReleaseInState) *tfeval.RemoteCall {
	// Once a version has been chosen for a call, the call counts as pinned. So use the evaluator from before that
	// choice.
	version, err := r.comparison.originalEvaluator.At(ctx, commit)
	if err != nil || r.clearanceBuilders[release] == nil {
		return nil
	}
	resource := version.instance(r.clearanceBuilders[release].subject)
	if resource == nil || !tfeval.Downloaded(resource.LocalChart) {
		return nil
	}
	for _, call := range slices.Backward(version.Remote) {
		if !call.Pinned && (call.Address == "" || within(tfeval.WithoutKeys(resource.Address), call.Address)) {
			return &call
		}
	}
	return nil
}

// HasUnpinnedChart reports whether a release's chart is in a remote module whose version is a range or a branch.
func (r *Result) HasUnpinnedChart(ctx context.Context, release *evidence.ReleaseInState) bool {
	return r.chartModule(ctx, r.comparison.Commit, release) != nil
}

// ChangesChartModule reports whether the commit changes the source or the version range of the unpinned module call
// that supplies a release's chart.
func (r *Result) ChangesChartModule(ctx context.Context, release *evidence.ReleaseInState) bool {
	call, before := r.chartModule(ctx, r.comparison.Commit, release), r.comparison.before
	return call != nil && before != nil && before.call(call.CallKey) == nil
}

// OtherCharts yields a release's chart from each other module version that `terraform init` may have installed and that
// state agrees with, newest first. State does not record a chart's files, so only the copy of the chart in Helm can
// show which version was applied.
func (r *Result) OtherCharts(ctx context.Context, commit string, release *evidence.ReleaseInState) iter.Seq[ModuleChart] {
	return func(yield func(ModuleChart) bool) {
		c, call := r.comparison, r.chartModule(ctx, commit, release)
		if call == nil {
			return
		}
		s := r.clearanceBuilders[release].subject
		others, _ := c.Input.Modules.Alternatives(ctx, call.Source)
		for _, other := range others {
			selected := map[tfeval.CallKey]tfeval.Selection{}
			maps.Copy(selected, c.Input.Versions)
			selected[call.CallKey] = tfeval.Selection{Version: other, Certain: true}
			version, err := c.withVersions(selected).At(ctx, commit)
			if err != nil || version.instance(s) == nil || len(version.againstState(s).certain()) > 0 {
				continue
			}
			module := evidence.ModuleVersion{Call: call.Address, Applied: other, Newest: call.Version, Commits: !call.Range}
			if !yield(ModuleChart{Files: version.Files, Dir: version.instance(s).LocalChart, Module: module}) {
				return
			}
		}
	}
}
