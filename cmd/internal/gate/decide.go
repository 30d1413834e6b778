package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/verify"
)

// ErrNoPullRequest means that neither a number nor the event names a pull request.
var ErrNoPullRequest = errors.New("there is no pull request to decide on: " +
	"run the gate on pull_request_target, pull_request, merge_group, push or a schedule, or give --pr")

// Decide decides whether the pull request with the given number, or the event's if that is 0, may
// merge. It writes nothing. What cannot be read makes the verdict unknown, so the only error is
// ErrNoPullRequest.
func (g *Gate) Decide(ctx context.Context, number int, event forge.Event) (verify.Report, error) {
	d := decider{gate: g, number: number, event: event}
	defer d.close()
	err := d.decide(ctx)
	return d.report, err
}

// decider decides the gate for one pull request, as often as it is asked to.
type decider struct {
	gate   *Gate
	number int
	event  forge.Event

	// These hold the latest decision.
	report verify.Report
	pull   evidence.GatedPullRequest
	// entries is the pull request again for each of its entries in the merge queue, unless the event is about one.
	entries    []evidence.GatedPullRequest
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
	d.deployment, d.entries = evidence.Deployment{Now: d.gate.Clock.Now()}, nil
	if previousHead == "" {
		d.settings = d.gate.Settings
	}
	if d.pull.Problem == nil && d.mayTargetDeployedBranch() {
		err := d.read(ctx)
		d.deployment.Problem = evidence.AsProblem(err)
	}
	d.deployment.Branch = cmp.Or(d.settings.Branch, d.pull.Base)
	d.readQueue(ctx)
	d.report = verify.Gate(d.deployment, d.pull, d.settings.Policy)
	return nil
}

// readQueue places the pull request in the merge queue. A label starts no event for its entry there, so that is
// decided with its head.
func (d *decider) readQueue(ctx context.Context) {
	if d.base == nil || d.base.Name() != d.pull.Base {
		return
	}
	queue := queue{base: d.base, pulls: d.gate.Forge, files: &d.files, watched: d.deployment.Watched}
	entries := d.base.QueueEntries()
	if own := d.event.QueueEntry; own != nil && own.Head == d.pull.Head {
		d.pull = queue.place(ctx, d.pull, append(slices.Clip(entries), *own))
		return
	}
	d.pull = queue.place(ctx, d.pull, entries)
	for _, entry := range entries {
		if entry.PullRequest == d.pull.Number {
			queued := d.pull
			queued.Head = entry.Head
			d.entries = append(d.entries, queue.place(ctx, queued, entries))
		}
	}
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
	d.deployment.Watched, err = d.base.Watched(ctx, d.settings.Paths, d.settings.Variables)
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
