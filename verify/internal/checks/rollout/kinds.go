package rollout

import (
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/internal/evidence"
)

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// readDeployment fills in a workload from a Deployment. A pod is current if its ReplicaSet has the Deployment's pod
// template.
func readDeployment(w *workload, d *appsv1.Deployment) {
	w.template, w.unobserved = d.Spec.Template, d.Status.ObservedGeneration < d.Generation
	w.wanted = int(ptr.Deref(d.Spec.Replicas, 1))
	w.enough, w.minReady = w.wanted, seconds(d.Spec.MinReadySeconds)
	var current []*appsv1.ReplicaSet
	for i := range w.ReplicaSets {
		template := w.ReplicaSets[i].Spec.Template.DeepCopy()
		delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		if equality.Semantic.DeepEqual(*template, d.Spec.Template) {
			current = append(current, &w.ReplicaSets[i])
		}
	}
	w.sortPods(func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(current, func(set *appsv1.ReplicaSet) bool { return metav1.IsControlledBy(pod, set) })
	})
	w.paused = d.Spec.Paused && (len(w.old) > 0 || len(current) == 0 && w.wanted > 0)
	for _, condition := range d.Status.Conditions {
		// The Progressing condition remains after its rollout has ended, so it counts only if it names the current
		// ReplicaSet.
		isCurrent := len(current) > 0 && strings.Contains(condition.Message, strconv.Quote(current[0].Name))
		if condition.Type != appsv1.DeploymentProgressing || !isCurrent {
			continue
		}
		switch condition.Reason {
		case "ProgressDeadlineExceeded":
			w.deadlineMessage = condition.Message
		case "NewReplicaSetAvailable":
			// Scaling does not update this condition, so its time is when the rollout ended. With a ReplicaFailure, the
			// missing pods are not merely starting: they cannot be created.
			if conditionOf(w.live.Body, string(appsv1.DeploymentReplicaFailure)).status != "True" {
				allowScaleUp(w, condition.LastUpdateTime.Time)
			}
		}
	}
}

// readStatefulSet fills in a workload from a StatefulSet. A pod is current if it has the update revision.
func readStatefulSet(w *workload, set *appsv1.StatefulSet) {
	w.template, w.unobserved = set.Spec.Template, set.Status.ObservedGeneration < set.Generation
	w.wanted = int(ptr.Deref(set.Spec.Replicas, 1))
	w.enough, w.minReady = w.wanted, seconds(set.Spec.MinReadySeconds)
	w.sortPods(func(pod *corev1.Pod) bool {
		return pod.Labels[appsv1.ControllerRevisionHashLabelKey] == set.Status.UpdateRevision
	})
	w.ordered = set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	strategy := set.Spec.UpdateStrategy
	w.onDelete = strategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	if !w.onDelete && strategy.RollingUpdate != nil {
		firstOrdinal := ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
		firstUpdated := int(firstOrdinal + ptr.Deref(strategy.RollingUpdate.Partition, 0))
		w.old = slices.DeleteFunc(w.old, func(pod *corev1.Pod) bool {
			ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
			held := err == nil && ordinal < firstUpdated
			if held {
				w.heldBack = append(w.heldBack, pod)
			}
			return held
		})
	}
	if since, found := firstReady(w.current); found && set.Status.CurrentRevision == set.Status.UpdateRevision {
		allowScaleUp(w, since)
	}
}

// firstReady returns the earliest time at which one of the ready pods became ready. It approximates the end of a
// StatefulSet's rollout, which the status does not record.
func firstReady(pods []*corev1.Pod) (since time.Time, found bool) {
	for _, pod := range pods {
		at := podCondition(pod, corev1.PodReady).LastTransitionTime.Time
		if ready(pod) && (!found || at.Before(since)) {
			since, found = at, true
		}
	}
	return since, found
}

// readDaemonSet fills in a workload from a DaemonSet. A pod is current if it has the newest ControllerRevision. Pods on
// nodes that have just joined do not have to be ready yet, but at least one pod must be.
func readDaemonSet(w *workload, set *appsv1.DaemonSet) {
	w.template, w.unobserved = set.Spec.Template, set.Status.ObservedGeneration < set.Generation
	w.wanted = int(set.Status.DesiredNumberScheduled)
	w.enough, w.minReady = w.wanted, seconds(set.Spec.MinReadySeconds)
	w.onDelete = set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	var newest appsv1.ControllerRevision
	for _, revision := range w.Revisions {
		if revision.Revision > newest.Revision {
			newest = revision
		}
	}
	w.sortPods(func(pod *corev1.Pod) bool {
		return pod.Labels[appsv1.ControllerRevisionHashLabelKey] == newest.Labels[appsv1.ControllerRevisionHashLabelKey]
	})
	for _, pod := range w.current {
		if !onJoiningNode(w, pod) {
			continue
		}
		w.added = append(w.added, pod)
		if w.enough > 1 && !w.available(pod) {
			w.enough--
		}
	}
}

// onJoiningNode reports whether a pod's node is known to have joined the cluster after the rollout, and within
// startupTime.
func onJoiningNode(w *workload, pod *corev1.Pod) bool {
	name := targetNode(pod)
	return slices.ContainsFunc(w.unit.Cluster.Nodes.Value, func(node evidence.Node) bool {
		return node.Name == name && node.Created.After(w.unit.Newest().Created) && w.now.Sub(node.Created) < startupTime
	})
}

// targetNode returns the node that a DaemonSet's pod runs on or, before it is scheduled, the node that its affinity
// pins it to.
func targetNode(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if pod.Spec.NodeName != "" || affinity == nil || affinity.NodeAffinity == nil {
		return pod.Spec.NodeName
	}
	required := ptr.Deref(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{})
	for _, term := range required.NodeSelectorTerms {
		if len(term.MatchFields) > 0 && len(term.MatchFields[0].Values) > 0 {
			return term.MatchFields[0].Values[0]
		}
	}
	return ""
}

// readJob fills in a workload from a Job. All of its pods are current, because a Job's template cannot change.
func readJob(w *workload, job *batchv1.Job) {
	w.template, w.job = job.Spec.Template, job
	w.sortPods(func(*corev1.Pod) bool { return true })
}
