package finding

// The codes of the nodes check.
var (
	NodeGroupAgrees = nodesCodes.add("node-group-agrees", Pass,
		"Terraform, the Nodes and, with `--aws`, AWS agree.", noRemedy)
	NodeGroupConverging = nodesCodes.add("node-group-converging", Pending,
		"Terraform, the Nodes and AWS differ, but for less than `--node-grace`. When a wait ends, this is only a warning if "+
			"everything else passes and git has no change to anything that the cluster depends on.",
		"Wait.")
	NodesDiffer = nodesCodes.add("nodes-differ", Fail,
		"The ready Nodes are outside the bounds, not as many as AWS wants, or of another version.",
		"Check the Nodes and the Auto Scaling group.")
	NodeGroupDiffers = nodesCodes.add("node-group-differs", Fail,
		"AWS has other bounds, another version or another launch template.",
		"Apply.")
	NodeGroupUnhealthy = nodesCodes.add("node-group-unhealthy", Fail,
		"AWS reports a health issue, a failure, or an update that does not end.",
		"Fix what AWS reports.")
	NodeGroupMissing = nodesCodes.add("node-group-missing", Fail,
		"AWS has no such group.",
		"Apply.")
)

// The codes of the rancher check.
var (
	RancherAgrees = rancherCodes.add("rancher-agrees", Pass,
		"Rancher's view of the cluster is correct.", noRemedy)
	RancherConverging = rancherCodes.add("rancher-converging", Pending,
		"Something is still changing, for less than `--node-grace` or Rancher's refresh interval.",
		"Wait.")
	RancherStuck = rancherCodes.add("rancher-stuck", Fail,
		"Rancher has been updating the cluster for too long, and no other finding says why.",
		"Read Rancher's message and its provisioning log.")
	RancherCacheStale = rancherCodes.add("rancher-cache-stale", Fail,
		"Rancher's cached copy of a node group is wrong.",
		"Run the printed `kubectl annotate`, which forces a refresh. Do not save the cluster in Rancher.")
	RancherSyncError = rancherCodes.add("rancher-sync-error", Fail,
		"Rancher reports an error in reading AWS.",
		"Check Rancher's cloud credential, or fix the node group.")
	RancherWouldRevert = rancherCodes.add("rancher-would-revert", Fail,
		"Rancher's spec would undo Terraform's change to a node group.",
		"Force a refresh, or correct Rancher's list of node groups. On an imported cluster, set `nodeGroups` to null.")
	RancherWouldDelete = rancherCodes.add("rancher-would-delete", Fail,
		"Rancher's spec lacks a node group, which Rancher would delete.",
		"As for `rancher-would-revert`.")
	RancherWouldRecreate = rancherCodes.add("rancher-would-recreate", Fail,
		"Only Rancher's spec has a node group, which Rancher would create.",
		"As for `rancher-would-revert`.")
	GhostMachine = rancherCodes.add("ghost-machine", Fail,
		"A Machine still exists, but its Node is gone.",
		"`kubectl delete machine`, and set the clean-up annotation.")
	GhostNameReused = rancherCodes.add("ghost-name-reused", Warn,
		"A live Node has the same name as the Node of a ghost machine, so deleting that Machine could drain it.",
		"Replace that Node first.")
	WrongProviderID = rancherCodes.add("wrong-provider-id", Fail,
		"A Node did not get its provider ID from AWS.",
		"Register the node again.")
	PlanAgentSilent = rancherCodes.add("plan-agent-silent", Fail,
		"The agent on the machine that blocks the update has not picked up its plan.",
		"Check the agent's connection file, and run the machine's bootstrap script.")
	PlanFailing = rancherCodes.add("plan-failing", Fail,
		"The plan of the machine that blocks the update fails, or does not end.",
		"Read the agent's log.")
	PlanProbesFailing = rancherCodes.add("plan-probes-failing", Fail,
		"A machine's probes fail.",
		"Read RKE2's log.")
	PlanWaiting = rancherCodes.add("plan-waiting", Pending,
		"A machine is queued behind the one that blocks the update.",
		"Fix the machine that blocks it.")
)
