package schema

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// Default describes what the API server fills in when a field is left out.
type Default struct {
	// matches reports whether a value is such a default. siblings is the structure that contains the field.
	matches func(value any, siblings map[string]any) bool
	// constant is the default as JSON, if it is always the same.
	constant string
}

// serverDefaults lists the values that the API server fills in, keyed by Go type and JSON field. A field manager that
// updates an object also becomes the owner of any defaults that the server adds during that write. Without this table,
// rollcall would blame the manager for those values.
var serverDefaults = map[string]Default{
	"Container.imagePullPolicy":          pullPolicy,
	"Container.resources":                is(`{}`),
	"Container.terminationMessagePath":   is(`"/dev/termination-log"`),
	"Container.terminationMessagePolicy": is(`"File"`),
	"ContainerPort.protocol":             is(`"TCP"`),
	"ObjectFieldSelector.apiVersion":     is(`"v1"`),
	"ResourceFieldSelector.divisor":      is(`"0"`),
	"HTTPGetAction.path":                 is(`"/"`),
	"HTTPGetAction.scheme":               is(`"HTTP"`),
	"GRPCAction.service":                 is(`""`),
	"Probe.failureThreshold":             is(`3`),
	"Probe.periodSeconds":                is(`10`),
	"Probe.successThreshold":             is(`1`),
	"Probe.timeoutSeconds":               is(`1`),

	"PodSpec.dnsPolicy":                     is(`"ClusterFirst"`),
	"PodSpec.enableServiceLinks":            is(`true`),
	"PodSpec.restartPolicy":                 is(`"Always"`),
	"PodSpec.schedulerName":                 is(`"default-scheduler"`),
	"PodSpec.securityContext":               is(`{}`),
	"PodSpec.serviceAccount":                sameAs("serviceAccountName"),
	"PodSpec.terminationGracePeriodSeconds": is(`30`),

	"ConfigMapVolumeSource.defaultMode":               is(`420`),
	"DownwardAPIVolumeSource.defaultMode":             is(`420`),
	"ProjectedVolumeSource.defaultMode":               is(`420`),
	"SecretVolumeSource.defaultMode":                  is(`420`),
	"HostPathVolumeSource.type":                       is(`""`),
	"AzureDiskVolumeSource.fsType":                    is(`"ext4"`),
	"AzureDiskVolumeSource.kind":                      is(`"Shared"`),
	"AzureDiskVolumeSource.readOnly":                  is(`false`),
	"RBDVolumeSource.keyring":                         is(`"/etc/ceph/keyring"`),
	"RBDPersistentVolumeSource.keyring":               is(`"/etc/ceph/keyring"`),
	"ServiceAccountTokenProjection.expirationSeconds": is(`3600`),

	"PersistentVolumeClaim.apiVersion":                   is(`"v1"`),
	"PersistentVolumeClaim.kind":                         is(`"PersistentVolumeClaim"`),
	"PersistentVolumeClaim.status":                       allocated,
	"PersistentVolumeClaimSpec.volumeMode":               is(`"Filesystem"`),
	"PersistentVolumeClaimSpec.volumeName":               allocated,
	"PersistentVolumeSpec.persistentVolumeReclaimPolicy": is(`"Retain"`),
	"PersistentVolumeSpec.volumeMode":                    is(`"Filesystem"`),
	"StorageClass.reclaimPolicy":                         is(`"Delete"`),
	"StorageClass.volumeBindingMode":                     is(`"Immediate"`),
	"CSIDriverSpec.attachRequired":                       is(`true`),
	"CSIDriverSpec.fsGroupPolicy":                        is(`"ReadWriteOnceWithFSType"`),
	"CSIDriverSpec.podInfoOnMount":                       is(`false`),
	"CSIDriverSpec.requiresRepublish":                    is(`false`),
	"CSIDriverSpec.seLinuxMount":                         is(`false`),
	"CSIDriverSpec.storageCapacity":                      is(`false`),
	"CSIDriverSpec.volumeLifecycleModes":                 is(`["Persistent"]`),

	"Secret.type":                               is(`"Opaque"`),
	"ServicePort.nodePort":                      allocated,
	"ServicePort.protocol":                      is(`"TCP"`),
	"ServicePort.targetPort":                    sameAs("port"),
	"ServiceSpec.allocateLoadBalancerNodePorts": is(`true`),
	"ServiceSpec.clusterIP":                     allocated,
	"ServiceSpec.clusterIPs":                    allocated,
	"ServiceSpec.externalTrafficPolicy":         is(`"Cluster"`),
	"ServiceSpec.healthCheckNodePort":           allocated,
	"ServiceSpec.internalTrafficPolicy":         is(`"Cluster"`),
	"ServiceSpec.ipFamilies":                    allocated,
	"ServiceSpec.ipFamilyPolicy":                is(`"SingleStack"`),
	"ServiceSpec.sessionAffinity":               is(`"None"`),
	"ServiceSpec.sessionAffinityConfig":         is(`{"clientIP":{"timeoutSeconds":10800}}`),
	"ServiceSpec.type":                          is(`"ClusterIP"`),
	"EndpointPort.protocol":                     is(`"TCP"`),
	"NetworkPolicyPort.protocol":                is(`"TCP"`),
	"NetworkPolicySpec.podSelector":             is(`{}`),
	"NetworkPolicySpec.policyTypes":             policyTypes,
	"IngressClassParametersReference.scope":     is(`"Cluster"`),

	"DeploymentSpec.progressDeadlineSeconds":                      is(`600`),
	"DeploymentSpec.replicas":                                     is(`1`),
	"DeploymentSpec.revisionHistoryLimit":                         is(`10`),
	"DeploymentStrategy.type":                                     is(`"RollingUpdate"`),
	"RollingUpdateDeployment.maxSurge":                            is(`"25%"`),
	"RollingUpdateDeployment.maxUnavailable":                      is(`"25%"`),
	"DaemonSetSpec.revisionHistoryLimit":                          is(`10`),
	"DaemonSetUpdateStrategy.type":                                is(`"RollingUpdate"`),
	"RollingUpdateDaemonSet.maxSurge":                             is(`0`),
	"RollingUpdateDaemonSet.maxUnavailable":                       is(`1`),
	"StatefulSetSpec.podManagementPolicy":                         is(`"OrderedReady"`),
	"StatefulSetSpec.replicas":                                    is(`1`),
	"StatefulSetSpec.revisionHistoryLimit":                        is(`10`),
	"StatefulSetSpec.serviceName":                                 is(`""`),
	"StatefulSetUpdateStrategy.type":                              is(`"RollingUpdate"`),
	"RollingUpdateStatefulSetStrategy.maxUnavailable":             is(`1`),
	"RollingUpdateStatefulSetStrategy.partition":                  is(`0`),
	"StatefulSetPersistentVolumeClaimRetentionPolicy.whenDeleted": is(`"Retain"`),
	"StatefulSetPersistentVolumeClaimRetentionPolicy.whenScaled":  is(`"Retain"`),

	"JobSpec.backoffLimit":                   is(`6`),
	"JobSpec.completionMode":                 is(`"NonIndexed"`),
	"JobSpec.completions":                    is(`1`),
	"JobSpec.manualSelector":                 is(`false`),
	"JobSpec.parallelism":                    is(`1`),
	"JobSpec.podReplacementPolicy":           is(`"TerminatingOrFailed"`),
	"JobSpec.suspend":                        is(`false`),
	"CronJobSpec.concurrencyPolicy":          is(`"Allow"`),
	"CronJobSpec.failedJobsHistoryLimit":     is(`1`),
	"CronJobSpec.successfulJobsHistoryLimit": is(`3`),
	"CronJobSpec.suspend":                    is(`false`),

	"HorizontalPodAutoscalerSpec.minReplicas":                    is(`1`),
	"HorizontalPodAutoscalerSpec.targetCPUUtilizationPercentage": is(`80`),
	"HorizontalPodAutoscalerSpec.metrics": is(
		`[{"resource":{"name":"cpu","target":{"averageUtilization":80,"type":"Utilization"}},"type":"Resource"}]`),
	"HPAScalingRules.selectPolicy":               is(`"Max"`),
	"HPAScalingRules.stabilizationWindowSeconds": is(`0`),
	"HPAScalingRules.policies": is(`[{"periodSeconds":15,"type":"Percent","value":100}]`,
		`[{"periodSeconds":15,"type":"Pods","value":4},{"periodSeconds":15,"type":"Percent","value":100}]`),
	"PriorityClass.preemptionPolicy": is(`"PreemptLowerPriority"`),
	"RoleRef.apiGroup":               is(`"rbac.authorization.k8s.io"`),
	"Subject.apiGroup":               is(`"rbac.authorization.k8s.io"`),

	"MutatingWebhook.failurePolicy":               is(`"Fail"`),
	"MutatingWebhook.matchPolicy":                 is(`"Equivalent"`),
	"MutatingWebhook.namespaceSelector":           is(`{}`),
	"MutatingWebhook.objectSelector":              is(`{}`),
	"MutatingWebhook.reinvocationPolicy":          is(`"Never"`),
	"MutatingWebhook.timeoutSeconds":              is(`10`),
	"ValidatingWebhook.failurePolicy":             is(`"Fail"`),
	"ValidatingWebhook.matchPolicy":               is(`"Equivalent"`),
	"ValidatingWebhook.namespaceSelector":         is(`{}`),
	"ValidatingWebhook.objectSelector":            is(`{}`),
	"ValidatingWebhook.timeoutSeconds":            is(`10`),
	"ValidatingAdmissionPolicySpec.failurePolicy": is(`"Fail"`),
	"MatchResources.matchPolicy":                  is(`"Equivalent"`),
	"MatchResources.namespaceSelector":            is(`{}`),
	"MatchResources.objectSelector":               is(`{}`),
	"Rule.scope":                                  is(`"*"`),
	"ServiceReference.port":                       is(`443`),

	// These are not server defaults, but they mean the same as a missing field. Terraform's kubernetes provider writes
	// them even when the configuration does not, and whoever later edits a list that contains one becomes its owner.
	"ConfigMap.immutable":                       is(`false`),
	"Secret.immutable":                          is(`false`),
	"ConfigMapEnvSource.optional":               is(`false`),
	"ConfigMapKeySelector.optional":             is(`false`),
	"ConfigMapProjection.optional":              is(`false`),
	"ConfigMapVolumeSource.optional":            is(`false`),
	"SecretEnvSource.optional":                  is(`false`),
	"SecretKeySelector.optional":                is(`false`),
	"SecretProjection.optional":                 is(`false`),
	"SecretVolumeSource.optional":               is(`false`),
	"PodSpec.shareProcessNamespace":             is(`false`),
	"PodSecurityContext.runAsNonRoot":           is(`false`),
	"SecurityContext.privileged":                is(`false`),
	"SecurityContext.readOnlyRootFilesystem":    is(`false`),
	"WindowsSecurityContextOptions.hostProcess": is(`false`),
	"PodDNSConfigOption.value":                  is(`""`),

	"CustomResourceConversion.strategy":      is(`"None"`),
	"CustomResourceDefinitionNames.listKind": fromKind(func(kind string) string { return kind + "List" }),
	"CustomResourceDefinitionNames.singular": fromKind(strings.ToLower),
}

// is describes a default that is one of the given values, written as compact JSON with sorted keys.
func is(values ...string) Default {
	d := Default{matches: func(value any, _ map[string]any) bool {
		encoded, err := json.Marshal(value)
		return err == nil && slices.Contains(values, string(encoded))
	}}
	if len(values) == 1 {
		d.constant = values[0]
	}
	return d
}

// allocated matches any value. It is for fields whose value the server chooses, such as a Service's clusterIP.
var allocated = Default{matches: func(any, map[string]any) bool { return true }}

// sameAs describes a default that is copied from another field of the same structure.
func sameAs(sibling string) Default {
	return Default{matches: func(value any, siblings map[string]any) bool { return reflect.DeepEqual(value, siblings[sibling]) }}
}

// fromKind describes a name in a CRD that the server derives from the CRD's kind.
func fromKind(derive func(string) string) Default {
	return Default{matches: func(value any, siblings map[string]any) bool {
		kind, _ := siblings["kind"].(string)
		return value == derive(kind)
	}}
}

// pullPolicy is the default imagePullPolicy. It is Always for the tag "latest" and for an image with neither a tag nor
// a digest, and otherwise IfNotPresent.
var pullPolicy = Default{matches: func(value any, container map[string]any) bool {
	image, _ := container["image"].(string)
	name, _, pinned := strings.Cut(image[strings.LastIndex(image, "/")+1:], "@")
	if strings.HasSuffix(name, ":latest") || !pinned && !strings.Contains(name, ":") {
		return value == "Always"
	}
	return value == "IfNotPresent"
}}

// policyTypes is the default policyTypes of a NetworkPolicy, which include Egress only if it has egress rules.
var policyTypes = Default{matches: func(value any, spec map[string]any) bool {
	if spec["egress"] != nil {
		return is(`["Ingress","Egress"]`).matches(value, spec)
	}
	return is(`["Ingress"]`).matches(value, spec)
}}
