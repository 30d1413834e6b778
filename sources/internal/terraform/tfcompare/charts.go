package tfcompare

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// LocalChart returns the directory of the chart that a release in state has at a commit, and the files that
// hold it, which include the commit's remote modules. The directory is empty if the chart is not a path.
func (r *Result) LocalChart(ctx context.Context, commit string, stored *evidence.ReleaseInState) (*tfeval.WorkingTree, string) {
	if r.ledgers[stored] == nil {
		return nil, ""
	}
	version, err := r.comparison.At(ctx, commit)
	if err != nil {
		return nil, ""
	}
	if resource := version.instance(r.ledgers[stored].subject); resource != nil {
		return version.Files, resource.LocalChart
	}
	return nil, ""
}

// ChangesConfiguration reports whether a later commit is known to change a file that the root uses.
func (r *Result) ChangesConfiguration(later string) bool {
	return slices.ContainsFunc(r.comparison.laterVersions, func(v *Version) bool { return v.Commit == later })
}

// ModuleChart is a release's chart in another version of the module that holds it.
type ModuleChart struct {
	Files  *tfeval.WorkingTree
	Dir    string
	Module evidence.ModuleVersion
}

// chartModule returns the innermost call that leads to a release and whose version is not pinned. It is nil
// if there is none, or if the chart is not in a remote module.
func (r *Result) chartModule(ctx context.Context, commit string, stored *evidence.ReleaseInState) *tfeval.RemoteCall {
	// The versions that were chosen count as pinned, so the calls are taken from before that choice.
	version, err := r.comparison.unchosen.At(ctx, commit)
	if err != nil || r.ledgers[stored] == nil {
		return nil
	}
	resource := version.instance(r.ledgers[stored].subject)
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

// HasUnpinnedChart reports whether there is such a call.
func (r *Result) HasUnpinnedChart(ctx context.Context, stored *evidence.ReleaseInState) bool {
	return r.chartModule(ctx, r.comparison.Commit, stored) != nil
}

// ChangesChartModule reports whether the commit gives that call another source or range.
func (r *Result) ChangesChartModule(ctx context.Context, stored *evidence.ReleaseInState) bool {
	call, before := r.chartModule(ctx, r.comparison.Commit, stored), r.comparison.before
	return call != nil && before != nil && before.call(call.CallKey) == nil
}

// OtherCharts yields a release's chart in each other version of its module that init may have taken, and
// that state agrees with, newest first. State does not show a chart's files, so only Helm's copy can tell them apart.
func (r *Result) OtherCharts(ctx context.Context, commit string, stored *evidence.ReleaseInState) iter.Seq[ModuleChart] {
	return func(yield func(ModuleChart) bool) {
		c, call := r.comparison, r.chartModule(ctx, commit, stored)
		if call == nil {
			return
		}
		s := r.ledgers[stored].subject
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
