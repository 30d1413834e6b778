package tfstate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// ReachesCluster reports whether resources of a type write to a cluster.
func ReachesCluster(resourceType string) bool {
	return slices.Contains([]string{"helm_release", "aws_eks_addon", "rancher2_app_v2"}, resourceType) ||
		resourceType == "kubectl_manifest" || strings.HasPrefix(resourceType, "kubernetes_")
}

// collect turns the resources of a state into evidence.
func collect(resources []resource) (evidence.State, error) {
	var state evidence.State
	slices.SortStableFunc(resources, func(a, b resource) int { return cmp.Compare(a.address, b.address) })
	for _, r := range resources {
		var err error
		switch {
		case r.kind == "aws_eks_cluster":
			err = addEKSCluster(&state, r)
		case r.data && r.kind != "rancher2_cluster" && r.kind != "rancher2_cluster_v2":
		case r.kind == "helm_release":
			err = addRelease(&state, r)
		case r.deposed:
		case r.kind == "aws_eks_node_group":
			err = addNodeGroup(&state, r, resources)
		case r.kind == "rancher2_cluster" || r.kind == "rancher2_cluster_v2":
			err = addRancherCluster(&state, r)
		case ReachesCluster(r.kind):
			resource := &evidence.Resource{Address: r.address, Type: r.kind, Alias: r.alias, Tainted: r.tainted}
			state.Resources = append(state.Resources, resource)
		}
		if err != nil {
			return evidence.State{}, fmt.Errorf("the attributes of %s are not those of a %s", r.address, r.kind)
		}
	}
	// A deposed object is an old one that a replacement is about to delete, so it does not say what should be deployed.
	// Only note it on the current release with the same address, or list it as unverified if there is none.
	current := slices.DeleteFunc(slices.Clone(state.Releases), func(release *evidence.ReleaseInState) bool { return release.Deposed })
	for _, release := range state.Releases {
		replacesIt := func(other *evidence.ReleaseInState) bool { return release.Deposed && other.Address == release.Address }
		if at := slices.IndexFunc(current, replacesIt); at >= 0 {
			current[at].Deposed = true
		} else if release.Deposed {
			state.Unverified = append(state.Unverified, release.Address+" (deposed)")
		}
	}
	state.Releases = current
	state.PartialResources = partialsOf(resources)
	state.Addons = addonsOf(resources)
	return state, nil
}

// regionOf reads the region out of an ARN.
func regionOf(arn string) string {
	if parts := strings.Split(arn, ":"); len(parts) > 3 {
		return parts[3]
	}
	return ""
}

func addEKSCluster(state *evidence.State, r resource) error {
	var attributes struct{ Name, Arn, Endpoint string }
	err := r.decode(&attributes)
	cluster := evidence.EKSCluster{Name: attributes.Name, Region: regionOf(attributes.Arn), Endpoint: attributes.Endpoint}
	if !r.deposed && !slices.Contains(state.EKS, cluster) {
		state.EKS = append(state.EKS, cluster)
	}
	return err
}

func addRancherCluster(state *evidence.State, r resource) error {
	var attributes struct {
		ID   string
		V1ID string `json:"cluster_v1_id"`
	}
	err := r.decode(&attributes)
	if id := cmp.Or(attributes.V1ID, attributes.ID); !slices.Contains(state.Rancher, id) {
		state.Rancher = append(state.Rancher, id)
	}
	return err
}
