// Package tfcompare compares the resources that commits declare with those that state holds. It
// records how they differ and what each difference depends on, and leaves the verdict to the checks.
package tfcompare

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// History is a repository.
type History interface {
	// Files includes the submodules, which are downloaded when they are first read.
	Files(ctx context.Context, commit string) (tree.Tree, error)
	Changed(from, to string) ([]string, error)
	// Time returns when a commit was made, by the committer's clock.
	Time(commit string) time.Time
	// Parent returns the first parent, or "" if there is none. Unless fetch is set, a parent that is
	// not at hand counts as none.
	Parent(ctx context.Context, commit string, fetch bool) (string, error)
}

// Evaluator evaluates one root, with the same inputs and state, at any commit.
type Evaluator struct {
	History History
	// Input lacks Files, and the var files, which may be in the commit.
	Input    tfeval.Input
	VarFiles []VarFile
	// AllVarFiles means that the real run has no var file beyond those.
	AllVarFiles bool
	// Checkout is nil if the run had only the repository's own files.
	Checkout *Checkout

	versions parallel.Memo[string, *Version]
}

// with returns an evaluator that has other var files.
func (e *Evaluator) with(files ...VarFile) *Evaluator {
	return &Evaluator{History: e.History, Input: e.Input, VarFiles: files, AllVarFiles: e.AllVarFiles, Checkout: e.Checkout}
}

// Version is the configuration at one commit.
type Version struct {
	Commit string
	*tfeval.Result
	files *clearFiles
	// intents is filled on demand, since few resources matter in an earlier commit.
	intents parallel.Memo[*tfeval.Resource, *desired.Spec]
}

// At evaluates a commit, once.
func (e *Evaluator) At(ctx context.Context, commit string) (*Version, error) {
	return e.versions.Get(commit, func() (*Version, error) {
		stored, err := e.History.Files(ctx, commit)
		if err != nil {
			return nil, err
		}
		files, in := &clearFiles{Tree: stored}, e.Input
		in.Files = files
		if e.Checkout != nil {
			in.Files = withAutoVarFiles{Tree: files, checkout: *e.Checkout, root: in.Dir}
			in.Untracked = untracked{commit: stored, checkout: *e.Checkout}
		}
		if in.VarFiles, err = resolveVarFiles(stored, in.Dir, e.VarFiles); err != nil {
			return nil, err
		}
		result, err := tfeval.Evaluate(ctx, in)
		if err != nil {
			return nil, err
		}
		return newVersion(commit, result, files), nil
	})
}

func newVersion(commit string, result *tfeval.Result, files *clearFiles) *Version {
	return &Version{Commit: commit, Result: result, files: files}
}

// intent returns what one of the version's resources asks for, or nil for nil.
func (v *Version) intent(r *tfeval.Resource) *desired.Spec {
	if r == nil {
		return nil
	}
	intent, _ := v.intents.Get(r, func() (*desired.Spec, error) { return desired.Of(r), nil })
	return intent
}

// uses reports whether a change to any of the files may change what the version declares.
func (v *Version) uses(files []string) bool { return slices.ContainsFunc(files, v.Used.Has) }
