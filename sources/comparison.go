package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/plan"
)

// comparison is the result of comparing state with the commit's configuration.
type comparison struct {
	tfcompare.Result
	// The inputs of the comparison are kept, to tell whether it has to be made again.
	state    *state
	commit   string
	later    []string
	baseline string
	// lastApplied is the newest commit since the baseline whose apply is recorded as a success, or "".
	lastApplied string
	// plan is kept for later comparisons, because --plan may name a pipe that can be read only once.
	plan *plan.Plan
	// evaluator has the commits that were evaluated, which a preview needs again. It is nil if the comparison was skipped.
	evaluator *tfcompare.Evaluator
}

// comparisonInput holds the results of earlier stages that compareConfiguration needs.
type comparisonInput struct {
	branch   branch
	state    *state
	runs     runs
	pipeline pipeline
	// hasRuns means that HCP Terraform's runs will say whether the commit was applied.
	hasRuns  bool
	clusters *connections
}

// later returns the commits after the commit under test that may have been applied. It includes the commits of runs,
// since one may have been pushed after the branch was read.
func (in comparisonInput) later() []string {
	later := in.branch.ancestry.Later
	for _, run := range slices.Backward(in.runs.Runs) {
		source := run.Source
		if run.Wrote() && source != nil && source.Contains && !in.branch.isSameOrLater(source.Commit) {
			later = append(slices.Clip(later), source.Commit)
		}
	}
	return later
}

// forNextRead returns the comparison for the next read to start from. A failed comparison is dropped, so that it is
// tried again.
func (c *comparison) forNextRead() *comparison {
	if c == nil || c.Problem == nil {
		return c
	}
	return &comparison{plan: c.plan}
}

// compareConfiguration evaluates the commit's configuration and compares it with state. If none of its inputs has
// changed it returns previous itself, so callers can compare the pointers. previous is nil on the first read.
func compareConfiguration(ctx context.Context, settings comparisonSettings, in comparisonInput, previous *comparison) *comparison {
	b := &in.branch
	found := &comparison{state: in.state, commit: b.Commit, later: in.later(), baseline: in.pipeline.Baseline.Commit}
	found.lastApplied = in.pipeline.Baseline.Applied
	if previous != nil {
		sameCommits := previous.commit == found.commit && slices.Equal(previous.later, found.later)
		sameBaseline := previous.baseline == found.baseline && previous.lastApplied == found.lastApplied
		if previous.state == found.state && sameCommits && sameBaseline {
			return previous
		}
		found.plan = previous.plan
	}
	switch {
	case !in.state.WasRead():
		found.Skipped = "there is no state"
	case b.Skipped != "":
		found.Skipped = b.Skipped
	case b.Problem != nil || !b.deployable():
		found.Skipped, found.commit = "the commit was not found on the deployed branch", ""
	default:
		settings.progress("evaluating the configuration")
		found.Problem = evaluationProblem(found.compare(ctx, settings, in), b)
	}
	return found
}

// compare runs the comparison and fills in c.Result.
func (c *comparison) compare(ctx context.Context, settings comparisonSettings, in comparisonInput) error {
	b := &in.branch
	b.downloads.retry()
	// In a preview this comparison is of the base, while the plan is of the previewed commit. So the plan is not used
	// here.
	if settings.planFile != "" && c.plan == nil && !settings.isPreview {
		var err error
		if c.plan, err = readPlan(settings.planFile, settings.filter, b.Commit, b.repo.CommitTime(b.Commit)); err != nil {
			return err
		}
	}
	hasProof := in.hasRuns || in.pipeline.Baseline.IsKnown() || in.pipeline.AlreadyProven ||
		in.pipeline.Record.Result == evidence.ApplySucceeded
	request := tfcompare.Request{
		Commit: b.Commit, Landing: b.ancestry.Landing, Baseline: in.pipeline.Baseline, Later: c.later, Proven: hasProof,
		State: in.state.State, Plan: c.plan, Selects: settings.filter.maySelect, OnlyReleases: !settings.filter.verifiesResources(),
		Watches: b.watches(ctx), NextApply: settings.isPreview,
	}
	if settings.filter.verifiesResources() {
		request.Resources = in.state.resourcesInState()
	}
	request.Addresses = make([]string, len(in.state.instances))
	for i, instance := range in.state.instances {
		request.Addresses[i] = instance.Address
	}
	c.evaluator = b.evaluator(b.Tip, in.state.instances)
	result, err := c.evaluator.Compare(ctx, request)
	if errors.Is(err, tfeval.ErrNoConfiguration) {
		c.Dir, c.Empty = b.dir, true
		return nil
	} else if err != nil {
		return err
	}
	c.Result = *result
	for _, assignment := range settings.vars {
		name, _, _ := strings.Cut(assignment, "=")
		c.Vars = append(c.Vars, name)
	}
	c.Orphans = findOrphans(ctx, in.clusters, result.Dropped)
	c.Reverted, err = b.reverted(ctx)
	return err
}

// evaluationProblem turns an error from evaluating the configuration into a problem with a hint. It returns nil for
// nil.
func evaluationProblem(err error, b *branch) *evidence.Problem {
	var problem *evidence.Problem
	var missing tfcompare.MissingVarFileError
	var stale tfcompare.StalePlanError
	switch {
	case err == nil || errors.As(err, &problem):
		return problem
	case errors.As(err, &stale):
		return &evidence.Problem{
			Summary: fmt.Sprintf("The plan is older than the commit: it lacks what %s changed", evidence.Short(stale.Lacks)),
			Hint:    planRemedy,
		}
	case errors.As(err, &missing):
		return &evidence.Problem{
			Summary: fmt.Sprintf("The var file %s is neither in %s nor on disk", missing.Name, evidence.Short(b.Commit)),
			Hint:    "Give --var-file a path that is relative to the Terraform root, " + b.dir + ".",
		}
	}
	hint := "Fix the configuration. If Terraform accepts it as it is, pass its plan with --plan."
	if errors.As(err, new(textfile.TooLargeError)) {
		hint = "Split that file into smaller ones."
	}
	return &evidence.Problem{
		Summary: fmt.Sprintf("The configuration in %s cannot be evaluated at %s", b.dir, evidence.Short(b.Commit)),
		Detail:  err.Error(),
		Hint:    hint,
	}
}

// watches returns a function that reports whether the root may use a file at the commit under test. Finding out takes
// another evaluation, which a healthy deployment does not need, so that happens only on the first call.
func (b *branch) watches(ctx context.Context) func(file string) bool {
	commit, commits := b.Commit, b.history
	return func(file string) bool {
		config, err := commits.configAt(ctx, commit)
		return err != nil || config.watched.Has(file)
	}
}

// reverted reports whether later commits have undone the commit: every watched file that it changed is the same at the
// tip as it was before the commit.
func (b *branch) reverted(ctx context.Context) (bool, error) {
	if len(b.ancestry.Later) == 0 || b.parent == "" {
		return false, nil
	}
	config, err := b.configAt(ctx, b.Commit)
	if err != nil {
		return false, err
	}
	changed, err := b.repo.Changed(b.parent, b.ancestry.Landing)
	if err != nil {
		return false, err
	}
	remaining, err := b.repo.Changed(b.parent, b.Tip)
	changed = config.watched.Filter(changed)
	undone := !slices.ContainsFunc(changed, func(file string) bool { return slices.Contains(remaining, file) })
	return len(changed) > 0 && undone, err
}

// findOrphans returns the releases that were removed from the configuration and from state, but are still installed. It
// skips a release whose Helm records rollcall lacks permission to read, because nobody asked for that namespace to be
// verified.
func findOrphans(ctx context.Context, clusters *connections, dropped []tfcompare.Dropped) []evidence.Orphan {
	orphans := parallel.Map(dropped, func(each tfcompare.Dropped) evidence.Orphan {
		client := clusters.forAlias(each.Alias).Discover(ctx)
		if client.Cluster.Problem != nil {
			return evidence.Orphan{}
		}
		release := &evidence.Release{Namespace: each.Namespace, Name: each.Name, Cluster: client.Cluster}
		index, _ := storage.ReadIndex(ctx, client, each.Namespace, []string{each.Name}, false)
		records := index[release.ID()]
		if len(records) == 0 || records[0].Status == "uninstalled" {
			return evidence.Orphan{}
		}
		return evidence.Orphan{Release: release, Address: each.Address, DroppedBy: each.By}
	})
	return slices.DeleteFunc(orphans, func(orphan evidence.Orphan) bool { return orphan.Release == nil })
}
