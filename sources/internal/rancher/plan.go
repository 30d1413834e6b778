package rancher

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
)

// readPlan works out the progress of a machine's plan from its plan Secret, by the same rules as Rancher's planner. A
// plan is the set of files and commands that Rancher's agent applies to the machine. None of its content is kept.
func readPlan(secret *corev1.Secret, machineLabels map[string]string) *evidence.MachinePlan {
	text := func(key string) string { return string(secret.Data[key]) }
	content := secret.Data["plan"]
	sum := sha256.Sum256(content)
	plan := &evidence.MachinePlan{
		Tier: tierOf(secret.Labels, machineLabels), Written: len(content) > 0,
		InSync: len(content) > 0 && bytes.Equal(content, secret.Data["appliedPlan"]),
	}
	plan.Updated, _ = time.Parse(time.RFC3339, secret.Annotations["rke.cattle.io/plan-last-updated"])
	if text("failed-checksum") == hex.EncodeToString(sum[:]) {
		plan.Failures, _ = strconv.Atoi(text("failure-count"))
		threshold, err := strconv.Atoi(text("failure-threshold"))
		if err != nil {
			threshold = 1
		}
		plan.Failed = plan.Failures > 0 && threshold != -1 && plan.Failures >= threshold
	}
	// From Rancher 2.15 the agent reports the plan's state itself, and that takes precedence.
	switch text("plan-state") {
	case "succeeded":
		plan.InSync, plan.Failed = true, false
	case "failed":
		plan.InSync, plan.Failed = false, true
	case "in-progress":
		plan.InSync, plan.Failed, plan.Running = false, false, true
	}
	var probes map[string]struct{ Healthy bool }
	_ = json.Unmarshal(secret.Data["probe-statuses"], &probes) // with no probe statuses, no probe is unhealthy
	for name, probe := range probes {
		if !probe.Healthy {
			plan.UnhealthyProbes = append(plan.UnhealthyProbes, name)
		}
	}
	slices.Sort(plan.UnhealthyProbes)
	return plan
}

// tierOf returns the group of machines with which Rancher updates this one. Rancher updates one tier after another.
func tierOf(labels, machineLabels map[string]string) evidence.Tier {
	has := func(name string) bool { return labels["rke.cattle.io/"+name] == "true" }
	switch {
	case has("init-node"):
		return evidence.TierBootstrap
	case has("etcd-role"):
		return evidence.TierEtcd
	case has("control-plane-role"):
		return evidence.TierControlPlane
	case labels["cattle.io/os"] == "windows" || machineLabels["cattle.io/os"] == "windows":
		return evidence.TierWindows
	}
	return evidence.TierWorker
}
