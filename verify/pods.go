package verify

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

func (s *podSet) judge() []*draft {
	var drafts []*draft
	for _, d := range []*draft{s.progress(), s.editedPods(), s.partition(), s.mixedDigests()} {
		if d != nil {
			drafts = append(drafts, d)
		}
	}
	return drafts
}

func (s *podSet) progress() *draft {
	if s.unobserved {
		return codeRolling.say("The controller has not yet seen the newest spec of %s", s.ref).mend("Wait, or raise --timeout.")
	}
	if s.halted != nil {
		return s.halted.detail(s.ages(s.old))
	}
	// A Job's pod may crash and be retried, so only the Job can say that it failed.
	if d := s.brokenContainer(s.job == nil); d != nil {
		return s.withEvents(d)
	}
	if s.job != nil {
		return s.job()
	}
	readyPods := len(slices.DeleteFunc(slices.Concat(s.current, s.heldBack), func(pod *corev1.Pod) bool { return !ready(pod) }))
	state := fmt.Sprintf("%d of %s current and ready", readyPods, count(s.wanted, "pod"))
	if len(s.old) > 0 {
		state += fmt.Sprintf(", and %d on an old template", len(s.old))
	}
	switch {
	case len(s.old) == 0 && readyPods >= s.enough:
		if readyPods < s.wanted {
			s.notes = append(s.notes, fmt.Sprintf("%s has rolled out and is scaling up: %s.", s.ref, state))
		}
		return nil
	case s.overdue != "":
		_, reason := s.unscheduled()
		return s.withEvents(codeDeadline.say("%s passed its progress deadline with %s", s.ref, state).detail(s.overdue, reason).mend(s.describe()...))
	}
	return s.waiting(fmt.Sprintf("%s has %s", s.ref, state))
}

func (s *podSet) describe() []string {
	target := s.ref.Resource()
	if at := slices.IndexFunc(s.current, func(pod *corev1.Pod) bool { return !ready(pod) }); at >= 0 {
		target = "pod/" + s.current[at].Name
	}
	return []string{"See what holds it up:", s.kubectl("describe", target)}
}

func (s *podSet) waiting(state string) *draft {
	if pods, reason := s.unscheduled(); pods > 0 {
		return codeUnschedulable.say("%s; %s cannot be scheduled", state, count(pods, "pod")).detail(reason).
			mend("Add capacity, or correct the pods' requests, node selector, affinity or tolerations.")
	}
	d := codeRolling.say("%s", state).mend(s.describe()...)
	for _, pod := range s.current {
		for _, status := range containerStatuses(pod) {
			if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" && len(d.Details) == 0 {
				d.detail(fmt.Sprintf("%s, container %s: %s: %s", pod.Name, status.Name, waiting.Reason, waiting.Message))
			}
		}
	}
	if len(s.old) > 0 {
		d.detail(s.ages(s.old))
	}
	return s.withEvents(d)
}

func (s *podSet) unscheduled() (pods int, reason string) {
	for _, pod := range s.current {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				pods, reason = pods+1, condition.Message
			}
		}
	}
	return pods, reason
}

// crashesBeforeFailing lets a container restart once, as many do while what they need is starting.
const crashesBeforeFailing = 2

func (s *podSet) brokenContainer(crashesCount bool) *draft {
	for _, pod := range s.current {
		for _, status := range containerStatuses(pod) {
			waiting := status.State.Waiting
			if waiting == nil {
				// Between two back-offs the kubelet reports the container as terminated.
				if last := status.State.Terminated; last == nil || last.ExitCode == 0 || status.RestartCount < crashesBeforeFailing {
					continue
				}
				waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
			}
			reason := strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")
			switch waiting.Reason {
			case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
				return codeImagePull.say("Pod %s cannot pull the image of container %s", pod.Name, status.Name).detail(reason).
					mend("Check the image's name and tag, and that the nodes or the pod's imagePullSecrets may pull it.")
			case "CrashLoopBackOff":
				if !crashesCount {
					continue
				}
				d := codeCrashLoop.say("Container %s of pod %s keeps crashing (%s)", status.Name, pod.Name, count(int(status.RestartCount), "restart")).detail(reason)
				if last := status.LastTerminationState.Terminated; last != nil {
					d.detail(fmt.Sprintf("It last ended with exit code %d (%s).", last.ExitCode, last.Reason))
				}
				return d.mend("Read what it said before it stopped:", s.kubectl("logs", pod.Name, "-c", status.Name, "--previous"))
			}
		}
	}
	return nil
}

func (s *podSet) withEvents(d *draft) *draft {
	const shown = 3
	for _, event := range s.Events.Value[max(len(s.Events.Value)-shown, 0):] {
		d.detail(fmt.Sprintf("Event on %s: %s: %s", event.InvolvedObject.Name, event.Reason, event.Message))
	}
	return d
}

func (s *podSet) ages(pods []*corev1.Pod) string {
	return some(each(pods, func(pod *corev1.Pod) string {
		return fmt.Sprintf("%s (%s old)", pod.Name, span(s.now.Sub(pod.CreationTimestamp.Time)))
	}))
}

func (s *podSet) partition() *draft {
	if len(s.heldBack) == 0 {
		return nil
	}
	return codePartitioned.say("The partition of %s holds %s on an old template", s.ref, count(len(s.heldBack), "pod")).
		detail(s.ages(s.heldBack)).mend("Lower the partition in the chart's values when the rest should follow.")
}

// editedPods finds images that a person changed on the pod itself. Admission may rightly change them too.
func (s *podSet) editedPods() *draft {
	var edited []*corev1.Pod
	for _, pod := range s.current {
		byHand := false
		for _, entry := range pod.ManagedFields {
			byHand = byHand || drift.ByHand(entry.Manager) && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:image"`))
		}
		if byHand && slices.ContainsFunc(s.template.Spec.Containers, func(want corev1.Container) bool {
			return slices.ContainsFunc(pod.Spec.Containers, func(got corev1.Container) bool { return got.Name == want.Name && got.Image != want.Image })
		}) {
			edited = append(edited, pod)
		}
	}
	if len(edited) == 0 {
		return nil
	}
	return codePodEdited.say("%s has %s whose image was changed by hand", s.ref, count(len(edited), "pod")).detail(s.ages(edited)).mend(s.deletePods(edited)...)
}

func (s *podSet) mixedDigests() *draft {
	digests := map[string]map[string]string{}
	for _, pod := range s.current {
		for _, status := range pod.Status.ContainerStatuses {
			// An ID without a repository is the local image's, which differs between architectures.
			if _, digest, ok := strings.Cut(status.ImageID, "@"); ok {
				if digests[status.Name] == nil {
					digests[status.Name] = map[string]string{}
				}
				digests[status.Name][digest] = pod.Name
			}
		}
	}
	for _, container := range s.template.Spec.Containers {
		if found := digests[container.Name]; len(found) > 1 && !strings.Contains(container.Image, "@") {
			d := codeDigestsDisagree.say("The pods of %s run %d different images under one tag, in container %s", s.ref, len(found), container.Name)
			for _, digest := range slices.Sorted(maps.Keys(found)) {
				d.detail(found[digest] + " runs " + digest)
			}
			return d.mend("The tag was pushed again. Pin the image by digest, or give each build a new tag.")
		}
	}
	return nil
}

func (s *podSet) createdSince(t time.Time) int {
	return len(slices.DeleteFunc(slices.Clone(s.current), func(pod *corev1.Pod) bool { return pod.CreationTimestamp.Time.Before(t) }))
}

func ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func runsTags(release *evidence.Release) bool {
	for _, live := range release.Live {
		for _, container := range evidence.DigList(evidence.PodSpec(live.Body), "containers") {
			if !strings.Contains(evidence.DigString(container, "image"), "@") {
				return true
			}
		}
	}
	return false
}
