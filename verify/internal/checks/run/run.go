// Package run checks that Terraform applied the commit. Any one of three things proves that: a run of HCP Terraform,
// the pipeline's record of its apply, or a state that matches the commit's configuration.
//
// Start at Check. The runs are judged in run.go, in_flight.go and not_applied.go, and the pipeline's record in
// record.go. The comparison with state begins in configuration.go.
package run

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Check looks for one of the three proofs. It compares state with the commit even when a run or a record is the proof.
func Check(in checks.Input) []*finding.Draft {
	c, pipelineFault := newComparison(in), judgePipeline(in)
	switch {
	case in.Run.Problem != nil:
		return finding.List(finding.FromProblem(in.Run.Problem), pipelineFault)
	case in.Run.Skipped == "":
		return withRuns(c, pipelineFault)
	case pipelineFault != nil:
		return append(finding.List(pipelineFault), leftUnapplied(c, pipelineFault)...)
	}
	return withoutRuns(c)
}

// withRuns judges a commit that HCP Terraform deploys. pipelineFault is the result of judgePipeline, and may be nil.
func withRuns(c comparison, pipelineFault *finding.Draft) []*finding.Draft {
	run, outside := judgeRuns(c.Input), outsideTriggers(c.Run)
	for _, d := range finding.List(run, outside) {
		d.On(c.Run.Workspace.Organization + "/" + c.Run.Workspace.Name)
	}
	switch {
	case pipelineFault != nil && run.Verdict != finding.Fail:
		return append(finding.List(pipelineFault, outside), leftUnapplied(c, pipelineFault)...)
	case run.Verdict == finding.Pass:
		c.run = c.ConvergedRun().Source
		return append(finding.List(c.withContext(run), outside), c.judge()...)
	case run.Is(finding.CommitClaimed), run.Is(finding.CommitUnproven) && c.isRecorded():
		// The run cannot be tied to the commit, but the pipeline's record or the state may still prove the apply.
		drafts := withoutRuns(c)
		if drafts[0].Is(finding.ApplyRecorded, finding.CommitInState) {
			drafts[0].URL = run.URL
			return finding.List(append(drafts, outside)...)
		}
	}
	return append(finding.List(run, outside), leftUnapplied(c, run)...)
}

// withoutRuns judges a commit by the pipeline's record and by state alone. If it passes, the first draft names the
// proof.
func withoutRuns(c comparison) []*finding.Draft {
	drafts := c.judge()
	switch {
	case finding.AnyBlocks(drafts):
		return drafts
	case c.isRecorded() && c.config.Skipped == "":
		return append(finding.List(c.recorded()), drafts...)
	case c.config.Compared():
		return append(finding.List(c.provenByState()), drafts...)
	case c.config.Skipped != "" && c.State.WasRead():
		return finding.List(finding.NotChecked.New("state was not compared with a commit, because %s", c.config.Skipped))
	}
	return finding.List(finding.FromReadStatus(c.Run.ReadStatus))
}

// leftUnapplied lists the changes that state lacks. They accompany the finding about a run or an apply that failed or
// cannot be tied to the commit. If it failed, they are marked as its consequences and share its remedy.
func leftUnapplied(c comparison, run *finding.Draft) []*finding.Draft {
	if run.Verdict == finding.Pending || run.Verdict == finding.Skipped {
		return nil
	}
	drafts := slices.DeleteFunc(c.judge(), func(d *finding.Draft) bool { return !d.Is(finding.CommitNotApplied) })
	for _, d := range drafts {
		if run.Verdict == finding.Fail {
			d.CausedBy, d.Remedy = run.Code, run.Remedy
		}
	}
	return drafts
}

// outsideTriggers warns about paths that the configuration uses and that the workspace's VCS triggers do not cover. A
// change to such a path starts no run.
func outsideTriggers(run evidence.Run) *finding.Draft {
	outside := slices.DeleteFunc(run.Watched.Roots(), func(path string) bool {
		// A watched path may be a file, a module or a chart, so try a typical file of each.
		samples := []string{path, path + "/main.tf", path + "/templates/any.yaml"}
		return path == "." || slices.ContainsFunc(samples, run.Workspace.Triggers)
	})
	if len(outside) == 0 {
		return nil
	}
	return finding.OutsideTriggers.New("Changes to %s do not start a run, although the configuration uses them",
		prose.List(outside)).
		WithRemedy("Add them to the workspace's trigger paths, under Settings, Version Control.")
}

// judgeRuns decides from the workspace's runs whether the commit was applied, is about to be applied, or was not
// applied.
func judgeRuns(in checks.Input) *finding.Draft {
	converged := in.ConvergedRun()
	if !mayBeDeployed(in.Branch) {
		d := finding.NotChecked.New("the commit was not found on the deployed branch")
		if converged != nil && converged.Commit != "" {
			d.Summary += "; the workspace has applied " + evidence.Short(converged.Commit)
		}
		return d
	}
	if requested := in.Run.Requested; requested != nil {
		switch {
		case !requested.IsFullApply() || unsuccessful(requested):
			return stopped(in, requested)
		case !requested.Finished():
			return inFlight(requested)
		case !upToDate(in, requested):
			return otherConfiguration(in, requested)
		}
	}
	// last is the converged run, unless a newer run has undone some of what that run applied.
	last := in.FindRun(func(run *evidence.TerraformRun) bool { return run == converged || undoesCommit(in, run) })
	if converged != nil && last == converged && upToDate(in, converged) {
		return applied(in, converged)
	}
	coming := in.FindRun(func(run *evidence.TerraformRun) bool { return mayApplyCommit(in, run) })
	switch {
	case coming != nil:
		return queued(in, coming)
	case last != converged:
		return stopped(in, last)
	}
	return notApplied(in, converged)
}

// mayBeDeployed reports whether the commit is on the branch or in a tag that starts runs. It is also true if the branch
// check was skipped.
func mayBeDeployed(b evidence.Branch) bool {
	return b.Problem == nil && (b.OnBranch || b.Tag != "" || b.Skipped != "")
}

func unsuccessful(run *evidence.TerraformRun) bool { return run.Finished() && !run.Succeeded() }

// upToDate reports whether a run's configuration is equivalent to the commit's. That holds for a run that contains the
// commit. It also holds for a run of an earlier commit, if no file has changed since that the configuration uses or
// that triggers a run.
func upToDate(in checks.Input, run *evidence.TerraformRun) bool {
	source := run.Source
	isEarlierCommit := source != nil && source.Proof == evidence.ByVCS && !source.Contains && !source.Diverged
	if !isEarlierCommit {
		return checks.HasCommit(run)
	}
	workspace := in.Run.Workspace
	return !slices.ContainsFunc(source.Differing, func(file string) bool {
		return in.Run.Watched.Has(file) || workspace.TagsRegex == "" && workspace.Triggers(file)
	})
}

// undoesCommit reports whether a finished run left resources in a state that the commit does not ask for: it destroyed
// them, failed part-way, or applied another configuration.
func undoesCommit(in checks.Input, run *evidence.TerraformRun) bool {
	return run.Wrote() && run.Finished() && (run.Destroy || !run.Succeeded() || !upToDate(in, run))
}

// mayApplyCommit reports whether an unfinished run may still apply the commit, and so is worth waiting for.
func mayApplyCommit(in checks.Input, run *evidence.TerraformRun) bool {
	// A saved plan waits outside the queue, and may never be applied.
	unappliedSavedPlan := run.SavedPlan && !run.Wrote() && !checks.HasCommit(run)
	ofOtherCommit := run.Commit != "" && !upToDate(in, run)
	return !run.Finished() && run.IsFullApply() && !unappliedSavedPlan && !ofOtherCommit
}

// applied returns the finding for a successful run that is up to date. It passes, unless only the run's message ties
// the run to the commit.
func applied(in checks.Input, run *evidence.TerraformRun) *finding.Draft {
	source := run.Source
	commit, runCommit := evidence.Short(in.Branch.Commit), evidence.Short(source.Commit)
	did := "applied"
	if run.Status == "planned_and_finished" {
		did = "found nothing to change for"
	}
	var d *finding.Draft
	switch {
	case source.Proof == evidence.ByMessage:
		d = finding.CommitClaimed.New(
			"Run %s says in its message that it applied %s, but its configuration could not be read to prove that",
			run.ID, runCommit).
			WithRemedy("Give the HCP Terraform token permission to download configuration versions, or " + orRecord)
	case !source.Contains:
		d = finding.RunNotNeeded.New("%s changes nothing that the workspace uses; %s %s %s", commit, run.ID, did, runCommit)
	case source.Commit != in.Branch.Commit:
		d = finding.Applied.New("%s %s %s, which contains %s, %s", run.ID, did, runCommit, commit, in.Ago(run.At))
	default:
		d = finding.Applied.New("%s %s %s, %s", run.ID, did, commit, in.Ago(run.At))
	}
	if source.Proof == evidence.ByContent {
		d.Summary += " (proved by its uploaded files)"
	}
	if len(source.Generated) > 0 {
		d.WithNotes("The run's upload also contains files that differ from git: " + prose.List(source.Generated) + ".")
	}
	return d.WithURL(run.URL)
}
