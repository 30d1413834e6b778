package rollout

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// staleness collects the pods that started before their configuration changed, and sentences that describe the changes.
type staleness struct {
	pods  []*corev1.Pod
	facts []string
}

func (s *staleness) add(pod *corev1.Pod, fact string) {
	if !slices.Contains(s.pods, pod) {
		s.pods = append(s.pods, pod)
	}
	if !slices.Contains(s.facts, fact) {
		s.facts = append(s.facts, fact)
	}
}

// staleConfig reports containers that started before a ConfigMap or Secret which they use was changed. The object may
// belong to any unit, or to none. The pods are certainly stale if a key changed that they read through env or subPath.
// Otherwise they may have reloaded the data, and the finding is only a warning.
func staleConfig(in checks.Input, w *workload) *finding.Draft {
	if w.job != nil {
		return nil
	}
	var certain, possible staleness
	for _, use := range w.Uses {
		for _, pod := range w.current {
			started, outdated := w.StartedBeforeWrite(pod, use)
			if !outdated {
				continue
			}
			config := usedConfig{
				use: use, started: started, meta: w.Config[use.Ref], owners: ownersOf(in.Deployed, w.unit.Cluster, use.Ref),
			}
			change := config.change()
			switch {
			case change != "" && use.FixedAtStart:
				certain.add(pod, change+", which container "+use.Container+" reads only when it starts.")
			case change != "":
				possible.add(pod, change+", which container "+use.Container+" uses.")
			default:
				if manager, at := config.lastWriter(); manager != "" {
					possible.add(pod, fmt.Sprintf("%s wrote %s %s, after container %s started.",
						manager, use.Ref, in.Ago(at), use.Container))
				}
			}
		}
	}
	switch {
	case len(certain.pods) > 0:
		return finding.StaleConfig.New("%s has %s still running with the old configuration",
			w.ref, prose.Count(len(certain.pods), "pod")).
			WithDetails(certain.facts...).WithDetails(w.ages(certain.pods)).WithRemedy(restart(w, certain.pods)...)
	case len(possible.pods) > 0:
		return finding.ConfigMayBeStale.New(
			"%s has %s that started before its configuration changed, and may not have reloaded it",
			w.ref, prose.Count(len(possible.pods), "pod")).
			WithDetails(possible.facts...).WithRemedy(restart(w, possible.pods)...)
	}
	return nil
}

// restart returns the remedy that restarts pods with stale configuration.
func restart(w *workload, pods []*corev1.Pod) []string {
	const prevent = "To prevent this, put a checksum of the data in an annotation of the pod template, " +
		"so that each change replaces the pods."
	if w.onDelete {
		return append(w.deletePods(pods), prevent)
	}
	return []string{"Restart now:", w.kubectl("rollout", "restart", w.ref.Resource()), prevent}
}
