package tfcompare

import (
	"context"
	"path"
	"slices"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// proposedVarFiles finds the unnamed var files that the commit edits, where the edit would reach the cluster if the
// apply is given the file. It returns them as uncertain, with one exception. If there is exactly one, and it is the
// only var file in its directory that matches state, it is returned as inUse. That is a guess, which is acceptable
// because a preview is not a proof.
func (e *Evaluator) proposedVarFiles(ctx context.Context, p proposer) (inUse string, uncertain []string) {
	files := slices.DeleteFunc(e.unnamedVarFiles(p.commit, p.changed), func(file string) bool {
		return !e.mayBeUnapplied(ctx, p.Request, file, p.commit, []*Version{p.base})
	})
	if len(files) == 1 && slices.Equal(e.varFilesMatchingState(ctx, p, path.Dir(files[0])), files) {
		return e.fromRoot(files[0]), nil
	}
	for _, file := range files {
		uncertain = append(uncertain, e.fromRoot(file))
	}
	return "", uncertain
}

// varFilesMatchingState returns the var files in a directory that the last apply may have been given. With such a file,
// no value that comes from a variable differs from state, and the base explains more of state than it does without the
// file.
func (e *Evaluator) varFilesMatchingState(ctx context.Context, p proposer, dir string) []string {
	unexplained := func(v *Version) (differing, unknown int) {
		for _, s := range p.subjectsInState() {
			o := v.againstState(s)
			usesNoVariable := func(d desired.Difference) bool { return len(variablesWithValues(d.Provenance)) == 0 }
			differing += len(slices.DeleteFunc(o.unapplied(), usesNoVariable))
			unknown += len(o.LeftOut)
		}
		return differing, unknown
	}
	differingWithout, unknownWithout := unexplained(p.base)
	entries, _ := p.base.files.List(dir) // the directory exists, since it holds the edited file
	var files []string
	for _, entry := range entries {
		file := path.Join(dir, entry.Name)
		if !IsVarFile(file) || slices.Contains(p.base.Used.Paths, file) {
			continue
		}
		if given, err := e.withVarFiles(VarFile{Name: e.fromRoot(file)}).At(ctx, p.base.Commit); err == nil {
			if differing, unknown := unexplained(given); differing == 0 && unknown < differingWithout+unknownWithout {
				files = append(files, file)
			}
		}
	}
	return files
}
