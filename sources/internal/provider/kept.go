package provider

import (
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

// keptFields ends the paths, without positions, of the typed resources' arguments that are both optional
// and computed. Deleting one from the configuration leaves its value in the plan.
var keptFields = []string{
	"containers.resources", "containers.resources.limits", "containers.resources.requests",
	"containers.imagePullPolicy", "containers.restartPolicy", "containers.terminationMessagePolicy",
	"spec.readinessGates", "spec.hostname", "spec.imagePullSecrets", "spec.nodeName", "spec.schedulerName", "spec.serviceAccountName",
	"Deployment.spec.replicas", "Deployment.spec.strategy", "strategy.rollingUpdate",
	"DaemonSet.spec.updateStrategy", "DaemonSet.spec.updateStrategy.rollingUpdate",
	"StatefulSet.spec.replicas", "StatefulSet.spec.podManagementPolicy", "StatefulSet.spec.revisionHistoryLimit",
	"spec.persistentVolumeClaimRetentionPolicy", "spec.completionMode", "Job.spec.selector",
	"spec.clusterIP", "spec.clusterIPs", "spec.externalTrafficPolicy", "spec.internalTrafficPolicy", "spec.ipFamilies",
	"spec.ipFamilyPolicy", "ports.nodePort", "ports.targetPort", "spec.sessionAffinityConfig", "spec.healthCheckNodePort",
	"spec.ingressClassName", "spec.volumeName", "PersistentVolumeClaim.spec.storageClassName", "spec.volumeMode",
	"spec.claimRef", "PersistentVolume.spec.nodeAffinity", "limits.defaultRequest",
	"spec.metrics", "spec.behavior", "behavior.scaleUp", "behavior.scaleDown", "spec.targetCPUUtilizationPercentage",
	"ClusterRole.rules", "Secret.data",
}

func below(path, key string) string {
	return path + "." + strings.Replace(key, "initContainers", "containers", 1)
}

func isKept(path string) bool {
	return slices.ContainsFunc(keptFields, func(end string) bool { return strings.HasSuffix(path, end) })
}

// Keeps reports whether a path in an object of some kind leads to such a field, or into it.
func Keeps(kind string, path fieldpath.Path) bool {
	at := kind
	return slices.ContainsFunc(path, func(step fieldpath.Step) bool {
		if step.Kind == fieldpath.Field {
			at = below(at, step.Name)
		}
		return isKept(at)
	})
}

// WithKept returns a typed resource's object with the fields of its current one that the provider would keep.
func WithKept(asked, current map[string]any) map[string]any {
	kind, _ := asked["kind"].(string)
	kept, _ := withKept(kind, asked, current).(map[string]any)
	return kept
}

func withKept(path string, asked, current any) any {
	switch asked := asked.(type) {
	case map[string]any:
		fields := maps.Clone(asked)
		currentFields, _ := current.(map[string]any)
		for key, field := range currentFields {
			at := below(path, key)
			if _, has := asked[key]; has {
				fields[key] = withKept(at, asked[key], field)
			} else if isKept(at) {
				fields[key] = field
			}
		}
		return fields
	case []any:
		currentItems, _ := current.([]any)
		items := make([]any, len(asked))
		for i, item := range asked {
			items[i] = withKept(path, item, counterpart(item, i, currentItems))
		}
		return items
	}
	return asked
}
