package addon

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Identify checks whether a cluster is the EKS cluster that an add-on belongs to, going by its address and its
// context's name. It reports identified if it is, and returns a mismatch if it is not.
//
// The answer may be neither, because an unfamiliar address may be a proxy for the right cluster. The objects in the
// cluster cannot settle it, since similar clusters run the same add-ons.
func Identify(
	cluster *evidence.Cluster, spec evidence.AddonSpec, inState []evidence.EKSCluster,
) (identified bool, mismatch *evidence.ClusterMismatch) {
	at := slices.IndexFunc(inState, func(eks evidence.EKSCluster) bool {
		return eks.Name == spec.Cluster && (eks.Region == spec.Region || eks.Region == "" || spec.Region == "")
	})
	// The AWS CLI names a context after its cluster's ARN.
	_, nameInARN, isARN := strings.Cut(cluster.Name, ":cluster/")
	otherARN := nameInARN != spec.Cluster || spec.ClusterARN != "" && spec.ClusterARN != cluster.Name
	switch {
	case at >= 0 && cluster.HasEndpoint(inState[at].Endpoint):
		return true, nil
	case at >= 0 && cluster.OnEKS():
		return false, &evidence.ClusterMismatch{Reason: evidence.OtherEndpoint, Cluster: cluster, Endpoint: inState[at].Endpoint}
	case isARN && otherARN:
		return false, &evidence.ClusterMismatch{Reason: evidence.OtherARN, Cluster: cluster}
	case cluster.OnEKS() && spec.Region != "" && !strings.Contains(cluster.Server, "."+spec.Region+"."):
		return false, &evidence.ClusterMismatch{Reason: evidence.OtherRegion, Cluster: cluster}
	}
	return isARN, nil
}
