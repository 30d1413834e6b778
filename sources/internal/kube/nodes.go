package kube

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Nodes reads the cluster's Nodes.
func (c *Client) Nodes(ctx context.Context) ([]evidence.Node, error) {
	if c.Cluster.Problem != nil {
		return nil, c.Cluster.Problem
	}
	listed, err := List[corev1.Node](ctx, c, Query{Resource: nodes})
	found := make([]evidence.Node, len(listed))
	for i, node := range listed {
		found[i] = evidence.Node{
			Name: node.Name, ProviderID: node.Spec.ProviderID, Version: node.Status.NodeInfo.KubeletVersion,
			Labels: node.Labels, Taints: node.Spec.Taints, Created: node.CreationTimestamp.Time,
		}
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				found[i].Ready, found[i].Changed = condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.Time
			}
		}
	}
	return found, err
}

// PoolTaints reads the taints that Karpenter would put on new Nodes.
func (c *Client) PoolTaints(ctx context.Context) ([]corev1.Taint, error) {
	resource, unserved := c.Resource("karpenter.sh/v1", "NodePool")
	if errors.Is(unserved, ErrNotServed) {
		return nil, nil // a cluster without Karpenter has no pools
	} else if unserved != nil {
		return nil, unserved
	}
	pools, err := List[struct {
		Spec struct {
			Template struct {
				Spec struct {
					Taints        []corev1.Taint `json:"taints"`
					StartupTaints []corev1.Taint `json:"startupTaints"`
				} `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
	}](ctx, c, Query{Resource: resource})
	var taints []corev1.Taint
	for _, pool := range pools {
		taints = slices.Concat(taints, pool.Spec.Template.Spec.Taints, pool.Spec.Template.Spec.StartupTaints)
	}
	return taints, err
}
