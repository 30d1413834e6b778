package rollout

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

const (
	// pullGrace covers the kubelet's first three attempts, and a pull secret that is still being synced.
	pullGrace = time.Minute
	// throttledPullGrace is longer, because a new node may have many images to pull in turn.
	throttledPullGrace = 5 * time.Minute
)

var (
	retriedPullReasons = []string{"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable"}
	finalPullReasons   = []string{"InvalidImageName", "ErrImageNeverPull"}

	// How containerd, CRI-O and Docker say that the registry answered, and has no such image.
	imageAbsent = regexp.MustCompile(
		`(?i)(manifest|name) unknown|code = NotFound|: not found|no match for platform|no matching manifest`)
	pullThrottled = regexp.MustCompile(`(?i)QPS exceeded|too ?many ?requests|rate (limit|exceeded)`)
	// containerd also says "not found" of what is missing from the node's own store, which a retry may mend.
	layerLost = regexp.MustCompile(`content digest \S+ not found|snapshot \S+ does not exist`)
)

// failedPull reports the first image that cannot be pulled, once retrying is unlikely to help.
func failedPull(w *workload) *finding.Draft {
	for _, c := range containersOf(w.current...) {
		reason := c.waiting().Reason
		if slices.Contains(finalPullReasons, reason) || slices.Contains(retriedPullReasons, reason) && pullPersists(w, c) {
			return finding.ImagePullFailed.New("Pod %s cannot pull the image of container %s", c.pod.Name, c.Name).
				WithDetails(c.whyWaiting()).WithDetails(w.recentEvents()...).
				WithRemedy("Check the image's name and tag, and that the nodes or the pod's imagePullSecrets may pull it.")
		}
	}
	return nil
}

func pullPersists(w *workload, c container) bool {
	// A pod begins to pull when it reaches a node, and again when its init containers have finished.
	since := checks.Latest(
		c.pod.CreationTimestamp.Time,
		podCondition(c.pod, corev1.PodScheduled).LastTransitionTime.Time,
		podCondition(c.pod, corev1.PodInitialized).LastTransitionTime.Time,
		c.lastRun().FinishedAt.Time,
	)
	why := c.waiting().Message
	// During a back-off, only the events may hold the registry's answer. They also date the first failure.
	if failures := pullFailures(w, c); len(failures) > 0 {
		why += "\n" + failures[len(failures)-1].Message
		first := slices.MinFunc(failures, func(a, b corev1.Event) int {
			return a.FirstTimestamp.Compare(b.FirstTimestamp.Time)
		})
		since = checks.Latest(since, first.FirstTimestamp.Time)
	}
	switch lasted := w.now.Sub(since); {
	case pullThrottled.MatchString(why):
		return lasted >= throttledPullGrace
	case imageAbsent.MatchString(why) && !layerLost.MatchString(why):
		return true
	default:
		return lasted >= pullGrace
	}
}

// pullFailures returns the kubelet's events about a container's image, oldest first.
func pullFailures(w *workload, c container) []corev1.Event {
	return slices.DeleteFunc(slices.Clone(w.Events.Value), func(event corev1.Event) bool {
		about := event.InvolvedObject
		ours := about.Name == c.pod.Name && (about.FieldPath == "" || strings.HasSuffix(about.FieldPath, "{"+c.Name+"}"))
		return !ours || !strings.HasPrefix(event.Message, "Failed to pull image")
	})
}
