package run

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// stopped explains why a run did not leave the commit applied: for example, it errored, was discarded, or used -target.
func stopped(in checks.Input, run *evidence.TerraformRun) *finding.Draft {
	commit := evidence.Short(in.Branch.Commit)
	fix := "Start a full run of " + commit + " or a later commit, and apply it."
	if in.Run.Workspace.VCS && !checks.HasCommit(run) {
		fix = pushAgain(in)
	}
	var d *finding.Draft
	switch {
	case run.Wrote() && unsuccessful(run):
		d = finding.ApplyErrored.New(
			"Run %s stopped part-way through its apply (%s), so only some of its changes were made", run.ID, run.Status)
		fix = "Read the run's log, fix the cause, and apply again."
	case run.Wrote() && run.Destroy:
		d = finding.RunUndone.New("Run %s destroyed the workspace's resources", run.ID)
	case run.Wrote() && run != in.Run.Requested && !checks.HasCommit(run):
		d = finding.RunUndone.New("Run %s applied part of another configuration, with -target", run.ID)
	case run.Targeted && !run.Speculative && !run.Destroy:
		d = finding.RunNotApplied.New("Run %s was targeted, so it does not show that all of %s was applied",
			run.ID, commit)
	case !run.IsFullApply():
		d = finding.RunNotApplied.New(
			"Run %s is a speculative, refresh-only or destroy run, which does not deploy a commit", run.ID)
	default:
		d = finding.RunNotApplied.New("Run %s ended as %s without applying %s", run.ID, run.Status, commit)
	}
	return d.WithRemedy(fix).WithURL(run.URL)
}

// notApplied explains why no run has applied the commit. The caller has established that no such run is in progress.
// converged is the last run that left the workspace matching its configuration, and may be nil.
func notApplied(in checks.Input, converged *evidence.TerraformRun) *finding.Draft {
	commit := evidence.Short(in.Branch.Commit)
	undone := in.FindRun(func(run *evidence.TerraformRun) bool { return run.Converged() && checks.HasCommit(run) })
	tried := in.FindRun(func(run *evidence.TerraformRun) bool {
		partial := run.Targeted && !run.Speculative && run.Finished()
		return (partial || run.IsFullApply() && unsuccessful(run)) && checks.HasCommit(run)
	})
	switch {
	case converged != nil && converged.Source != nil && converged.Source.Unmerged:
		return otherConfiguration(in, converged)
	case undone != nil && converged.Commit != "":
		return finding.RunUndone.New("Run %s applied %s, and then run %s applied %s, which lacks it",
			undone.ID, commit, converged.ID, evidence.Short(converged.Commit)).
			WithRemedy(pushAgain(in)).
			WithURL(converged.URL)
	case tried != nil:
		return stopped(in, tried).WithDetails(workspacePosition(converged))
	case converged == nil:
		return finding.RunNotStarted.New("No run has applied %s, or anything else", commit).
			WithRemedy("Start the workspace's first run by hand. Until then, pushes do not start runs.").
			WithURL(in.Run.Workspace.URL())
	case converged.Source == nil || converged.Source.Proof != evidence.ByVCS:
		return otherConfiguration(in, converged)
	}
	return notStarted(in, converged).WithURL(in.Run.Workspace.URL())
}

// workspacePosition returns a sentence that says which commit the workspace last applied.
func workspacePosition(converged *evidence.TerraformRun) string {
	if converged == nil || converged.Source == nil || converged.Source.Commit == "" {
		return "The workspace has applied nothing yet."
	}
	return "The workspace is at " + evidence.Short(converged.Source.Commit) + ", from " + converged.ID + "."
}

// notStarted explains why the commit has no run in a VCS workspace. It distinguishes a commit that the workspace's
// triggers will never start a run for from a commit whose run is only late.
func notStarted(in checks.Input, converged *evidence.TerraformRun) *finding.Draft {
	workspace, source := in.Run.Workspace, converged.Source
	commit, workspaceCommit := evidence.Short(in.Branch.Commit), evidence.Short(source.Commit)
	switch {
	case workspace.TagsRegex != "" && in.Branch.Tag == "":
		return finding.RunNotTriggered.New(
			"The workspace is at %s, and runs only for tags; no tag that matches %s contains %s",
			workspaceCommit, workspace.TagsRegex, commit).
			WithRemedy("Tag the commit and push the tag.")
	case !source.Diverged && !slices.ContainsFunc(source.Differing, workspace.Triggers):
		return finding.RunNotTriggered.New(
			"The workspace is at %s, and %s starts no run because its changes are outside the trigger paths", workspaceCommit, commit).
			WithDetails(prose.List(in.Run.Watched.Filter(source.Differing))).
			WithRemedy("Add those paths to the workspace's triggers. " + pushAgain(in))
	}
	refresh := in.FindRun(func(run *evidence.TerraformRun) bool { return run.RefreshOnly && checks.HasCommit(run) })
	if refresh != nil {
		return finding.RunNotStarted.New("The workspace is at %s (%s); run %s of %s only refreshed the state",
			workspaceCommit, converged.ID, refresh.ID, commit).
			WithRemedy("Start a full run:", remedy.Apply(in.Terraform()))
	}
	return finding.RunNotStarted.New("The workspace is at %s (%s), and no run for %s has appeared",
		workspaceCommit, converged.ID, commit).
		WithRemedy("If no run appears, the VCS webhook was lost. " + pushAgain(in))
}

// pushAgain returns the remedy for a commit that the workspace has not fetched. It asks for a new commit, because HCP
// Terraform ignores a second webhook for the same commit.
func pushAgain(in checks.Input) string {
	return "Push a commit to " + in.Branch.Name + " that changes a file in the workspace's trigger paths. " +
		"A run started by hand would apply the configuration that the workspace already has."
}

// otherConfiguration explains a finished run that applied something other than the commit, or that cannot be tied to
// any commit.
func otherConfiguration(in checks.Input, run *evidence.TerraformRun) *finding.Draft {
	source, commit := run.Source, evidence.Short(in.Branch.Commit)
	apply := "Apply again from a clean checkout of " + commit + "."
	var d *finding.Draft
	switch {
	case in.Branch.Skipped != "":
		d = finding.CommitUnproven.New("Run %s cannot be tied to a commit, because %s", run.ID, in.Branch.Skipped).
			WithRemedy("Run rollcall in a checkout of the configuration, or name its repository with --repo.")
	case source == nil || source.Proof == evidence.NoProof:
		d = finding.CommitUnproven.New(
			"Run %s records no commit, and its configuration could not be downloaded to compare with %s", run.ID, commit).
			WithRemedy("Give the HCP Terraform token permission to download configuration versions, or " + orRecord)
	case source.Unmerged:
		d = finding.ConfigurationDiffers.New("Run %s applied %s, which comes after %s but was never merged into %s",
			run.ID, evidence.Short(source.Commit), commit, in.Branch.Name).
			WithRemedy("Merge it, or have " + in.Branch.Name + " applied again. " + pushAgain(in))
	case source.Proof == evidence.ByContent:
		d = finding.ConfigurationDiffers.New("Run %s applied files that differ from %s and from every later commit",
			run.ID, commit).
			WithDetails(prose.List(source.Differing)).
			WithRemedy(apply + " List files that do not belong to the configuration in .terraformignore.")
	default:
		d = finding.ConfigurationDiffers.New("Run %s applied %s, which does not contain %s",
			run.ID, evidence.Short(source.Commit), commit).WithRemedy(apply)
	}
	return d.WithURL(run.URL)
}
