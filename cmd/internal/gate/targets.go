package gate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/verify"
)

// The targets that a configuration file lists share one gate. Each has statuses and watched files of its own, and is judged as a
// single root is. A pull request then gets the worst decision among the targets that it touches.

// readTargets reads the rules of each listed target that is deployed from the branch. It reads a target's deployment only if matters is
// true of its watched files.
func (r *refresh) readTargets(ctx context.Context, listed list, matters func(watched evidence.Paths) bool) (rules, error) {
	branch := evidence.BranchDeployment{Branch: r.base.Name(), Now: r.gate.Clock.Now()}
	all := rules{policy: r.gate.Settings.Policy, deployment: branch, listsTargets: true}
	all.policy.Name = ""
	// The answers are reused only within this call.
	statuses := forge.NewRecent(r.gate.Forge, r.gate.Clock, time.Hour)
	for _, settings := range listed.targets {
		if settings.Branch != "" && settings.Branch != branch.Branch {
			continue
		}
		target := rules{policy: settings.Policy, deployment: branch}
		watched, err := r.base.Watched(ctx, settings.Dir, settings.Paths, settings.Variables)
		switch {
		case errors.Is(err, evidence.ErrNoRoot):
			// This holds up only the pull requests that touch the target's directory.
			target.deployment.Watched, target.deployment.Problem = evidence.Paths{r.base.InRepository(settings.Dir)}, evidence.AsProblem(err)
		case err != nil:
			return all, err
		case matters(watched):
			target.deployment.Watched = watched
			search := deploymentSearch{poster: r.gate.poster(settings.Policy), base: r.base, unposted: r.unpostedOf(settings.Policy.Name)}
			search.poster.Forge = statuses
			if target.deployment, err = search.read(ctx, target.deployment, settings.Policy); err != nil {
				return all, err
			}
			if err := listed.markRedefinition(settings, &target.deployment); err != nil {
				return all, err
			}
		default:
			target.deployment.Watched = watched
		}
		target.ifAffected = decideAffected(target.deployment, settings.Policy)
		all.targets = append(all.targets, target)
		all.deployment.Watched = append(all.deployment.Watched, target.deployment.Watched...)
	}
	return all, nil
}

// readTargetsOf is readRulesOf for a branch that lists targets. It reads the deployments of only those that the pull request touches.
func (r *refresh) readTargetsOf(
	ctx context.Context, listed list, pull *evidence.GatedPullRequest, deployment *evidence.BranchDeployment,
) error {
	if _, err := r.files.affects(ctx, r.gate.Forge, *pull, rules{}.watches); err != nil {
		pull.Problem = evidence.AsProblem(err)
		return nil
	}
	touches := func(watched evidence.Paths) bool {
		affected, _ := r.files.lookUp(*pull, watched.Has)
		return affected
	}
	all, err := r.readTargets(ctx, listed, touches)
	if err == nil {
		*deployment, r.single.targets = all.deployment, all.targets
		pull.Affected = slices.ContainsFunc(all.targets, func(target rules) bool { return touches(target.deployment.Watched) })
	}
	return err
}

// enforcesATarget reports whether some listed target blocks merges. The run then has no --report-only, so a target that only reports
// does so for every run.
func (r rules) enforcesATarget() bool {
	return slices.ContainsFunc(r.targets, func(target rules) bool { return !target.policy.ReportOnly })
}

// targetsAgreeOn reports whether a commit's decision is the same whichever of the targets it touches.
func (r rules) targetsAgreeOn(gated *gatedCommit) bool {
	isClosed := func(target rules) bool { return target.ifAffected.Reason != verify.CodeGateOpen }
	return len(r.targets) <= 1 || !slices.ContainsFunc(r.targets, isClosed) && gated.pull.QueuedBehind == 0
}

// decisionFor returns the decision for a commit. A pull request whose files have not been listed is taken to touch every target.
func (r *refresh) decisionFor(gated *gatedCommit) verify.GateDecision {
	files := gated.pull
	if r.single != nil {
		files.Head = r.single.head // an entry of the merge queue has the files of its pull request
	}
	var decisions []verify.GateDecision
	for _, target := range r.rules.targets {
		if touched, known := r.files.lookUp(files, target.watches); gated.pull.Affected && (touched || !known) {
			pull := gated.pull
			pull.QueuedBehind = gated.queuedBehind[target.policy.Name]
			decisions = append(decisions, verify.Gate(target.deployment, pull, target.policy))
		}
	}
	if len(decisions) > 0 {
		return verify.CombineGates(decisions)
	}
	pull := gated.pull
	// A branch from which no target is deployed watches nothing.
	pull.Affected = pull.Affected && !r.rules.listsTargets
	return verify.Gate(r.rules.deployment, pull, r.rules.policy)
}

// Idleness says whether a listed target has anything to post for a commit. GitHub allows 500 writes an hour, so a repository of fifty
// roots cannot post fifty statuses for each commit.
type Idleness int

// The degrees of idleness.
const (
	// Busy means that the target awaits a deploy or a verdict, or that this is not known.
	Busy Idleness = iota
	// Idle means that the target has passed, and that none of its files has changed since. It posts only a verdict that blocks.
	Idle
	// LongIdle is like Idle, but the pass is so many commits back that it is posted again. That keeps the search for it short.
	LongIdle
)

const longIdleCommits = 60

// IdleTargets returns the idleness of each listed target that is deployed from a branch, by name, for a job that is about a commit. An
// empty branch means the deployed branch. applies means that the job has something to say about its apply of the commit.
func (g *Gate) IdleTargets(ctx context.Context, branch, commit string, applies bool) (map[string]Idleness, error) {
	r := g.newRefresh(branch, 0)
	defer r.closeBase()
	if err := r.openBase(ctx); err != nil {
		return nil, err
	}
	all, err := r.readRules(ctx)
	idleness := map[string]Idleness{}
	for _, target := range all.targets {
		deployment := target.deployment
		switch {
		case target.ifAffected.Reason != verify.CodeGateOpen:
		// The job of a commit from before the pass may have applied old code, and must record that.
		case deployment.Settled.Commit.SHA != commit && !slices.Contains(evidence.SHAs(deployment.Since), commit):
		// The job may be run again, or another job may have verified the commit before this one applied it.
		case deployment.Settled.Commit.SHA == commit && applies:
		case len(deployment.Since) >= longIdleCommits:
			idleness[target.policy.Name] = LongIdle
		default:
			idleness[target.policy.Name] = Idle
		}
	}
	return idleness, err
}
