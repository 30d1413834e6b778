// Package tfcompare compares the resources that a commit configures with the resources in Terraform state. It records
// how they differ and what each difference depends on, and leaves the verdict to the checks.
//
// An [Evaluator] evaluates one root at any commit, which gives a [Version]. Start at [Evaluator.Compare], which gathers
// the evidence on whether a commit was applied. [Evaluator.Propose] says what a pull request would change.
//
// A difference from state does not always mean that an apply is missing. The apply may have had variables or module
// versions that rollcall does not know, or state may come from a later commit. So much of this package evaluates other
// commits, var files and module versions, to find which of them explains state.
package tfcompare

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// History gives access to the commits of a git repository.
type History interface {
	// Files returns a commit's files. That includes its submodules, which are downloaded when they are first read.
	Files(ctx context.Context, commit string) (tree.Tree, error)
	// Changed lists the files that differ between two commits.
	Changed(from, to string) ([]string, error)
	// Time returns when a commit was made, by the committer's clock.
	Time(commit string) time.Time
	// Parent returns the first parent, or "" if there is none. Unless fetch is set, a parent that the local clone lacks
	// counts as none.
	Parent(ctx context.Context, commit string, fetch bool) (string, error)
}

// Evaluator evaluates one root, with the same inputs and state, at any commit.
type Evaluator struct {
	History History
	// Input is the input of every evaluation. Its Files and VarFiles are filled in for each commit.
	Input    tfeval.Input
	VarFiles []VarFile
	// AllVarFiles means that the real apply is given no var files other than VarFiles.
	AllVarFiles bool
	// Checkout is nil if the apply had only the files that are in git.
	Checkout *Checkout

	versions parallel.Memo[string, *Version]
}

// withVarFiles returns a new evaluator that uses the given var files in place of e.VarFiles.
func (e *Evaluator) withVarFiles(files ...VarFile) *Evaluator {
	return &Evaluator{History: e.History, Input: e.Input, VarFiles: files, AllVarFiles: e.AllVarFiles, Checkout: e.Checkout}
}

// Version is the configuration at one commit.
type Version struct {
	Commit string
	*tfeval.Result
	files *commitFiles
	// specs is filled on demand, because only a few resources of an earlier commit are ever looked at.
	specs parallel.Memo[*tfeval.Resource, *desired.Spec]
	// targets caches the results of byTarget, and routes the result of findRoutes.
	targets parallel.Memo[string, map[target][]*tfeval.Resource]
	routes  func() map[tfeval.Call][][]tfeval.Call
}

// At evaluates the root at a commit, and caches the result.
func (e *Evaluator) At(ctx context.Context, commit string) (*Version, error) {
	return e.versions.Get(commit, func() (*Version, error) {
		in, files, err := e.inputAt(ctx, commit)
		if err != nil {
			return nil, err
		}
		result, err := tfeval.Evaluate(ctx, in)
		if err != nil {
			return nil, err
		}
		return newVersion(commit, result, files), nil
	})
}

// inputAt returns the input for evaluating a commit, and the commit's files.
func (e *Evaluator) inputAt(ctx context.Context, commit string) (tfeval.Input, *commitFiles, error) {
	inGit, err := e.History.Files(ctx, commit)
	if err != nil {
		return tfeval.Input{}, nil, err
	}
	files, in := &commitFiles{Tree: inGit}, e.Input
	in.Files = files
	if e.Checkout != nil {
		in.Files = withAutoVarFiles{Tree: files, checkout: *e.Checkout, root: in.Dir}
		in.Untracked = untracked{commit: inGit, checkout: *e.Checkout}
	}
	in.VarFiles, err = resolveVarFiles(inGit, in.Dir, e.VarFiles)
	return in, files, err
}

func newVersion(commit string, result *tfeval.Result, files *commitFiles) *Version {
	v := &Version{Commit: commit, Result: result, files: files}
	v.routes = sync.OnceValue(v.findRoutes)
	return v
}

// spec returns what one of the version's resources configures. It returns nil if r is nil.
func (v *Version) spec(r *tfeval.Resource) *desired.Spec {
	if r == nil {
		return nil
	}
	spec, _ := v.specs.Get(r, func() (*desired.Spec, error) { return desired.Of(r), nil })
	return spec
}

// uses reports whether a change to any of the files may change what the version declares.
func (v *Version) uses(files []string) bool { return slices.ContainsFunc(files, v.Used.Has) }
