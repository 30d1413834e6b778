package declared

import (
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

const (
	maxCandidates = 12
	// maxTrialVersions is how many versions back a var file is tried.
	maxTrialVersions = 5
)

// tryVarFiles finds out whether a var file in the repository accounts for state, when none was named.
// Otherwise an unapplied edit to that file would look like a change to another environment.
func (c *comparison) tryVarFiles(ctx context.Context) (found evidence.VarFiles, err error) {
	if len(c.VarFiles) > 0 || c.Plan != nil {
		return found, nil
	}
	subjects := c.inState
	unexplained := c.ours.unexplained(subjects)
	if unexplained == 0 {
		return found, nil
	}
	explains := func(v *Version) bool { return v.agreesWith(subjects) && v.unexplained(subjects) < unexplained }
	unfit := map[string]*Evaluator{}
	candidates := c.candidates()
	for _, file := range candidates {
		trial := c.with(VarFile{Name: c.fromRoot(file)})
		fits := func(commit string) bool {
			version, err := trial.At(ctx, commit)
			return err == nil && explains(version)
		}
		if fits(c.Commit) || len(c.Later) > 0 && fits(c.Later[len(c.Later)-1]) {
			found.Fitting = append(found.Fitting, c.fromRoot(file))
		} else {
			unfit[file] = trial
		}
	}
	for _, file := range candidates {
		// Beside a file that fits, only this commit's own edit is worth a doubt.
		if unfit[file] == nil || len(found.Fitting) > 0 && !slices.Contains(c.changed, file) {
			continue
		}
		now, err := unfit[file].At(ctx, c.Commit)
		if err != nil {
			continue
		}
		edits := walk{versions: maxTrialVersions, matters: now.uses}
		stale := false
		if err := unfit[file].earlier(ctx, c.Commit, edits, func(at step) bool {
			stale = explains(at.before)
			return !stale
		}); err != nil {
			return found, err
		}
		if stale {
			found.Stale = append(found.Stale, c.fromRoot(file))
		}
	}
	if len(found.Fitting) == 0 && len(found.Stale) > 0 {
		found.Assumed = found.Stale[0]
	}
	return found, ctx.Err()
}

// fromRoot spells a file of the repository as --var-file takes it.
func (c *comparison) fromRoot(file string) string {
	relative, _ := filepath.Rel(c.Input.Dir, file) // both are relative to the top of the repository
	return filepath.ToSlash(relative)
}

// unexplained counts what a var file could account for: differences that depend on variables, and
// values that need one.
func (v *Version) unexplained(subjects []subject) int {
	count := 0
	for _, s := range slices.Concat(subjects, v.beyond(subjects, nil)) {
		o := v.againstState(s)
		for _, d := range o.unapplied() {
			if len(d.Provenance.Overridable()) > 0 {
				count++
			}
		}
		for _, omission := range o.LeftOut {
			if needsVariable(omission) {
				count++
			}
		}
	}
	return count
}

func needsVariable(omission desired.Omission) bool {
	return slices.ContainsFunc(omission.Unknown.Reasons, func(r value.Reason) bool { return r.Cause == value.UnsetVariable })
}

// agreesWith reports whether state holds all that a version asks for.
func (v *Version) agreesWith(subjects []subject) bool {
	return !slices.ContainsFunc(slices.Concat(subjects, v.beyond(subjects, nil)), func(s subject) bool {
		return len(v.againstState(s).unapplied()) > 0
	})
}

// candidates returns the var files that the commit changed, those beside them, and those near the root.
func (c *comparison) candidates() []string {
	var found []string
	add := func(file string) {
		ofAnotherRoot := loadedUnasked(file) && holdsTerraform(c.ours.files, path.Dir(file))
		if isVarFile(file) && !ofAnotherRoot && c.ours.has(file) && !slices.Contains(found, file) {
			found = append(found, file)
		}
	}
	search := func(dir string, depth int) {
		// A directory that cannot be listed offers no candidates.
		_ = tree.Walk(c.ours.files, dir, func(relative string, entry tree.Entry) error {
			add(path.Join(dir, relative))
			if strings.Count(relative, "/") >= depth || strings.HasPrefix(entry.Name, ".") {
				return fs.SkipDir
			}
			return nil
		})
	}
	for _, file := range c.changed {
		add(file)
	}
	for _, file := range slices.Clone(found) {
		search(path.Dir(file), 0)
	}
	search(c.Input.Dir, 2)
	search(path.Dir(c.Input.Dir), 1)
	return found[:min(len(found), maxCandidates)]
}

func holdsTerraform(files tree.Tree, dir string) bool {
	entries, _ := files.List(dir)
	return slices.ContainsFunc(entries, func(entry tree.Entry) bool { return isTerraformFile(entry.Name) && !isVarFile(entry.Name) })
}
