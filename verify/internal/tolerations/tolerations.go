// Package tolerations finds changes to tolerations that cannot affect where pods run.
package tolerations

import (
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// NoEffectNotes returns a note for each toleration that was added to or removed from a workload, and that matches no taint in
// the cluster. It returns none unless the taints of all Nodes and NodePools were read.
func NoEffectNotes(cluster *evidence.Cluster, after, before map[string]any) []string {
	if !cluster.Nodes.Done || !cluster.PoolTaints.Done {
		return nil
	}
	taints := slices.Clone(cluster.PoolTaints.Value)
	for _, node := range cluster.Nodes.Value {
		taints = append(taints, node.Taints...)
	}
	const note = "%s the toleration %s has no effect on placement: no Node or NodePool has a matching taint."
	var notes []string
	for _, key := range unmatchedKeys(after, before, taints) {
		notes = append(notes, fmt.Sprintf(note, "Adding", key))
	}
	for _, key := range unmatchedKeys(before, after, taints) {
		notes = append(notes, fmt.Sprintf(note, "Removing", key))
	}
	return notes
}

// unmatchedKeys returns the keys of the tolerations that workload has, that other lacks, and that match no taint.
func unmatchedKeys(workload, other map[string]any, taints []corev1.Taint) []string {
	var keys []string
	others := nested.List(evidence.PodSpec(other), "tolerations")
	for _, toleration := range nested.List(evidence.PodSpec(workload), "tolerations") {
		shared := slices.ContainsFunc(others, func(theirs any) bool { return reflect.DeepEqual(toleration, theirs) })
		needed := slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return Tolerates(toleration, taint) })
		key := nested.String(toleration, "key")
		if key != "" && !shared && !needed {
			keys = append(keys, key)
		}
	}
	return keys
}

// Tolerates reports whether one of a pod's tolerations matches a taint.
func Tolerates(toleration any, taint corev1.Taint) bool {
	field := func(name string) string { return nested.String(toleration, name) }
	byValue := field("operator") == "" || field("operator") == "Equal"
	effectMatches := field("effect") == "" || field("effect") == string(taint.Effect)
	keyMatches := field("key") == taint.Key || field("key") == "" && !byValue
	return keyMatches && effectMatches && (!byValue || field("value") == taint.Value)
}
