package verify

import (
	"slices"
	"strconv"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// driftKinds gives each cause of drift its finding.
var driftKinds = []struct {
	cause   drift.Cause
	code    code
	summary string
}{
	{drift.Edited, codeFieldChanged, "%s differs from revision %d"},
	{drift.Inserted, codeFieldAdded, "%s has fields that revision %d does not declare"},
	{drift.Leftover, codeFieldLeftOver, "%s still has fields that revision %d no longer declares"},
	{drift.Labelled, codeMetadataAdded, "%s has labels or annotations that revision %d does not declare"},
	{drift.Dropped, codeFieldUnknown, "%s lacks fields that revision %d declares, because its kind has no such fields"},
}

func (j *judge) live(release *evidence.Release) []*draft {
	newest := release.Newest()
	var drafts []*draft
	var exemptions []Exemption
	said := map[string]bool{}
	for _, ref := range newest.Objects.Refs() {
		live := release.Live[ref]
		switch {
		case live.Problem != nil:
			if !said[live.Problem.Summary] {
				said[live.Problem.Summary] = true
				drafts = append(drafts, unreadable(live.Problem))
			}
		case live.Body != nil:
			found, exempt := liveObject(release, ref)
			drafts, exemptions = append(drafts, found...), append(exemptions, exempt...)
		case ref.Is("batch", "Job") && evidence.Dig(newest.Objects.Body(ref), "spec", "ttlSecondsAfterFinished") != nil:
			exemptions = append(exemptions, Exemption{Object: ref.String(), Reason: "the Job deletes itself once finished, so its result is not verified"})
		default:
			drafts = append(drafts, missing(release, ref))
		}
		if newest.Objects[ref].DuplicateKeys {
			drafts = append(drafts, codeDuplicateKey.say("The chart writes a key twice in %s; Helm keeps the last", ref).object(ref).
				mend("Remove the repeated key from "+newest.Objects[ref].Template+"."))
		}
	}
	found, exempt := leftoverObjects(release)
	drafts, exemptions = append(drafts, found...), append(exemptions, exempt...)
	if !slices.ContainsFunc(drafts, (*draft).blocks) {
		drafts = slices.Insert(drafts, 0, codeInSync.say("%s as revision %d declares", count(len(newest.Objects), "object"), newest.Number))
	}
	drafts[0].Exemptions = exemptions
	return drafts
}

func liveObject(release *evidence.Release, ref evidence.Ref) (drafts []*draft, exemptions []Exemption) {
	byCause := map[drift.Cause][]drift.Drift{}
	for _, found := range drift.Live(drift.Subject{Release: release, Ref: ref}) {
		byCause[found.Cause] = append(byCause[found.Cause], found)
	}
	for _, exempt := range byCause[drift.Exempt] {
		exemptions = append(exemptions, Exemption{Object: ref.String(), Path: exempt.Path.String(), Reason: exempt.Reason})
	}
	for _, kind := range driftKinds {
		if len(byCause[kind.cause]) == 0 {
			continue
		}
		// A difference that nobody's hand is on may be a webhook's, and we could not see the webhooks.
		if problem := release.Cluster.Mutators.Problem; problem != nil && kind.cause == drift.Edited && !slices.ContainsFunc(byCause[kind.cause], byOthers) {
			drafts = append(drafts, unreadable(problem).object(ref))
			continue
		}
		d := kind.code.say(kind.summary, ref, release.Newest().Number).object(ref)
		d.drifts = byCause[kind.cause]
		d.undo = func(drifts []drift.Drift, redacted bool) string { return undoDrift(release, ref, drifts, redacted) }
		drafts = append(drafts, d)
	}
	return drafts, exemptions
}

func undoDrift(release *evidence.Release, ref evidence.Ref, drifts []drift.Drift, redacted bool) string {
	live := release.Live[ref]
	lead := "If the change should stay, make it in the chart or its values. To undo it:"
	switch drifts[0].Cause {
	case drift.Dropped:
		return "The API server discarded them, so they have no effect. Correct their spelling or indentation, or upgrade the CRD."
	case drift.Inserted, drift.Labelled:
		lead = "Applying again will not remove an added field. Declare it in the chart, give it an ignore rule, or remove it:"
	case drift.Leftover:
		lead = "Helm will not remove them. To do so:"
	default:
	}
	switch {
	// A patch would leave the fields with a manager that Helm's next apply conflicts with.
	case drifts[0].Cause == drift.Edited && release.Newest().ServerSide, redacted && !live.Custom:
		return "If the change should stay, make it in the chart or its values. To have Helm write the revision again:\n" + reapply(release)
	case redacted:
		return "A patch would show a secret. Compare the object with Helm's manifest, and put the fields back:\n" +
			helm(release, "get manifest") + "\n" + kubectl(release.Cluster, ref.Namespace, "edit", ref.Resource())
	}
	return lead + "\n" + kubectl(release.Cluster, ref.Namespace, "patch", ref.Resource(), "--type=json", "-p", drift.Patch(live.Body, drifts))
}

// reapply is a rollback to the current revision, which restores what that revision declares.
func reapply(release *evidence.Release) string {
	args := []string{strconv.Itoa(release.Newest().Number)}
	if release.Newest().ServerSide {
		args = append(args, "--force-conflicts")
	}
	return helm(release, "rollback", args...)
}

func missing(release *evidence.Release, ref evidence.Ref) *draft {
	d := codeObjectMissing.say("%s is in revision %d, but not in the cluster", ref, release.Newest().Number).object(ref)
	lead := "Terraform's plan will not show this."
	if release.Live[ref].Resource == "" {
		lead = "The cluster no longer has the kind " + ref.Kind + ", so install its CRD first."
	}
	return d.mend(lead+" To have Helm write the revision again:", reapply(release))
}

func leftoverObjects(release *evidence.Release) (drafts []*draft, exemptions []Exemption) {
	newest := release.Newest()
	dropped, lastIn := evidence.Objects{}, map[evidence.Ref]int{}
	for _, revision := range slices.Backward(release.Revisions) {
		for ref, object := range revision.Objects {
			if newest.Objects[ref] == nil && newest.Hooks[ref] == nil && release.Live[ref] != nil {
				dropped[ref], lastIn[ref] = object, revision.Number
			}
		}
	}
	for _, ref := range dropped.Refs() {
		live := release.Live[ref]
		switch {
		case live.Problem != nil:
			drafts = append(drafts, unreadable(live.Problem).object(ref))
		case !drift.OwnedBy(live.Body, release.Namespace, release.Name), evidence.Dig(live.Body, "metadata", "deletionTimestamp") != nil:
		case kept(live.Body) || kept(dropped[ref].Body):
			exemptions = append(exemptions, Exemption{Object: ref.String(), Reason: "helm.sh/resource-policy keeps it"})
		default:
			drafts = append(drafts, codeObjectLeftOver.say("%s is left over from revision %d", ref, lastIn[ref]).object(ref).
				mend("Helm no longer tracks it. If nothing needs it:", kubectl(release.Cluster, ref.Namespace, "delete", ref.Resource())))
		}
	}
	return drafts, exemptions
}

func byOthers(d drift.Drift) bool { return d.Manager != "" }
