// Package scaffold turns what package layout found in a repository into the files that `rollcall init` writes, and into the steps
// that are left to do by hand.
//
// Start at [New]. The files' text is in the directory templates.
package scaffold

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/sources/layout"
)

// Plan is a repository's setup.
type Plan struct {
	repository layout.Repository
	// Branch is the deployed branch.
	Branch   string
	Targets  []*target
	Clusters []*cluster
}

// target is a deployment as .rollcall.yaml lists it.
type target struct {
	layout.Deployment
	Name string
	// Context is empty if the repository has one cluster, or if the target's cluster is not known.
	Context string
	cluster *cluster
}

// branchName matches the names that mean only themselves in a workflow's filters and expressions.
var branchName = regexp.MustCompile(`^\w[\w./-]*$`)

// New plans the setup of a repository whose deployed branch is branch.
func New(repository layout.Repository, branch string) (*Plan, error) {
	if !branchName.MatchString(branch) {
		return nil, fmt.Errorf("the deployed branch is %q, which is not a name of letters, digits, dots, hyphens, underscores and slashes; "+
			"give it with --branch", branch)
	}
	p := &Plan{repository: repository, Branch: branch}
	for _, deployment := range repository.Deployments {
		p.Targets = append(p.Targets, &target{Deployment: deployment})
	}
	nameTargets(p.Targets)
	p.Clusters = assignClusters(p.Targets)
	return p, nil
}

// IsEmpty reports whether nothing was found that deploys to a cluster.
func (p *Plan) IsEmpty() bool { return len(p.deploying()) == 0 }

// where returns the targets that meet a condition.
func where(targets []*target, meets func(*target) bool) []*target {
	return slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return !meets(t) })
}

// deploying returns the targets that the workflows must be able to verify, once each is complete.
func (p *Plan) deploying() []*target {
	return where(p.Targets, func(t *target) bool { return !t.Uncertain })
}

// Obstacle says why a target is written as a comment, and is empty for a target that is ready. Listing such a target would only
// give a verdict of unknown.
func (t *target) Obstacle() string {
	switch state := t.State; {
	case t.Uncertain:
		return "Only a module from outside the repository could deploy to a cluster here. Uncomment the target if one does."
	case state.IsKnown():
		return ""
	case state.Unsupported:
		return "rollcall does not read this backend. Add state: FILE, and write that file with terraform state pull."
	case state.Unevaluated:
		return "The backend's settings cannot be evaluated. Add state: URL."
	case state.Backend == "":
		return "The root has no backend. Add workspace: ORG/NAME for HCP Terraform, or state: URL."
	case state.Backend == "cloud":
		return "The repository does not name the workspace. Add workspace: ORG/NAME, in one target for each."
	case len(state.Missing) > 0:
		return "The repository does not show the whole backend. Add backendConfig: [" + strings.Join(state.Missing, "=..., ") + "=...]."
	}
	return "The repository does not name the workspaces. Add terraformWorkspace: NAME, in one target for each."
}

// ApplyingWorkflows returns the workflows after which the targets are verified.
func (p *Plan) ApplyingWorkflows() []*layout.Workflow {
	return slices.DeleteFunc(slices.Clone(p.repository.Workflows), func(w *layout.Workflow) bool {
		appliesTarget := slices.ContainsFunc(p.deploying(), func(t *target) bool {
			return slices.ContainsFunc(t.AppliedBy, func(job layout.Job) bool { return job.Workflow == w })
		})
		// A workflow whose commands are not all understood may apply any target.
		return !w.FollowsBranch || !appliesTarget && !w.HasUnresolvedApply
	})
}

// VerifiesOnPush reports whether some target's merge may start none of the applying workflows.
func (p *Plan) VerifiesOnPush() bool {
	return slices.ContainsFunc(p.deploying(), func(t *target) bool {
		return !slices.ContainsFunc(t.AppliedBy, func(job layout.Job) bool { return job.Workflow.RunsOnPushTo(p.Branch) })
	})
}

// NeedsGrace reports whether a verification may start before a target's apply has. It cannot if one workflow applies everything.
// HCP Terraform starts a run at the push, and Atlantis applies before the merge.
func (p *Plan) NeedsGrace() bool {
	workflows := p.ApplyingWorkflows()
	if len(workflows) > 0 {
		return len(workflows) > 1 || p.VerifiesOnPush()
	}
	return slices.ContainsFunc(p.deploying(), func(t *target) bool { return !t.InAtlantis && t.State.Backend != "cloud" })
}
