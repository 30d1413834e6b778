package declared

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// maxRecentVersions is small because most verifications pay for it.
const maxRecentVersions = 10

// edit is a recent commit with the versions on either side of it.
type edit struct {
	step
	evidence.Edit
	after *Version
	// comparisons holds what it did to each release, by address.
	comparisons map[string]outcome
}

// recentEdits returns the commits at hand that changed a watched file, newest first. A change that
// cannot be compared with state stays in doubt until something shows an apply, whatever is merged after it.
func (c *comparison) recentEdits(ctx context.Context) ([]*edit, error) {
	if c.edits != nil || c.landed == nil {
		return c.edits, nil
	}
	c.edits = []*edit{}
	after := c.landed
	matters := func(changed []string) bool { return after.uses(changed) || slices.ContainsFunc(changed, c.Watches) }
	err := c.earlier(ctx, c.Landing, walk{versions: maxRecentVersions, matters: matters}, func(at step) bool {
		when := evidence.Edit{Commit: at.commit, Time: c.History.Time(at.commit)}
		c.edits = append(c.edits, &edit{step: at, Edit: when, after: after, comparisons: map[string]outcome{}})
		after = at.before
		return true
	})
	return c.edits, err
}

func lastEdit(edits []*edit, touches func(*edit) bool) evidence.Edit {
	if at := slices.IndexFunc(edits, touches); at >= 0 {
		return edits[at].Edit
	}
	return evidence.Edit{}
}

func (e *edit) touches(s subject, field evidence.Field) bool {
	if _, known := e.comparisons[s.address]; !known {
		e.comparisons[s.address] = e.after.against(e.before, s)
	}
	return e.comparisons[s.address].touches(field)
}

// dateDoubts finds the last edit to each part of a release that could not be confirmed.
func (c *comparison) dateDoubts(ctx context.Context, s subject, d *evidence.Declared) error {
	if len(d.Mismatches)+len(d.LeftOut) == 0 {
		return nil
	}
	edits, err := c.recentEdits(ctx)
	for i := range d.Mismatches {
		m := &d.Mismatches[i]
		m.LastEdit = lastEdit(edits, func(e *edit) bool { return e.touches(s, m.Field) || c.mayTouchUnseen(e, *m) })
	}
	for i := range d.LeftOut {
		each := &d.LeftOut[i]
		each.LastEdit = lastEdit(edits, func(e *edit) bool {
			// An error hides all that its expression would have read.
			return e.touches(s, each.Field) || each.Needs == evidence.NeedsFix && e.after.uses(e.changed)
		})
		if each.ByCommit {
			each.LastEdit = evidence.Edit{Commit: c.Landing, Time: c.History.Time(c.Landing)}
		}
	}
	return err
}

// mayTouchUnseen reports whether an edit may be to what the real inputs select and ours do not: a
// release that a variable turns on, or a file whose name has a variable in it.
func (c *comparison) mayTouchUnseen(e *edit, m evidence.Mismatch) bool {
	turnedOn := m.Whole() && m.WantAbsent
	picksFile := len(m.Variables) > 0 && slices.ContainsFunc(m.Files, func(file string) bool { return !isVarFile(file) })
	return m.Doubt == evidence.Untold && slices.ContainsFunc(e.changed, func(file string) bool {
		return c.Watches(file) && !isVarFile(file) && (turnedOn || picksFile && !e.after.Used.Has(file))
	})
}
