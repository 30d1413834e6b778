package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

// ErrNothingWatched means that the base branch has no Terraform root to take watched files from.
// That is no failure of a verification, which may have been given none. It opens no gate then.
var ErrNothingWatched = errors.New("the gate was not refreshed")

// target is a commit that takes a gate's status: the head of a pull request or of a queue's entry.
type target struct {
	pull    evidence.GatedPullRequest
	current publish.Status
	// readErr says why current could not be read. Only a refresh of one pull request goes on without it.
	readErr error
	// assumed saves judging it again, and may be nil.
	assumed *verify.GateDecision
}

// rules is what every gate on a branch is decided by.
type rules struct {
	policy     verify.Policy
	deployment evidence.Deployment
	// affected is the decision for a pull request that is affected and has no label.
	affected verify.GateDecision
	// unwatched says why the watched files are not known, or is nil.
	unwatched error
}

func (r rules) decideAlike(other rules) bool {
	return r.affected.Reason == other.affected.Reason && slices.Equal(r.deployment.Watched, other.deployment.Watched)
}

// surveyBranch reads every gate on the branch, and then the rules, so that the rules are the fresher.
func (r *refresh) surveyBranch(ctx context.Context) error {
	if err := r.openBase(ctx); err != nil {
		return err
	}
	targets, err := r.readTargets(ctx)
	if err != nil {
		return err
	}
	if len(targets) > 0 {
		rules, err := r.readRules(ctx)
		if err != nil {
			return err
		}
		r.rules = rules
	}
	for _, t := range targets {
		t.pull = r.placeInQueue(ctx, t.pull, r.base.QueueEntries())
	}
	if r.rules.unwatched != nil {
		targets = slices.DeleteFunc(targets, func(t *target) bool { return !r.closesUnwatched(t) })
	}
	r.targets, r.unconfirmed = targets, false
	return nil
}

// closesUnwatched reports whether a gate is closed even though the watched files are not known: its
// own status says that it is affected, and the deployment did not pass. One that is only pending
// closes none, since this refresh could not open them again.
func (r *refresh) closesUnwatched(t *target) bool {
	affected, known := r.affected(t)
	return affected && known && r.rules.affected.Verdict != verify.Pending && r.wronglyOpen(t)
}

// openBase leaves base at the branch's present tip.
func (r *refresh) openBase(ctx context.Context) error {
	if r.base != nil {
		return r.base.Update(ctx)
	}
	base, err := r.gate.OpenBase(ctx, r.branch)
	if err == nil {
		r.base = base
	}
	return err
}

func (r *refresh) closeBase() {
	if r.base != nil {
		r.base.Close()
		r.base = nil
	}
}

// readTargets puts the merge queue's entries first, because they merge with nobody looking.
func (r *refresh) readTargets(ctx context.Context) ([]*target, error) {
	pulls, err := r.gate.Forge.OpenPullRequests(ctx, r.base.Name())
	if err != nil {
		return nil, err
	}
	var gated []evidence.GatedPullRequest
	for _, entry := range r.base.QueueEntries() {
		at := slices.IndexFunc(pulls, func(p evidence.PullRequest) bool { return p.Number == entry.PullRequest })
		if at >= 0 {
			queued := pulls[at].Gated()
			queued.Head = entry.Head
			gated = append(gated, queued)
		}
	}
	for _, pull := range pulls {
		gated = append(gated, pull.Gated())
	}
	var targets []*target
	var heads []string
	byHead := map[string]*target{}
	for _, pull := range gated {
		// Pull requests with one head share its status, so only a label that all have may open it.
		if sameHead := byHead[pull.Head]; sameHead != nil {
			sameHead.pull.Labels = common(sameHead.pull.Labels, pull.Labels)
			continue
		}
		byHead[pull.Head] = &target{pull: pull}
		targets, heads = append(targets, byHead[pull.Head]), append(heads, pull.Head)
	}
	statuses, err := r.poster.GateStatuses(ctx, heads)
	for i, status := range statuses {
		targets[i].current = status
	}
	return targets, err
}

func common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(label string) bool { return !slices.Contains(b, label) })
}

// readSettings goes by the branch's own configuration. Its error says why no files are watched, and is
// ErrNothingWatched if there are none to watch.
func (r *refresh) readSettings(ctx context.Context) (Settings, evidence.Deployment, error) {
	settings := r.gate.Settings
	deployment := evidence.Deployment{Branch: r.base.Name(), Now: r.gate.Clock.Now()}
	// A configuration file that is not in the repository leaves the settings as this run has them.
	if data, file, err := r.base.Config(settings.ConfigFile); err == nil {
		deployment.Problem = evidence.AsProblem(r.gate.Configure(&settings, file, data))
	}
	// The override label must be that of the environment whose statuses this refresh writes.
	settings.Policy.Name = r.poster.Name
	var err error
	if deployment.Watched, err = r.base.Watched(ctx, settings.Paths, settings.Variables); errors.Is(err, evidence.ErrNoRoot) {
		err = fmt.Errorf("%w: %w", ErrNothingWatched, evidence.AsProblem(err))
	}
	return settings, deployment, err
}

func (r *refresh) readRules(ctx context.Context) (_ rules, err error) {
	settings, deployment, unwatched := r.readSettings(ctx)
	if r.needsRoot && deployment.Problem == nil {
		deployment.Problem = evidence.AsProblem(unwatched)
	}
	// A broken configuration is a result: it makes every gate unknown.
	if deployment.Problem == nil {
		verifications := search{poster: r.poster, base: r.base, unposted: r.unposted}
		deployment, err = verifications.read(ctx, deployment, settings.Policy)
	}
	affected := decideAffected(deployment, settings.Policy)
	return rules{policy: settings.Policy, deployment: deployment, affected: affected, unwatched: unwatched}, err
}
