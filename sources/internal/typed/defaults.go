package typed

import (
	"maps"

	"github.com/rollcall/rollcall/sources/internal/tfeval/value"
)

// providerDefaults holds what the provider sends for an argument that is left out.
var providerDefaults = map[string]value.Value{
	"ObjectMeta.namespace":      value.String("default"),
	"ObjectReference.namespace": value.String("default"),
	"Subject.namespace":         value.String("default"),

	"PodSpec.automountServiceAccountToken":       value.Bool(true),
	"PodSpec.dnsPolicy":                          value.String("ClusterFirst"),
	"PodSpec.enableServiceLinks":                 value.Bool(true),
	"PodSpec.restartPolicy":                      value.String("Always"),
	"PodSpec.terminationGracePeriodSeconds":      value.Int(30),
	"Toleration.operator":                        value.String("Equal"),
	"TopologySpreadConstraint.maxSkew":           value.Int(1),
	"TopologySpreadConstraint.whenUnsatisfiable": value.String("DoNotSchedule"),

	"Container.terminationMessagePath":         value.String("/dev/termination-log"),
	"ContainerPort.protocol":                   value.String("TCP"),
	"HTTPGetAction.scheme":                     value.String("HTTP"),
	"ObjectFieldSelector.apiVersion":           value.String("v1"),
	"Probe.failureThreshold":                   value.Int(3),
	"Probe.periodSeconds":                      value.Int(10),
	"Probe.successThreshold":                   value.Int(1),
	"Probe.timeoutSeconds":                     value.Int(1),
	"ResourceFieldSelector.divisor":            value.String("1"),
	"SeccompProfile.type":                      value.String("Unconfined"),
	"SecurityContext.allowPrivilegeEscalation": value.Bool(true),
	"VolumeMount.mountPropagation":             value.String("None"),

	"ConfigMapVolumeSource.defaultMode":               value.Int(0o644),
	"DownwardAPIVolumeSource.defaultMode":             value.Int(0o644),
	"ProjectedVolumeSource.defaultMode":               value.Int(0o644),
	"SecretVolumeSource.defaultMode":                  value.Int(0o644),
	"ServiceAccountTokenProjection.expirationSeconds": value.Int(3600),
	"ISCSIVolumeSource.iscsiInterface":                value.String("default"),
	"ISCSIPersistentVolumeSource.iscsiInterface":      value.String("default"),
	"RBDVolumeSource.pool":                            value.String("rbd"),
	"RBDVolumeSource.user":                            value.String("admin"),
	"RBDPersistentVolumeSource.pool":                  value.String("rbd"),
	"RBDPersistentVolumeSource.user":                  value.String("admin"),

	"DeploymentSpec.progressDeadlineSeconds":                      value.Int(600),
	"DeploymentSpec.revisionHistoryLimit":                         value.Int(10),
	"DeploymentStrategy.type":                                     value.String("RollingUpdate"),
	"RollingUpdateDeployment.maxSurge":                            value.String("25%"),
	"RollingUpdateDeployment.maxUnavailable":                      value.String("25%"),
	"DaemonSetSpec.revisionHistoryLimit":                          value.Int(10),
	"DaemonSetUpdateStrategy.type":                                value.String("RollingUpdate"),
	"RollingUpdateDaemonSet.maxUnavailable":                       value.Int(1),
	"StatefulSetUpdateStrategy.type":                              value.String("RollingUpdate"),
	"ReplicationControllerSpec.replicas":                          value.Int(1),
	"StatefulSetPersistentVolumeClaimRetentionPolicy.whenDeleted": value.String("Retain"),
	"StatefulSetPersistentVolumeClaimRetentionPolicy.whenScaled":  value.String("Retain"),

	"JobSpec.backoffLimit":                          value.Int(6),
	"JobSpec.completions":                           value.Int(1),
	"JobSpec.parallelism":                           value.Int(1),
	"PodFailurePolicyOnPodConditionsPattern.status": value.String("True"),
	"CronJobSpec.concurrencyPolicy":                 value.String("Allow"),
	"CronJobSpec.failedJobsHistoryLimit":            value.Int(1),
	"CronJobSpec.successfulJobsHistoryLimit":        value.Int(3),
	"HorizontalPodAutoscalerSpec.minReplicas":       value.Int(1),

	"ServiceSpec.allocateLoadBalancerNodePorts": value.Bool(true),
	"ServiceSpec.sessionAffinity":               value.String("None"),
	"ServiceSpec.type":                          value.String("ClusterIP"),
	"ServicePort.protocol":                      value.String("TCP"),
	"EndpointPort.protocol":                     value.String("TCP"),
	"NetworkPolicyPort.protocol":                value.String("TCP"),
	"HTTPIngressPath.pathType":                  value.String("ImplementationSpecific"),

	"Secret.type": value.String("Opaque"),
	"ServiceAccount.automountServiceAccountToken":        value.Bool(true),
	"PriorityClass.preemptionPolicy":                     value.String("PreemptLowerPriority"),
	"StorageClass.allowVolumeExpansion":                  value.Bool(true),
	"StorageClass.reclaimPolicy":                         value.String("Delete"),
	"StorageClass.volumeBindingMode":                     value.String("Immediate"),
	"PersistentVolumeSpec.persistentVolumeReclaimPolicy": value.String("Retain"),
	"PersistentVolumeSpec.volumeMode":                    value.String("Filesystem"),

	"MutatingWebhook.failurePolicy":      value.String("Fail"),
	"MutatingWebhook.matchPolicy":        value.String("Equivalent"),
	"MutatingWebhook.reinvocationPolicy": value.String("Never"),
	"MutatingWebhook.timeoutSeconds":     value.Int(10),
	"ValidatingWebhook.failurePolicy":    value.String("Fail"),
	"ValidatingWebhook.matchPolicy":      value.String("Equivalent"),
	"ValidatingWebhook.timeoutSeconds":   value.Int(10),
	"Rule.scope":                         value.String("*"),
	"ServiceReference.port":              value.Int(443),
}

// withoutGracePeriod allows for the one pod template in which the provider has no default for the grace
// period, and so sends 0.
func withoutGracePeriod(asked, held value.Value) value.Value {
	const name = "terminationGracePeriodSeconds"
	spec := dig(asked, "spec")
	template := dig(spec, "template")
	pod := dig(template, "spec")
	if !dig(pod, name).IsNull() || !same(dig(held, "spec", "template", "spec", name), value.Int(0)) {
		return asked
	}
	template = withField(template, "spec", withField(pod, name, value.Int(0)))
	return withField(asked, "spec", withField(spec, "template", template))
}

// derivations holds, by Go type, the defaults that the API server copies from another field. It records
// them as the provider's own, so they would look like something that a configuration once had.
// Each adds to asked only what held has too.
var derivations = map[string]func(asked, held value.Value) value.Value{
	"Job":                   labelsFromTemplate,
	"ReplicationController": labelsFromTemplate,
	"PodSpec":               hostPortsFromContainerPorts,
	"ResourceRequirements": func(asked, held value.Value) value.Value {
		return inherit(asked, held, "requests", dig(asked, "limits"))
	},
	"LimitRangeItem": func(asked, held value.Value) value.Value {
		asked = inherit(asked, held, "default", dig(asked, "max"))
		asked = inherit(asked, held, "defaultRequest", dig(asked, "default"))
		return inherit(asked, held, "defaultRequest", dig(asked, "min"))
	},
}

func labelsFromTemplate(asked, held value.Value) value.Value {
	metadata := inherit(dig(asked, "metadata"), dig(held, "metadata"), "labels", dig(asked, "spec", "template", "metadata", "labels"))
	return withField(asked, "metadata", metadata)
}

func hostPortsFromContainerPorts(asked, held value.Value) value.Value {
	if isZero(dig(asked, "hostNetwork")) {
		return asked
	}
	addHostPort := func(port, heldPort value.Value) value.Value {
		if dig(port, "hostPort").IsNull() && same(dig(port, "containerPort"), dig(heldPort, "hostPort")) {
			return withField(port, "hostPort", dig(port, "containerPort"))
		}
		return port
	}
	addHostPorts := func(container, heldContainer value.Value) value.Value {
		return withEach(container, heldContainer, "ports", addHostPort)
	}
	return withEach(withEach(asked, held, "containers", addHostPorts), held, "initContainers", addHostPorts)
}

// inherit adds the entries of source to the map in a field of asked, if it lacks them and held has them.
func inherit(asked, held value.Value, name string, source value.Value) value.Value {
	own := dig(asked, name)
	entries := map[string]value.Value{}
	for key, entry := range fieldsOf(source) {
		heldEntry := dig(held, name, key)
		if same(entry, heldEntry) || !entry.Known() && !heldEntry.IsNull() {
			entries[key] = entry
		}
	}
	switch {
	case !own.ShapeKnown():
		return asked
	case !source.ShapeKnown() && !dig(held, name).IsNull():
		maps.Copy(entries, fieldsOf(own))
		return withField(asked, name, like(own, value.Open(source, entries)))
	case len(entries) == 0:
		return asked
	}
	maps.Copy(entries, fieldsOf(own))
	return withField(asked, name, withFields(own, entries))
}

// withEach replaces each item of a list in asked, given the item at the same position in held.
func withEach(asked, held value.Value, name string, change func(asked, held value.Value) value.Value) value.Value {
	list, heldItems := dig(asked, name), dig(held, name).Items()
	if !list.IsSequence() {
		return asked
	}
	items := list.Items()
	for i := range min(len(items), len(heldItems)) {
		items[i] = change(items[i], heldItems[i])
	}
	return withField(asked, name, like(list, value.Tuple(items)))
}
