package rollout

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

func isArgoRollout(ref evidence.Ref) bool { return ref.Is("argoproj.io", "Rollout") }

// argoProgress reports why an Argo Rollout is not fully promoted, or returns nil. It reads the phase, because the
// conditions mislead: an aborted Rollout is still Available, with the pods of the previous version.
func argoProgress(ref evidence.Ref, body map[string]any) *finding.Draft {
	phase := nested.String(body, "status", "phase")
	var d *finding.Draft
	switch {
	case nested.Value(body, "status", "abort") == true:
		d = finding.ObjectFailed.New("%s was aborted, so the previous version is serving", ref)
	case phase == "Degraded":
		d = finding.ObjectFailed.New("%s reports that it has failed", ref)
	case phase == "Paused":
		d = finding.ObjectNotReady.New("%s is paused before it is fully promoted", ref)
	case phase == "Progressing":
		d = finding.ObjectNotReady.New("%s is still rolling out", ref)
	default:
		return nil
	}
	return d.WithDetails(nested.String(body, "status", "message"))
}

// isCurrentArgoPod reports whether a pod belongs to an Argo Rollout's current version. Argo keeps the pods of earlier
// versions for a while after a promotion.
func isCurrentArgoPod(rollout map[string]any, pod *corev1.Pod) bool {
	return pod.Labels["rollouts-pod-template-hash"] == nested.String(rollout, "status", "currentPodHash")
}
