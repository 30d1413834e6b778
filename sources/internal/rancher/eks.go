package rancher

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strconv"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// defaultRefresh is how often Rancher reads an EKS cluster from AWS, unless its eks-refresh setting says otherwise.
const defaultRefresh = 300 * time.Second

// eksConfig is Rancher's description of an EKS cluster. It has the same form for the desired spec, the applied spec and
// the copy from AWS.
type eksConfig struct {
	DisplayName string `json:"displayName"`
	Region      string `json:"region"`
	Imported    bool   `json:"imported"`
	Version     string `json:"kubernetesVersion"`
	// NodeGroups is nil when Rancher does not manage the node groups. An empty list means that Rancher wants there to
	// be none.
	NodeGroups []struct {
		Name     string  `json:"nodegroupName"`
		Min      *int    `json:"minSize"`
		Desired  *int    `json:"desiredSize"`
		Max      *int    `json:"maxSize"`
		Version  *string `json:"version"`
		Template struct {
			ID      string `json:"id"`
			Version *int   `json:"version"`
		} `json:"launchTemplate"`
	} `json:"nodeGroups"`
}

func (c *eksConfig) groups() []evidence.NodeGroupSpec {
	var groups []evidence.NodeGroupSpec
	for _, group := range cmp.Or(c, &eksConfig{}).NodeGroups {
		spec := evidence.NodeGroupSpec{
			Name: group.Name, Min: group.Min, Desired: group.Desired, Max: group.Max, Template: group.Template.ID,
		}
		// Rancher does not enforce a null version. An empty version means the control plane's version.
		if group.Version != nil {
			spec.Version = cmp.Or(*group.Version, c.Version)
		}
		if group.Template.Version != nil {
			spec.TemplateVersion = strconv.Itoa(*group.Template.Version)
		}
		groups = append(groups, spec)
	}
	return groups
}

// readEKS reads Rancher's view of an EKS cluster, and any failure that Rancher's EKS operator reports.
func readEKS(ctx context.Context, client *kube.Client, cluster managementCluster) (*evidence.RancherEKS, error) {
	spec := cluster.Spec.EKS
	view := &evidence.RancherEKS{
		Name: spec.DisplayName, Region: spec.Region, Imported: spec.Imported, Managed: spec.NodeGroups != nil,
		Spec: spec.groups(), Cache: cluster.Status.EKS.Upstream.groups(), Settled: reflect.DeepEqual(spec, cluster.Status.Applied.EKS),
		Updated: findCondition(cluster.Status.Conditions, "Updated"), Interval: defaultRefresh,
	}
	if seconds, err := strconv.ParseInt(cluster.Metadata.Annotations[evidence.RancherRefreshAnnotation], 10, 64); err == nil {
		view.Refreshed = time.Unix(seconds, 0)
	}
	setting, settingErr := get[struct {
		Value   string `json:"value"`
		Default string `json:"default"`
	}](ctx, client, "management.cattle.io/v3", "Setting", "", "eks-refresh")
	if seconds, err := strconv.Atoi(cmp.Or(setting.Value, setting.Default)); err == nil {
		view.Interval = time.Duration(seconds) * time.Second
	}
	operator, operatorErr := get[struct {
		Status struct {
			Failure  string `json:"failureMessage"`
			Template string `json:"managedLaunchTemplateID"`
		} `json:"status"`
	}](ctx, client, "eks.cattle.io/v1", "EKSClusterConfig", "cattle-global-data", cluster.Metadata.Name)
	view.Failure = operator.Status.Failure
	view.ManagedTemplate = cmp.Or(operator.Status.Template, cluster.Status.EKS.Template)
	return view, errors.Join(settingErr, operatorErr)
}
