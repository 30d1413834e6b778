package declared

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/tfeval"
)

// LocalChart returns the directory of the chart that a release in state has at a commit, and the files that
// hold it, which include the commit's remote modules. The directory is empty if the chart is not a path.
func (r *Result) LocalChart(ctx context.Context, commit string, stored *evidence.Intent) (*tfeval.WorkingTree, string) {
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
