package typed

// The tables in this file list where the provider departs from the Kubernetes API. A key is the name of a Go type in
// k8s.io/api, followed by a Terraform attribute (in snake case) or an API field (in camel case).

// renames maps each attribute that is not named after its field to that field.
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

// bookkeeping lists the top-level attributes that, like wait_*, only control the provider or report a result.
var bookkeeping = []string{"id", "status", "timeouts"}

// notSent holds the other attributes that never reach the object.
var notSent = setOf(
	"ObjectMeta.generation", "ObjectMeta.resource_version", "ObjectMeta.uid",
	"Pod.target_state",
	"ServiceAccount.default_secret_name",
)

// shared lists attributes of a block that the provider uses for two API types. The provider drops the attribute for the
// type that has no such field. For example, a PersistentVolume has `local`, but a pod's volume does not.
var shared = setOf(
	"AzureFileVolumeSource.secret_namespace", "LocalObjectReference.namespace", "Volume.local",
	"HorizontalPodAutoscalerSpec.target_cpu_utilization_percentage",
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

// meaningfulWhenEmpty lists the types for which an empty value is not the same as no value.
var meaningfulWhenEmpty = setOf("LabelSelector", "EmptyDirVolumeSource")

// numbersAsStrings lists the optional numbers that the provider takes as strings, so that state can tell 0 from unset.
// File modes and fields that may be a percentage are also strings, and need not be listed.
var numbersAsStrings = setOf(
	"DeploymentSpec.replicas", "StatefulSetSpec.replicas", "JobSpec.ttlSecondsAfterFinished", "Toleration.tolerationSeconds",
	"EndpointPort.port",
	"PodSecurityContext.fsGroup", "PodSecurityContext.runAsGroup", "PodSecurityContext.runAsUser",
	"SecurityContext.runAsGroup", "SecurityContext.runAsUser",
)

// meaningfulZeros lists the fields that have no default, and for which the provider sends a zero that is not the same
// as unset.
var meaningfulZeros = setOf(
	"CSIDriverSpec.attachRequired", "SecurityContext.runAsNonRoot",
	"EndpointConditions.ready", "EndpointConditions.serving",
)

func setOf(keys ...string) map[string]bool {
	set := make(map[string]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}
