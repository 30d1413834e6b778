package declared

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/rollcall/rollcall/sources/internal/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// likelyVarFile returns the one var file that accounts for state though nobody named it, or "".
func (e *Evaluator) likelyVarFile(ctx context.Context, compared *Result, commit string) string {
	fitting := compared.VarFiles.Fitting
	if len(fitting) != 1 {
		return compared.VarFiles.Assumed
	}
	if files, err := e.History.Files(ctx, commit); err != nil || !tree.Exists(files, path.Join(e.Input.Dir, fitting[0])) {
		return ""
	}
	return fitting[0]
}

// doubtfulVarFiles returns the var files that the commit changes to some effect, and that state does
// not show to be another environment's. Without them, such a commit would seem to change nothing.
func (e *Evaluator) doubtfulVarFiles(ctx context.Context, p proposer) ([]string, error) {
	if len(e.VarFiles) > 0 || p.base.files == nil {
		return nil, nil
	}
	changed := slices.DeleteFunc(slices.Clone(p.changed), func(file string) bool {
		return !isVarFile(file) || loadedUnasked(file) || !p.base.has(file) || !p.Watches(file)
	})
	var doubtful []string
	subjects, fitting := p.subjectsInState(), p.compared.VarFiles.Fitting
	for _, file := range changed[:min(len(changed), maxCandidates)] {
		relative, _ := filepath.Rel(e.Input.Dir, file) // both are relative to the top of the repository
		name := filepath.ToSlash(relative)
		trial := e.with(VarFile{Name: name})
		before, err := trial.At(ctx, p.base.Commit)
		if err != nil || len(fitting) > 0 && !slices.Contains(fitting, name) || before.unexplained(subjects) > p.base.unexplained(subjects) {
			continue
		}
		if after, err := trial.At(ctx, p.commit.Commit); err != nil || !sameDeclarations(before, after) {
			doubtful = append(doubtful, name)
		}
	}
	return doubtful, ctx.Err()
}

func sameDeclarations(a, b *Version) bool {
	sameResource := func(a, b *tfeval.Resource) bool { return a.Address == b.Address && sameArguments(a, b) }
	return slices.EqualFunc(a.Resources, b.Resources, sameResource) && len(changedGaps(a, b))+len(changedGaps(b, a)) == 0
}
