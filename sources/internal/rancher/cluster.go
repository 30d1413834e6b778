// Package rancher reads Rancher's view of a downstream cluster from the objects in Rancher's management cluster.
//
// Start with Read. For an EKS cluster it reads the node groups that Rancher wants and those that it last saw in AWS.
// For a cluster that Rancher provisions, it reads the Machines and the progress of their plans.
package rancher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// These are strings because Rancher does not validate them, and sometimes leaves them empty.
	LastTransitionTime string `json:"lastTransitionTime"`
	LastUpdateTime     string `json:"lastUpdateTime"`
}

func findCondition(conditions []condition, kind string) evidence.Condition {
	for _, c := range conditions {
		if c.Type == kind {
			since, _ := time.Parse(time.RFC3339, cmp.Or(c.LastTransitionTime, c.LastUpdateTime))
			return evidence.Condition{Status: c.Status, Reason: c.Reason, Message: c.Message, Since: since}
		}
	}
	return evidence.Condition{}
}

// managementCluster holds the fields that rollcall uses of a management.cattle.io Cluster.
type managementCluster struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		DisplayName string     `json:"displayName"`
		Workspace   string     `json:"fleetWorkspaceName"`
		EKS         *eksConfig `json:"eksConfig"`
	} `json:"spec"`
	Status struct {
		Conditions []condition `json:"conditions"`
		Applied    struct {
			EKS *eksConfig `json:"eksConfig"`
		} `json:"appliedSpec"`
		EKS struct {
			Upstream *eksConfig `json:"upstreamSpec"`
			Template string     `json:"managedLaunchTemplateID"`
		} `json:"eksStatus"`
	} `json:"status"`
}

// Wanted identifies the downstream cluster. The first field that is set decides.
type Wanted struct {
	// Name is a display name or an id.
	Name string
	IDs  []string
	EKS  []evidence.EKSCluster
}

func (w Wanted) matches(cluster managementCluster) bool {
	id, display := cluster.Metadata.Name, cluster.Spec.DisplayName
	eks := cluster.Spec.EKS
	switch {
	case w.Name != "":
		return w.Name == id || w.Name == display
	case len(w.IDs) > 0:
		return slices.Contains(w.IDs, id) || slices.Contains(w.IDs, cluster.Spec.Workspace+"/"+display)
	default:
		return eks != nil && slices.ContainsFunc(w.EKS, func(named evidence.EKSCluster) bool {
			return named.Name == eks.DisplayName && (named.Region == "" || named.Region == eks.Region)
		})
	}
}

// Read finds the wanted downstream cluster, and reads what Rancher knows about it. client must be for the management
// cluster.
func Read(ctx context.Context, client *kube.Client, wanted Wanted) (evidence.Rancher, error) {
	view := evidence.Rancher{Management: client.Cluster}
	if client.Cluster.Problem != nil {
		return view, client.Cluster.Problem
	}
	clusters, err := list[managementCluster](ctx, client, "management.cattle.io/v3", "Cluster", kube.Query{})
	if errors.Is(err, kube.ErrNotServed) {
		return view, &evidence.Problem{
			Summary: "Cluster " + client.Cluster.Name + " is not a Rancher management cluster",
			Hint:    "Check --rancher-kubeconfig and --rancher-context.",
		}
	} else if err != nil {
		return view, err
	}
	clusters = slices.DeleteFunc(clusters, func(cluster managementCluster) bool { return !wanted.matches(cluster) })
	if len(clusters) != 1 {
		name := cmp.Or(wanted.Name, strings.Join(wanted.IDs, ", "), "the state's EKS cluster")
		return view, &evidence.Problem{
			Summary: fmt.Sprintf("Rancher has %d clusters that match %s", len(clusters), name),
			Hint:    "Name one with --rancher-cluster, by its id or its display name.",
		}
	}
	cluster := clusters[0]
	view.ID, view.Name = cluster.Metadata.Name, cmp.Or(cluster.Spec.DisplayName, cluster.Metadata.Name)
	if cluster.Spec.EKS != nil {
		view.EKS, err = readEKS(ctx, client, cluster)
	} else {
		view.RKE, err = readRKE(ctx, client, cluster)
	}
	return view, err
}

func list[T any](ctx context.Context, client *kube.Client, apiVersion, kind string, query kube.Query) (items []T, err error) {
	if query.Resource, err = client.Resource(apiVersion, kind); err != nil {
		return nil, err
	}
	return kube.List[T](ctx, client, query)
}

// get reads one object. It returns the zero value if the object or its kind does not exist.
func get[T any](ctx context.Context, client *kube.Client, apiVersion, kind, namespace, name string) (object T, err error) {
	resource, err := client.Resource(apiVersion, kind)
	var found *T
	if err == nil {
		found, err = kube.Get[T](ctx, client, kube.Query{Resource: resource, Namespace: namespace}, name)
	}
	if found != nil {
		object = *found
	}
	if errors.Is(err, kube.ErrNotServed) {
		err = nil
	}
	return object, err
}
