// Package layout finds out, from a checkout alone, what a repository deploys to Kubernetes and how. It uses no network and no
// credentials, and returns no value that could be a secret.
//
// Start at [Find]. It tells roots from modules (roots.go), reads the commands that apply them (workflows.go, commands.go,
// declared.go), splits each root into environments (environments.go), and evaluates each one to find its state (state.go) and its
// cluster (cluster.go).
package layout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Repository is what a checkout shows. Its paths have forward slashes and start at Top, unless a comment says otherwise.
type Repository struct {
	// Top is the checkout's directory on disk. DefaultBranch is empty if it is not known.
	Top, DefaultBranch string
	Deployments        []Deployment
	// Omitted holds the other directories that have Terraform or Terragrunt code.
	Omitted []Omission
	// Workflows holds the GitHub workflows that apply something.
	Workflows []*Workflow
	// RollcallWorkflows holds the workflow files that already use rollcall's Action.
	RollcallWorkflows []string
}

// Inputs is what Terraform is given for one environment of a root. Its paths are relative to the root.
type Inputs struct {
	// Environment is the name that the files or the workspace give the environment. It may be empty.
	Environment             string
	VarFiles, BackendConfig []string
	// TerraformWorkspace is a CLI workspace. HCPWorkspace is ORG/NAME.
	TerraformWorkspace, HCPWorkspace string
	// WorkspaceAssumed means that TerraformWorkspace is only the environment's name, because nothing else gives it its own state.
	WorkspaceAssumed bool
}

// Deployment is one root or Terragrunt unit in one environment. No two have the same state.
type Deployment struct {
	Dir string
	Inputs
	State   State
	Cluster Cluster
	// Namespaces holds those of the deployment's namespaces that could be evaluated.
	Namespaces []string
	// Uncertain means that only a module that is not in the repository could write to a cluster, and nothing suggests that it does.
	Uncertain bool
	// HasOwnConfig means that the root has a .rollcall.yaml of its own.
	HasOwnConfig bool
	// HasEncryptedVarFile means that git-crypt keeps some of the root's variables from being read.
	HasEncryptedVarFile bool
	// AppliedBy holds the jobs that are known to apply the whole deployment. InAtlantis means that atlantis.yaml lists it.
	AppliedBy  []Job
	InAtlantis bool
}

// Omission is a directory that is not a deployment.
type Omission struct {
	Dir    string
	Reason Reason
	// Detail is the error, for Unreadable.
	Detail string
}

// Reason says why a directory is not a deployment.
type Reason int

// The reasons.
const (
	Module Reason = iota
	Example
	NoCluster
	Unreadable
	// SharedState means that every environment of the root has the state of a deployment in another directory.
	SharedState
)

// finder holds what Find has read so far.
type finder struct {
	files checkedOut
	// names lists the repository's files in order.
	names []string
	cache *tfconfig.Cache
	// applies holds the applies that workflows, atlantis.yaml and Terraform's own code describe.
	applies []apply
}

// Find reads the checkout that holds dir.
func Find(ctx context.Context, dir string, vars env.Vars) (Repository, error) {
	checkout := git.FindCheckout(dir, vars)
	if checkout == nil {
		return Repository{}, errors.New("this directory is not in a git checkout")
	}
	names, err := checkout.Files(ctx)
	if err != nil {
		return Repository{}, err
	}
	repository := Repository{Top: checkout.Root, DefaultBranch: checkout.DefaultBranch(ctx)}
	f := &finder{files: checkedOut{tree.Confined(checkout.Root)}, names: names, cache: new(tfconfig.Cache)}
	f.readWorkflows(&repository)
	f.readAtlantis()
	directories := f.readDirectories(ctx)
	f.readDeclaredWorkspaces(ctx, directories)
	f.classify(ctx, directories)

	states := map[string]bool{}
	for _, d := range directories {
		if d.omitted == nil {
			repository.Deployments = append(repository.Deployments, f.deploymentsOf(ctx, d, directories, states)...)
		}
		if d.omitted != nil {
			repository.Omitted = append(repository.Omitted, *d.omitted)
		}
	}
	if err := ctx.Err(); err != nil {
		return Repository{}, fmt.Errorf("reading the repository: %w", err)
	}
	return repository, nil
}

// deploymentsOf returns a root's deployments whose states are not taken yet, and takes those. If there are none, it omits the root.
func (f *finder) deploymentsOf(ctx context.Context, root *directory, all []*directory, taken map[string]bool) []Deployment {
	var found []Deployment
	block, err := f.backendOf(ctx, root)
	for _, inputs := range f.environmentsOf(root, block, all) {
		d := Deployment{Dir: root.dir, Inputs: inputs, Uncertain: root.reach == mayReach, State: State{Unevaluated: err != nil}}
		if err == nil {
			d.State = f.stateOf(root, block, inputs)
		}
		if d.State.id != "" && taken[d.State.id] {
			continue
		}
		taken[d.State.id] = true
		f.findCluster(ctx, root, &d)
		d.HasOwnConfig = root.dir != "." && f.has(root.dir+"/.rollcall.yaml")
		for _, a := range f.applies {
			if !a.covers(d) {
				continue
			}
			d.InAtlantis = d.InAtlantis || a.inAtlantis
			if a.job.Workflow != nil && !slices.Contains(d.AppliedBy, a.job) {
				d.AppliedBy = append(d.AppliedBy, a.job)
			}
		}
		found = append(found, d)
	}
	if len(found) == 0 {
		root.omit(SharedState)
	}
	return found
}

// has reports whether the repository has a file that git does not ignore.
func (f *finder) has(name string) bool {
	_, found := slices.BinarySearch(f.names, name)
	return found
}

// checkedOut is a working copy in which a var file that git-crypt has not unlocked sets nothing. The rest of its root can then be read.
type checkedOut struct{ tree.Confined }

func (c checkedOut) Read(name string) ([]byte, error) {
	switch {
	case !c.isEncryptedVarFile(name):
		return c.Confined.Read(name)
	case strings.HasSuffix(name, ".json"):
		return []byte("{}"), nil
	}
	return []byte{}, nil
}

func (c checkedOut) isEncryptedVarFile(name string) bool {
	if !tfcompare.IsVarFile(name) {
		return false
	}
	data, _ := c.Confined.Read(name) // a missing file is not encrypted
	filtered, _ := git.FilterOf(data)
	return filtered.Encrypted
}
