package sources

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// configuration describes which files the Terraform root uses at one commit.
type configuration struct {
	files git.Snapshot
	// watched holds the files that the root uses.
	watched evidence.Paths
	// possibleCharts holds the charts that a release may have, although the configuration does not show it.
	possibleCharts evidence.Paths
	// hasChartFromVariable means that one of those is likely: a chart's path comes from a variable that rollcall was not given.
	hasChartFromVariable bool
	// varFiles holds the repository's var files that no flag or variable named, and may be nil. Terraform may have been
	// given any of them, so those that set one of the root's variables are watched too.
	varFiles *tfcompare.UnnamedVarFiles
	// modules holds the directories of the root and of its modules, as far as they could be read.
	modules []string
}

// configAt finds the files that the root uses at a commit. It evaluates every type of resource, without state, and
// notes which files the evaluation reads. The result is cached.
func (h *history) configAt(ctx context.Context, commit string) (*configuration, error) {
	h.configs.ForgetErrors() // an earlier call may have failed only because its context ended
	return h.configs.Get(commit, func() (*configuration, error) {
		files, err := h.repo.Snapshot(commit)
		if err != nil {
			return nil, err
		}
		evaluator := h.evaluator(commit, nil)
		evaluator.Input.Modules, evaluator.VarFiles = h.accessOf(commit).modules, emptyIfMissing(evaluator.VarFiles)
		evaluator.Input.Wanted, evaluator.Input.Others, evaluator.Input.Outputs = func(string) bool { return true }, nil, nil
		config := &configuration{files: files, watched: evidence.Paths{h.dir}, modules: []string{h.dir}}
		version, err := evaluator.At(ctx, commit)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, tfeval.ErrNoConfiguration):
		case err != nil || version.Unparsed:
			// There is no telling what a file that cannot be parsed refers to, so watch the whole repository.
			config.watched = evidence.Paths{"."}
		default:
			config.watched, config.modules = h.watchedBy(version, files), version.Used.Modules
			config.possibleCharts, config.hasChartFromVariable = version.PossibleCharts(), version.Used.HasChartFromVariable
			config.varFiles = evaluator.UnnamedVarFiles(version, config.watched)
			varFiles, err := files.Named(tfcompare.IsVarFile)
			if err != nil {
				return nil, err
			}
			varFiles = slices.DeleteFunc(varFiles, func(file string) bool {
				return !config.varFiles.Has(file) || config.varFiles.SetsOnlyOthers(file)
			})
			config.watched = slices.Concat(config.watched, varFiles)
		}
		return config, h.repo.Incomplete()
	})
}

// watchedBy returns the watched files for one version of the configuration: the paths that its code mentions, the files
// that its evaluation read, and the var files.
func (h *history) watchedBy(version *tfcompare.Version, files git.Snapshot) evidence.Paths {
	code := slices.DeleteFunc(slices.Clone(version.Code), func(file *tfconfig.File) bool { return tfeval.Downloaded(file.Path) })
	named := append(tfconfig.NamedPaths(files, version.Root, code), h.dir)
	named = slices.DeleteFunc(named, tfeval.Downloaded)
	watched := version.Watched(named, h.inputs.allVarFiles)
	for _, file := range h.inputs.varFiles {
		name := path.Join(h.dir, file.Name)
		if !path.IsAbs(file.Name) && fs.ValidPath(name) && !watched.Has(name) {
			watched = append(watched, name) // watch it even though the commit lacks it
		}
	}
	// Git shows any change within a submodule as a change to the submodule's own path.
	for _, submodule := range files.Submodules() {
		if version.Used.LeadsInto(submodule) {
			watched = append(watched, submodule)
		}
	}
	return watched
}

// watchedWithoutState returns the watched files, and every chart in the repository if only state could say which of them a release has.
func (c *configuration) watchedWithoutState() evidence.Paths {
	if c.hasChartFromVariable {
		return slices.Concat(c.watched, c.possibleCharts)
	}
	return c.watched
}

// watchedWithState returns the watched files, and the local charts that state names if the configuration does not show them all.
// root is the directory that their paths are relative to.
func (c *configuration) watchedWithState(root string, releases []*evidence.ReleaseInState) evidence.Paths {
	watched := c.watched
	if c.possibleCharts == nil {
		return watched
	}
	for _, release := range releases {
		dir, _ := helmchart.AddressOf(release).LocalPath()
		if dir == "" {
			continue
		}
		if dir = inRepository(c.files, root, dir); dir != "" && !watched.Has(dir) {
			watched = slices.Concat(watched, tfconfig.ChartPaths(c.files, dir))
		}
	}
	return watched
}

// watchedChanges returns the watched files that differ between two commits. earlier is "" if later is the first commit.
// A var file that nobody named counts only if the values that it gives the root's variables differ.
func (h *history) watchedChanges(root *configuration, earlier, later string) ([]string, error) {
	changed, err := h.repo.Changed(earlier, later)
	if err != nil || earlier == "" || !slices.ContainsFunc(changed, root.varFiles.Has) {
		return root.watched.Filter(changed), err
	}
	before, beforeErr := h.repo.Snapshot(earlier)
	after, afterErr := h.repo.Snapshot(later)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(changed), func(file string) bool {
		if root.varFiles.Has(file) {
			return root.varFiles.Alike(file, before, after)
		}
		return !root.watched.Has(file)
	}), nil
}

// haveSameWatchedFiles reports whether the commits earlier and later agree in every file that the Terraform root uses
// at the commit root. If files have been deleted, it also checks those that were in use at earlier, because a deleted
// file is no longer among the watched ones.
func (h *history) haveSameWatchedFiles(ctx context.Context, earlier, later, root string) (bool, error) {
	config, err := h.configAt(ctx, root)
	if err != nil {
		return false, err
	}
	if changed, err := h.watchedChanges(config, earlier, later); err != nil || len(changed) > 0 {
		return false, err
	}
	changed, err := h.repo.Changed(earlier, later)
	if earlier == "" || !slices.ContainsFunc(changed, func(file string) bool { return config.files.Hash(file) == "" }) {
		return err == nil, err
	}
	before, err := h.configAt(ctx, earlier)
	if err == nil {
		changed, err = h.watchedChanges(before, earlier, later)
	}
	return err == nil && len(changed) == 0, err
}

// isRoot reports whether a directory holds a root module or a Terragrunt unit.
func isRoot(files tree.Tree, dir string) bool {
	names, _ := tfconfig.SourceFiles(files, dir, true) // a directory that cannot be listed is not a root
	return len(names) > 0 || tfeval.IsUnit(files, dir)
}

func (c *configuration) isRoot(dir string) bool { return isRoot(c.files, dir) }

// isModule reports whether a directory holds the root or one of its modules, with source files that are tracked in git.
func (c *configuration) isModule(dir string) bool {
	return slices.Contains(c.modules, dir) && c.isRoot(dir)
}
