package verify

import (
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
)

// idleTolerations notes each toleration that one of two forms of a workload has and the other
// lacks, if no taint in the cluster calls for it.
func idleTolerations(cluster *evidence.Cluster, after, before map[string]any) []string {
	if !cluster.Nodes.Done || !cluster.PoolTaints.Done {
		return nil
	}
	taints := slices.Clone(cluster.PoolTaints.Value)
	for _, node := range cluster.Nodes.Value {
		taints = append(taints, node.Taints...)
	}
	var notes []string
	note := func(verb string, these, others map[string]any) {
		for _, toleration := range evidence.DigList(evidence.PodSpec(these), "tolerations") {
			shared := slices.ContainsFunc(evidence.DigList(evidence.PodSpec(others), "tolerations"), func(other any) bool { return reflect.DeepEqual(toleration, other) })
			key := evidence.DigString(toleration, "key")
			if !shared && key != "" && !slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return tolerates(toleration, taint) }) {
				notes = append(notes, fmt.Sprintf("%s the toleration %s has no effect on placement: no Node or NodePool has a matching taint.", verb, key))
			}
		}
	}
	note("Adding", after, before)
	note("Removing", before, after)
	return notes
}

func tolerates(toleration any, taint corev1.Taint) bool {
	field := func(name string) string { return evidence.DigString(toleration, name) }
	byValue := field("operator") == "" || field("operator") == "Equal"
	return field("key") == taint.Key && (field("effect") == "" || field("effect") == string(taint.Effect)) && (!byValue || field("value") == taint.Value)
}
