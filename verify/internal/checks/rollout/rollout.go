// Package rollout checks that each unit's pods are current and ready, and its other objects ready.
package rollout

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Check judges the workloads and other objects of each unit.
func Check(in checks.Input) []*finding.Draft {
	drafts := append(in.EachUnit(judge), unmatchedExpectations(in)...)
	if slices.ContainsFunc(in.Deployed, func(u *evidence.Unit) bool { return !in.Identity.Misplaced(u) && runsTags(u) }) {
		drafts = append(drafts,
			finding.TagsNotResolved.New("Images are compared by name; what a tag points to is not verified"))
	}
	return drafts
}

func judge(in checks.Input, unit *evidence.Unit) []*finding.Draft {
	newest := unit.Newest()
	var drafts []*finding.Draft
	var workloads []*workload
	var unverified []finding.Exemption
	var unseen []evidence.Ref
	for _, ref := range newest.Objects.Refs() {
		var found []*finding.Draft
		switch live := unit.Live[ref]; {
		case live.Body == nil:
			if evidence.PodSpec(newest.Objects.Body(ref)) != nil {
				unseen = append(unseen, ref)
			}
		case live.Workload == nil:
			d, whyUnverified := readiness(unit, ref)
			found = finding.List(d)
			if whyUnverified != "" {
				unverified = append(unverified, finding.Exemption{Object: ref.String(), Reason: whyUnverified})
			}
		case live.Workload.Problem != nil:
			found = finding.List(finding.FromProblem(live.Workload.Problem))
		default:
			w, err := newWorkload(unit, ref, in.Now)
			if err != nil {
				d := finding.Unreadable.New("%s could not be read as its kind", ref)
				found = finding.List(d.WithDetails(err.Error()))
				break
			}
			workloads = append(workloads, w)
			found = finding.List(progress(w), editedPods(w), partition(w), mixedDigests(w), staleConfig(in, w))
		}
		for _, d := range found {
			drafts = append(drafts, d.WithObject(ref))
		}
	}
	drafts = append(drafts, finding.List(expectRollout(in, unit))...)
	switch {
	case finding.AnyBlocks(drafts):
		return drafts
	case len(unseen) > 0 && len(workloads) == 0:
		return append(drafts, finding.NotChecked.New("%s was not seen, so there are no pods to judge", unseen[0]))
	}
	return slices.Insert(drafts, 0, rolledOut(in, unit, workloads, unverified))
}

func runsTags(unit *evidence.Unit) bool {
	for _, live := range unit.Live {
		for _, container := range evidence.DigList(evidence.PodSpec(live.Body), "containers") {
			if !strings.Contains(evidence.DigString(container, "image"), "@") {
				return true
			}
		}
	}
	return false
}
