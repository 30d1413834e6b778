package typed

import "github.com/rollcall/rollcall/sources/internal/tfeval/value"

// The tables here say where the provider departs from the API. A key is a Go type of k8s.io/api, and
// then an attribute (in snake case) or a field (in camel case).

// renames holds the attributes that are not named after their field.
var renames = map[string]string{
	"AzureDiskVolumeSource.data_disk_uri":            "diskURI",
	"Endpoint.condition":                             "conditions",
	"GlusterfsPersistentVolumeSource.endpoints_name": "endpoints",
	"GlusterfsVolumeSource.endpoints_name":           "endpoints",
	"RBDPersistentVolumeSource.ceph_monitors":        "monitors",
	"RBDPersistentVolumeSource.rados_user":           "user",
	"RBDPersistentVolumeSource.rbd_image":            "image",
	"RBDPersistentVolumeSource.rbd_pool":             "pool",
	"RBDVolumeSource.ceph_monitors":                  "monitors",
	"RBDVolumeSource.rados_user":                     "user",
	"RBDVolumeSource.rbd_image":                      "image",
	"RBDVolumeSource.rbd_pool":                       "pool",
	"Secret.binary_data":                             "data",
	"StorageClass.storage_provisioner":               "provisioner",
	"DaemonSetSpec.strategy":                         "updateStrategy",
}

// bookkeeping holds the top-level attributes that steer the provider or report back, as wait_* do.
var bookkeeping = []string{"id", "status", "timeouts"}

// notSent holds the other attributes that never reach the object.
var notSent = setOf(
	"ObjectMeta.generation", "ObjectMeta.resource_version", "ObjectMeta.self_link", "ObjectMeta.uid",
	"Pod.target_state",
	"ServiceAccount.default_secret_name",
	// The provider shares these between pods and persistent volumes, and only the latter have them.
	"AzureFileVolumeSource.secret_namespace", "LocalObjectReference.namespace", "Volume.local",
)

// writeOnly holds the attributes which say that a Secret has data that state does not hold.
var writeOnly = setOf("Secret.data_wo", "Secret.data_wo_revision", "Secret.binary_data_wo", "Secret.binary_data_wo_revision")

// octal holds the file modes, which the provider takes as strings in base 8.
var octal = setOf(
	"ConfigMapVolumeSource.defaultMode", "DownwardAPIVolumeSource.defaultMode", "ProjectedVolumeSource.defaultMode",
	"SecretVolumeSource.defaultMode", "DownwardAPIVolumeFile.mode", "KeyToPath.mode",
)

// projectionOrder is the order in which the provider turns the blocks in one `sources` block into
// sources of their own.
var projectionOrder = []string{"secret", "config_map", "downward_api", "service_account_token"}

const projectionsField = "ProjectedVolumeSource.sources"

// sets holds the lists that the provider keeps as sets.
var sets = setOf(
	"LabelSelectorRequirement.values", "NodeSelectorRequirement.values", "ScopedResourceSelectorRequirement.values",
	"TopologySelectorLabelRequirement.values", "TopologySpreadConstraint.matchLabelKeys", "PodAffinityTerm.namespaces",
	"PodSecurityContext.supplementalGroups", "ResourceQuotaSpec.scopes",
	"PolicyRule.apiGroups", "PolicyRule.resourceNames", "PolicyRule.resources", "PolicyRule.verbs",
	"ServiceAccount.imagePullSecrets", "ServiceAccount.secrets",
	"ServiceSpec.externalIPs", "ServiceSpec.loadBalancerSourceRanges",
	"Endpoints.subsets", "EndpointSubset.addresses", "EndpointSubset.notReadyAddresses", "EndpointSubset.ports",
	"StorageClass.mountOptions", "PersistentVolumeSpec.mountOptions",
	"PersistentVolumeSpec.accessModes", "PersistentVolumeClaimSpec.accessModes",
	"CephFSVolumeSource.monitors", "CephFSPersistentVolumeSource.monitors",
	"RBDVolumeSource.monitors", "RBDPersistentVolumeSource.monitors", "FCVolumeSource.targetWWNs",
)

// meaningfulWhenEmpty holds the types of which an empty one is not the same as none.
var meaningfulWhenEmpty = setOf("LabelSelector", "EmptyDirVolumeSource")

// providerDefaults holds what the provider sends for an argument that is left out.
var providerDefaults = map[string]value.Value{
	"ObjectMeta.namespace": value.String("default"),

	"PodSpec.automountServiceAccountToken":       value.Bool(true),
	"PodSpec.enableServiceLinks":                 value.Bool(true),
	"SecurityContext.allowPrivilegeEscalation":   value.Bool(true),
	"SeccompProfile.type":                        value.String("Unconfined"),
	"VolumeMount.mountPropagation":               value.String("None"),
	"ResourceFieldSelector.divisor":              value.String("1"),
	"Toleration.operator":                        value.String("Equal"),
	"TopologySpreadConstraint.maxSkew":           value.Int(1),
	"TopologySpreadConstraint.whenUnsatisfiable": value.String("DoNotSchedule"),

	"ServiceAccount.automountServiceAccountToken": value.Bool(true),
	"StorageClass.allowVolumeExpansion":           value.Bool(true),
	"HTTPIngressPath.pathType":                    value.String("ImplementationSpecific"),
}

func setOf(keys ...string) map[string]bool {
	set := make(map[string]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}
