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

// ErrNothingWatched means that the base branch has no Terraform root to take watched files from. The refresh then opens
// no gate. This does not fail a verification, which may have been run without a root.
var ErrNothingWatched = errors.New("the gate was not refreshed")

// gatedCommit is a commit that gets a gate's status: the head of a pull request, or of an entry in the merge queue.
type gatedCommit struct {
	pull    evidence.GatedPullRequest
	current publish.Status
	// readErr says why current could not be read. Only a refresh of one pull request goes on without it.
	readErr error
	// queuedBehind holds pull.QueuedBehind for each listed target, by name.
	queuedBehind map[string]int
	// assumed caches the result of assumedDecision, and may be nil.
	assumed *verify.GateDecision
}

// rules holds everything that decides the gates of a branch, apart from the pull requests themselves.
type rules struct {
	policy     verify.Policy
	deployment evidence.BranchDeployment
	// ifAffected is the decision for a pull request that is affected and has no override label.
	ifAffected verify.GateDecision
	// watchedErr says why the watched files are not known, or is nil.
	watchedErr error
	// If listsTargets is set, targets holds the rules of each listed target that is deployed from the branch. deployment then has
	// only their watched files, one list after another, and ifAffected is not set. That joined list only tells when the files have
	// changed. Use watches to match a file, because what one target's list excludes may be watched by another.
	targets      []rules
	listsTargets bool
}

// watches reports whether a file is watched: by the root, or by any of the listed targets.
func (r rules) watches(file string) bool {
	if len(r.targets) == 0 {
		return r.deployment.Watched.Has(file)
	}
	return slices.ContainsFunc(r.targets, func(target rules) bool { return target.watches(file) })
}

func (r rules) givesSameDecisions(other rules) bool {
	return r.ifAffected.Reason == other.ifAffected.Reason && slices.Equal(r.deployment.Watched, other.deployment.Watched) &&
		slices.EqualFunc(r.targets, other.targets, rules.givesSameDecisions)
}

// readBranchGates reads every gate on the branch, and then the rules. The rules are read last so that they are at least
// as new as any status that they may overwrite.
func (r *refresh) readBranchGates(ctx context.Context) error {
	if err := r.openBase(ctx); err != nil {
		return err
	}
	commits, err := r.readGatedCommits(ctx)
	if err != nil {
		return err
	}
	if len(commits) > 0 {
		rules, err := r.readRules(ctx)
		if err != nil {
			return err
		}
		r.rules = rules
	}
	for _, gated := range commits {
		placed := r.placeInQueue(ctx, gated.pull, r.base.QueueEntries())
		gated.pull, gated.queuedBehind = placed.pull, placed.queuedBehind
	}
	if r.rules.watchedErr != nil {
		commits = slices.DeleteFunc(commits, func(gated *gatedCommit) bool { return !r.closesWithoutWatchedFiles(gated) })
	}
	r.commits, r.unconfirmed = commits, false
	return nil
}

// closesWithoutWatchedFiles reports whether to close a gate although the watched files are not known. It does so if the
// gate's own status says that the pull request is affected, and the deployment did not pass. A deployment that is only
// pending closes no gate, since this refresh could not open the gate again.
func (r *refresh) closesWithoutWatchedFiles(gated *gatedCommit) bool {
	affected, known := r.affected(gated)
	return affected && known && r.rules.ifAffected.Verdict != verify.Pending && r.wronglyOpen(gated)
}

// openBase opens the base branch, or updates it to its present tip if it is open already.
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

// readGatedCommits lists the commits that get a gate, with their present statuses. The entries of the merge queue come
// first, because they merge automatically, with nobody looking.
func (r *refresh) readGatedCommits(ctx context.Context) ([]*gatedCommit, error) {
	pulls, err := r.gate.Forge.OpenPullRequests(ctx, r.base.Name())
	if err != nil {
		return nil, err
	}
	var candidates []evidence.GatedPullRequest
	for _, entry := range r.base.QueueEntries() {
		at := slices.IndexFunc(pulls, func(p evidence.PullRequest) bool { return p.Number == entry.PullRequest })
		if at >= 0 {
			queued := pulls[at].Gated()
			queued.Head = entry.Head
			candidates = append(candidates, queued)
		}
	}
	for _, pull := range pulls {
		candidates = append(candidates, pull.Gated())
	}
	var commits []*gatedCommit
	var heads []string
	byHead := map[string]*gatedCommit{}
	for _, pull := range candidates {
		// Pull requests with the same head share its status, so a label may open the gate only if all of them have it.
		sameHead := byHead[pull.Head]
		if sameHead != nil {
			sameHead.pull.Labels = intersection(sameHead.pull.Labels, pull.Labels)
			continue
		}
		byHead[pull.Head] = &gatedCommit{pull: pull}
		commits, heads = append(commits, byHead[pull.Head]), append(heads, pull.Head)
	}
	statuses, err := r.poster.GateStatuses(ctx, heads)
	for i, status := range statuses {
		commits[i].current = status
	}
	return commits, err
}

func intersection(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(label string) bool { return !slices.Contains(b, label) })
}

// readSettings reads the settings and the watched files from the base branch's own configuration. Its error says why
// the watched files are not known, and matches ErrNothingWatched if the branch has no Terraform root.
func (r *refresh) readSettings(ctx context.Context) (Settings, evidence.BranchDeployment, error) {
	settings := r.gate.Settings
	deployment := evidence.BranchDeployment{Branch: r.base.Name(), Now: r.gate.Clock.Now()}
	// If the configuration file is not in the repository, this run's own settings are used.
	if data, file, err := r.base.Config(settings.ConfigFile); err == nil {
		deployment.Problem = evidence.AsProblem(r.gate.Configure(&settings, file, data))
	}
	// The override label must be that of the environment whose statuses this refresh writes.
	settings.Policy.Name = r.poster.Name
	var err error
	deployment.Watched, err = r.base.Watched(ctx, "", settings.Paths, settings.Variables)
	if errors.Is(err, evidence.ErrNoRoot) {
		err = fmt.Errorf("%w: %w", ErrNothingWatched, evidence.AsProblem(err))
	}
	return settings, deployment, err
}

// readRules reads the branch's settings and the state of its deployment.
func (r *refresh) readRules(ctx context.Context) (_ rules, err error) {
	// If the file cannot be read or used, readSettings says so.
	if listed, _ := r.gate.readList(r.base, r.poster.Name); len(listed.targets) > 0 {
		return r.readTargets(ctx, listed, func(evidence.Paths) bool { return true })
	}
	settings, deployment, watchedErr := r.readSettings(ctx)
	if r.needsRoot && deployment.Problem == nil {
		deployment.Problem = evidence.AsProblem(watchedErr)
	}
	// A broken configuration is not an error of the refresh. It makes every gate unknown, so no statuses need to be
	// read.
	if deployment.Problem == nil {
		verifications := deploymentSearch{poster: r.poster, base: r.base, unposted: r.unpostedOf(r.gate.Settings.Policy.Name)}
		deployment, err = verifications.read(ctx, deployment, settings.Policy)
	}
	affected := decideAffected(deployment, settings.Policy)
	return rules{policy: settings.Policy, deployment: deployment, ifAffected: affected, watchedErr: watchedErr}, err
}
