package tfcompare

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// differenceOrigins is what git history says about a resource's differences from state.
type differenceOrigins struct {
	// cause is the commit that introduced the change which state lacks, or nil.
	cause *historyStep
	// earlier is a commit that state matches in full.
	earlier string
	// outdated lists the fields in which state has the value that an earlier commit configured.
	outdated []evidence.Field
}

// findCause searches history for the commit that introduced the change which state lacks, and for an earlier commit
// that state matches.
func (c *comparison) findCause(ctx context.Context, s subject, o outcome) (found differenceOrigins, err error) {
	unapplied, certain := o.unapplied(), o.certain()
	if len(unapplied) == 0 || c.evaluated == nil {
		return found, nil
	}
	w := c.searchableHistory()
	if len(certain) > 0 {
		w = c.recentHistory()
	}
	err = c.walkBack(ctx, o.version.Commit, w, func(at historyStep) bool {
		then := at.before.againstState(s)
		matches := len(then.unapplied()) == 0 && then.agreesOn(unapplied...)
		if matches {
			found.earlier = at.before.Commit
		}
		for _, d := range unapplied {
			if (matches || matchIsConclusive(d.Provenance)) && then.agreesOn(d) {
				found.outdated = append(found.outdated, fieldOf(d))
			}
		}
		stillDiffers := slices.ContainsFunc(certain, func(d desired.Difference) bool { return then.differsIn(fieldOf(d)) })
		introducedCertain := len(certain) > 0 && !stillDiffers
		introducedUncertain := len(certain) == 0 && len(found.outdated) > 0
		if matches || introducedCertain || introducedUncertain {
			found.cause = &at
		}
		return found.cause == nil
	})
	if len(certain) > 0 && ctx.Err() == nil {
		err = nil // the verdict does not depend on history
	}
	if found.cause != nil && o.version == c.evaluated && c.isProven(found.cause.commit) && !c.AllVarFiles {
		// That commit is known to have been applied. So if state does not have a variable's default, the apply must
		// have overridden the default with an input that rollcall was not given.
		var fromDefaults evidence.FieldSet
		for _, d := range unapplied {
			if usesDefault(d.Provenance) {
				fromDefaults.Add(fieldOf(d))
			}
		}
		found.outdated = slices.DeleteFunc(found.outdated, fromDefaults.Overlaps)
	}
	return found, err
}

// isProven reports whether a commit that changed the root is known to have been applied, because it is not newer than
// the last commit that is known to have been applied.
func (c *comparison) isProven(commit string) bool {
	return c.Baseline.IsKnown() && c.lastApplied != nil &&
		!slices.ContainsFunc(c.sinceApplied, func(e *edit) bool { return e.commit == commit })
}

func usesDefault(p value.Provenance) bool {
	return slices.ContainsFunc(p.Variables(), func(v value.Variable) bool { return v.Origin == value.Default })
}

// matchIsConclusive reports whether a value counts as outdated just because state matches an earlier commit in that one
// field, while other fields still differ. A value that comes from a variable's default does not, because environments
// often override a new default with the old one. Nor does a value that depends on another resource or on an unpinned
// module.
func matchIsConclusive(p value.Provenance) bool {
	return !usesDefault(p) && !p.State() && len(p.Unpinned()) == 0
}

// StalePlanError means that the plan was made in a checkout of an earlier commit.
type StalePlanError struct {
	// Lacks is a commit whose change the plan does not have.
	Lacks string
}

func (e StalePlanError) Error() string { return "the plan lacks " + evidence.Short(e.Lacks) }

// checkPlan returns a StalePlanError if the plan agrees with state, although state provably has an old version of a
// value that depends on no variable. This is the only way to notice a stale checkout: a plan does not record its
// commit, and a recent plan may have been made from an old one.
func (c *comparison) checkPlan(ctx context.Context, s subject, planned outcome) error {
	if c.Plan == nil || c.evaluated == nil || s.inState != nil && s.inState.Refreshed() || len(planned.unapplied()) > 0 {
		return nil
	}
	own := c.bestMatch(s, c.evaluated.againstState(s))
	own = own.withDifferences(slices.DeleteFunc(own.certain(), func(d desired.Difference) bool {
		return len(d.Provenance.Variables()) > 0 || planned.leavesOut(fieldOf(d))
	}))
	found, err := c.findCause(ctx, s, own)
	if err == nil && found.cause != nil && len(found.outdated) > 0 {
		return StalePlanError{Lacks: found.cause.commit}
	}
	return err
}
