package rollout

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

func isArgoRollout(ref evidence.Ref) bool { return ref.Is("argoproj.io", "Rollout") }

// argoProgress says what keeps an Argo Rollout from being promoted, or is nil. Its conditions will
// not do: after an abort it is Available, on the previous version's pods.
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

// ofCurrentArgoStep leaves out the pods of other versions, which Argo keeps for a while after a promotion.
func ofCurrentArgoStep(rollout map[string]any, pod *corev1.Pod) bool {
	return pod.Labels["rollouts-pod-template-hash"] == nested.String(rollout, "status", "currentPodHash")
}
