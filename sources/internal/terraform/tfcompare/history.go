package tfcompare

import (
	"context"
	"path"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

// step is a commit that changed the configuration, and the version that it replaced.
type step struct {
	commit  string
	changed []string
	before  *Version
}

// walk says how far to go back beyond the baseline. Up to there, every commit is fetched and visited.
//
// What lies beyond can show that state is out of date, but never that it is not. So reaching a bound proves nothing.
type walk struct {
	commits, versions int
	// fetch allows commits that are not at hand.
	fetch bool
	// matters picks the commits to stop at, by the files that they changed.
	matters func(changed []string) bool
}

// recentHistory is for what most verifications of a root would pay for, if it went further.
func (c *comparison) recentHistory() walk {
	return walk{commits: 200, versions: 20, fetch: true, matters: c.ours.uses}
}

// searchableHistory goes further if nothing else can tell a failure from an unknown.
func (c *comparison) searchableHistory() walk {
	w := c.recentHistory()
	if !c.Proven && !c.NextApply {
		w.commits, w.versions = 2000, 100
	}
	return w
}

// earlier calls visit with each step of first-parent history that ends at a commit, newest first,
// until it returns false. A version that cannot be evaluated is passed over.
func (c *comparison) earlier(ctx context.Context, commit string, w walk, visit func(step) bool) error {
	return c.earlierWith(ctx, c.Evaluator, commit, w, visit)
}

func (c *comparison) earlierWith(ctx context.Context, e *Evaluator, commit string, w walk, visit func(step) bool) error {
	// A commit that was merged from a side branch may not lead to the baseline at all.
	for toBaseline := c.Baseline.Distance + len(c.Later); ; toBaseline-- {
		if commit == c.Baseline.Commit {
			toBaseline = 0
		}
		isBeyond := toBaseline <= 0
		if isBeyond && (w.commits <= 0 || w.versions <= 0) {
			return ctx.Err()
		}
		parent, err := e.History.Parent(ctx, commit, w.fetch || !isBeyond)
		if err != nil || parent == "" {
			return err
		}
		changed, err := e.History.Changed(parent, commit)
		if err != nil {
			return err
		}
		matters := w.matters(changed)
		if isBeyond {
			if w.commits--; matters {
				w.versions--
			}
		}
		if matters {
			if before, err := e.At(ctx, parent); err == nil && !visit(step{commit, changed, before}) {
				return nil
			}
		}
		commit = parent
	}
}

// later returns the versions that some later commits declare, in the same order.
func (e *Evaluator) later(ctx context.Context, from *Version, commits []string) ([]*Version, error) {
	var versions []*Version
	newest := from
	for _, commit := range commits {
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
	return tfconfig.IsSource(file) || IsVarFile(file) || path.Ext(file) == ".hcl"
}
