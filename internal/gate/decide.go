package gate

import (
	"cmp"
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// Decision is the gate's answer for one pull request.
type Decision struct {
	Report verify.Report

	pull       evidence.GatedPullRequest
	deployment evidence.Deployment
	settings   Settings
}

// Decide decides whether a pull request may merge, and writes nothing. What cannot be read makes
// the verdict unknown. Settings come from the base branch, so that a pull request cannot loosen
// its own gate.
func (g *Gate) Decide(ctx context.Context, pull evidence.GatedPullRequest) Decision {
	d := Decision{pull: pull, settings: g.Settings}
	if pull.Problem == nil && d.targetsDeployedBranch() {
		err := g.read(ctx, &d)
		d.deployment.Problem = evidence.AsProblem(err)
	}
	d.deployment.Branch = cmp.Or(d.settings.Branch, pull.Base)
	d.deployment.Now = g.Clock.Now()
	d.Report = verify.Gate(d.deployment, d.pull, d.settings.Policy)
	return d
}

func (d *Decision) targetsDeployedBranch() bool {
	return d.settings.Branch == "" || d.settings.Branch == d.pull.Base
}

// read fills in a decision's settings and evidence. It stops as soon as the pull request is known
// not to be affected, since following the deployment costs a request for each commit.
func (g *Gate) read(ctx context.Context, d *Decision) error {
	base, err := g.OpenBase(ctx, d.pull.Base)
	if err != nil {
		return err
	}
	defer base.Close()
	data, file, err := base.Config(d.settings.ConfigFile)
	if err != nil {
		return err
	}
	if err := g.Configure(&d.settings, file, data); err != nil {
		return err
	}
	if !d.targetsDeployedBranch() {
		return nil
	}
	d.deployment.Watched, err = base.Watched(d.settings.Paths)
	if err != nil {
		return err
	}
	d.pull.Affected, err = Affects(ctx, g.Forge, d.pull.Number, d.deployment.Watched)
	d.pull.Problem = evidence.AsProblem(err)
	if !d.pull.Affected {
		return nil
	}
	d.deployment, err = FindVerification(ctx, g.Forge, base, d.settings.Policy.Name, d.deployment)
	return err
}

// Post puts a decision on the pull request's head, if that changes anything.
func (g *Gate) Post(ctx context.Context, d Decision) error {
	// A cancelled run has usually been replaced by a newer one, whose status it must not overwrite.
	if ctx.Err() != nil || d.pull.Head == "" {
		return nil //nolint:nilerr // there is nothing to post, so nothing failed
	}
	poster := g.poster(d.settings.Policy)
	return g.Retry.Do(ctx, func() error {
		current, _ := poster.GateStatus(ctx, d.pull.Head) // if it cannot be read, it is written regardless
		// A status belongs to a commit, which may also head a pull request against the deployed branch.
		if current.Posted && d.pull.Problem == nil && !d.targetsDeployedBranch() {
			return nil
		}
		return poster.PostGate(ctx, current, d.Report, d.deployment.Watched)
	})
}
