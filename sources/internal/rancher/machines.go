package rancher

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// provisioningCluster holds the fields that rollcall uses of a provisioning.cattle.io Cluster.
type provisioningCluster struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		RKE *struct {
			Global   map[string]any `json:"machineGlobalConfig"`
			Selected []struct {
				Config map[string]any `json:"config"`
			} `json:"machineSelectorConfig"`
		} `json:"rkeConfig"`
	} `json:"spec"`
	Status struct {
		ClusterName string      `json:"clusterName"`
		Conditions  []condition `json:"conditions"`
	} `json:"status"`
}

// machine holds the fields of a Cluster API Machine that are the same in v1beta1 and v1beta2.
type machine struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ProviderID string `json:"providerID"`
		Bootstrap  struct {
			DataSecretName string `json:"dataSecretName"`
		} `json:"bootstrap"`
		Infrastructure struct {
			Kind string `json:"kind"`
		} `json:"infrastructureRef"`
	} `json:"spec"`
	Status struct {
		Node struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

// readRKE reads the Machines of a cluster that Rancher provisions, with their plans. It returns nil for any other
// cluster.
func readRKE(ctx context.Context, client *kube.Client, management managementCluster) (*evidence.RancherRKE, error) {
	inWorkspace := kube.Query{Namespace: management.Spec.Workspace}
	clusters, err := list[provisioningCluster](ctx, client, "provisioning.cattle.io/v1", "Cluster", inWorkspace)
	if errors.Is(err, kube.ErrNotServed) {
		err = nil
	}
	at := slices.IndexFunc(clusters, func(c provisioningCluster) bool {
		return c.Status.ClusterName == management.Metadata.Name && c.Spec.RKE != nil
	})
	if at < 0 {
		return nil, err
	}
	cluster := clusters[at]
	view := &evidence.RancherRKE{
		Namespace: cluster.Metadata.Namespace, Name: cluster.Metadata.Name, Updated: findCondition(cluster.Status.Conditions, "Updated"),
		DeletesMissingMachines: cluster.Metadata.Annotations["rke.cattle.io/delete-missing-custom-machines-after"] != "",
		CloudProvider:          cloudProvider(cluster),
	}
	ofCluster := kube.Query{Namespace: view.Namespace, Labels: "cluster.x-k8s.io/cluster-name=" + view.Name}
	machines, err := list[machine](ctx, client, "cluster.x-k8s.io/v1beta2", "Machine", ofCluster)
	if err != nil {
		return nil, err
	}
	// The bootstrap Secrets have the same labels. Selecting by type ensures that they are never sent to rollcall.
	plans, err := kube.List[corev1.Secret](ctx, client, kube.Query{
		Resource: kube.Secrets, Namespace: view.Namespace,
		Labels: "rke.cattle.io/cluster-name=" + view.Name, Fields: "type=rke.cattle.io/machine-plan",
	})
	for _, m := range machines {
		converted := evidence.Machine{
			Name: m.Metadata.Name, ProviderID: m.Spec.ProviderID, NodeName: m.Status.Node.Name,
			BootstrapSecret: m.Spec.Bootstrap.DataSecretName,
			Custom:          m.Spec.Infrastructure.Kind == "CustomMachine", Deleting: m.Metadata.DeletionTimestamp != nil,
			Since:       cmp.Or(m.Metadata.DeletionTimestamp, &m.Metadata.CreationTimestamp).Time,
			NodeHealthy: findCondition(m.Status.Conditions, "NodeHealthy"),
		}
		at := slices.IndexFunc(plans, func(s corev1.Secret) bool { return s.Labels["rke.cattle.io/machine-name"] == converted.Name })
		if at >= 0 {
			converted.Plan = readPlan(&plans[at], m.Metadata.Labels)
		}
		view.Machines = append(view.Machines, converted)
	}
	return view, err
}

func cloudProvider(cluster provisioningCluster) string {
	configs := []map[string]any{cluster.Spec.RKE.Global}
	for _, selected := range cluster.Spec.RKE.Selected {
		configs = append(configs, selected.Config)
	}
	for _, config := range configs {
		name := nested.String(config, "cloud-provider-name")
		if name != "" {
			return name
		}
	}
	return ""
}
