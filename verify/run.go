package verify

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

func (j *judge) run() []*draft {
	if !j.Run.Read() {
		return unread(j.Run.Link)
	}
	workspace := j.Run.Workspace
	drafts := []*draft{j.appliedCommit()}
	if outside := j.outsideTriggers(); len(outside) > 0 {
		drafts = append(drafts, codeOutsideTrigger.say("Changes to %s start no run, although the configuration uses them", some(outside)).
			mend("Add them to the workspace's trigger paths, under Settings, Version Control."))
	}
	for _, d := range drafts {
		d.on(workspace.Organization + "/" + workspace.Name)
	}
	return drafts
}

func (j *judge) outsideTriggers() []string {
	workspace := j.Run.Workspace
	return slices.DeleteFunc(slices.Clone(j.Run.Watched), func(path string) bool {
		return path == "." || slices.ContainsFunc([]string{path, path + "/main.tf", path + "/templates/any.yaml"}, workspace.Triggers)
	})
}

func (j *judge) findRun(test func(*evidence.TerraformRun) bool) *evidence.TerraformRun {
	if at := slices.IndexFunc(j.Run.Runs, test); at >= 0 {
		return j.Run.Runs[at]
	}
	return nil
}

// converged returns the last run that left the workspace matching its configuration.
func (j *judge) converged() *evidence.TerraformRun {
	return j.findRun((*evidence.TerraformRun).Converged)
}

func carries(run *evidence.TerraformRun) bool { return run.Source != nil && run.Source.Contains }

// current reports whether a run's configuration is the commit's in everything that matters.
func (j *judge) current(run *evidence.TerraformRun) bool {
	source := run.Source
	if source == nil || source.Contains || source.Proof != evidence.ByVCS || source.Diverged {
		return carries(run)
	}
	workspace := j.Run.Workspace
	return !slices.ContainsFunc(source.Differing, func(file string) bool {
		return j.Run.Watched.Has(file) || workspace.TagsRegex == "" && workspace.Triggers(file)
	})
}

func aboutRun(run *evidence.TerraformRun, d *draft) *draft {
	d.URL = run.URL
	return d
}

func (j *judge) appliedCommit() *draft {
	if j.Branch.Problem != nil || !j.Branch.OnBranch && j.Branch.Tag == "" && j.Branch.Skipped == "" {
		d := codeSkipped.say("the commit was not found on the deployed branch")
		if run := j.converged(); run != nil && run.Commit != "" {
			d.Summary += "; the workspace has applied " + evidence.Short(run.Commit)
		}
		return d
	}
	if asked := j.Run.Asked; asked != nil {
		switch {
		case !asked.Whole() || asked.Finished() && !asked.Succeeded():
			return j.stopped(asked)
		case !asked.Finished():
			return inFlight(asked)
		case !j.current(asked):
			return j.otherConfiguration(asked)
		}
	}
	converged := j.converged()
	damage := j.findRun(func(run *evidence.TerraformRun) bool {
		return run == converged || run.Wrote() && run.Finished() && (run.Destroy || !run.Succeeded() || !j.current(run))
	})
	if converged != nil && damage == converged && j.current(converged) {
		return j.proven(converged)
	}
	// A saved plan waits outside the queue, and may never be applied.
	coming := j.findRun(func(run *evidence.TerraformRun) bool {
		return !run.Finished() && run.Whole() && (run.Commit == "" || j.current(run)) && (!run.SavedPlan || run.Wrote() || carries(run))
	})
	switch {
	case coming != nil:
		return j.behindQueue(coming)
	case damage != converged:
		return j.stopped(damage)
	}
	return j.notApplied(converged)
}

func (j *judge) proven(run *evidence.TerraformRun) *draft {
	source, commit := run.Source, evidence.Short(j.Branch.Commit)
	did := "applied"
	if run.Status == "planned_and_finished" {
		did = "found nothing to change for"
	}
	var d *draft
	switch {
	case source.Proof == evidence.ByMessage:
		d = codeRunClaimed.say("Run %s says in its message that it applied %s, but its configuration could not be read to prove that", run.ID, evidence.Short(source.Commit)).
			mend("Give the token the right to download the workspace's configuration versions.")
	case !source.Contains:
		d = codeRunNotNeeded.say("%s changes nothing that the workspace uses; %s %s %s", commit, run.ID, did, evidence.Short(source.Commit))
	case source.Commit != j.Branch.Commit:
		d = codeApplied.say("%s %s %s, which contains %s, %s", run.ID, did, evidence.Short(source.Commit), commit, j.ago(run.At))
	default:
		d = codeApplied.say("%s %s %s, %s", run.ID, did, commit, j.ago(run.At))
	}
	if source.Proof == evidence.ByContent {
		d.Summary += " (proved by its uploaded files)"
	}
	if len(source.Noted) > 0 {
		d.note("The run's upload also holds files that are not as git has them: " + some(source.Noted) + ".")
	}
	return aboutRun(run, d)
}

// behindQueue points at an older run that waits on a person, since it holds up all later ones.
func (j *judge) behindQueue(run *evidence.TerraformRun) *draft {
	blocker := j.findRun(func(other *evidence.TerraformRun) bool {
		return needsPerson(other) && !other.SavedPlan && !other.Speculative
	})
	if blocker != nil && !needsPerson(run) && run.Status == "pending" {
		return inFlight(blocker).detail("Run " + run.ID + " is queued behind it.")
	}
	return inFlight(run)
}

func needsPerson(run *evidence.TerraformRun) bool {
	return !run.Finished() && (run.Confirmable || slices.Contains([]string{
		"policy_override", "tf_policy_override", "pre_plan_awaiting_decision", "post_plan_awaiting_decision", "planned_and_saved",
	}, run.Status))
}

func inFlight(run *evidence.TerraformRun) *draft {
	if needsPerson(run) {
		return aboutRun(run, codeRunNeedsPerson.say("Run %s is waiting for a person to confirm it (%s)", run.ID, run.Status).
			mend("Confirm or discard it. If that takes longer than --timeout, verify afterwards:", command("rollcall", "verify", "--run", run.ID)))
	}
	return aboutRun(run, codeRunInProgress.say("Run %s has not finished (%s)", run.ID, run.Status).mend("Wait for it, or raise --timeout."))
}

// stopped explains a run that does not leave the commit applied.
func (j *judge) stopped(run *evidence.TerraformRun) *draft {
	again := "Start a full run of " + evidence.Short(j.Branch.Commit) + " or a later commit, and apply it."
	var d *draft
	switch {
	case run.Wrote() && run.Finished() && !run.Succeeded():
		d = codeApplyErrored.say("Run %s stopped part-way through its apply (%s), so only some of its changes were made", run.ID, run.Status).
			mend("Read the run's log, mend the cause, and apply again.")
	case run.Wrote() && run.Destroy:
		d = codeRunUndone.say("Run %s destroyed the workspace's resources", run.ID).mend(again)
	case run.Wrote() && run != j.Run.Asked:
		d = codeRunUndone.say("Run %s applied part of another configuration, with -target", run.ID).mend(again)
	case !run.Whole():
		d = codeRunNotApplied.say("Run %s is a speculative, targeted, refresh-only or destroy run, which does not deploy a commit", run.ID).mend(again)
	default:
		d = codeRunNotApplied.say("Run %s ended as %s without applying %s", run.ID, run.Status, evidence.Short(j.Branch.Commit)).mend(again)
	}
	return aboutRun(run, d)
}

// notApplied explains why no run has applied the commit, given that none is on its way.
func (j *judge) notApplied(converged *evidence.TerraformRun) *draft {
	commit, workspace := evidence.Short(j.Branch.Commit), j.Run.Workspace
	stands := "The workspace has applied nothing yet."
	if converged != nil && converged.Source != nil && converged.Source.Commit != "" {
		stands = "The workspace is at " + evidence.Short(converged.Source.Commit) + ", from " + converged.ID + "."
	}
	if undone := j.findRun(func(run *evidence.TerraformRun) bool { return run.Converged() && carries(run) }); undone != nil && converged.Commit != "" {
		return aboutRun(converged, codeRunUndone.say("Run %s applied %s, and then run %s applied %s, which lacks it", undone.ID, commit, converged.ID, evidence.Short(converged.Commit)).
			mend("Start a run of the newest commit on "+j.Branch.Name+", and apply it."))
	}
	if tried := j.findRun(func(run *evidence.TerraformRun) bool {
		return run.Whole() && run.Finished() && !run.Succeeded() && carries(run)
	}); tried != nil {
		return j.stopped(tried).detail(stands)
	}
	if converged == nil {
		d := codeRunAwaited.say("No run has applied %s, or anything else", commit).mend("Start the workspace's first run by hand; until then, pushes start none.")
		d.URL = workspace.URL()
		return d
	}
	source := converged.Source
	if source == nil || source.Proof != evidence.ByVCS {
		return j.otherConfiguration(converged)
	}
	applied := evidence.Short(source.Commit)
	var d *draft
	switch {
	case workspace.TagsRegex != "" && j.Branch.Tag == "":
		d = codeNotTriggered.say("The workspace is at %s, and runs only for tags; none that matches %s contains %s", applied, workspace.TagsRegex, commit).
			mend("Tag the commit and push the tag.")
	case !source.Diverged && !slices.ContainsFunc(source.Differing, workspace.Triggers):
		d = codeNotTriggered.say("The workspace is at %s, and %s starts no run because its changes are outside the trigger paths", applied, commit).
			detail(some(j.Run.Watched.Filter(source.Differing))).mend("Start a run by hand, and add those paths to the workspace's triggers.")
	default:
		d = codeRunAwaited.say("The workspace is at %s (%s), and no run for %s has appeared", applied, converged.ID, commit).
			mend("If none appears, the VCS webhook was lost: start a run from the workspace's page.")
	}
	d.URL = workspace.URL()
	return d
}

// otherConfiguration explains a finished run that was not of the commit.
func (j *judge) otherConfiguration(run *evidence.TerraformRun) *draft {
	source, commit := run.Source, evidence.Short(j.Branch.Commit)
	apply := "Apply again from a clean checkout of " + commit + "."
	var d *draft
	switch {
	case j.Branch.Skipped != "":
		d = codeCommitUnproven.say("Run %s cannot be tied to a commit, because %s", run.ID, j.Branch.Skipped).
			mend("Run rollcall in a checkout of the configuration, or name its repository with --repo.")
	case source == nil || source.Proof == evidence.NoProof:
		d = codeCommitUnproven.say("Run %s records no commit, and its configuration could not be downloaded to compare with %s", run.ID, commit).
			mend("Give the token the right to download configuration versions, or put the commit's SHA in the run's message.")
	case source.Proof == evidence.ByContent:
		d = codeConfigDiffers.say("Run %s applied files that differ from %s and from every later commit", run.ID, commit).
			detail(some(source.Differing)).mend(apply + " List files that do not belong to the configuration in .terraformignore.")
	default:
		d = codeConfigDiffers.say("Run %s applied %s, which does not contain %s", run.ID, evidence.Short(source.Commit), commit).mend(apply)
	}
	return aboutRun(run, d)
}
