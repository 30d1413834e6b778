package finding

// The codes of the branch check.
var (
	OnBranch = branchCodes.add("on-branch", Pass,
		"The deployed branch, or a tag that the workspace deploys, has the commit.", noRemedy)
	NotPushed = branchCodes.add("not-pushed", Fail,
		"No branch of the remote has the commit.",
		"Push and merge it.")
	OtherBranch = branchCodes.add("other-branch", Fail,
		"The commit is on a branch that is not deployed.",
		"Merge it, or give `--pr` if it was squashed.")
	PullRequestOpen = branchCodes.add("pull-request-open", Fail,
		"The commit's pull request is not merged.",
		"Merge it.")
	ForcePushed = branchCodes.add("force-pushed", Fail,
		"The deployed branch had the commit, and no longer has it.",
		"Cherry-pick it back.")
	CommitNotVerified = branchCodes.add("commit-not-verified", Pending,
		"The service has seen the branch move, and has not verified its new commit yet.",
		"Wait.")
	LocalChanges = branchCodes.add("local-changes", Warn,
		"The checkout has uncommitted or unpushed changes to watched files. This is not reported in GitHub Actions.",
		"Commit, push and merge them.")
)

// The codes of the run check.
var (
	Applied = runCodes.add("applied", Pass,
		"The commit, or a later one that contains it, was applied.", noRemedy)
	ApplyRecorded = runCodes.add("apply-recorded", Pass,
		"The pipeline has applied the commit, a later one, or one with the same watched files.", noRemedy)
	RunNotNeeded = runCodes.add("run-not-needed", Pass,
		"Since the applied commit, no file has changed that triggers a run or that the configuration uses.", noRemedy)
	CommitClaimed = runCodes.add("commit-claimed", Unknown,
		"Only the run's message names the commit, and state does not prove that it was applied.",
		"Let the token download configuration versions, or give `--apply-result`.")
	OutsideTriggers = runCodes.add("outside-triggers", Warn,
		"A local module or chart is outside the workspace's trigger paths.",
		"Add it to the trigger paths.")
	RunNotStarted = runCodes.add("run-not-started", Pending,
		"No run of the commit has appeared.",
		"Wait, or push another commit.")
	RunInProgress = runCodes.add("run-in-progress", Pending,
		"The commit's run is queued, planning or applying, or an apply is recorded as started.",
		"Wait, or raise `--timeout`.")
	RunNeedsApproval = runCodes.add("run-needs-approval", Pending,
		"A run is waiting for somebody to confirm it.",
		"Confirm it, then verify with `--run ID`.")
	RunNotTriggered = runCodes.add("run-not-triggered", Fail,
		"The change starts no run, because of the workspace's trigger paths or tags.",
		"Widen the triggers and push again, or push a tag.")
	RunNotApplied = runCodes.add("run-not-applied", Fail,
		"The commit's run ended without applying, or was targeted at some resources.",
		"Start a full run.")
	ApplyErrored = runCodes.add("apply-errored", Fail,
		"An apply stopped part-way, or is recorded as failed or cancelled.",
		"Fix the cause and apply again.")
	RunUndone = runCodes.add("run-undone", Fail,
		"A later run applied an older commit, or destroyed the resources.",
		"Apply the newest commit.")
	ConfigurationDiffers = runCodes.add("configuration-differs", Fail,
		"The run applied other files, another commit, or a branch that was never merged.",
		"Apply from a clean checkout.")
	CommitUnproven = runCodes.add("commit-unproven", Unknown,
		"The run cannot be tied to any commit.",
		"Let the token download configuration versions, or give `--apply-result`.")
	CommitInState = runCodes.add("commit-in-state", Pass,
		"State holds what the commit, or a later one, asks for.", noRemedy)
	CommitNotApplied = runCodes.add("commit-not-applied", Fail,
		"State lacks a change, a resource or a removal that the commit asks for.",
		"Apply.")
	ChangeNotProven = runCodes.add("change-not-proven", Unknown,
		"State cannot show whether a change was applied, `--dir` is not the root of this state, or an earlier step of the job "+
			"has failed. If a run or a record proves the apply, a configuration that cannot be read is only a warning.",
		"Give `--apply-result`, or the input that the finding names.")
	StateDiffers = runCodes.add("state-differs", Warn,
		"The commit was applied, but the configuration now evaluates to something else. It fails if the state was replaced "+
			"after the run.",
		"Apply again, or give rollcall the inputs that the apply had.")
	ConfigurationKept = runCodes.add("configuration-kept", Fail,
		"A commit deleted an [add-on's](addons.md#its-configuration) `configuration_values`, which stay in force.",
		"Set them to `\"{}\"`, and apply.")
	ConfigurationUndeclared = runCodes.add("configuration-undeclared", Warn,
		"An add-on has `configuration_values` that its block does not set, and no commit is known to have set them.",
		"Declare them, or set `\"{}\"`.")
	ChangeReverted = runCodes.add("change-reverted", Warn,
		"A later commit undid this one.",
		"Verify the branch's tip.")
)
