package finding

// The codes of a preview.
var (
	NoChange = previewCodes.add("no-change", Pass,
		"The commit changes nothing in the cluster.", noRemedy)
	WillChange = previewCodes.add("will-change", Pass,
		"The commit changes the objects, or runs the hooks, that the report lists.", noRemedy)
	ChangeNotSeen = previewCodes.add("change-not-seen", Fail,
		"The provider will not notice a change. `ignore_changes` covers it, it is in `set_wo` and the revision stays the same, "+
			"or it deletes an argument that keeps its value. `verify` gives this code too, for any write-only argument.",
		"Follow the remedy in the finding.")
	ChartDoesNotRender = previewCodes.add("chart-does-not-render", Fail,
		"A template fails, or the values do not fit the chart's schema.",
		"Correct them.")
	FieldImmutable = previewCodes.add("field-immutable", Fail,
		"The API server will refuse to change a field, or to resize a claim.",
		"Leave the field, or replace the object.")
	ObjectInvalid = previewCodes.add("object-invalid", Fail,
		"An object or a hook does not fit the cluster's schema, or breaks another rule of the API server. This is a warning if a "+
			"webhook or a hook may make it valid.",
		"Correct the value that makes the field.")
	PatchLosesField = previewCodes.add("patch-loses-field", Fail,
		"The patch that Helm or the provider sends will leave a field unlike the manifest. Usually two items of a list have the "+
			"same key.",
		"Follow the remedy in the finding.")
	ImageInvalid = previewCodes.add("image-invalid", Fail,
		"An image's name cannot be parsed, so its pods will never start.",
		"Correct it. Put a tag of digits in quotes.")
	KindNotServed = previewCodes.add("kind-not-served", Fail,
		"The cluster does not serve a kind or a version that the commit, or Helm's stored manifest, has. This is a warning if "+
			"something that was not previewed may install it.",
		"Correct it, or install the definition first.")
	ObjectTaken = previewCodes.add("object-taken", Fail,
		"A new object or a hook exists already, or belongs to another release.",
		"Rename, import, move or delete it.")
	ApplyRefused = previewCodes.add("apply-refused", Fail,
		"The apply will fail for another reason, such as a mistake in the Terraform configuration, `prevent_destroy`, a chart "+
			"version that does not exist, a missing namespace or a field conflict.",
		"Follow the remedy in the finding.")
	PodsNotRestarted = previewCodes.add("pods-not-restarted", Warn,
		"A ConfigMap or Secret changes, and the pods that use it are not replaced.",
		"Add a checksum annotation, or restart them.")
	ConfigDeleted = previewCodes.add("config-deleted", Warn,
		"The apply deletes a ConfigMap or Secret that a workload needs in order to start a pod.",
		"Take it out of the workload first, or make sure that something else creates it.")
	PodsNotReplaced = previewCodes.add("pods-not-replaced", Warn,
		"A pod template changes in a workload that is `OnDelete` or paused.",
		"Replace them after the apply.")
	ReplicasReset = previewCodes.add("replicas-reset", Warn,
		"The apply will stop pods, because it removes `replicas` or undoes what an autoscaler did.",
		"Apply at a quiet time.")
	EditOverwritten = previewCodes.add("edit-overwritten", Warn,
		"The apply will undo another manager's edit.",
		"Put the edit in the configuration.")
	DataDeleted = previewCodes.add("data-deleted", Warn,
		"A volume, a claim, a CRD or a namespace will be deleted.",
		"Keep it, unless that is meant.")
	NoNodeFits = previewCodes.add("no-node-fits", Warn,
		"No Node or Karpenter NodePool fits a new selector, affinity or set of tolerations.",
		"Correct it, or add such Nodes.")
	NotPreviewed = previewCodes.add("not-previewed", Unknown,
		"Some or all of the commit's change cannot be predicted. This is a warning if the change does show in the objects, and "+
			"only a post-renderer or a `lookup` may alter them further.",
		"Give the flag that the finding names, or read Terraform's plan.")
)

// The codes of the gate check.
var (
	GateOpen = gateCodes.add("gate-open", Pass,
		"The base branch is deployed.", noRemedy)
	NotAffected = gateCodes.add("not-affected", Pass,
		"The pull request touches no watched file.", noRemedy)
	Overridden = gateCodes.add("overridden", Pass,
		"The override label opens the gate.", noRemedy)
	WithinGrace = gateCodes.add("within-grace", Pass,
		"A merged change is not deployed yet, but was merged less than `gate.grace` ago.", noRemedy)
	DeployPending = gateCodes.add("deploy-pending", Pending,
		"The newest verification has not finished. In a merge queue, this code also replaces `deploy-stale`.",
		"Wait, or verify again.")
	QueuedBehind = gateCodes.add("queued-behind", Pending,
		"An entry that touches watched files is ahead in the merge queue.",
		"Wait.")
	DeployStale = gateCodes.add("deploy-stale", Fail,
		"Watched files changed after the last verified commit.",
		"Apply and verify.")
	DeployFailed = gateCodes.add("deploy-failed", Fail,
		"The newest verification failed.",
		"Fix the failure. Give the pull request with the fix the label `rollcall-override`.")
	Drifted = gateCodes.add("drifted", Fail,
		"The newest verification failed only because something other than the apply changed the cluster.",
		"Undo that change, and verify again. To keep it, declare it in a pull request with the label `rollcall-override`.")
	DeployUnknown = gateCodes.add("deploy-unknown", Unknown,
		"The newest verification could not read its evidence.",
		"Fix that and verify again.")
	NeverVerified = gateCodes.add("never-verified", Unknown,
		"No recent commit has a verification.",
		"Run `rollcall verify --github` on the branch.")
	GateNotClosed = gateCodes.add("gate-not-closed", Unknown,
		"rollcall could not close a gate that should be closed, or could not check whether it did.",
		"Do not merge those pull requests, and run rollcall again.")
	GateNotRefreshed = gateCodes.add("gate-not-refreshed", Warn,
		"rollcall could not open a gate or update its text, usually because of GitHub's rate limit. `--strict` leaves this a "+
			"warning.",
		"Nothing. The next run tries again.")
)
