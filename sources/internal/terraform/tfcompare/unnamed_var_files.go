package tfcompare

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// The apply may be given a var file that we are not. A commit that edits it would then seem to change nothing.
// If state has the file's new values, or none of its old ones, that edit is no longer waiting for an apply,
// whether or not the file is this environment's. Otherwise nothing can be said.

// changedVarFiles lists the var files that nobody named, and whose change since the baseline may be unapplied.
func (c *comparison) changedVarFiles(ctx context.Context) ([]evidence.Unevaluated, error) {
	if c.Plan != nil || c.NextApply {
		return nil, nil
	}
	var all []evidence.Unevaluated
	for _, file := range c.unnamedVarFiles(c.ours, c.changedSinceApplied) {
		w := walk{}
		if !c.Baseline.IsKnown() {
			w = c.recentHistory()
		}
		w.matters = func(changed []string) bool { return slices.Contains(changed, file) }
		var earlier []*Version
		if err := c.earlier(ctx, c.Landing, w, func(at step) bool {
			earlier = append(earlier, at.before)
			return true
		}); err != nil {
			return nil, err
		}
		if c.mayBeUnapplied(ctx, c.Request, file, c.ours, earlier) {
			all = append(all, evidence.Unevaluated{
				Address: c.fromRoot(file), Reasons: []string{"nothing says whether Terraform is given this var file"},
				Needs: evidence.NeedsVarFile, Location: &evidence.Block{File: file, Line: 1}, Changed: true,
			})
		}
	}
	return all, nil
}

// unnamedVarFiles picks, of some files that have changed, the var files that may be the root's.
func (e *Evaluator) unnamedVarFiles(now *Version, changed []string) []string {
	return slices.DeleteFunc(slices.Clone(changed), func(file string) bool { return !now.has(file) || !e.mayBeGiven(now, file) })
}

// fromRoot spells a file of the repository as --var-file takes it.
func (e *Evaluator) fromRoot(file string) string {
	relative, _ := filepath.Rel(e.Input.Dir, file) // both are relative to the top of the repository
	return filepath.ToSlash(relative)
}

// mayBeUnapplied reports whether state may be behind a var file. It gives one version's code the file as that
// version has it, and as each of some earlier ones does. No pipeline is given a file before it exists.
func (e *Evaluator) mayBeUnapplied(ctx context.Context, request Request, file string, now *Version, earlier []*Version) bool {
	givenFrom := func(v *Version) (*Version, error) {
		content, err := v.files.Tree.Read(file)
		if err != nil {
			return nil, err
		}
		// An absolute name is never looked for in the commit.
		return e.with(VarFile{Name: "/" + file, OnDisk: append(bytes.Clone(content), '\n')}).At(ctx, now.Commit)
	}
	current, currentErr := givenFrom(now)
	return slices.ContainsFunc(earlier, func(v *Version) bool {
		if !v.has(file) {
			return false
		}
		old, err := givenFrom(v)
		return currentErr != nil || err != nil || e.mayBeBehind(request, current, old)
	})
}

// mayBeBehind reports whether state may have what one version asks for, where a newer one asks for something else.
func (e *Evaluator) mayBeBehind(request Request, now, then *Version) bool {
	subjects := request.subjectsInState()
	taken := addressesOf(subjects)
	subjects = append(subjects, now.beyond(subjects, taken)...)
	for _, s := range subjects {
		change, held, old := now.against(then, s), now.againstState(s), then.againstState(s)
		if slices.ContainsFunc(change.LeftOut, func(each desired.Omission) bool { return each.Changed }) ||
			slices.ContainsFunc(change.Differences, func(d desired.Difference) bool {
				field := fieldOf(d)
				if field.Whole() {
					return !held.settles([]desired.Difference{d})
				}
				return !held.settles([]desired.Difference{d}) && !old.differsIn(field)
			}) {
			return true
		}
	}
	for _, r := range e.withState(now) {
		switch before := r.in(then); {
		case r.stored == nil && before == nil:
			return true
		case r.stored != nil && before != nil && slices.ContainsFunc(argumentChanges(r.Resource, before, r.attributes()), argumentChange.mayBeOld):
			return true
		}
	}
	return !slices.EqualFunc(now.Providers, then.Providers, sameArguments) || len(changedGaps(now, then))+len(changedGaps(then, now)) > 0 ||
		slices.ContainsFunc(e.withState(then), func(r otherResource) bool { return r.stored != nil && r.in(now) == nil })
}
