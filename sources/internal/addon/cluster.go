package addon

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Identify reports whether a cluster's address or name shows it to be an add-on's, or else says why it
// is not. It may be neither: sibling clusters run the same add-ons, and an unknown address may be a proxy.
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
	case at >= 0 && cluster.At(inState[at].Endpoint):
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
