package finding

import (
	"slices"
)

// Check is the name of a check, such as "rollout".
type Check string

// The checks' names. The report's schema lists them, so they are a closed set.
const (
	CheckBranch   Check = "branch"
	CheckRun      Check = "run"
	CheckRelease  Check = "release"
	CheckManifest Check = "manifest"
	CheckLive     Check = "live"
	CheckRollout  Check = "rollout"
	CheckNodes    Check = "nodes"
	CheckRancher  Check = "rancher"
	CheckGate     Check = "gate"
)

// Code is a kind of finding. Its name is part of the public contract, and docs/checks.md explains it.
type Code struct {
	Name    string
	Verdict Verdict
}

var allCodes []string

func newCode(name string, verdict Verdict) Code {
	allCodes = append(allCodes, name)
	return Code{Name: name, Verdict: verdict}
}

// Codes lists the name of every code.
func Codes() []string { return slices.Clone(allCodes) }

// Any check can give these.
var (
	NotChecked    = newCode("skipped", Skipped)
	Unreadable    = newCode("unreadable", Unknown)
	Ignored       = newCode("ignored", Pass)
	Interrupted   = newCode("interrupted", Unknown)
	WrongCluster  = newCode("wrong-cluster", Unknown)
	RightMissing  = newCode("right-missing", Unknown)
	FailureStands = newCode("failure-stands", Unknown)
)

// The codes of the branch check.
var (
	OnBranch        = newCode("on-branch", Pass)
	NotPushed       = newCode("not-pushed", Fail)
	OtherBranch     = newCode("other-branch", Fail)
	PullRequestOpen = newCode("pull-request-open", Fail)
	ForcePushed     = newCode("force-pushed", Fail)
	LocalChanges    = newCode("local-changes", Warn)
)

// The codes of the run check.
var (
	Applied              = newCode("applied", Pass)
	ApplyRecorded        = newCode("apply-recorded", Pass)
	RunNotNeeded         = newCode("run-not-needed", Pass)
	CommitClaimed        = newCode("commit-claimed", Unknown)
	OutsideTriggers      = newCode("outside-triggers", Warn)
	RunNotStarted        = newCode("run-not-started", Pending)
	RunInProgress        = newCode("run-in-progress", Pending)
	RunNeedsApproval     = newCode("run-needs-approval", Pending)
	RunNotTriggered      = newCode("run-not-triggered", Fail)
	RunNotApplied        = newCode("run-not-applied", Fail)
	ApplyErrored         = newCode("apply-errored", Fail)
	RunUndone            = newCode("run-undone", Fail)
	ConfigurationDiffers = newCode("configuration-differs", Fail)
	CommitUnproven       = newCode("commit-unproven", Unknown)
	CommitInState        = newCode("commit-in-state", Pass)
	CommitNotApplied     = newCode("commit-not-applied", Fail)
	ChangeNotProven      = newCode("change-not-proven", Unknown)
	ChangeNotSeen        = newCode("change-not-seen", Fail)
	StateDiffers         = newCode("state-differs", Warn)
	ChangeReverted       = newCode("change-reverted", Warn)
)

// The codes of the release check.
var (
	Deployed          = newCode("deployed", Pass)
	NotVerified       = newCode("not-verified", Skipped)
	ValuesCarriedOver = newCode("values-carried-over", Fail)
	UpgradedByHand    = newCode("upgraded-by-hand", Fail)
	RolledBack        = newCode("rolled-back", Fail)
	ValuesDiffer      = newCode("values-differ", Fail)
	WriteOnlyDropped  = newCode("write-only-dropped", Fail)
	ReleaseCollision  = newCode("release-collision", Fail)
	WrongChartVersion = newCode("wrong-chart-version", Fail)
	ReleaseFailed     = newCode("release-failed", Fail)
	ReleaseInProgress = newCode("release-in-progress", Pending)
	ReleaseStuck      = newCode("release-stuck", Fail)
	ReleaseMissing    = newCode("release-missing", Fail)
	UpgradeReverted   = newCode("upgrade-reverted", Warn)
	ReleaseTainted    = newCode("release-tainted", Warn)
	ReleaseOrphaned   = newCode("release-orphaned", Warn)
	ChangeHadNoEffect = newCode("change-had-no-effect", Warn)
	NothingVerified   = newCode("nothing-verified", Unknown)
)

// The codes of the run, release and live checks for an EKS add-on.
var (
	ConfigurationKept       = newCode("configuration-kept", Fail)
	ConfigurationUndeclared = newCode("configuration-undeclared", Warn)

	AddonActive      = newCode("addon-active", Pass)
	AddonInProgress  = newCode("addon-in-progress", Pending)
	AddonDiffers     = newCode("addon-differs", Fail)
	AddonUnhealthy   = newCode("addon-unhealthy", Fail)
	AddonMissing     = newCode("addon-missing", Fail)
	AddonNotVerified = newCode("addon-not-verified", Warn)
)

// The codes of the manifest check.
var (
	RendersTheSame         = newCode("renders-the-same", Pass)
	ChartChanged           = newCode("chart-changed", Fail)
	RenderDiffers          = newCode("render-differs", Fail)
	CRDOutdated            = newCode("crd-outdated", Warn)
	HookOutdated           = newCode("hook-outdated", Warn)
	RenderDependsOnCluster = newCode("render-depends-on-cluster", Warn)
)

// The codes of the live check.
var (
	InSync            = newCode("in-sync", Pass)
	ChangeNotLive     = newCode("change-not-live", Fail)
	FieldChanged      = newCode("field-changed", Fail)
	FieldAdded        = newCode("field-added", Fail)
	FieldLeftOver     = newCode("field-left-over", Fail)
	ObjectMissing     = newCode("object-missing", Fail)
	ObjectLeftOver    = newCode("object-left-over", Fail)
	DocumentsDropped  = newCode("documents-dropped", Fail)
	ObjectCollision   = newCode("object-collision", Fail)
	ResourceTainted   = newCode("resource-tainted", Warn)
	MetadataAdded     = newCode("metadata-added", Warn)
	FieldNotInSchema  = newCode("field-not-in-schema", Warn)
	DuplicateKey      = newCode("duplicate-key", Warn)
	IgnoreRuleUnused  = newCode("ignore-rule-unused", Warn)
	IgnoreRuleExpired = newCode("ignore-rule-expired", Warn)
)

// The codes of the rollout check.
var (
	RolledOut          = newCode("rolled-out", Pass)
	TagsNotResolved    = newCode("tags-not-resolved", Pass)
	RolloutInProgress  = newCode("rollout-in-progress", Pending)
	PodsUnschedulable  = newCode("pods-unschedulable", Pending)
	PodsSettling       = newCode("pods-settling", Pending)
	PodsRestarting     = newCode("pods-restarting", Pending)
	ScaledToZero       = newCode("scaled-to-zero", Fail)
	NoAddress          = newCode("no-address", Warn)
	ObjectNotReady     = newCode("object-not-ready", Pending)
	CrashLoop          = newCode("crash-loop", Fail)
	PodCannotStart     = newCode("pod-cannot-start", Fail)
	ImagePullFailed    = newCode("image-pull-failed", Fail)
	DeadlineExceeded   = newCode("deadline-exceeded", Fail)
	RolloutPaused      = newCode("rollout-paused", Fail)
	RestartNeeded      = newCode("restart-needed", Fail)
	PodEdited          = newCode("pod-edited", Fail)
	JobFailed          = newCode("job-failed", Fail)
	ObjectFailed       = newCode("object-failed", Fail)
	StaleConfig        = newCode("stale-config", Fail)
	RolloutExpected    = newCode("rollout-expected", Fail)
	ConfigMayBeStale   = newCode("config-may-be-stale", Warn)
	RolloutPartitioned = newCode("rollout-partitioned", Warn)
	MixedDigests       = newCode("mixed-digests", Warn)
	OutOfSync          = newCode("out-of-sync", Warn)
	SyncSuspended      = newCode("sync-suspended", Warn)
)

// The codes of the nodes check.
var (
	NodeGroupAgrees     = newCode("node-group-agrees", Pass)
	NodeGroupConverging = newCode("node-group-converging", Pending)
	NodeGroupDiffers    = newCode("node-group-differs", Fail)
	NodeGroupUnhealthy  = newCode("node-group-unhealthy", Fail)
	NodeGroupMissing    = newCode("node-group-missing", Fail)
	NodesDiffer         = newCode("nodes-differ", Fail)
)

// The codes of the rancher check.
var (
	RancherAgrees        = newCode("rancher-agrees", Pass)
	RancherConverging    = newCode("rancher-converging", Pending)
	RancherStuck         = newCode("rancher-stuck", Fail)
	RancherCacheStale    = newCode("rancher-cache-stale", Fail)
	RancherSyncError     = newCode("rancher-sync-error", Fail)
	RancherWouldRevert   = newCode("rancher-would-revert", Fail)
	RancherWouldDelete   = newCode("rancher-would-delete", Fail)
	RancherWouldRecreate = newCode("rancher-would-recreate", Fail)
	GhostMachine         = newCode("ghost-machine", Fail)
	GhostNameReused      = newCode("ghost-name-reused", Warn)
	WrongProviderID      = newCode("wrong-provider-id", Fail)
	PlanAgentSilent      = newCode("plan-agent-silent", Fail)
	PlanFailing          = newCode("plan-failing", Fail)
	PlanProbesFailing    = newCode("plan-probes-failing", Fail)
	PlanWaiting          = newCode("plan-waiting", Pending)
)

// The codes that only a preview gives.
var (
	NoChange           = newCode("no-change", Pass)
	WillChange         = newCode("will-change", Pass)
	ChartDoesNotRender = newCode("chart-does-not-render", Fail)
	FieldImmutable     = newCode("field-immutable", Fail)
	KindNotServed      = newCode("kind-not-served", Fail)
	ObjectTaken        = newCode("object-taken", Fail)
	ApplyRefused       = newCode("apply-refused", Fail)
	PodsNotRestarted   = newCode("pods-not-restarted", Warn)
	PodsNotReplaced    = newCode("pods-not-replaced", Warn)
	EditOverwritten    = newCode("edit-overwritten", Warn)
	DataDeleted        = newCode("data-deleted", Warn)
	NoNodeFits         = newCode("no-node-fits", Warn)
	NotPreviewed       = newCode("not-previewed", Warn)
)

// The codes of the gate check.
var (
	GateOpen      = newCode("gate-open", Pass)
	NotAffected   = newCode("not-affected", Pass)
	Overridden    = newCode("overridden", Pass)
	WithinGrace   = newCode("within-grace", Pass)
	DeployPending = newCode("deploy-pending", Pending)
	QueuedBehind  = newCode("queued-behind", Pending)
	DeployStale   = newCode("deploy-stale", Fail)
	DeployFailed  = newCode("deploy-failed", Fail)
	DeployUnknown = newCode("deploy-unknown", Unknown)
	NeverVerified = newCode("never-verified", Unknown)

	GateNotClosed    = newCode("gate-not-closed", Unknown)
	GateNotRefreshed = newCode("gate-not-refreshed", Warn)
)
