package tfstate

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfjson"
)

func addonsOf(resources []resource) []evidence.AddonSpec {
	var addons []evidence.AddonSpec
	for _, r := range resources {
		if r.kind == "aws_eks_addon" && !r.data && !r.deposed {
			addons = append(addons, addonOf(r))
		}
	}
	return addons
}

// addonOf reads an aws_eks_addon. If its attributes have an unexpected shape, the result holds a problem for this one
// add-on, so that the rest of the state stays readable.
func addonOf(r resource) evidence.AddonSpec {
	var a struct {
		Arn           string
		Cluster       string                       `json:"cluster_name"`
		Name          string                       `json:"addon_name"`
		Version       string                       `json:"addon_version"`
		Configuration string                       `json:"configuration_values"`
		Role          string                       `json:"service_account_role_arn"`
		Identities    []tfjson.Present             `json:"pod_identity_association"`
		Namespaces    []struct{ Namespace string } `json:"namespace_config"`
	}
	var configuration map[string]any
	err := r.decode(&a)
	if err != nil || a.Cluster == "" || a.Name == "" || yaml.Unmarshal([]byte(a.Configuration), &configuration) != nil {
		return evidence.AddonSpec{Address: r.address, Problem: &evidence.Problem{
			Summary: fmt.Sprintf("The attributes of %s are not those that rollcall knows for an aws_eks_addon", r.address),
			Hint:    "Its provider may be newer than rollcall. Upgrade rollcall, or verify only the releases with --release '*/*'.",
		}}
	}
	addon := evidence.AddonSpec{
		Address: r.address, Cluster: a.Cluster, Region: regionOf(a.Arn), Name: a.Name, Version: a.Version,
		Role: a.Role, Configuration: configuration,
		Sensitive: slices.ContainsFunc(r.sensitive, func(path []string) bool {
			return len(path) == 0 || path[0] == evidence.AddonConfiguration
		}),
	}
	if account, _, isARN := strings.Cut(a.Arn, ":addon/"); isARN {
		addon.ClusterARN = account + ":cluster/" + a.Cluster
	}
	if a.Identities != nil {
		addon.PodIdentityCount = new(len(a.Identities))
	}
	for _, config := range a.Namespaces {
		addon.Namespace = config.Namespace
	}
	return addon
}
