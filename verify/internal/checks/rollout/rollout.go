// Package rollout checks that each unit's pods run the current template and configuration, are ready, and stay up. It
// also checks that the unit's other objects are ready, including custom resources and the objects of Argo CD, Flux and
// Flagger.
//
// Start at Check. judgeObject picks the rules for each object. workload.go and kinds.go reduce the four kinds of
// workload to one type, and progress.go decides whether such a workload has rolled out.
package rollout

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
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

// judgement collects the findings about one unit, object by object.
type judgement struct {
	in   checks.Input
	unit *evidence.Unit
	// ref is the object of the unit's manifest that is being judged. Findings are attributed to it, even if another
	// workload runs its pods.
	ref evidence.Ref

	drafts []*finding.Draft
	// The remaining fields go into the unit's passing finding.
	workloads  []*workload
	exemptions []finding.Exemption
	notes      []string
}

// judge checks every object of one unit. If nothing blocks, the first draft says what the newest version did.
func judge(in checks.Input, unit *evidence.Unit) []*finding.Draft {
	if !isResponsibleForReadiness(in, unit) {
		return finding.List(expectRollout(in, unit))
	}
	j := &judgement{in: in, unit: unit}
	newest := unit.Newest()
	var unseen []evidence.Ref
	for _, ref := range newest.Objects.Refs() {
		if live := unit.Live[ref]; live.Body != nil {
			j.ref = ref
			j.judgeObject(live)
		} else if evidence.PodSpec(newest.Objects.Body(ref)) != nil {
			unseen = append(unseen, ref)
		}
	}
	drafts := slices.Concat(j.drafts, finding.List(expectRollout(in, unit)))
	switch {
	case finding.AnyBlocks(drafts):
		return drafts
	case len(unseen) > 0 && len(j.workloads) == 0:
		return append(drafts, finding.NotChecked.New("%s was not found or could not be read, so there are no pods to check", unseen[0]))
	}
	return slices.Insert(drafts, 0, rolledOut(in, unit, j.workloads, j.exemptions).WithNotes(j.notes...))
}

// isResponsibleForReadiness reports whether an object's readiness is judged as part of this unit. It is false for a
// resource whose object was not found, which the live check reports. For a resource that sets only some fields of an
// object, such as kubernetes_env, it is true only if the resource changes the spec and no other unit declares the whole
// object.
func isResponsibleForReadiness(in checks.Input, unit *evidence.Unit) bool {
	ref, declared := unit.SoleObject()
	switch {
	case declared == nil:
		return true
	case !declared.Partial || unit.Live[ref].Body == nil:
		return unit.Live[ref].Body != nil
	}
	declaresAll := func(other *evidence.Unit) bool {
		object := other.Newest().Objects[ref]
		return other.Cluster == unit.Cluster && object != nil && !object.Partial
	}
	return declared.Body["spec"] != nil && !slices.ContainsFunc(in.Deployed, declaresAll)
}

// judgeObject judges the object j.ref by the rules for its kind.
func (j *judgement) judgeObject(live *evidence.LiveObject) {
	switch {
	case judgedAsCanary(j.unit, j.ref):
	case evidence.LacksAddress(j.ref, live.Body):
		j.add(missingAddress(j.in, j.unit, j.ref))
	case j.ref.Is("", "Pod"):
		j.judgeBarePod(live)
	case live.Workload == nil:
		j.judgeResource(live)
	case live.Canary.Problem != nil:
		j.add(finding.FromProblem(live.Canary.Problem))
	default:
		w := j.readWorkload(j.ref, live)
		switch {
		case w == nil:
		case live.Canary.Value != nil:
			j.judgeCanary(w, live.Canary.Value)
		default:
			j.judgePods(w)
		}
	}
}

// judgePods checks that a workload has rolled out, and that its pods have the right images and configuration.
func (j *judgement) judgePods(w *workload) {
	j.workloads = append(j.workloads, w)
	unfinished := cmp.Or(scaledToZero(w), progress(j.in, w), settling(j.in, w))
	j.add(unfinished, editedPods(w), partition(w), mixedDigests(w), staleConfig(j.in, w))
}

// add attributes the drafts that are not nil to the current object, and collects them.
func (j *judgement) add(drafts ...*finding.Draft) {
	for _, d := range finding.List(drafts...) {
		j.drafts = append(j.drafts, d.WithObject(j.ref))
	}
}

// unverified records why the current object's readiness could not be verified.
func (j *judgement) unverified(reason string) {
	j.exemptions = append(j.exemptions, finding.Exemption{Object: j.ref.String(), Reason: reason})
}

// runsTags reports whether any of the unit's containers names its image without a digest.
func runsTags(unit *evidence.Unit) bool {
	for _, live := range unit.Live {
		for _, container := range nested.List(evidence.PodSpec(live.Body), "containers") {
			if !strings.Contains(nested.String(container, "image"), "@") {
				return true
			}
		}
	}
	return false
}
