package rollout

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/managed"
	"github.com/rollcall/rollcall/verify/internal/prose"
)

// editedPods finds images that a person changed on the pod itself. Admission may rightly change them too.
func editedPods(w *workload) *finding.Draft {
	var edited []*corev1.Pod
	for _, pod := range w.current {
		isEdited := func(want corev1.Container) bool { return imageSetByHand(pod, want) }
		if slices.ContainsFunc(w.template.Spec.Containers, isEdited) {
			edited = append(edited, pod)
		}
	}
	if len(edited) == 0 {
		return nil
	}
	return finding.PodEdited.New("%s has %s whose image was changed by hand", w.ref, prose.Count(len(edited), "pod")).
		WithDetails(w.ages(edited)).WithRemedy(w.deletePods(edited)...)
}

func imageSetByHand(pod *corev1.Pod, want corev1.Container) bool {
	differs := func(got corev1.Container) bool { return got.Name == want.Name && got.Image != want.Image }
	setByHand := func(entry metav1.ManagedFieldsEntry) bool {
		return managed.ByHand(entry.Manager) && managed.OwnsImage(entry, want.Name)
	}
	return slices.ContainsFunc(pod.Spec.Containers, differs) && slices.ContainsFunc(pod.ManagedFields, setByHand)
}

// mixedDigests warns when replicas run different images under one tag.
func mixedDigests(w *workload) *finding.Draft {
	for _, container := range w.template.Spec.Containers {
		if strings.Contains(container.Image, "@") {
			continue
		}
		podOf := podsByDigest(w.current, container.Name)
		if len(podOf) < 2 {
			continue
		}
		d := finding.MixedDigests.New("The pods of %s run %d different images under one tag, in container %s",
			w.ref, len(podOf), container.Name)
		for _, digest := range slices.Sorted(maps.Keys(podOf)) {
			d.WithDetails(podOf[digest] + " runs " + digest)
		}
		return d.WithRemedy("The tag was pushed again. Pin the image by digest, or give each build a new tag.")
	}
	return nil
}

// podsByDigest names one pod for each digest that a container runs.
func podsByDigest(pods []*corev1.Pod, container string) map[string]string {
	podOf := map[string]string{}
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			// An ID without a repository is the local image's, which differs between architectures.
			if _, digest, ok := strings.Cut(status.ImageID, "@"); ok && status.Name == container {
				podOf[digest] = pod.Name
			}
		}
	}
	return podOf
}
