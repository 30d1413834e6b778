package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/publish"
	"github.com/rollcall/rollcall/verify"
)

// ErrNothingWatched means that the base branch has no Terraform root to take watched files from.
// That is no failure of a verification, which may have been given none.
var ErrNothingWatched = errors.New("the gate was not refreshed")

// maxFailures is how many pull requests may meet an error before the rest are not worth trying.
const maxFailures = 5

// Refresh decides the gate again for each open pull request against a branch, by that branch's
// configuration. It stops when only reserve requests are left of the rate limit, and returns the
// numbers of the pull requests that it did not bring up to date.
func (g *Gate) Refresh(ctx context.Context, branch string, reserve int) (skipped []int, err error) {
	base, err := g.OpenBase(ctx, branch)
	if err != nil {
		return nil, err
	}
	defer base.Close()
	pulls, err := g.Forge.OpenPullRequests(ctx, base.Name())
	if err != nil || len(pulls) == 0 {
		return nil, err
	}
	settings, deployment, err := g.readDeployment(ctx, base)
	if err != nil {
		return nil, err
	}
	r := refresh{
		forge:      g.Forge,
		poster:     g.poster(settings.Policy),
		policy:     settings.Policy,
		deployment: deployment,
		reserve:    reserve,
	}
	r.run(ctx, pulls)
	return r.skipped, r.err
}

func (g *Gate) readDeployment(ctx context.Context, base Base) (Settings, evidence.Deployment, error) {
	settings := g.Settings
	deployment := evidence.Deployment{Branch: base.Name(), Now: g.Clock.Now()}
	// A configuration file that is not in the repository leaves the settings as this run has them.
	if data, file, err := base.Config(settings.ConfigFile); err == nil {
		deployment.Problem = evidence.AsProblem(g.Configure(&settings, file, data))
	}
	var err error
	deployment.Watched, err = base.Watched(settings.Paths)
	if err != nil {
		return settings, deployment, fmt.Errorf("%w: %w", ErrNothingWatched, evidence.AsProblem(err))
	}
	// A broken configuration is a result: it makes every gate unknown.
	if deployment.Problem == nil {
		deployment, err = FindVerification(ctx, g.Forge, base, settings.Policy.Name, deployment)
	}
	return settings, deployment, err
}

// refresh is one pass over the open pull requests.
type refresh struct {
	forge      forge.Forge
	poster     publish.Poster
	policy     verify.Policy
	deployment evidence.Deployment
	reserve    int

	skipped  []int
	failures int
	stopped  bool
	// err is the first failure.
	err error
}

// update is a decision for a pull request, beside the status that it has now.
type update struct {
	number   int
	current  publish.Status
	decision verify.Report
}

// run closes gates as it finds them and opens gates last, so that a limit delays openings first.
func (r *refresh) run(ctx context.Context, pulls []evidence.PullRequest) {
	var openings []update
	for _, pull := range pulls {
		r.attempt(ctx, pull.Number, func() error {
			u, err := r.decide(ctx, pull.Gated())
			switch {
			case err != nil || !r.shouldPost(u):
				return err
			case u.decision.Verdict.Blocks():
				return r.post(ctx, u)
			}
			openings = append(openings, u)
			return nil
		})
	}
	for _, u := range openings {
		r.attempt(ctx, u.number, func() error { return r.post(ctx, u) })
	}
}

func (r *refresh) decide(ctx context.Context, pull evidence.GatedPullRequest) (update, error) {
	current, err := r.poster.GateStatus(ctx, pull.Head)
	if err != nil {
		return update{}, err
	}
	affected, known := current.Affected(r.deployment.Watched)
	if !known {
		affected, err = Affects(ctx, r.forge, pull.Number, r.deployment.Watched)
		if err != nil {
			return update{}, err
		}
	}
	pull.Affected = affected
	return update{number: pull.Number, current: current, decision: verify.Gate(r.deployment, pull, r.policy)}, nil
}

func (r *refresh) shouldPost(u update) bool {
	// Report-only mode posts a blocking verdict as a success, which must not open a gate that an
	// enforcing run has closed.
	if r.policy.ReportOnly && u.decision.Verdict.Blocks() && u.current.Closed() {
		return false
	}
	return r.poster.GateChanges(u.current, u.decision, r.deployment.Watched)
}

func (r *refresh) post(ctx context.Context, u update) error {
	return r.poster.PostGate(ctx, u.current, u.decision, r.deployment.Watched)
}

// attempt does some work for a pull request, or records it as skipped. Running out of requests or
// of time stops the refresh, and is not an error.
func (r *refresh) attempt(ctx context.Context, number int, work func() error) {
	if r.failures == maxFailures || !r.forge.HasQuota(r.reserve) {
		r.stopped = true
	}
	if r.stopped {
		r.skipped = append(r.skipped, number)
		return
	}
	err := work()
	if err == nil {
		return
	}
	r.skipped = append(r.skipped, number)
	if errors.Is(err, httpx.ErrRateLimited) || ctx.Err() != nil {
		r.stopped = true
		return
	}
	r.failures++
	r.err = cmp.Or(r.err, err)
}
