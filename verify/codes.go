package verify

// The checks' names.
const (
	checkBranch   = "branch"
	checkRun      = "run"
	checkRelease  = "release"
	checkManifest = "manifest"
	checkLive     = "live"
	checkRollout  = "rollout"
	checkNodes    = "nodes"
	checkRancher  = "rancher"
	checkGate     = "gate"
)

// code is a kind of finding. Its name is part of the public contract, and docs/checks.md explains it.
type code struct {
	name    string
	verdict Verdict
}

var allCodes []string

func newCode(name string, verdict Verdict) code {
	allCodes = append(allCodes, name)
	return code{name: name, verdict: verdict}
}

// Codes lists every finding code.
func Codes() []string { return append([]string(nil), allCodes...) }

// Any check can give these.
var (
	codeSkipped    = newCode("skipped", Skipped)
	codeUnreadable = newCode("unreadable", Unknown)
	codeIgnored    = newCode("ignored", Pass)
	codeStopped    = newCode("interrupted", Unknown)
	codeWrongPlace = newCode("wrong-cluster", Unknown)
)

var (
	codeOnBranch    = newCode("on-branch", Pass)
	codeNotPushed   = newCode("not-pushed", Fail)
	codeOtherBranch = newCode("other-branch", Fail)
	codeOpenPull    = newCode("pull-request-open", Fail)
	codeForcePushed = newCode("force-pushed", Fail)
	codeLocalWork   = newCode("local-changes", Warn)
)

var (
	codeApplied        = newCode("applied", Pass)
	codeRunNotNeeded   = newCode("run-not-needed", Pass)
	codeRunClaimed     = newCode("commit-claimed", Warn)
	codeOutsideTrigger = newCode("outside-triggers", Warn)
	codeRunAwaited     = newCode("run-not-started", Pending)
	codeRunInProgress  = newCode("run-in-progress", Pending)
	codeRunNeedsPerson = newCode("run-needs-approval", Pending)
	codeNotTriggered   = newCode("run-not-triggered", Fail)
	codeRunNotApplied  = newCode("run-not-applied", Fail)
	codeApplyErrored   = newCode("apply-errored", Fail)
	codeRunUndone      = newCode("run-undone", Fail)
	codeConfigDiffers  = newCode("configuration-differs", Fail)
	codeCommitUnproven = newCode("commit-unproven", Unknown)
)

var (
	codeDeployed       = newCode("deployed", Pass)
	codeNotVerified    = newCode("not-verified", Skipped)
	codeCarriedOver    = newCode("values-carried-over", Fail)
	codeUpgradedByHand = newCode("upgraded-by-hand", Fail)
	codeRolledBack     = newCode("rolled-back", Fail)
	codeValuesDiffer   = newCode("values-differ", Fail)
	codeChartVersion   = newCode("wrong-chart-version", Fail)
	codeReleaseFailed  = newCode("release-failed", Fail)
	codeReleaseBusy    = newCode("release-in-progress", Pending)
	codeReleaseStuck   = newCode("release-stuck", Fail)
	codeReleaseMissing = newCode("release-missing", Fail)
	codeUpgradeUndone  = newCode("upgrade-reverted", Warn)
	codeTainted        = newCode("release-tainted", Warn)
	codeNoEffect       = newCode("change-had-no-effect", Warn)
	codeNothingChecked = newCode("nothing-verified", Unknown)
)

var (
	codeRenders       = newCode("renders-the-same", Pass)
	codeChartChanged  = newCode("chart-changed", Fail)
	codeRenderDiffers = newCode("render-differs", Fail)
	codeRenderVaries  = newCode("render-depends-on-cluster", Warn)
)

var (
	codeInSync         = newCode("in-sync", Pass)
	codeFieldChanged   = newCode("field-changed", Fail)
	codeFieldAdded     = newCode("field-added", Fail)
	codeFieldLeftOver  = newCode("field-left-over", Fail)
	codeObjectMissing  = newCode("object-missing", Fail)
	codeObjectLeftOver = newCode("object-left-over", Fail)
	codeMetadataAdded  = newCode("metadata-added", Warn)
	codeFieldUnknown   = newCode("field-not-in-schema", Warn)
	codeDuplicateKey   = newCode("duplicate-key", Warn)
	codeRuleUnused     = newCode("ignore-rule-unused", Warn)
	codeRuleExpired    = newCode("ignore-rule-expired", Warn)
)

var (
	codeRolledOut       = newCode("rolled-out", Pass)
	codeTagsUnverified  = newCode("tags-not-resolved", Pass)
	codeRolling         = newCode("rollout-in-progress", Pending)
	codeUnschedulable   = newCode("pods-unschedulable", Pending)
	codeNotReady        = newCode("object-not-ready", Pending)
	codeCrashLoop       = newCode("crash-loop", Fail)
	codeImagePull       = newCode("image-pull-failed", Fail)
	codeDeadline        = newCode("deadline-exceeded", Fail)
	codePaused          = newCode("rollout-paused", Fail)
	codeOnDelete        = newCode("restart-needed", Fail)
	codePodEdited       = newCode("pod-edited", Fail)
	codeJobFailed       = newCode("job-failed", Fail)
	codeObjectFailed    = newCode("object-failed", Fail)
	codeStaleConfig     = newCode("stale-config", Fail)
	codeNoRollout       = newCode("rollout-expected", Fail)
	codeMaybeStale      = newCode("config-may-be-stale", Warn)
	codePartitioned     = newCode("rollout-partitioned", Warn)
	codeDigestsDisagree = newCode("mixed-digests", Warn)
)

var (
	codeGroupAgrees     = newCode("node-group-agrees", Pass)
	codeGroupConverging = newCode("node-group-converging", Pending)
	codeGroupDiffers    = newCode("node-group-differs", Fail)
	codeGroupUnhealthy  = newCode("node-group-unhealthy", Fail)
	codeGroupMissing    = newCode("node-group-missing", Fail)
	codeNodesDiffer     = newCode("nodes-differ", Fail)
)

var (
	codeRancherAgrees   = newCode("rancher-agrees", Pass)
	codeRancherUpdating = newCode("rancher-converging", Pending)
	codeRancherStuck    = newCode("rancher-stuck", Fail)
	codeCacheStale      = newCode("rancher-cache-stale", Fail)
	codeSyncError       = newCode("rancher-sync-error", Fail)
	codeWouldRevert     = newCode("rancher-would-revert", Fail)
	codeWouldDelete     = newCode("rancher-would-delete", Fail)
	codeGhost           = newCode("ghost-machine", Fail)
	codeNameReused      = newCode("ghost-name-reused", Warn)
	codeProviderID      = newCode("wrong-provider-id", Fail)
	codeAgentSilent     = newCode("plan-agent-silent", Fail)
	codePlanFailing     = newCode("plan-failing", Fail)
	codeProbesFailing   = newCode("plan-probes-failing", Fail)
	codePlanQueued      = newCode("plan-waiting", Pending)
)

var (
	codeGateOpen      = newCode("gate-open", Pass)
	codeNotAffected   = newCode("not-affected", Pass)
	codeOverridden    = newCode("overridden", Pass)
	codeWithinGrace   = newCode("within-grace", Pass)
	codeDeployPending = newCode("deploy-pending", Pending)
	codeDeployStale   = newCode("deploy-stale", Fail)
	codeDeployFailed  = newCode("deploy-failed", Fail)
	codeDeployUnknown = newCode("deploy-unknown", Unknown)
	codeNeverVerified = newCode("never-verified", Unknown)
)
