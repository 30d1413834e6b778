package tfcompare

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// The apply may be given a var file that rollcall was not told about. This package calls that an unnamed var file. A
// commit that edits only such a file would seem to change nothing, so this file checks those edits.
//
// If state has the file's new values, or none of its old values, the edit is not waiting for an apply, whether or not
// the file belongs to this environment. Otherwise rollcall cannot tell whether the edit was applied.

// changedVarFiles lists the unnamed var files that have changed since the last apply, and whose change state may lack.
func (c *comparison) changedVarFiles(ctx context.Context) ([]evidence.Unevaluated, error) {
	if c.Plan != nil || c.NextApply {
		return nil, nil
	}
	var all []evidence.Unevaluated
	for _, file := range c.unnamedVarFiles(c.evaluated, c.changedSinceApplied) {
		w := historyWalk{}
		if !c.Baseline.IsKnown() {
			w = c.recentHistory()
		}
		w.matters = func(changed []string) bool { return slices.Contains(changed, file) }
		var earlier []*Version
		if err := c.walkBack(ctx, c.Landing, w, func(at historyStep) bool {
			earlier = append(earlier, at.before)
			return true
		}); err != nil {
			return nil, err
		}
		if c.mayBeUnapplied(ctx, c.Request, file, c.evaluated, earlier) {
			all = append(all, evidence.Unevaluated{
				Address: c.fromRoot(file), Reasons: []string{"nothing says whether Terraform is given this var file"},
				Needs: evidence.NeedsVarFile, Location: &evidence.Block{File: file, Line: 1}, Changed: true,
			})
		}
	}
	return all, nil
}

// unnamedVarFiles returns those of the changed files that are unnamed var files of this root.
func (e *Evaluator) unnamedVarFiles(now *Version, changed []string) []string {
	return slices.DeleteFunc(slices.Clone(changed), func(file string) bool { return !now.has(file) || !e.mayBeGiven(now, file) })
}

// fromRoot turns a path in the repository into a path relative to the root, which is the form that --var-file takes.
func (e *Evaluator) fromRoot(file string) string {
	relative, _ := filepath.Rel(e.Input.Dir, file) // both are relative to the top of the repository
	return filepath.ToSlash(relative)
}

// mayBeUnapplied reports whether state may lack a change to a var file. It evaluates the code of now with the file's
// current content, and again with its content in each earlier version. A version that lacks the file is skipped,
// because no pipeline can have used the file then.
func (e *Evaluator) mayBeUnapplied(ctx context.Context, request Request, file string, now *Version, earlier []*Version) bool {
	givenFrom := func(v *Version) (*Version, error) {
		content, err := v.files.Tree.Read(file)
		if err != nil {
			return nil, err
		}
		// The name is made absolute so that OnDisk is used instead of the commit's own copy of the file.
		return e.withVarFiles(VarFile{Name: "/" + file, OnDisk: append(bytes.Clone(content), '\n')}).At(ctx, now.Commit)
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

// mayBeBehind reports whether state may still have a value from the older version that the newer version changes.
func (e *Evaluator) mayBeBehind(request Request, now, then *Version) bool {
	subjects := request.subjectsInState()
	taken := takenBy(subjects)
	subjects = append(subjects, now.subjectsNotIn(subjects, taken)...)
	for _, s := range subjects {
		change, againstNow, againstThen := now.against(then, s), now.againstState(s), then.againstState(s)
		if slices.ContainsFunc(change.LeftOut, func(each desired.Omission) bool { return each.Changed }) ||
			slices.ContainsFunc(change.Differences, func(d desired.Difference) bool {
				field := fieldOf(d)
				if field.IsWholeResource() {
					return !againstNow.agreesOn(d)
				}
				return !againstNow.agreesOn(d) && !againstThen.differsIn(field)
			}) {
			return true
		}
	}
	for _, r := range e.withState(now) {
		before := r.in(then)
		switch {
		case r.inState == nil && before == nil:
			return true
		case r.inState != nil && before != nil &&
			slices.ContainsFunc(argumentChanges(r.Resource, before, r.attributes(nil)), argumentChange.mayBeOld):
			return true
		}
	}
	return !slices.EqualFunc(now.Providers, then.Providers, sameArguments) || len(changedGaps(now, then))+len(changedGaps(then, now)) > 0 ||
		slices.ContainsFunc(e.withState(then), func(r otherResource) bool { return r.inState != nil && r.in(now) == nil })
}
