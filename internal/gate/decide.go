package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/publish"
	"github.com/rollcall/rollcall/verify"
)

// ErrNoPullRequest means that neither a number nor the event names a pull request.
var ErrNoPullRequest = errors.New("there is no pull request to decide on: " +
	"run the gate on pull_request_target, pull_request or merge_group, or give --pr")

var errCancelled = errors.New("the run was cancelled, so it did not open the gate")

// Decide decides whether the pull request with the given number, or the event's if that is 0, may
// merge. It writes nothing. What cannot be read makes the verdict unknown, so the only error is
// ErrNoPullRequest.
func (g *Gate) Decide(ctx context.Context, number int, event forge.Event) (verify.Report, error) {
	d := decider{gate: g, number: number, event: event}
	defer d.close()
	err := d.decide(ctx)
	return d.report, err
}

// Enforce is Decide, and also puts the decision on the pull request's head. After each write it
// decides again, in case a verification ended in between. Once ctx has ended it opens no gate, and
// has a few seconds to close one.
func (g *Gate) Enforce(ctx context.Context, number int, event forge.Event) (verify.Report, error) {
	working, cancel := g.outlive(ctx, closingGrace)
	defer cancel()
	e := enforcer{decider: decider{gate: g, number: number, event: event}}
	defer e.close()
	if err := e.decide(working); err != nil {
		return e.report, err
	}
	e.fresh = true
	err := publish.Converge(ctx, g.Retry, func() (bool, error) { return e.round(working, ctx.Err() != nil) })
	if ctx.Err() != nil && e.withheld {
		err = cmp.Or(err, errCancelled)
	}
	left := evidence.GateRefresh{Problem: evidence.AsProblem(err)}
	if err != nil && e.mayBeOpen && e.mustClose() {
		left.LeftOpen = []int{e.pull.Number}
	} else {
		left.Unconfirmed = e.unconfirmed
	}
	return e.report.WithGateRefresh(left), err
}

// enforcer posts the decision for one pull request.
type enforcer struct {
	decider
	// fresh means that nothing has happened since the decision was made.
	fresh bool
	// mayBeOpen is false only while the gate is known not to be open.
	mayBeOpen bool
	// unconfirmed means that we may have opened the gate, and have not decided again since.
	unconfirmed bool
	// withheld means that the gate should be opened, and the run was cancelled first.
	withheld bool
}

func (e *enforcer) mustClose() bool {
	return e.report.Verdict.Blocks() && !e.settings.Policy.ReportOnly
}

func (e *enforcer) round(ctx context.Context, cancelled bool) (again bool, err error) {
	if !e.fresh {
		_ = e.decide(ctx) // the first decision has shown that there is a pull request
	}
	e.fresh, e.unconfirmed, e.mayBeOpen = false, false, true
	if e.pull.Head == "" {
		return false, e.pull.Problem
	}
	poster := e.gate.poster(e.settings.Policy)
	current, readErr := poster.GateStatus(ctx, e.pull.Head)
	if readErr != nil && !e.mustClose() {
		return false, readErr
	}
	e.mayBeOpen = readErr != nil || current.Open()
	// A status belongs to a commit, which may also head a pull request against the deployed branch.
	belongsToAnother := current.Posted && e.pull.Problem == nil && !e.targetsDeployedBranch()
	if belongsToAnother || !poster.GateChanges(current, e.report, e.deployment.Watched) {
		return false, nil
	}
	if cancelled && !e.mustClose() {
		e.withheld = true
		return false, nil
	}
	err = poster.PostGate(ctx, current, e.report, e.deployment.Watched)
	e.unconfirmed = !e.mustClose() && forge.MayHaveWritten(err)
	// What could not be read is no reason to read it again and again.
	return err == nil && readErr == nil, err
}

// decider decides the gate for one pull request, as often as it is asked to.
type decider struct {
	gate   *Gate
	number int
	event  forge.Event

	// These hold the latest decision.
	report     verify.Report
	pull       evidence.GatedPullRequest
	deployment evidence.Deployment
	settings   Settings

	base  Base
	files affectedCache
}

func (d *decider) close() {
	if d.base != nil {
		d.base.Close()
		d.base = nil
	}
}

func (d *decider) decide(ctx context.Context) (err error) {
	if timeout := d.gate.DecisionTimeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	previousHead := d.pull.Head
	d.pull, err = ReadPullRequest(ctx, d.gate.Forge, d.number, d.event)
	if err != nil {
		return err
	}
	// A pull request that can no longer be read must still have its gate closed.
	if d.pull.Problem != nil {
		d.pull.Head = cmp.Or(previousHead, d.pull.Head)
	}
	d.deployment = evidence.Deployment{Now: d.gate.Clock.Now()}
	if previousHead == "" {
		d.settings = d.gate.Settings
	}
	if d.pull.Problem == nil && d.mayTargetDeployedBranch() {
		err := d.read(ctx)
		d.deployment.Problem = evidence.AsProblem(err)
	}
	d.deployment.Branch = cmp.Or(d.settings.Branch, d.pull.Base)
	d.report = verify.Gate(d.deployment, d.pull, d.settings.Policy)
	return nil
}

// mayTargetDeployedBranch goes by the flags, before the base branch's configuration is read.
func (d *decider) mayTargetDeployedBranch() bool {
	return slices.Contains([]string{"", d.pull.Base}, d.gate.Settings.Branch)
}

func (d *decider) targetsDeployedBranch() bool {
	return slices.Contains([]string{"", d.pull.Base}, d.settings.Branch)
}

// read fills in the settings and the evidence. Settings come from the base branch, so that a pull
// request cannot loosen its own gate. It stops as soon as the pull request is known not to be affected.
func (d *decider) read(ctx context.Context) error {
	if err := d.openBase(ctx); err != nil {
		return err
	}
	data, file, err := d.base.Config(d.gate.Settings.ConfigFile)
	if err != nil {
		return err
	}
	d.settings = d.gate.Settings
	if err := d.gate.Configure(&d.settings, file, data); err != nil {
		return err
	}
	if !d.targetsDeployedBranch() {
		return nil
	}
	d.deployment.Branch = d.pull.Base
	d.deployment.Watched, err = d.base.Watched(d.settings.Paths)
	if err != nil {
		return err
	}
	d.pull.Affected, err = d.files.affects(ctx, d.gate.Forge, d.pull, d.deployment.Watched)
	d.pull.Problem = evidence.AsProblem(err)
	if !d.pull.Affected {
		return nil
	}
	verifications := search{poster: d.gate.poster(d.settings.Policy), base: d.base}
	d.deployment, err = verifications.read(ctx, d.deployment, d.settings.Policy)
	return err
}

// openBase leaves base at the present tip of the pull request's base branch.
func (d *decider) openBase(ctx context.Context) error {
	if d.base != nil && d.base.Name() == d.pull.Base {
		return d.base.Update(ctx)
	}
	d.close()
	base, err := d.gate.OpenBase(ctx, d.pull.Base)
	if err == nil {
		d.base = base
	}
	return err
}
