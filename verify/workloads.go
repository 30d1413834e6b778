package verify

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/internal/evidence"
)

// podSet is a workload's pods, sorted by the template that they were made from. Age cannot do
// that: a young pod can be of an old template.
type podSet struct {
	*evidence.Workload
	now      time.Time
	release  *evidence.Release
	ref      evidence.Ref
	template corev1.PodTemplateSpec

	current, old []*corev1.Pod
	// heldBack are old pods that a partition keeps as they are.
	heldBack []*corev1.Pod
	// wanted is how many pods there should be, and enough how many of them must be ready.
	wanted, enough int
	// unobserved means that the controller has not yet seen the newest spec.
	unobserved bool
	// halted is why old pods will never be replaced, and overdue the controller's word that it gave up.
	halted  *draft
	overdue string
	// job is the verdict on a Job, which is judged by its end and not by readiness.
	job   func() *draft
	notes []string
}

func (j *judge) podsOf(release *evidence.Release, ref evidence.Ref) (*podSet, error) {
	live := release.Live[ref]
	set := &podSet{Workload: live.Workload, now: j.Now, release: release, ref: ref}
	switch ref.Kind {
	case "Deployment":
		return set, readAs(live.Body, set.deployment)
	case "StatefulSet":
		return set, readAs(live.Body, set.statefulSet)
	case "DaemonSet":
		return set, readAs(live.Body, set.daemonSet)
	default:
		return set, readAs(live.Body, set.batchJob)
	}
}

func readAs[T any](body map[string]any, use func(*T)) error {
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(body, &typed); err != nil {
		return err
	}
	use(&typed)
	return nil
}

// sort leaves out pods that are terminating, evicted or finished; their replacements are judged.
func (s *podSet) sort(isCurrent func(*corev1.Pod) bool) {
	for i := range s.Pods {
		pod := &s.Pods[i]
		switch {
		case pod.DeletionTimestamp != nil, pod.Status.Phase == corev1.PodFailed, pod.Status.Phase == corev1.PodSucceeded:
		case isCurrent(pod):
			s.current = append(s.current, pod)
		default:
			s.old = append(s.old, pod)
		}
	}
}

func (s *podSet) deployment(d *appsv1.Deployment) {
	s.template, s.unobserved = d.Spec.Template, d.Status.ObservedGeneration < d.Generation
	s.wanted = int(ptr.Deref(d.Spec.Replicas, 1))
	var current []*appsv1.ReplicaSet
	for i := range s.ReplicaSets {
		template := s.ReplicaSets[i].Spec.Template.DeepCopy()
		delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		if equality.Semantic.DeepEqual(*template, d.Spec.Template) {
			current = append(current, &s.ReplicaSets[i])
		}
	}
	s.sort(func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(current, func(set *appsv1.ReplicaSet) bool { return metav1.IsControlledBy(pod, set) })
	})
	s.enough = s.wanted
	for _, condition := range d.Status.Conditions {
		// The condition outlives its rollout, so it counts only if it names the current ReplicaSet.
		if condition.Type != appsv1.DeploymentProgressing || len(current) == 0 || !strings.Contains(condition.Message, strconv.Quote(current[0].Name)) {
			continue
		}
		switch condition.Reason {
		case "ProgressDeadlineExceeded":
			s.overdue = condition.Message
		case "NewReplicaSetAvailable":
			s.allowScaleUp()
		}
	}
	if d.Spec.Paused && (len(s.old) > 0 || len(current) == 0 && s.wanted > 0) {
		s.halted = codePaused.say("%s is paused, with %s on an old template", s.ref, count(len(s.old), "pod")).
			mend("Resume it:", s.kubectl("rollout", "resume", s.ref.Resource()))
	}
}

// allowScaleUp accepts that pods which an autoscaler added after the rollout are still starting.
func (s *podSet) allowScaleUp() {
	if autoscaler := s.release.Live[s.ref].Autoscaler.Value; autoscaler != nil && len(s.old) == 0 {
		s.enough = min(s.wanted, max(autoscaler.Min, 1))
	}
}

func (s *podSet) statefulSet(set *appsv1.StatefulSet) {
	s.template, s.unobserved = set.Spec.Template, set.Status.ObservedGeneration < set.Generation
	s.wanted = int(ptr.Deref(set.Spec.Replicas, 1))
	s.sort(func(pod *corev1.Pod) bool {
		return pod.Labels[appsv1.ControllerRevisionHashLabelKey] == set.Status.UpdateRevision
	})
	if strategy := set.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		s.haltOnDelete()
	} else if strategy.RollingUpdate != nil {
		firstUpdated := int(ptr.Deref(strategy.RollingUpdate.Partition, 0) + ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
		s.old = slices.DeleteFunc(s.old, func(pod *corev1.Pod) bool {
			ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
			held := err == nil && ordinal < firstUpdated
			if held {
				s.heldBack = append(s.heldBack, pod)
			}
			return held
		})
	}
	s.enough = s.wanted
	if set.Status.CurrentRevision == set.Status.UpdateRevision {
		s.allowScaleUp()
	}
}

// newNodeAge is how long a node counts as still joining.
const newNodeAge = 10 * time.Minute

func (s *podSet) daemonSet(set *appsv1.DaemonSet) {
	s.template, s.unobserved = set.Spec.Template, set.Status.ObservedGeneration < set.Generation
	s.wanted = int(set.Status.DesiredNumberScheduled)
	var newest appsv1.ControllerRevision
	for _, revision := range s.Revisions {
		if revision.Revision > newest.Revision {
			newest = revision
		}
	}
	s.sort(func(pod *corev1.Pod) bool {
		return pod.Labels[appsv1.ControllerRevisionHashLabelKey] == newest.Labels[appsv1.ControllerRevisionHashLabelKey]
	})
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		s.haltOnDelete()
	}
	s.enough = s.wanted
	for _, pod := range s.current {
		joining := slices.ContainsFunc(s.release.Cluster.Nodes.Value, func(node evidence.Node) bool {
			return node.Name == targetNode(pod) && node.Created.After(s.release.Newest().Created) && s.now.Sub(node.Created) < newNodeAge
		})
		if joining && !ready(pod) && s.enough > 1 {
			s.enough--
		}
	}
	if s.wanted == 0 && !s.unobserved {
		s.notes = append(s.notes, fmt.Sprintf("%s matches no node, so it runs no pod.", s.ref))
	}
}

// targetNode is where a DaemonSet's pod runs, or is pinned to run once it is scheduled.
func targetNode(pod *corev1.Pod) string {
	if affinity := pod.Spec.Affinity; pod.Spec.NodeName == "" && affinity != nil && affinity.NodeAffinity != nil {
		for _, term := range ptr.Deref(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{}).NodeSelectorTerms {
			if len(term.MatchFields) > 0 && len(term.MatchFields[0].Values) > 0 {
				return term.MatchFields[0].Values[0]
			}
		}
	}
	return pod.Spec.NodeName
}

func (s *podSet) haltOnDelete() {
	if len(s.old) > 0 {
		s.halted = codeOnDelete.say("%s updates only on delete, and has %s on an old template", s.ref, count(len(s.old), "pod")).
			mend(s.deletePods(s.old)...)
	}
}

// deletePods gives one command to a pod, since such workloads seldom survive losing all at once.
func (s *podSet) deletePods(pods []*corev1.Pod) []string {
	return append([]string{"Delete them one at a time, letting each come back before the next:"},
		each(pods, func(pod *corev1.Pod) string { return s.kubectl("delete", "pod", pod.Name, "--wait=false") })...)
}

func (s *podSet) batchJob(job *batchv1.Job) {
	s.template = job.Spec.Template
	s.sort(func(*corev1.Pod) bool { return true })
	s.job = func() *draft {
		for _, condition := range job.Status.Conditions {
			if condition.Status != corev1.ConditionTrue {
				continue
			}
			switch condition.Type {
			case batchv1.JobComplete, batchv1.JobSuccessCriteriaMet:
				return nil
			case batchv1.JobFailed, batchv1.JobFailureTarget:
				return s.withEvents(codeJobFailed.say("%s has failed", s.ref).detail(condition.Reason+": "+condition.Message).
					mend("Read its log:", s.kubectl("logs", s.ref.Resource())))
			default:
			}
		}
		if ptr.Deref(job.Spec.Suspend, false) {
			s.notes = append(s.notes, fmt.Sprintf("%s is suspended, so it has not run.", s.ref))
			return nil
		}
		return s.waiting(fmt.Sprintf("%s has not finished", s.ref))
	}
}

func (s *podSet) kubectl(args ...string) string {
	return kubectl(s.release.Cluster, s.ref.Namespace, args...)
}
