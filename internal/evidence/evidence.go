// Package evidence defines the facts that rollcall gathers about a deployment. Package sources fills these types in by
// reading git, Terraform, Helm and the clusters, and package verify judges them. This package does no I/O.
//
// Start with Evidence, which holds everything else, and then read Unit.
//
// A change passes through four places on its way to the pods, and the names in this package say which one is meant:
//   - "configured" is what the Terraform code in git evaluates to (Configuration, ConfiguredResource).
//   - "in state" is what Terraform's state file records (State, ReleaseInState).
//   - "in Helm" is what Helm stored for a revision of a release (Release, Revision).
//   - "live" is what the cluster's API server returns (LiveObject, Workload).
//
// In the comments, "the commit" is the commit that is being verified or previewed, "the branch" is the branch that is
// deployed, and "the root" is the directory of the Terraform root module. docs/internals/glossary.md defines the other
// terms.
package evidence

import (
	"cmp"
	"errors"
	"strings"
	"time"
)

// Evidence is everything that rollcall has read about a deployment, from the git branch down to the pods and nodes.
type Evidence struct {
	// Started is when rollcall began to read. It stays the same while rollcall waits and reads again. If an earlier
	// verification saw a problem with the nodes or Rancher that persists, the service sets it to when that problem was
	// first seen. Now is when the latest read ended, and the checks use it as the current time.
	Started, Now time.Time

	// Branch says whether the commit is on the deployed branch.
	Branch Branch
	// Run holds the runs of the HCP Terraform workspace, if there is one.
	Run Run
	// Pipeline holds what CI jobs have recorded about applies. It also holds the baseline, which is the earlier commit
	// that changes are counted from.
	Pipeline Pipeline
	// Merges lists the commits since the baseline that changed a watched file.
	Merges Merges
	// State is the content of Terraform's state.
	State State
	// Configuration is the result of comparing State with the Terraform code at the commit.
	Configuration Configuration
	Clusters      []*Cluster
	Releases      []*Release
	// Resources holds the units that are not Helm releases, such as a kubectl_manifest or an EKS add-on.
	Resources []*Unit
	Nodes     Nodes
	Rancher   Rancher

	// Preview is nil unless a commit is being previewed.
	Preview *Preview

	// Unmatched lists the --release patterns that selected nothing.
	Unmatched []string
	// Tokens holds the credentials that rollcall itself used. They are here so that reports can redact them.
	Tokens []string
}

// ErrNoRoot means that, on the branch, the directory that should hold the Terraform root has no Terraform files.
var ErrNoRoot = errors.New("no Terraform root")

// Problem explains why rollcall could not read something that it needed. It is an error, and it is also kept in the
// evidence so that a check can report it.
type Problem struct {
	// Summary is one sentence that rollcall wrote, and is safe to show.
	Summary string
	// Detail is text from elsewhere, such as a server's error message. It may contain a secret.
	Detail string
	// Hint tells the user what to do about the problem.
	Hint string
	// Denied is the missing permission, if a cluster refused the read. Otherwise it is nil.
	Denied *Permission
	// AlsoDenied holds other missing permissions, when several refusals are reported as this one problem.
	AlsoDenied []Permission
}

// Permission is the RBAC permission to get and list one kind of resource. Namespace is empty for a cluster-wide permission.
// User is the identity that the cluster saw, if its refusal named one.
type Permission struct{ Cluster, Namespace, Group, Resource, User string }

func (p *Problem) Error() string {
	if p.Detail == "" {
		return p.Summary
	}
	return p.Summary + ": " + p.Detail
}

// ReadStatus says whether a part of the evidence was read. If it was not, either rollcall had no reason to read it
// (Skipped) or the read failed (Problem).
type ReadStatus struct {
	// Skipped explains why rollcall did not try, as in "the state holds no node group".
	Skipped string
	Problem *Problem
}

// WasRead reports whether rollcall tried to read this part of the evidence, and succeeded.
func (s ReadStatus) WasRead() bool { return s.Skipped == "" && s.Problem == nil }

// Short abbreviates a commit's SHA.
func Short(sha string) string { return sha[:min(len(sha), 7)] }

// AsProblem returns the Problem that an error wraps. If the error wraps none, its text becomes the summary of a new
// Problem. AsProblem returns nil for a nil error.
func AsProblem(err error) *Problem {
	var problem *Problem
	if err != nil && !errors.As(err, &problem) {
		text := []rune(cmp.Or(err.Error(), "an error occurred that has no message"))
		problem = &Problem{Summary: strings.ToUpper(string(text[:1])) + string(text[1:])}
	}
	return problem
}
