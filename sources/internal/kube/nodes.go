package kube

import (
	"context"
	"errors"
	"maps"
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
			Labels: node.Labels, Taints: node.Spec.Taints, Created: node.CreationTimestamp.Time, Images: node.Status.Images,
		}
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				found[i].Ready, found[i].Changed = condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.Time
			}
		}
	}
	return found, err
}

// nodePool holds the fields that rollcall reads from a Karpenter NodePool.
type nodePool struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Template struct {
			Metadata struct {
				Labels map[string]string `json:"labels"`
			} `json:"metadata"`
			Spec struct {
				Requirements  []corev1.NodeSelectorRequirement `json:"requirements"`
				Taints        []corev1.Taint                   `json:"taints"`
				StartupTaints []corev1.Taint                   `json:"startupTaints"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

func (c *Client) listPools(ctx context.Context) ([]nodePool, error) {
	resource, mappingErr := c.Resource("karpenter.sh/v1", "NodePool")
	if errors.Is(mappingErr, ErrNotServed) {
		return nil, nil // a cluster without Karpenter has no pools
	} else if mappingErr != nil {
		return nil, mappingErr
	}
	return List[nodePool](ctx, c, Query{Resource: resource})
}

// PoolTaints reads the taints that Karpenter would put on new Nodes.
func (c *Client) PoolTaints(ctx context.Context) ([]corev1.Taint, error) {
	pools, err := c.listPools(ctx)
	var taints []corev1.Taint
	for _, pool := range pools {
		taints = slices.Concat(taints, pool.Spec.Template.Spec.Taints, pool.Spec.Template.Spec.StartupTaints)
	}
	return taints, err
}

// Pools reads the labels, requirements and taints of Karpenter's NodePools. These decide which pods Karpenter can add a
// Node for.
func (c *Client) Pools(ctx context.Context) ([]evidence.NodePool, error) {
	pools, err := c.listPools(ctx)
	found := make([]evidence.NodePool, len(pools))
	for i, pool := range pools {
		template := pool.Spec.Template
		labels := map[string]string{"karpenter.sh/nodepool": pool.Metadata.Name}
		maps.Copy(labels, template.Metadata.Labels)
		found[i] = evidence.NodePool{Labels: labels, Requirements: template.Spec.Requirements, Taints: template.Spec.Taints}
	}
	return found, err
}
