package verify

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/verify/internal/drift"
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

// staleConfig finds containers that started before the data that they consume changed.
func (j *judge) staleConfig(set *podSet) []*draft {
	if set.job != nil {
		return nil
	}
	var certain, possible staleness
	for _, use := range set.Uses {
		owner := j.ownerOf(set.release.Cluster, use.Ref)
		for _, pod := range set.current {
			started, outdated := set.StartedBeforeWrite(pod, use)
			if !outdated {
				continue
			}
			if fact := changedByHelm(owner, use, started); fact != "" && use.Frozen {
				certain.add(pod, fact+", which container "+use.Container+" reads only when it starts.")
			} else if fact != "" {
				possible.add(pod, fact+", which container "+use.Container+" uses.")
			} else if manager, at := lastWriter(set, use, reachesBack(owner, started)); at.After(started) {
				possible.add(pod, fmt.Sprintf("%s wrote %s %s, after container %s started.", manager, use.Ref, j.ago(at), use.Container))
			}
		}
	}
	var drafts []*draft
	if len(certain.pods) > 0 {
		drafts = append(drafts, codeStaleConfig.say("%s has %s still running with the old configuration", set.ref, count(len(certain.pods), "pod")).
			detail(certain.facts...).detail(set.ages(certain.pods)).mend(set.restart(certain.pods)...))
	} else if len(possible.pods) > 0 {
		drafts = append(drafts, codeMaybeStale.say("%s has %s that started before its configuration changed, and may not have reloaded it", set.ref, count(len(possible.pods), "pod")).
			detail(possible.facts...).mend(set.restart(possible.pods)...))
	}
	return drafts
}

func (s *podSet) restart(pods []*corev1.Pod) []string {
	const forGood = "For good, put a checksum of the data in an annotation of the pod template, so that each change replaces the pods."
	if evidence.DigString(s.release.Live[s.ref].Body, "spec", "updateStrategy", "type") == "OnDelete" {
		return append(s.deletePods(pods), forGood)
	}
	return []string{"Restart now:", s.kubectl("rollout", "restart", s.ref.Resource()), forGood}
}

func (j *judge) ownerOf(cluster *evidence.Cluster, ref evidence.Ref) *evidence.Release {
	for _, release := range j.Releases {
		if release.Cluster == cluster && release.Installed() && release.Newest().Config(ref) != nil {
			return release
		}
	}
	return nil
}

// changedByHelm compares the data with what it was when the container started. The release's
// history is the only clock for that: a field manager has one time for all of its fields.
func changedByHelm(owner *evidence.Release, use evidence.ConfigUse, started time.Time) string {
	if owner == nil {
		return ""
	}
	revisions := owner.Revisions
	then := slices.IndexFunc(revisions, func(r *evidence.Revision) bool { return wrote(r, use.Ref) && !r.Created.After(started) })
	if then < 0 {
		// The container is older than every record. A change among those that remain is still certain.
		then = len(revisions) - 1
	}
	keys := changedKeys(use, revisions[0], revisions[then])
	if len(keys) == 0 {
		return ""
	}
	by := 0
	for by+1 < then && len(changedKeys(use, revisions[0], revisions[by+1])) == 0 {
		by++
	}
	return fmt.Sprintf("Revision %d changed %s in %s", revisions[by].Number, some(keys), use.Ref)
}

// wrote reports whether a revision got as far as writing an object. Helm writes configuration
// early and goes on past errors, so a failed one did, unless a hook or this very object stopped it.
func wrote(revision *evidence.Revision, ref evidence.Ref) bool {
	return revision.Applied() || !strings.Contains(revision.Description, "pre-upgrade") && !strings.Contains(revision.Description, ref.Kind+" "+strconv.Quote(ref.Name))
}

// reachesBack reports whether Helm's history covers the whole life of a container.
func reachesBack(owner *evidence.Release, started time.Time) bool {
	return owner != nil && slices.ContainsFunc(owner.Revisions, func(r *evidence.Revision) bool { return r.Install || !r.Created.After(started) })
}

func changedKeys(use evidence.ConfigUse, now, then *evidence.Revision) []string {
	var keys []string
	data := func(revision *evidence.Revision) map[string]any {
		return drift.Comparable(use.Ref, revision.Config(use.Ref))
	}
	// Data that the release did not yet hold came from somewhere that we cannot see.
	if data(then) == nil {
		return nil
	}
	for _, d := range drift.Objects(data(now), data(then), schema.Builtin("v1", use.Ref.Kind)) {
		if len(d.Path) == 2 && (d.Path[0].Name == "data" || d.Path[0].Name == "binaryData") && use.Takes(d.Path[1].Name) {
			keys = append(keys, d.Path[1].Name)
		}
	}
	return keys
}

// lastWriter returns the manager that last wrote the object and owns some of the data in use.
func lastWriter(set *podSet, use evidence.ConfigUse, helmHasHistory bool) (manager string, at time.Time) {
	for _, entry := range set.Config[use.Ref].ManagedFields {
		if entry.Time == nil || entry.FieldsV1 == nil || helmHasHistory && drift.ByHelm(entry.Manager) || !entry.Time.After(at) {
			continue
		}
		names := use.Keys
		if len(names) == 0 {
			names = []string{"data", "binaryData", "stringData"}
		}
		if slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+name+`"`)) }) {
			manager, at = entry.Manager, entry.Time.Time
		}
	}
	return manager, at
}
