package finding

// The codes of the release check.
var (
	Deployed = releaseCodes.add("deployed", Pass,
		"The newest revision is deployed as Terraform asks.", noRemedy)
	NotVerified = releaseCodes.add("not-verified", Skipped,
		"State has resources that reach the cluster and were not verified. Either rollcall does not know their type, or "+
			"`--release` left them out.", noRemedy)
	ValuesCarriedOver = releaseCodes.add("values-carried-over", Fail,
		"An upgrade passed no values, or had `reuse_values`, so Helm kept the previous values.",
		"Set `reset_values = true`, set any harmless value, or use `-replace`. With `reuse_values`, set the value that you "+
			"want.")
	UpgradedByHand = releaseCodes.add("upgraded-by-hand", Fail,
		"A revision with other values was made outside Terraform.",
		"`helm rollback` to Terraform's revision.")
	RolledBack = releaseCodes.add("rolled-back", Fail,
		"A rollback undid what Terraform applied.",
		"`helm rollback` to Terraform's revision, or revert in git.")
	ValuesDiffer = releaseCodes.add("values-differ", Fail,
		"State has values that Helm never got.",
		"Change a value and apply, or `-replace`.")
	WriteOnlyDropped = releaseCodes.add("write-only-dropped", Fail,
		"Helm lacks a value of `set_wo`.",
		"Raise `set_wo_revision` and apply.")
	ReleaseCollision = releaseCodes.add("release-collision", Fail,
		"Two resources of one provider manage the same release.",
		"`terraform state rm` one of them, then delete or rename its block.")
	WrongChartVersion = releaseCodes.add("wrong-chart-version", Fail,
		"Helm has another chart or version.",
		"Apply, or `helm rollback` where an apply would not fix it.")
	ReleaseFailed = releaseCodes.add("release-failed", Fail,
		"The newest revision failed.",
		"Fix the cause and apply again. If the revision was made by hand, use `helm rollback`.")
	ReleaseInProgress = releaseCodes.add("release-in-progress", Pending,
		"Helm is working on the release.",
		"Wait.")
	ReleaseStuck = releaseCodes.add("release-stuck", Fail,
		"The release has been pending for three times its timeout.",
		"`helm rollback` or `helm uninstall`, then apply.")
	ReleaseMissing = releaseCodes.add("release-missing", Fail,
		"Helm has no such release.",
		"Apply. If Helm has kept the history of the release, run `helm uninstall` first.")
	UpgradeReverted = releaseCodes.add("upgrade-reverted", Warn,
		"Terraform's last upgrade failed and was rolled back.",
		"Fix the cause and apply again.")
	ReleaseTainted = releaseCodes.add("release-tainted", Warn,
		"The next apply will reinstall a healthy release.",
		"`terraform untaint`.")
	ChangeHadNoEffect = releaseCodes.add("change-had-no-effect", Warn,
		"`ignore_changes` covers what the commit changed, a `set` overrides it, or a value that the commit set [changes no "+
			"object](checks.md#values-that-have-no-effect).",
		"Take the argument out of `ignore_changes`, change the `set`, correct the key, or turn its feature on.")
	ReleaseOrphaned = releaseCodes.add("release-orphaned", Warn,
		"A recent commit stopped declaring a release and state no longer has it, but it is still installed. This fails if that "+
			"commit came after the baseline and added no `removed` block.",
		"Add a `removed` block, import the release again, or uninstall it.")
)

// The codes of the release and live checks for an EKS add-on.
var (
	AddonActive = addonCodes.add("addon-active", Pass,
		"AWS reports the add-on as active, with the version, role and configuration in state.", noRemedy)
	AddonInProgress = addonCodes.add("addon-in-progress", Pending,
		"AWS is creating or updating the add-on, or it changed within `--node-grace` and still lacks replicas.",
		"Wait.")
	AddonDiffers = addonCodes.add("addon-differs", Fail,
		"AWS has another version, role, configuration or number of pod identities.",
		"Apply.")
	AddonUnhealthy = addonCodes.add("addon-unhealthy", Fail,
		"AWS reports a health issue, a failure or a deletion.",
		"Fix what AWS reports.")
	AddonMissing = addonCodes.add("addon-missing", Fail,
		"AWS has no such add-on.",
		"Apply.")
	AddonNotVerified = addonCodes.add("addon-not-verified", Warn,
		"AWS denied the read, or the add-on's objects or its cluster were not found. The verdict is `unknown` if the commit "+
			"changed the add-on.",
		"Allow `eks:DescribeAddon`, or name the cluster's kube context.")
)

// The codes of the manifest check.
var (
	RendersTheSame = manifestCodes.add("renders-the-same", Pass,
		"The chart renders to what Helm stored.", noRemedy)
	ChartChanged = manifestCodes.add("chart-changed", Fail,
		"The chart was edited, or published again, under the same version.",
		"Raise its version and apply. If the release has `reuse_values`, replace that with `reset_values = true`.")
	RenderDiffers = manifestCodes.add("render-differs", Fail,
		"Terraform's values would render other objects than Helm has. The finding shows how they differ.",
		"Follow the remedy of the `release` finding. For a `null` that Helm dropped, set `reset_values = true`.")
	CRDOutdated = manifestCodes.add("crd-outdated", Warn,
		"The cluster lacks a definition in `crds/`, or some of its versions or fields.",
		"Run the printed `kubectl apply`. It is printed only if it would remove nothing, and no other tool manages the "+
			"definition.")
	HookOutdated = manifestCodes.add("hook-outdated", Warn,
		"A hook's object is not as the chart now renders it.",
		"Edit the object, or make the hook run on upgrades too.")
	RenderDependsOnCluster = manifestCodes.add("render-depends-on-cluster", Warn,
		"The chart renders differently only because of what `lookup` finds, or because the cluster has changed.",
		"Nothing. The next upgrade makes the change.")
)
