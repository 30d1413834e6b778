// Package evidence holds the facts that sources gather and checks judge, as plain types.
package evidence

import (
	"cmp"
	"errors"
	"strings"
	"time"
)

// Evidence is one look at the whole chain.
type Evidence struct {
	// Started is when the first look began, and Now when this one ended.
	Started, Now time.Time

	Branch Branch
	Run    Run
	// Pipeline may show that the commit was applied, and says what its changes are counted from.
	Pipeline Pipeline
	State    State
	// Configuration compares State with the commit.
	Configuration Configuration
	Clusters      []*Cluster
	Releases      []*Release
	// Resources are the units that are not Helm releases.
	Resources []*Unit
	Nodes     Nodes
	Rancher   Rancher

	// Preview is nil unless a commit is being previewed.
	Preview *Preview

	// Unmatched lists the --release patterns that selected nothing.
	Unmatched []string
	// Tokens are our own credentials, which no report may show.
	Tokens []string
}

// ErrNoRoot means that a branch has no Terraform root where one was said to be.
var ErrNoRoot = errors.New("no Terraform root")

// Problem says why something that was asked for could not be read.
type Problem struct {
	// Summary is one sentence in our own words.
	Summary string
	// Detail is text from outside, which may hold a secret.
	Detail string
	Hint   string
	// Denied is set when a cluster refused the read for lack of this right.
	Denied *Right
	// AlsoDenied holds the rights of later refusals that this problem stands for too.
	AlsoDenied []Right
}

// Right is the right to get and list one kind. Namespace is empty for the whole cluster.
// User is who the cluster took us for, if it said.
type Right struct{ Cluster, Namespace, Group, Resource, User string }

func (p *Problem) Error() string {
	if p.Detail == "" {
		return p.Summary
	}
	return p.Summary + ": " + p.Detail
}

// ReadStatus is what every source can say about a link without having read it.
type ReadStatus struct {
	// Skipped is the reason why the link was not asked for.
	Skipped string
	Problem *Problem
}

// WasRead reports whether the link was asked for and could be read.
func (l ReadStatus) WasRead() bool { return l.Skipped == "" && l.Problem == nil }

// Short abbreviates a commit's SHA.
func Short(sha string) string { return sha[:min(len(sha), 7)] }

// AsProblem returns the Problem in an error's chain, or makes one of the error. It is nil for nil.
func AsProblem(err error) *Problem {
	var problem *Problem
	if err != nil && !errors.As(err, &problem) {
		text := []rune(cmp.Or(err.Error(), "an error occurred that has no message"))
		problem = &Problem{Summary: strings.ToUpper(string(text[:1])) + string(text[1:])}
	}
	return problem
}
