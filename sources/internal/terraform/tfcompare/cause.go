package tfcompare

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// origins is what history says of a release's differences from state.
type origins struct {
	// cause is the commit that asked for what state lacks, or nil.
	cause *step
	// earlier is a commit that state matches in full.
	earlier string
	// outdated holds the fields in which state has what an earlier commit asked for.
	outdated []evidence.Field
}

// findCause looks back for the commit that asked for what state lacks, and for one that state matches.
func (c *comparison) findCause(ctx context.Context, s subject, o outcome) (found origins, err error) {
	unapplied, certain := o.unapplied(), o.certain()
	if len(unapplied) == 0 || c.ours == nil {
		return found, nil
	}
	w := c.searchableHistory()
	if len(certain) > 0 {
		w = c.recentHistory()
	}
	err = c.earlier(ctx, o.version.Commit, w, func(at step) bool {
		then := at.before.againstState(s)
		matches := len(then.unapplied()) == 0 && then.settles(unapplied)
		if matches {
			found.earlier = at.before.Commit
		}
		for _, d := range unapplied {
			if (matches || standsAlone(d.Provenance)) && then.settles([]desired.Difference{d}) {
				found.outdated = append(found.outdated, fieldOf(d))
			}
		}
		stillDiffers := slices.ContainsFunc(certain, func(d desired.Difference) bool { return then.differsIn(fieldOf(d)) })
		if matches || len(certain) > 0 && !stillDiffers || len(certain) == 0 && len(found.outdated) > 0 {
			found.cause = &at
		}
		return found.cause == nil
	})
	if len(certain) > 0 && ctx.Err() == nil {
		err = nil // the verdict does not depend on history
	}
	if found.cause != nil && o.version == c.ours && c.isProven(found.cause.commit) && !c.AllVarFiles {
		// That commit was applied, so a default that state lacks was replaced by an input that we do not have.
		found.outdated = slices.DeleteFunc(found.outdated, func(field evidence.Field) bool {
			return slices.ContainsFunc(unapplied, func(d desired.Difference) bool { return usesDefault(d.Provenance) && fieldOf(d).Overlaps(field) })
		})
	}
	return found, err
}

// isProven reports whether a commit that has changed the root is the baseline, or comes before it.
func (c *comparison) isProven(commit string) bool {
	return c.Baseline.IsKnown() && c.lastApplied != nil && !slices.ContainsFunc(c.sinceApplied, func(e *edit) bool { return e.commit == commit })
}

func usesDefault(p value.Provenance) bool {
	return slices.ContainsFunc(p.Variables(), func(v value.Variable) bool { return v.Origin == value.Default })
}

// standsAlone reports whether a field that matches an earlier commit is outdated even though others
// were overridden. That is not so for a default: environments often keep the value that it once had.
func standsAlone(p value.Provenance) bool {
	return !usesDefault(p) && !p.State() && len(p.Unpinned()) == 0
}

// StalePlanError is a plan that was made in a checkout of an earlier commit.
type StalePlanError struct {
	// Lacks is a commit whose change the plan does not have.
	Lacks string
}

func (e StalePlanError) Error() string { return "the plan lacks " + evidence.Short(e.Lacks) }

// checkPlan refuses a plan that agrees with a state in which a literal is provably out of date. A plan
// does not record its commit, and its time does not show a stale checkout.
func (c *comparison) checkPlan(ctx context.Context, s subject, planned outcome) error {
	if c.Plan == nil || c.ours == nil || s.held != nil && s.held.Refreshed() || len(planned.unapplied()) > 0 {
		return nil
	}
	own := c.bestMatch(s, c.ours.againstState(s))
	own.Differences = slices.DeleteFunc(own.certain(), func(d desired.Difference) bool {
		return len(d.Provenance.Variables()) > 0 || planned.leavesOut(fieldOf(d))
	})
	found, err := c.findCause(ctx, s, own)
	if err == nil && found.cause != nil && len(found.outdated) > 0 {
		return StalePlanError{Lacks: found.cause.commit}
	}
	return err
}
