package preview

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
	"github.com/rollcall/rollcall/verify/internal/tolerations"
)

// noNodeFits reports a workload whose new node selector, affinity or tolerations match no Node and no Karpenter
// NodePool. It returns nil if those fields are unchanged or depend on a secret or unknown value, or if the Nodes or
// NodePools were not read.
func noNodeFits(in Input, o *forecast.Outcome, object forecast.Object) *finding.Draft {
	placement, nodes, pools := placementOf(o.After.Body(object.Ref)), o.Unit.Cluster.Nodes, in.Preview.Pools[o.Unit.Cluster]
	isNew := object.Kind == drift.Added || !reflect.DeepEqual(placement, placementOf(o.Deployed().Body(object.Ref)))
	isKnown := func(other evidence.Objects) bool {
		return other == nil || reflect.DeepEqual(placement, placementOf(other.Body(object.Ref)))
	}
	if placement == nil || !isNew || !isKnown(o.OtherSecrets) || !isKnown(o.OtherUnknowns) || !nodes.Done || !pools.Done {
		return nil
	}
	var pod corev1.PodSpec
	if nested.Convert(placement, &pod) != nil {
		return nil // the API server will say what is wrong with it
	}
	hosts := make([]host, 0, len(nodes.Value)+len(pools.Value))
	for _, node := range nodes.Value {
		hosts = append(hosts, host{NodePool: evidence.NodePool{Labels: node.Labels, Taints: node.Taints}})
	}
	for _, pool := range pools.Value {
		hosts = append(hosts, host{NodePool: pool, isPool: true})
	}
	selected := slices.DeleteFunc(hosts, func(h host) bool { return !h.isSelectedBy(pod) })
	what := "its nodeSelector and affinity"
	if len(selected) > 0 {
		what = "its tolerations"
	}
	if slices.ContainsFunc(selected, func(h host) bool { return h.isToleratedBy(nested.List(placement, "tolerations")) }) {
		return nil
	}
	return finding.NoNodeFits.New("No Node or NodePool fits %s, given %s", object.Ref, what).WithObject(object.Ref).
		WithRemedy("Correct those settings, or add matching Nodes first. rollcall cannot see a node group that is scaled to zero.")
}

// placementOf returns the part of a workload that says where its pods may run, or nil if it has no pods.
func placementOf(workload map[string]any) map[string]any {
	spec := evidence.PodSpec(workload)
	if spec == nil {
		return nil
	}
	placement := map[string]any{}
	for _, name := range evidence.PlacementFields {
		placement[name] = spec[name]
	}
	return placement
}

// host is somewhere that a pod could run: an existing Node, or a Karpenter NodePool. A NodePool can create a Node with
// any labels that its requirements allow.
type host struct {
	evidence.NodePool
	isPool bool
}

// isSelectedBy reports whether the host satisfies a pod's nodeSelector and its required node affinity.
func (h host) isSelectedBy(pod corev1.PodSpec) bool {
	for key, value := range pod.NodeSelector {
		if !h.meets(corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}) {
			return false
		}
	}
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil {
		return true
	}
	required := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return true
	}
	return slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return !h.meets(r) })
	})
}

// meets reports whether the host has, or as a NodePool could create, a Node whose labels satisfy a requirement.
func (h host) meets(wanted corev1.NodeSelectorRequirement) bool {
	value, has := h.Labels[wanted.Key]
	if has || !h.isPool {
		return allows(wanted, value, has)
	}
	at := slices.IndexFunc(h.Requirements, func(r corev1.NodeSelectorRequirement) bool { return r.Key == wanted.Key })
	switch {
	case at < 0:
		// Karpenter sets these well-known labels itself, even if the NodePool does not mention them.
		isWellKnown := strings.Contains(wanted.Key, "kubernetes.io/") ||
			strings.Contains(wanted.Key, "karpenter.") ||
			strings.Contains(wanted.Key, "eks.amazonaws.com/")
		return isWellKnown || allows(wanted, "", false)
	case wanted.Operator == corev1.NodeSelectorOpIn:
		return slices.ContainsFunc(wanted.Values, func(value string) bool { return allows(h.Requirements[at], value, true) })
	case h.Requirements[at].Operator == corev1.NodeSelectorOpIn:
		return slices.ContainsFunc(h.Requirements[at].Values, func(value string) bool { return allows(wanted, value, true) })
	}
	return true
}

// allows reports whether a label satisfies a requirement. has says whether the label is set. The numeric operators Gt
// and Lt are assumed to hold for any label that is set.
func allows(r corev1.NodeSelectorRequirement, value string, has bool) bool {
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return has && slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !has || !slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpDoesNotExist:
		return !has
	default:
		return has
	}
}

// isToleratedBy reports whether a pod's tolerations cover the host's taints. It ignores the temporary taints that
// Kubernetes sets itself, such as the one on a Node that is not ready.
func (h host) isToleratedBy(all []any) bool {
	return !slices.ContainsFunc(h.Taints, func(taint corev1.Taint) bool {
		repels := taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
		return repels && !slices.ContainsFunc(all, func(toleration any) bool { return tolerations.Tolerates(toleration, taint) })
	})
}
