package evidencetest

import (
	"bytes"
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/schema"
)

// Live returns an object as the cluster has it.
func (w *World) Live(ref evidence.Ref) *evidence.LiveObject { return w.live[ref] }

// Delete removes an object from the cluster.
func (w *World) Delete(ref evidence.Ref) { w.live[ref].Body, w.live[ref].Workload = nil, nil }

// Edit patches a live object as the given field manager, which becomes the owner of the fields in the patch.
func (w *World) Edit(ref evidence.Ref, manager, patch string) {
	live := w.live[ref]
	before, patched := live.Body, YAML(patch)
	live.Body = merge(before, patched)
	// A patch has to name a list item in order to change a field inside it. That does not make the manager the item's
	// owner.
	touched := fieldpath.NewSet()
	for path := range fieldsOf(patched).All() {
		isItemKey := path[len(path)-1].Key != nil || strings.HasSuffix(path.String(), "].name")
		if !isItemKey || !fieldsOf(before).Has(path) {
			touched.Insert(path.Copy())
		}
	}
	entries := w.metadata(ref).ManagedFields
	for i, entry := range entries {
		owned := fieldpath.NewSet()
		must(owned.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())))
		entries[i].FieldsV1 = fieldsV1(owned.RecursiveDifference(touched))
	}
	if owned := touched.Intersection(fieldsOf(live.Body)); !owned.Empty() {
		entries = append(entries, managedFields(manager, Edited, owned))
	}
	setManagedFields(live, entries)
}

// Mutate patches a live object without changing who owns its fields, as an admission webhook or the server's defaulting
// does. Tests also use it to set a status.
func (w *World) Mutate(ref evidence.Ref, patch string) {
	w.live[ref].Body = merge(w.live[ref].Body, YAML(patch))
}

// WriteStatus sets an object's status through the status subresource, as the given field manager.
func (w *World) WriteStatus(ref evidence.Ref, manager, status string) {
	patch := "{status: " + status + "}"
	w.Mutate(ref, patch)
	entry := managedFields(manager, Edited, fieldsOf(YAML(patch)))
	entry.Subresource = "status"
	setManagedFields(w.live[ref], append(w.metadata(ref).ManagedFields, entry))
}

// SetMutators records that the cluster's mutating webhooks were listed.
func (w *World) SetMutators(mutators ...evidence.Mutator) {
	w.Cluster.Mutators = evidence.Found(mutators)
}

// FailMutators records that the cluster's mutating webhooks could not be listed.
func (w *World) FailMutators(problem *evidence.Problem) {
	w.Cluster.Mutators = evidence.Fetched[[]evidence.Mutator]{Problem: problem}
}

// SetNodes records that the cluster's Nodes were listed.
func (w *World) SetNodes(nodes ...evidence.Node) { w.Cluster.Nodes = evidence.Found(nodes) }

// SetPoolTaints records that the taints of the cluster's NodePools were listed.
func (w *World) SetPoolTaints(taints ...corev1.Taint) { w.Cluster.PoolTaints = evidence.Found(taints) }

// Autoscale points a HorizontalPodAutoscaler at a workload.
func (w *World) Autoscale(ref evidence.Ref, minReplicas int) {
	autoscaler := &evidence.Autoscaler{Name: "HorizontalPodAutoscaler " + ref.Name, Min: minReplicas}
	w.live[ref].Autoscaler = evidence.Found(autoscaler)
}

// SetEvents records the warnings about a workload.
func (w *World) SetEvents(ref evidence.Ref, events ...corev1.Event) {
	w.live[ref].Workload.Events = evidence.Found(events)
}

// write creates or replaces an object. A workload gets new pods if its template changed.
func (w *World) write(
	ref evidence.Ref, apiVersion string, body map[string]any, manager string, at time.Time,
) *evidence.LiveObject {
	live := w.live[ref]
	if live == nil {
		live = &evidence.LiveObject{Resource: strings.ToLower(ref.Kind) + "s", Schema: schema.Builtin(apiVersion, ref.Kind)}
		if live.Schema == nil {
			live.Schema, live.Custom = schema.Schemaless(), true
		}
		live.Autoscaler = evidence.Found[*evidence.Autoscaler](nil)
		w.live[ref] = live
	}
	previous := live.Body
	live.Body = merge(body, YAML("metadata: {generation: 1}"))
	setManagedFields(live, []metav1.ManagedFieldsEntry{managedFields(manager, at, fieldsOf(body))})
	template := nested.Value(body, "spec", "template")
	switch {
	case template == nil:
	case reflect.DeepEqual(template, nested.Value(previous, "spec", "template")):
		live.Body["status"] = previous["status"]
	default:
		w.rollOut(ref, at)
	}
	return live
}

func (w *World) metadata(ref evidence.Ref) metav1.ObjectMeta {
	return convert[metav1.ObjectMeta](w.live[ref].Body["metadata"])
}

func managedFields(manager string, at time.Time, fields *fieldpath.Set) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{Manager: manager, Time: &metav1.Time{Time: at}, FieldsV1: fieldsV1(fields)}
}

func fieldsV1(fields *fieldpath.Set) *metav1.FieldsV1 {
	data, err := fields.ToJSON()
	must(err)
	return metav1.NewFieldsV1(string(data))
}

func setManagedFields(live *evidence.LiveObject, entries []metav1.ManagedFieldsEntry) {
	live.Body = merge(live.Body, map[string]any{"metadata": map[string]any{"managedFields": convert[[]any](entries)}})
}
