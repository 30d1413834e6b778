package tfcompare

import (
	"context"
	"path"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

// historyStep is a commit that changed the configuration, with the files that it changed and the version before it.
type historyStep struct {
	commit  string
	changed []string
	before  *Version
}

// historyWalk says how far to go back in history beyond the baseline. The commits since the baseline are always fetched
// and visited.
//
// An older commit can show that state is out of date, but never that state is current. So reaching a limit proves
// nothing.
type historyWalk struct {
	// commits limits the number of commits to read, and versions the number of them to evaluate.
	commits, versions int
	// fetch allows fetching the commits that the local clone lacks.
	fetch bool
	// matters reports whether a commit should be visited, given the files that it changed.
	matters func(changed []string) bool
}

// recentHistory returns the usual walk. Its limits are low because most verifications of a root may run it.
func (c *comparison) recentHistory() historyWalk {
	return historyWalk{commits: 200, versions: 20, fetch: true, matters: c.evaluated.uses}
}

// searchableHistory returns a much longer walk if history is the only evidence that can tell a failure from an unknown.
// Otherwise it returns recentHistory.
func (c *comparison) searchableHistory() historyWalk {
	w := c.recentHistory()
	if !c.Proven && !c.NextApply {
		w.commits, w.versions = 2000, 100
	}
	return w
}

// walkBack follows first parents back from a commit and calls visit for each commit that matters, until visit returns
// false. It skips a commit if the version before it cannot be evaluated.
func (c *comparison) walkBack(ctx context.Context, commit string, w historyWalk, visit func(historyStep) bool) error {
	return c.walkBackWith(ctx, c.Evaluator, commit, w, visit)
}

// walkBackWith is like walkBack, but evaluates the commits with the given evaluator.
func (c *comparison) walkBackWith(ctx context.Context, e *Evaluator, commit string, w historyWalk, visit func(historyStep) bool) error {
	// Count down the distance to the baseline, because a commit that was merged from a side branch may never reach it.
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
			w.commits--
			if matters {
				w.versions--
			}
		}
		if matters {
			if before, err := e.At(ctx, parent); err == nil && !visit(historyStep{commit, changed, before}) {
				return nil
			}
		}
		commit = parent
	}
}

// versionsAfter evaluates those of the given later commits that change the configuration, and returns them in order.
func (e *Evaluator) versionsAfter(ctx context.Context, from *Version, commits []string) ([]*Version, error) {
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

// isTerraformFile reports whether a file holds Terraform code, variables or Terragrunt code. These are the files in
// which releases are added and removed.
func isTerraformFile(file string) bool {
	return tfconfig.IsSource(file) || IsVarFile(file) || path.Ext(file) == ".hcl"
}
