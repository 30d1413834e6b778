package schema

import "slices"

// sets holds, by Go type and field, the lists whose order means nothing though their Go types do not say
// so. Terraform's kubernetes provider keeps each as a set, and sends it in the order of a hash.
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

// IsSet reports whether a list, such as PolicyRule.verbs, is one of those.
func IsSet(typeAndField string) bool { return slices.Contains(sets, typeAndField) }
