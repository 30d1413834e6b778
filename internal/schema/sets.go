package schema

import "slices"

// sets lists, by Go type and JSON field, the lists whose order does not matter although their Go types do not say so.
// Terraform's kubernetes provider stores each of them as a set, and sends the items in the order of their hashes.
var sets = []string{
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
}

// IsSet reports whether a list, named as in "PolicyRule.verbs", is one whose items Terraform's kubernetes provider may
// reorder.
func IsSet(typeAndField string) bool { return slices.Contains(sets, typeAndField) }
