package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// judgeResource judges an object that is not a built-in workload, such as a custom resource. It uses the object's own
// status, and the pods that a controller runs for the object.
func (j *judgement) judgeResource(live *evidence.LiveObject) {
	own, whyUnverified := readiness(j.in, j.unit, j.ref)
	firstDraft, firstWorkload := len(j.drafts), len(j.workloads)
	j.judgeDependents(live)
	behind, hasPods := j.drafts[firstDraft:], len(j.workloads) > firstWorkload

	if own != nil && own.Verdict == finding.Pending {
		explains := func(d *finding.Draft) bool {
			return d.Verdict.Blocks() && d.Verdict != finding.Unknown && d.Until.IsZero()
		}
		if at := slices.IndexFunc(behind, explains); at >= 0 {
			own.CausedBy = behind[at].Code
		}
	}
	if own == nil && !finding.AnyBlocks(behind) {
		own = j.awaitController(live, hasPods)
	}
	j.add(own)
	dependents := live.Dependents.Value
	switch {
	case hasPods:
	case dependents != nil && dependents.Partial && (whyUnverified != "" || !hasStatus(live)):
		j.unverified(cmp.Or(whyUnverified, "it has no status") +
			", and rollcall lacks permission to list some kinds of workload that it could own")
	case whyUnverified != "":
		j.unverified(whyUnverified)
	}
}

// judgeDependents judges the workloads and pods that a custom resource owns.
func (j *judgement) judgeDependents(live *evidence.LiveObject) {
	if problem := live.Dependents.Problem; problem != nil {
		j.add(finding.FromProblem(problem))
	}
	dependents := live.Dependents.Value
	if dependents == nil {
		return
	}
	first := len(j.drafts)
	byName := func(a, b evidence.Ref) int { return cmp.Compare(a.String(), b.String()) }
	for _, ref := range slices.SortedFunc(maps.Keys(dependents.Workloads), byName) {
		if w := j.readWorkload(ref, dependents.Workloads[ref]); w != nil {
			w.operated = true
			j.judgePods(w)
		}
	}
	for _, d := range j.drafts[first:] {
		d.WithNotes(fmt.Sprintf("A controller runs this workload for %s, so make any change in that resource.", j.ref))
	}
	if dependents.Direct != nil {
		j.judgePods(j.directPods(live, dependents.Direct))
	}
}

// directPods builds a workload from the pods that a custom resource owns directly, with no Deployment or StatefulSet
// between. Only the resource's own status could say how many pods there should be and which are current, so the pods
// that exist are taken to be the right ones.
func (j *judgement) directPods(live *evidence.LiveObject, pods *evidence.Workload) *workload {
	w := j.newWorkload(j.ref, live, pods)
	w.operated = true
	w.sortPods(func(pod *corev1.Pod) bool { return !isArgoRollout(j.ref) || isCurrentArgoPod(live.Body, pod) })
	w.old = nil
	w.wanted, w.enough = len(w.current), len(w.current)
	// Such pods may come and go. If the resource reports that it is ready, its controller has the pods that it needs.
	if reportsReady(j.ref, live.Body) {
		w.enough = 0
	}
	return w
}

// awaitController returns a pending finding for an object that was just written and has no observedGeneration. Its
// controller gets the --settle time to react, because until then the status and the pods may be those of the previous
// version.
func (j *judgement) awaitController(live *evidence.LiveObject, hasPods bool) *finding.Draft {
	_, acknowledges := observedGeneration(live.Body)
	statusIsDue := live.Dependents.Done && hasStatus(live) && len(nested.Map(live.Body, "status")) == 0
	if acknowledges || !hasPods && !statusIsDue {
		return nil
	}
	until, waiting := controllerGrace(j.in, j.unit, live.Body)
	if !waiting {
		return nil
	}
	d := finding.ObjectNotReady.New("%s was just written, and its controller may not have acted yet", j.ref)
	d.Until = until
	return d.WithRemedy("Wait, or lower --settle.")
}
