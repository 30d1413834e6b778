package finding

// The codes of the live check.
var (
	InSync = liveCodes.add("in-sync", Pass,
		"Every object is as declared.", noRemedy)
	ChangeNotLive = liveCodes.add("change-not-live", Fail,
		"The cluster lacks a change of the commit, and no other finding says why.",
		"Apply again.")
	FieldChanged = liveCodes.add("field-changed", Fail,
		"A declared field has another value, or is gone. If unknown software wrote it, this is usually a warning, unless the "+
			"commit changed that field.",
		"For a hand edit, run the printed `kubectl patch`. For a secret, or with Helm 4, `helm rollback` to the same revision.")
	FieldAdded = liveCodes.add("field-added", Fail,
		"Another field manager added a field, which applying again would keep. If unknown software added it, this is usually a "+
			"warning.",
		"For a hand edit, run the printed `kubectl patch`. Otherwise add the printed ignore rule.")
	FieldLeftOver = liveCodes.add("field-left-over", Fail,
		"A field of an earlier revision is still there.",
		"Run the printed `kubectl patch`.")
	ObjectMissing = liveCodes.add("object-missing", Fail,
		"A declared object does not exist.",
		"`helm rollback` to the same revision.")
	ObjectLeftOver = liveCodes.add("object-left-over", Fail,
		"An object of an earlier revision is still there.",
		"`kubectl delete`.")
	DocumentsDropped = liveCodes.add("documents-dropped", Fail,
		"A `yaml_body` holds several documents, and only the first is applied.",
		"Use one `kubectl_manifest` for each document.")
	ObjectCollision = liveCodes.add("object-collision", Fail,
		"[Two resources claim one object](resources.md#objects-that-two-resources-claim). It is a warning while they agree.",
		"`terraform state rm` one, or give each its own `field_manager`.")
	ResourceTainted = liveCodes.add("resource-tainted", Warn,
		"The next apply will replace the object.",
		"`terraform untaint`.")
	MetadataAdded = liveCodes.add("metadata-added", Warn,
		"Another manager added a label or annotation to the object itself.",
		"Run the printed `kubectl patch`, or add the printed ignore rule.")
	FieldNotInSchema = liveCodes.add("field-not-in-schema", Warn,
		"The API server discarded a declared field that the kind does not have. This fails if the commit set the field.",
		"Correct the chart, or upgrade the CRD.")
	DuplicateKey = liveCodes.add("duplicate-key", Warn,
		"The chart writes a key twice.",
		"Remove one.")
	IgnoreRuleUnused = liveCodes.add("ignore-rule-unused", Warn,
		"An ignore rule matches nothing.",
		"Remove or correct it.")
	IgnoreRuleExpired = liveCodes.add("ignore-rule-expired", Warn,
		"An ignore rule's date has passed.",
		"Remove or extend it.")
)

// The codes of the rollout check.
var (
	RolledOut = rolloutCodes.add("rolled-out", Pass,
		"Every pod is current and ready. The summary says what the revision did to the pods.", noRemedy)
	TagsNotResolved = rolloutCodes.add("tags-not-resolved", Pass,
		"What an image tag points to is not verified.",
		"Pin images by digest, if that matters.")
	RolloutInProgress = rolloutCodes.add("rollout-in-progress", Pending,
		"Pods are old or not ready, or a Job has not finished.",
		"Wait, or `kubectl describe`.")
	PodsSettling = rolloutCodes.add("pods-settling", Pending,
		"Pods are ready but younger than `--settle`, or a new container's liveness probe has just failed.",
		"Wait.")
	PodsRestarting = rolloutCodes.add("pods-restarting", Pending,
		"A container is running again after a restart, but has not been up for long enough.",
		"`kubectl logs --previous`.")
	PodsUnschedulable = rolloutCodes.add("pods-unschedulable", Pending,
		"The scheduler has no room for new pods.",
		"Add capacity, or correct their placement.")
	ObjectNotReady = rolloutCodes.add("object-not-ready", Pending,
		"An object that is not a workload reports that it is not ready, or its controller has not acted yet.",
		"`kubectl describe`.")
	CrashLoop = rolloutCodes.add("crash-loop", Fail,
		"A current pod's container keeps crashing, or its liveness probe keeps killing it.",
		"`kubectl logs`.")
	PodCannotStart = rolloutCodes.add("pod-cannot-start", Fail,
		"A current pod lacks a Secret, a ConfigMap or a key, cannot mount a volume, or may not run as its image's user.",
		"Create what is missing, or correct the template.")
	ImagePullFailed = rolloutCodes.add("image-pull-failed", Fail,
		"A current pod's image does not exist, or keeps failing to pull.",
		"Correct the image or the credentials.")
	DeadlineExceeded = rolloutCodes.add("deadline-exceeded", Fail,
		"The current rollout passed its progress deadline.",
		"`kubectl describe`.")
	RolloutPaused = rolloutCodes.add("rollout-paused", Fail,
		"A paused Deployment has old pods.",
		"`kubectl rollout resume`.")
	RestartNeeded = rolloutCodes.add("restart-needed", Fail,
		"An `OnDelete` workload has old pods and no operator is replacing them, or a StatefulSet waits for a broken pod of an "+
			"old template.",
		"Delete the pods one at a time. If the workload has an operator, check the operator instead.")
	ScaledToZero = rolloutCodes.add("scaled-to-zero", Fail,
		"Somebody scaled a workload to zero. It declares no replicas and its autoscaler's minimum is above zero, or it is a "+
			"canary's primary.",
		"`kubectl scale`.")
	PodEdited = rolloutCodes.add("pod-edited", Fail,
		"A person changed a pod's own image.",
		"Delete the pod.")
	JobFailed = rolloutCodes.add("job-failed", Fail,
		"A Job failed.",
		"`kubectl logs`.")
	ObjectFailed = rolloutCodes.add("object-failed", Fail,
		"An object that is not a workload reports that it failed, a canary was rolled back, or a load balancer cannot be "+
			"created.",
		"`kubectl describe`.")
	StaleConfig = rolloutCodes.add("stale-config", Fail,
		"A revision or another resource changed a ConfigMap or Secret key that running containers read at their start, through "+
			"`env` or `subPath`.",
		"Restart the pods. Add a checksum annotation so that it does not happen again.")
	ConfigMayBeStale = rolloutCodes.add("config-may-be-stale", Warn,
		"After containers started, their mounted data changed, or something wrote the data and may have changed it.",
		"Restart the pods, unless they reload the data by themselves.")
	RolloutExpected = rolloutCodes.add("rollout-expected", Fail,
		"`--expect-rollout` found no revision that replaced the pods.",
		"Check that the value reaches the pod template.")
	NoAddress = rolloutCodes.add("no-address", Warn,
		"A LoadBalancer Service or an Ingress has no address.",
		"Check the controller of its class.")
	RolloutPartitioned = rolloutCodes.add("rollout-partitioned", Warn,
		"A StatefulSet's partition keeps some pods on the old template.",
		"Lower the partition.")
	MixedDigests = rolloutCodes.add("mixed-digests", Warn,
		"Replicas on one architecture report different digests for one tag, and no node lists those digests as one image.",
		"Pin by digest.")
	OutOfSync = rolloutCodes.add("out-of-sync", Warn,
		"Argo CD or Flux finds a difference that it will not correct by itself. It fails if the commit changed the spec.",
		"Review it, and sync.")
	SyncSuspended = rolloutCodes.add("sync-suspended", Warn,
		"Argo CD or Flux is told to leave the object alone, or an Application deploys something that is paused. This fails if "+
			"the commit changed other parts of the spec.",
		"Resume it, unless it is meant to be suspended.")
)
