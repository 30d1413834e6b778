package declared

import (
	"context"
	"path"
	"slices"

	"github.com/rollcall/rollcall/sources/internal/tfconfig"
)

// These bound the search of history, which a root with inputs that we were not told of makes on
// every run.
const (
	maxCommits  = 200
	maxVersions = 20
)

// step is a commit that changed the configuration, and the version that it replaced.
type step struct {
	commit  string
	changed []string
	before  *Version
}

// walk says how far back to go.
type walk struct {
	versions int
	// fetch allows commits that are not at hand.
	fetch bool
	// matters picks the commits to stop at, by the files that they changed.
	matters func(changed []string) bool
}

// earlier calls visit with each step of first-parent history that ends at a commit, newest first,
// until it returns false. A version that cannot be evaluated is passed over.
func (e *Evaluator) earlier(ctx context.Context, commit string, w walk, visit func(step) bool) error {
	for range maxCommits {
		parent, err := e.History.Parent(ctx, commit, w.fetch)
		if err != nil || parent == "" || w.versions == 0 {
			return err
		}
		changed, err := e.History.Changed(parent, commit)
		if err != nil {
			return err
		}
		if w.matters(changed) {
			w.versions--
			if before, err := e.At(ctx, parent); err == nil && !visit(step{commit, changed, before}) {
				return nil
			}
		}
		commit = parent
	}
	return ctx.Err()
}

// later returns the versions that some later commits declare, in the same order. Of too many it
// keeps the nearest and the last, which are the likeliest to have been applied.
func (e *Evaluator) later(ctx context.Context, from *Version, commits []string) ([]*Version, error) {
	if surplus := len(commits) - maxCommits; surplus > 0 {
		commits = slices.Delete(slices.Clone(commits), maxCommits/2, maxCommits/2+surplus)
	}
	var versions []*Version
	newest := from
	for i, commit := range commits {
		if isTip := i == len(commits)-1; len(versions) >= maxVersions && !isTip {
			continue
		}
		changed, err := e.History.Changed(newest.Commit, commit)
		if err != nil {
			return nil, err
		}
		if !newest.uses(changed) {
			continue
		}
		if version, err := e.At(ctx, commit); err == nil {
			versions, newest = append(versions, version), version
		}
	}
	return versions, ctx.Err()
}

// isTerraformFile reports whether a file is one of those in which releases are added and removed.
func isTerraformFile(file string) bool {
	return tfconfig.IsSource(file) || isVarFile(file) || path.Ext(file) == ".hcl"
}
