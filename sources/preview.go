package sources

import (
	"cmp"
	"context"
	"io"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/sandbox"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/plan"
)

// PreviewOptions makes a Reader preview what a commit would do, instead of verifying it. That commit is not trusted, and
// nor is the checkout, which may hold it.
type PreviewOptions struct {
	// Base is the branch that the commit would merge into. The settings come from there, and not from the commit.
	Base *BaseBranch
}

// base returns the base branch, or nil if this is not a preview.
func (p *PreviewOptions) base() *BaseBranch {
	if p == nil {
		return nil
	}
	return p.Base
}

// ServeRenders runs chart templates on behalf of another rollcall process. The command in Options.Renderer calls it,
// and must exit when it returns.
func ServeRenders(in io.Reader, out io.Writer) error { return sandbox.Serve(in, out) }

// Preview reads what is deployed, and what applying the commit would do to it. The reader's options
// must have Preview and Renderer set.
func (r *Reader) Preview(ctx context.Context, start Snapshot) *evidence.Evidence {
	start.workspace = readWorkspace(ctx, r.settings.state, r.stateSource, start.workspace)
	unaffected := r.previewIfUnaffected(ctx, start.workspace)
	if unaffected != nil {
		return unaffected
	}
	s := r.Read(ctx, start, evidence.Everything())
	ev, b := s.previewEvidence(), &s.branch
	if ev.Preview.Problem = s.previewProblem(); ev.Preview.Problem == nil {
		ev = r.forecast(ctx, s)
	}
	problem := b.incomplete()
	if problem != nil {
		ev.Preview.Problem, ev.Preview.Forecasts = problem, nil
	}
	ev.Tokens = r.tokens(s) // evaluating the commit may have used more credentials
	ev.Now = r.settings.network.Clock.Now()
	return ev
}

// previewProblem says why no commit can be previewed against the snapshot, or is nil.
func (s Snapshot) previewProblem() *evidence.Problem {
	switch {
	case s.branch.Problem != nil:
		return s.branch.Problem
	case s.terraformState().Problem != nil:
		return s.terraformState().Problem
	case !s.state.WasRead():
		return &evidence.Problem{Summary: "A preview needs Terraform's state", Hint: "Give --workspace or --state."}
	case s.comparison.Problem != nil:
		return s.comparison.Problem
	case s.comparison.Unrelated:
		return &evidence.Problem{
			Summary: "The configuration in " + s.branch.dir + " declares none of the resources in state",
			Hint:    "Point --dir at the Terraform root that this state belongs to.",
		}
	}
	return nil
}

// previewEvidence returns the evidence of what is deployed, with a preview that has no forecasts yet.
func (s Snapshot) previewEvidence() *evidence.Evidence {
	ev, b := s.Evidence(), s.branch
	ev.Preview = &evidence.Preview{Commit: b.proposal.head, Base: b.proposal.base}
	if b.PullRequest != nil {
		ev.Preview.PullRequest = b.PullRequest.Number
	}
	return ev
}

// propose evaluates the configuration as it would be after the merge, and returns what an apply would do to each
// resource.
func propose(ctx context.Context, settings comparisonSettings, s Snapshot) (*tfcompare.Proposals, error) {
	b := s.branch
	request := tfcompare.Request{Commit: b.proposal.merged, State: s.state.State, Selects: settings.filter.maySelect}
	request.Watches = b.watches(ctx)
	// A run that a push starts has no inputs but the commit and the workspace's variables.
	request.AllInputs = b.inputs.fromPush && b.inputs.allVarFiles && s.workspace.variables.Done
	if settings.filter.verifiesResources() {
		request.Resources = s.state.resourcesInState()
	}
	var planned *plan.Plan
	if settings.planFile != "" {
		var err error
		if planned, err = readPlan(settings.planFile, settings.filter, b.proposal.head, b.repo.CommitTime(b.proposal.head)); err != nil {
			return nil, err
		}
	}
	return s.comparison.evaluator.Propose(ctx, request, &s.comparison.Result, b.proposal.base, planned, b.downloads.proposed.modules)
}

// previewIfUnaffected returns the evidence for a commit that changes no file which the Terraform root uses.
// Finding that out needs no state, no cluster and no credential except git's, although the workspace's variables are
// used if they could be read. It returns nil for any other preview, and when it cannot tell.
func (r *Reader) previewIfUnaffected(ctx context.Context, workspace workspace) *evidence.Evidence {
	base, wanted, repository := r.settings.preview.Base, r.settings.commit, r.settings.repository
	if r.settings.comparison.planFile != "" {
		return nil
	}
	// The workspace or the settings may name another root or branch than the one that the base was opened with.
	sameRoot := locate(repository, workspace.Workspace).dir == base.history.dir
	if !sameRoot || cmp.Or(repository.branch, workspace.Branch, base.name) != base.name {
		return nil
	}
	variables := evidence.Variables{Files: r.settings.inputs.varFiles, Assignments: r.settings.inputs.vars}
	b, root := base.unaffectedRoot(ctx, wanted, workspace, variables)
	if root == nil {
		return nil
	}
	if r.settings.state.location == "-" {
		// Otherwise the program that writes the state would fail on a closed pipe, and a shell with pipefail would fail with it.
		_, _ = io.Copy(io.Discard, r.settings.state.stdin)
	}
	ev := &evidence.Evidence{
		Now: r.settings.network.Clock.Now(), Branch: b.Branch, Preview: &evidence.Preview{Commit: b.proposal.head, Base: b.proposal.base},
	}
	if b.PullRequest != nil {
		ev.Preview.PullRequest = b.PullRequest.Number
	} else if b.previewsOwnHead(wanted.job.InCI) {
		ev.Preview.Uncommitted = b.uncommittedAmong(ctx, root.watched)
	}
	return ev
}
