package tfcompare

import (
	"context"
	"path"
	"slices"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// proposedVarFiles returns the var files that nobody named, and whose edit would reach the cluster if the apply
// is given them. If there is one, and state shows that it is the only one of its directory which the apply can
// have been given, that is returned as inUse instead. A preview proves nothing, so it may go by that.
func (e *Evaluator) proposedVarFiles(ctx context.Context, p proposer) (inUse string, doubtful []string) {
	files := slices.DeleteFunc(e.unnamedVarFiles(p.commit, p.changed), func(file string) bool {
		return !e.mayBeUnapplied(ctx, p.Request, file, p.commit, []*Version{p.base})
	})
	if len(files) == 1 && slices.Equal(e.fitting(ctx, p, path.Dir(files[0])), files) {
		return e.fromRoot(files[0]), nil
	}
	for _, file := range files {
		doubtful = append(doubtful, e.fromRoot(file))
	}
	return "", doubtful
}

// fitting returns the var files of a directory with which the base accounts for more of state, and no variable
// makes it differ from state.
func (e *Evaluator) fitting(ctx context.Context, p proposer, dir string) []string {
	unexplained := func(v *Version) (differing, unknown int) {
		for _, s := range p.subjectsInState() {
			o := v.againstState(s)
			differing += len(slices.DeleteFunc(o.unapplied(), func(d desired.Difference) bool { return len(withValues(d.Provenance)) == 0 }))
			unknown += len(o.LeftOut)
		}
		return differing, unknown
	}
	differingWithout, unknownWithout := unexplained(p.base)
	entries, _ := p.base.files.List(dir) // it has the file that was edited
	var files []string
	for _, entry := range entries {
		file := path.Join(dir, entry.Name)
		if !IsVarFile(file) || slices.Contains(p.base.Used.Paths, file) {
			continue
		}
		if given, err := e.with(VarFile{Name: e.fromRoot(file)}).At(ctx, p.base.Commit); err == nil {
			if differing, unknown := unexplained(given); differing == 0 && unknown < differingWithout+unknownWithout {
				files = append(files, file)
			}
		}
	}
	return files
}
