package addon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Identify reports whether a cluster's address or name shows it to be an add-on's, or else says why it
// is not. It may be neither: sibling clusters run the same add-ons, and an unknown address may be a proxy.
func Identify(cluster *evidence.Cluster, spec evidence.AddonSpec, inState []evidence.EKSCluster) (shown bool, mismatch string) {
	at := slices.IndexFunc(inState, func(eks evidence.EKSCluster) bool {
		return eks.Name == spec.Cluster && (eks.Region == spec.Region || eks.Region == "" || spec.Region == "")
	})
	// The AWS CLI names a context after its cluster's ARN.
	_, nameInARN, isARN := strings.Cut(cluster.Name, ":cluster/")
	otherARN := nameInARN != spec.Cluster || spec.ClusterARN != "" && spec.ClusterARN != cluster.Name
	switch {
	case at >= 0 && cluster.At(inState[at].Endpoint):
		return true, ""
	case at >= 0 && cluster.OnEKS():
		return false, fmt.Sprintf("State has it at %s, but cluster %s is at %s.", inState[at].Endpoint, cluster.Name, cluster.Server)
	case isARN && otherARN:
		return false, fmt.Sprintf("The kube context %s is named after another cluster.", cluster.Name)
	case cluster.OnEKS() && spec.Region != "" && !strings.Contains(cluster.Server, "."+spec.Region+"."):
		return false, fmt.Sprintf("It is in %s, but cluster %s is at %s.", spec.Region, cluster.Name, cluster.Server)
	}
	return isARN, ""
}
