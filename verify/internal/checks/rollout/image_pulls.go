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
	// pullGrace is how long an image pull may keep failing. It covers the kubelet's first three attempts, and a pull
	// secret that is still being synced.
	pullGrace = time.Minute
	// throttledPullGrace replaces pullGrace when pulls are rate-limited. A new node may have many images to pull, one
	// after another.
	throttledPullGrace = 5 * time.Minute
)

var (
	retriedPullReasons = []string{"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable"}
	finalPullReasons   = []string{"InvalidImageName", "ErrImageNeverPull"}

	// imageAbsent matches how containerd, CRI-O and Docker say that the registry answered, and has no such image.
	imageAbsent = regexp.MustCompile(
		`(?i)(manifest|name) unknown|code = NotFound|: not found|no match for platform|no matching manifest`)
	pullThrottled = regexp.MustCompile(`(?i)QPS exceeded|too ?many ?requests|rate (limit|exceeded)`)
	// layerLost matches containerd's errors about content missing from the node's own store. They also say "not found",
	// but a retry may succeed.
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

// pullPersists reports whether a failing pull should count as a failure. It does at once if the registry has no such
// image, and otherwise after a grace period.
func pullPersists(w *workload, c container) bool {
	since := c.startingSince()
	why := c.waiting().Message
	// During a back-off, the registry's answer may be only in the events. The events also say when the first attempt
	// failed.
	failures := c.events(w, func(event corev1.Event) bool { return strings.HasPrefix(event.Message, "Failed to pull image") })
	if len(failures) > 0 {
		why += "\n" + failures[len(failures)-1].Message
		first := slices.MinFunc(failures, func(a, b corev1.Event) int {
			return a.FirstTimestamp.Compare(b.FirstTimestamp.Time)
		})
		since = checks.Latest(since, first.FirstTimestamp.Time)
	}
	lasted := w.now.Sub(since)
	switch {
	case pullThrottled.MatchString(why):
		return lasted >= throttledPullGrace
	case imageAbsent.MatchString(why) && !layerLost.MatchString(why):
		return true
	default:
		return lasted >= pullGrace
	}
}
