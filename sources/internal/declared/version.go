// Package declared compares the releases that commits declare with those that state holds. It
// records how they differ and what each difference depends on, and leaves the verdict to the checks.
package declared

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// History is a repository.
type History interface {
	Files(commit string) (tree.Tree, error)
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
	// Checkout is nil if the run had only the repository's own files.
	Checkout *Checkout

	versions parallel.Memo[string, *Version]
}

// with returns an evaluator that has other var files.
func (e *Evaluator) with(files ...VarFile) *Evaluator {
	return &Evaluator{History: e.History, Input: e.Input, VarFiles: files, Checkout: e.Checkout}
}

// Version is the configuration at one commit.
type Version struct {
	Commit string
	*tfeval.Result
	files *clearFiles
	// intents returns each release by its address.
	intents func() map[string]*desired.Intent
}

// At evaluates a commit, once.
func (e *Evaluator) At(ctx context.Context, commit string) (*Version, error) {
	return e.versions.Get(commit, func() (*Version, error) {
		stored, err := e.History.Files(commit)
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
	return &Version{Commit: commit, Result: result, files: files, intents: sync.OnceValue(func() map[string]*desired.Intent {
		intents := map[string]*desired.Intent{}
		for _, resource := range result.Resources {
			if resource.Type == "helm_release" {
				intents[resource.Address] = desired.New(resource)
			}
		}
		return intents
	})}
}

// subject is a release, followed through commits that may give it other addresses.
type subject struct {
	address, alias  string
	namespace, name string
	// stored is nil if state lacks the release.
	stored *evidence.Intent
	// taken holds the addresses of the releases in state.
	taken []string
}

func subjectOf(intent *desired.Intent, taken []string) subject {
	return subject{
		address: intent.Resource.Address, alias: intent.Resource.Alias,
		namespace: intent.Namespace.Value, name: intent.Name.Value, taken: taken,
	}
}

// find returns a release's declaration, or nil. One that was renamed with no moved block is still
// the same release to Helm.
func (v *Version) find(s subject) *desired.Intent {
	if intent := v.intents()[v.Current(s.address)]; intent != nil || s.name == "" {
		return intent
	}
	for _, resource := range v.Resources {
		intent := v.intents()[resource.Address]
		sameRelease := intent != nil && intent.Name.Value == s.name && intent.Namespace.Value == s.namespace
		if !sameRelease || s.alias != anyAlias && s.alias != resource.Alias {
			continue
		}
		if !slices.ContainsFunc(s.taken, func(address string) bool { return v.Current(address) == resource.Address }) {
			return intent
		}
	}
	return nil
}

// anyAlias is for state that does not record provider aliases.
const anyAlias = "*"

func storedSubject(stored *evidence.Intent, state evidence.State, taken []string) subject {
	s := subject{
		address: stored.Address, alias: stored.Alias,
		namespace: stored.Namespace, name: stored.Name, stored: stored, taken: taken,
	}
	if state.NoAliases {
		s.alias = anyAlias
	}
	return s
}

func addressesIn(state evidence.State) []string {
	addresses := make([]string, len(state.Releases))
	for i, stored := range state.Releases {
		addresses[i] = stored.Address
	}
	return addresses
}

// beyond returns the version's releases that are none of the known subjects.
func (v *Version) beyond(known []subject, taken []string) []subject {
	claimed := map[*desired.Intent]bool{}
	for _, s := range known {
		claimed[v.find(s)] = true
	}
	var others []subject
	for _, resource := range v.Resources {
		if intent := v.intents()[resource.Address]; intent != nil && !claimed[intent] {
			others = append(others, subjectOf(intent, taken))
		}
	}
	return others
}

// uses reports whether a change to any of the files may change what the version declares.
func (v *Version) uses(files []string) bool { return slices.ContainsFunc(files, v.Used.Has) }

// downloaded reports whether a file belongs to a module that Terraform installed.
func downloaded(file string) bool { return strings.Contains("/"+file, "/.terraform/") }
