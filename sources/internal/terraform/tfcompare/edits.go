package tfcompare

import (
	"context"
	"errors"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// edit is a recent commit that changed the configuration, with the versions before and after it.
type edit struct {
	historyStep
	evidence.Edit
	after *Version
}

// editsWithin returns the commits within the walk's limits that changed a file which the root uses, newest first.
func (c *comparison) editsWithin(ctx context.Context, w historyWalk) ([]*edit, error) {
	edits, after := []*edit{}, c.landed
	w.matters = func(changed []string) bool { return after.uses(changed) }
	err := c.walkBack(ctx, c.Landing, w, func(at historyStep) bool {
		edits = append(edits, &edit{
			historyStep: at, Edit: evidence.Edit{Commit: at.commit, Time: c.History.Time(at.commit)}, after: after,
		})
		after = at.before
		return true
	})
	return edits, err
}

// readBaseline evaluates the baseline and each version of the configuration since then, and sets the fields of the
// comparison that describe the change.
func (c *comparison) readBaseline(ctx context.Context) (err error) {
	c.lastApplied, c.before = newVersion("", &tfeval.Result{}, nil), nil
	c.sinceBaseline, c.sinceApplied, c.edits = nil, nil, nil
	if c.Baseline.Commit == "" {
		return nil
	}
	c.landed, _ = c.At(ctx, c.Landing)
	if c.landed == nil {
		c.lastApplied = nil
		return ctx.Err()
	}
	if c.sinceBaseline, err = c.editsWithin(ctx, historyWalk{}); err != nil {
		return err
	}
	c.before, c.changed, err = c.versionBefore(ctx, c.Baseline.Commit)
	if err != nil && !errors.Is(err, tfeval.ErrNoConfiguration) {
		c.lastApplied = nil
	} else if c.before != nil {
		c.lastApplied = c.before
	}
	c.sinceApplied, c.changedSinceApplied = c.sinceBaseline, c.changed
	if c.Baseline.Applied == "" {
		return ctx.Err()
	}
	c.lastApplied, c.changedSinceApplied, _ = c.versionBefore(ctx, c.Baseline.Applied)
	c.sinceApplied = nil
	for commit := c.Landing; commit != c.Baseline.Applied && commit != ""; {
		if next := len(c.sinceApplied); next < len(c.sinceBaseline) && c.sinceBaseline[next].commit == commit {
			c.sinceApplied = c.sinceBaseline[:next+1]
		}
		if commit, err = c.History.Parent(ctx, commit, true); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// versionBefore returns the version at an earlier commit, and the files that have changed since that commit. If the
// root uses none of those files, it returns c.landed without evaluating anything.
func (c *comparison) versionBefore(ctx context.Context, commit string) (*Version, []string, error) {
	changed, err := c.History.Changed(commit, c.Landing)
	if err != nil {
		return nil, nil, err
	} else if !c.landed.uses(changed) {
		return c.landed, changed, nil
	}
	version, err := c.At(ctx, commit)
	return version, changed, err
}

// localHistory is a walk that fetches nothing. Its limits are low because most verifications run it.
var localHistory = historyWalk{commits: 200, versions: 10}

// recentEdits returns the edits since the baseline, followed by a few older ones that are available without a fetch.
func (c *comparison) recentEdits(ctx context.Context) (_ []*edit, err error) {
	if c.edits == nil && c.landed != nil {
		c.edits, err = c.editsWithin(ctx, localHistory)
	}
	return c.edits, err
}

// dateMismatches sets, on each mismatch of a Kubernetes object, the last commit that edited the field.
func (c *comparison) dateMismatches(ctx context.Context, s subject, d *evidence.ConfiguredResource) error {
	if s.isRelease() || len(d.Mismatches) == 0 {
		return nil
	}
	edits, err := c.recentEdits(ctx)
	for _, e := range slices.Backward(edits) {
		change := e.after.against(e.before, s)
		for i := range d.Mismatches {
			if change.touches(d.Mismatches[i].Field) {
				d.Mismatches[i].LastEdit = e.Edit
			}
		}
	}
	return err
}

// removedValues lists the values that a release with reuse_values once set and does not set any more. Helm keeps such
// values on every upgrade.
func (c *comparison) removedValues(ctx context.Context, s subject, best outcome) (removed []evidence.Mismatch, err error) {
	if s.release == nil || !s.release.Reuses() || c.evaluated == nil {
		return nil, nil
	}
	w := historyWalk{matters: c.evaluated.uses}
	if !c.Baseline.Proven {
		w = c.recentHistory()
	}
	now := best.version
	if now == c.configured {
		now = c.evaluated
	}
	var known evidence.FieldSet
	err = c.walkBack(ctx, c.Commit, w, func(at historyStep) bool {
		change := now.against(at.before, s)
		for _, d := range change.Differences {
			if d.WantAbsent && d.Argument == evidence.ValuesArgument && !known.Overlaps(fieldOf(d)) && !s.inState.HasPath(d.Path) {
				m := change.mismatch(d, s, &at)
				m.LastEdit.Commit = at.commit
				removed = append(removed, m)
				known.Add(m.Field)
			}
		}
		return at.before.instance(s) != nil
	})
	return removed, err
}

func (c *comparison) isSinceBaseline(commit string) bool {
	return slices.ContainsFunc(c.sinceBaseline, func(e *edit) bool { return e.commit == commit })
}
