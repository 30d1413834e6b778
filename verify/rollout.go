package verify

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

func (j *judge) rollouts() []*draft {
	drafts := perRelease((*judge).rollout)(j)
	for _, pattern := range j.policy.ExpectRollout {
		named := func(release *evidence.Release) bool { return matches(pattern, release.ID()) }
		if j.State.Problem == nil && !slices.ContainsFunc(j.Releases, named) {
			drafts = append(drafts, codeNothingChecked.say("--expect-rollout %s matches no release that was checked", pattern).mend("Write it as NAMESPACE/NAME."))
		}
	}
	if slices.ContainsFunc(j.Releases, func(release *evidence.Release) bool { return !j.misplaced[release] && runsTags(release) }) {
		drafts = append(drafts, codeTagsUnverified.say("Images are compared by name; what a tag points to is not verified"))
	}
	return drafts
}

func (j *judge) rollout(release *evidence.Release) []*draft {
	newest := release.Newest()
	var drafts []*draft
	var notes []string
	var exemptions []Exemption
	sets := map[evidence.Ref]*podSet{}
	var unseen []evidence.Ref
	for _, ref := range newest.Objects.Refs() {
		live := release.Live[ref]
		var found []*draft
		switch {
		case live.Body == nil:
			if evidence.PodSpec(newest.Objects.Body(ref)) != nil {
				unseen = append(unseen, ref)
			}
		case live.Workload == nil:
			d, doubt := readiness(release, ref)
			if d != nil {
				found = append(found, d)
			} else if doubt != "" {
				exemptions = append(exemptions, Exemption{Object: ref.String(), Reason: doubt})
			}
		case live.Workload.Problem != nil:
			found = append(found, unreadable(live.Workload.Problem))
		default:
			set, err := j.podsOf(release, ref)
			if err != nil {
				found = append(found, codeUnreadable.say("%s could not be read as its kind", ref).detail(err.Error()))
				break
			}
			sets[ref] = set
			found = append(set.judge(), j.staleConfig(set)...)
			notes = append(notes, set.notes...)
		}
		for _, d := range found {
			drafts = append(drafts, d.object(ref))
		}
	}
	if d := j.expectRollout(release); d != nil {
		drafts = append(drafts, d)
	}
	if slices.ContainsFunc(drafts, (*draft).blocks) {
		return drafts
	}
	if len(unseen) > 0 && len(sets) == 0 {
		return append(drafts, codeSkipped.say("%s was not seen, so there are no pods to judge", unseen[0]))
	}
	if len(exemptions) == 1 {
		notes = append(notes, fmt.Sprintf("The readiness of %s is not verified: %s.", exemptions[0].Object, exemptions[0].Reason))
	} else if len(exemptions) > 1 {
		notes = append(notes, fmt.Sprintf("The readiness of %d objects is not verified; --verbose says why.", len(exemptions)))
	}
	summary, history := j.whatRevisionDid(release, sets)
	passed := codeRolledOut.say("%s", summary).note(notes...).note(history...)
	passed.Exemptions = exemptions
	return slices.Insert(drafts, 0, passed)
}

// newTemplate reports whether a revision gave a workload a pod template that the one before lacked.
func newTemplate(release *evidence.Release, revision, before *evidence.Revision, ref evidence.Ref) bool {
	object := revision.Objects[ref]
	if evidence.DigMap(object.Body, "spec", "template", "spec") == nil || object == before.Objects[ref] {
		return false
	}
	template := func(body map[string]any) map[string]any { return evidence.DigMap(body, "spec", "template") }
	node := release.Live[ref].Schema.Field("spec").Field("template")
	return len(drift.Objects(template(object.Body), template(before.Objects.Body(ref)), node)) > 0
}

// whatRevisionDid is the one line that a passing release gets.
func (j *judge) whatRevisionDid(release *evidence.Release, sets map[evidence.Ref]*podSet) (summary string, notes []string) {
	newest := release.Newest()
	before := release.Before(newest)
	pods, changed := 0, 0
	for _, ref := range newest.Objects.Refs() {
		if set := sets[ref]; set != nil && (before == nil || newTemplate(release, newest, before, ref)) {
			pods += set.createdSince(newest.Created)
		}
		if before == nil || newest.Objects[ref] == before.Objects[ref] {
			continue
		}
		now, then := newest.Objects.Body(ref), before.Objects.Body(ref)
		if len(drift.Objects(drift.Comparable(ref, now), drift.Comparable(ref, then), release.Live[ref].Schema)) > 0 {
			changed++
		}
		if then != nil {
			notes = append(notes, idleTolerations(release.Cluster, now, then)...)
		}
	}
	if before != nil {
		changed += len(slices.DeleteFunc(before.Objects.Refs(), func(ref evidence.Ref) bool { return newest.Objects[ref] != nil }))
	}
	var did string
	switch {
	case newest.Install && pods > 0:
		// A reinstall erases the history, so it looks the same as a first install.
		did = "started or replaced " + count(pods, "pod")
	case newest.Install:
		did = "installed " + count(len(newest.Objects), "object")
	case pods > 0:
		did = "replaced " + count(pods, "pod")
	case before == nil:
		did = "replaced no pods"
	case changed > 0:
		did = "changed " + count(changed, "object") + " and no pods"
	default:
		return fmt.Sprintf("revision %d changed nothing", newest.Number), notes
	}
	return fmt.Sprintf("revision %d %s, %s", newest.Number, did, j.ago(newest.Created)), notes
}

func (j *judge) expectRollout(release *evidence.Release) *draft {
	if !slices.ContainsFunc(j.policy.ExpectRollout, func(pattern string) bool { return matches(pattern, release.ID()) }) {
		return nil
	}
	landed, commit := j.Branch.Landed, evidence.Short(j.Branch.Commit)
	if landed.IsZero() {
		return codeUnreadable.say("--expect-rollout needs to know when the commit landed, and no commit was found on a branch").
			mend("Run rollcall in a checkout, or give --repo and --commit.")
	}
	for _, revision := range release.Revisions {
		if revision.Created.Before(landed) {
			continue
		}
		before := release.Before(revision)
		for ref, live := range release.Live {
			if live.Workload == nil || revision.Objects[ref] == nil {
				continue
			}
			if before != nil && newTemplate(release, revision, before, ref) || before == nil && allSince(live.Workload, revision) {
				return nil
			}
		}
	}
	newest := release.Newest()
	d := codeNoRollout.say("No revision since %s landed has replaced this release's pods", commit).
		mend("Check that the changed value reaches the pod template: a misspelled key is ignored without a word.")
	if newest.Created.Before(landed) {
		return d.detail(fmt.Sprintf("The commit landed %s, and the newest revision, %d, was made %s.", j.ago(landed), newest.Number, j.ago(newest.Created)))
	}
	return d.detail(fmt.Sprintf("Revision %d was made after it, and left every pod template as it was.", newest.Number))
}

// allSince stands in for a comparison of templates when Helm has no earlier revision.
func allSince(workload *evidence.Workload, revision *evidence.Revision) bool {
	for _, pod := range workload.Pods {
		if pod.DeletionTimestamp == nil && pod.CreationTimestamp.Time.Before(revision.Created) {
			return false
		}
	}
	return len(workload.Pods) > 0
}
