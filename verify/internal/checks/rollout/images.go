package rollout

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/managed"
)

// editedPods reports pods whose image a person changed on the pod itself. A different image alone is not reported,
// because an admission webhook may rewrite images.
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

// imageSetByHand reports whether a pod's container has another image than its template, and a tool such as kubectl set
// that image.
func imageSetByHand(pod *corev1.Pod, want corev1.Container) bool {
	differs := func(got corev1.Container) bool { return got.Name == want.Name && got.Image != want.Image }
	setByHand := func(entry metav1.ManagedFieldsEntry) bool {
		return managed.ByHand(entry.Manager) && managed.OwnsImage(entry, want.Name)
	}
	return slices.ContainsFunc(pod.Spec.Containers, differs) && slices.ContainsFunc(pod.ManagedFields, setByHand)
}

// mixedDigests warns when replicas run different images under one tag.
func mixedDigests(w *workload) *finding.Draft {
	for _, declared := range w.template.Spec.Containers {
		var different []container
		for _, c := range containersOf(w.current...) {
			// An image ID without a repository digest identifies the node's local image, which differs between
			// architectures.
			isComparable := c.Name == declared.Name && strings.Contains(c.ImageID, "@") && !strings.Contains(declared.Image, "@")
			if isComparable && !slices.ContainsFunc(different, func(other container) bool { return mayBeSameImage(w, c, other) }) {
				different = append(different, c)
			}
		}
		if len(different) < 2 {
			continue
		}
		d := finding.MixedDigests.New("The pods of %s report %d different digests for one tag, in container %s",
			w.ref, len(different), declared.Name)
		for _, c := range different {
			d.WithDetails(c.pod.Name + " runs " + evidence.DigestOf(c.ImageID))
		}
		return d.WithRemedy("If the tag has moved, the pods run different code. " +
			"Pin the image by digest, or give each build a new tag.")
	}
	return nil
}

// mayBeSameImage reports whether two containers may run the same image. Different image IDs do not rule that out: a
// node that already has an image reports the name and digest by which it first pulled the image, and some runtimes
// report the digest for their own architecture.
func mayBeSameImage(w *workload, a, b container) bool {
	nodeOf := func(c container) evidence.Node {
		nodes := w.unit.Cluster.Nodes.Value
		at := slices.IndexFunc(nodes, func(node evidence.Node) bool { return node.Name == c.pod.Spec.NodeName })
		if at >= 0 {
			return nodes[at]
		}
		return evidence.Node{}
	}
	if evidence.DigestOf(a.ImageID) == evidence.DigestOf(b.ImageID) {
		return true
	}
	nodeA, nodeB := nodeOf(a), nodeOf(b)
	digestsA, digestsB := nodeA.DigestsOf(a.ImageID), nodeB.DigestsOf(b.ImageID)
	// A node's status lists an image only some seconds after the pull. If the list is full, it may never list the
	// image.
	const longestList = 50
	lags := func(node evidence.Node, digests []string) bool {
		return digests == nil && len(node.Images) > 0 && len(node.Images) < longestList
	}
	otherArchitecture := nodeA.Labels[corev1.LabelArchStable] != nodeB.Labels[corev1.LabelArchStable]
	if otherArchitecture || lags(nodeA, digestsA) || lags(nodeB, digestsB) {
		return true
	}
	if digestsA != nil && digestsB != nil {
		return slices.ContainsFunc(digestsA, func(digest string) bool { return slices.Contains(digestsB, digest) })
	}
	repositoryA, _, _ := strings.Cut(a.ImageID, "@")
	return !strings.HasPrefix(b.ImageID, repositoryA+"@")
}
