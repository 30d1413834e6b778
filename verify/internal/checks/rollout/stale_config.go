package rollout

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/managed"
	"github.com/rollcall/rollcall/verify/internal/prose"
)

// staleness collects the pods that started before some data changed, and what that data was.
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

// staleConfig finds containers that started before the data that they consume changed. That data
// may belong to any unit, or to none.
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
			owner := ownerOf(in.Deployed, w.unit.Cluster, use.Ref)
			switch change := changeSince(owner, use, started); {
			case change != "" && use.Frozen:
				certain.add(pod, change+", which container "+use.Container+" reads only when it starts.")
			case change != "":
				possible.add(pod, change+", which container "+use.Container+" uses.")
			default:
				if manager, at := lastWriter(w.Config[use.Ref], use, owner, started); manager != "" {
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

func restart(w *workload, pods []*corev1.Pod) []string {
	const prevent = "To prevent this, put a checksum of the data in an annotation of the pod template, " +
		"so that each change replaces the pods."
	if w.onDelete {
		return append(w.deletePods(pods), prevent)
	}
	return []string{"Restart now:", w.kubectl("rollout", "restart", w.ref.Resource()), prevent}
}

// ownerOf returns the unit that declares a ConfigMap or Secret, or nil.
func ownerOf(units []*evidence.Unit, cluster *evidence.Cluster, ref evidence.Ref) *evidence.Unit {
	for _, unit := range units {
		if unit.Cluster == cluster && unit.Newest().Config(ref) != nil {
			return unit
		}
	}
	return nil
}

// changeSince says which version changed the data since a container started, or is empty. The
// owner's history is the only clock for that: a field manager has one time for all of its fields.
func changeSince(owner *evidence.Unit, use evidence.ConfigUse, started time.Time) string {
	if owner == nil {
		return ""
	}
	history := owner.History
	atStart := slices.IndexFunc(history, func(v *evidence.Desired) bool {
		return v.Wrote(use.Ref) && !v.Created.After(started)
	})
	if atStart < 0 {
		// The container is older than every version. A change among those that remain is still certain.
		atStart = len(history) - 1
	}
	keys := changedKeys(use, history[0], history[atStart])
	if len(keys) == 0 {
		return ""
	}
	culprit := 0
	for culprit+1 < atStart && len(changedKeys(use, history[0], history[culprit+1])) == 0 {
		culprit++
	}
	return fmt.Sprintf("%s changed %s in %s", prose.Capitalize(history[culprit].Name), prose.List(keys), use.Ref)
}

func changedKeys(use evidence.ConfigUse, now, then *evidence.Desired) []string {
	before := drift.Comparable(use.Ref, then.Config(use.Ref))
	// Data that the unit did not yet hold came from somewhere that we cannot see.
	if before == nil {
		return nil
	}
	var keys []string
	after := drift.Comparable(use.Ref, now.Config(use.Ref))
	for _, d := range drift.Objects(after, before, schema.Builtin("v1", use.Ref.Kind)) {
		isKey := len(d.Path) == 2 && (d.Path[0].Name == "data" || d.Path[0].Name == "binaryData")
		if isKey && use.Takes(d.Path[1].Name) {
			keys = append(keys, d.Path[1].Name)
		}
	}
	return keys
}

// lastWriter returns the manager that owns some of the data in use and last wrote the object, if
// it did so after the container started. The owner's tool is left out where its history has
// already shown that it changed nothing.
func lastWriter(
	config metav1.ObjectMeta, use evidence.ConfigUse, owner *evidence.Unit, started time.Time,
) (manager string, at time.Time) {
	historyCovers := owner != nil && slices.ContainsFunc(owner.History, func(v *evidence.Desired) bool {
		return v.First || !v.Created.After(started)
	})
	at = started
	for _, entry := range config.ManagedFields {
		isLater := entry.Time != nil && entry.Time.After(at)
		cleared := historyCovers && owner.Tool.Manages(entry.Manager)
		if isLater && !cleared && managed.OwnsData(entry, use.Keys) {
			manager, at = entry.Manager, entry.Time.Time
		}
	}
	return manager, at
}
