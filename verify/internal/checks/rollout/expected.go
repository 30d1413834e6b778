package rollout

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// unmatchedExpectations reports each --expect-rollout pattern that matches no unit.
func unmatchedExpectations(in checks.Input) []*finding.Draft {
	if in.State.Problem != nil || len(in.ExpectRollout) == 0 {
		return nil
	}
	var drafts []*finding.Draft
	units := in.AllUnits()
	for _, pattern := range in.ExpectRollout {
		if !slices.ContainsFunc(units, func(unit *evidence.Unit) bool { return checks.Matches(pattern, unit.ID) }) {
			drafts = append(drafts, finding.NothingVerified.New("--expect-rollout %s matches nothing that was checked",
				pattern).WithRemedy("Write a release as NAMESPACE/NAME, and any other resource as its Terraform address."))
		}
	}
	return drafts
}

// expectRollout fails a unit that --expect-rollout names, unless its pods were replaced since the commit landed,
// which is when it reached the deployed branch. One workload with new pods is enough. It returns nil for a unit that
// meets the expectation or is not named.
func expectRollout(in checks.Input, unit *evidence.Unit) *finding.Draft {
	if !slices.ContainsFunc(in.ExpectRollout, func(pattern string) bool { return checks.Matches(pattern, unit.ID) }) {
		return nil
	}
	if ref, declared := unit.SoleObject(); declared != nil && unit.Live[ref].Body == nil {
		return finding.NothingVerified.New("%s was not found or could not be read, so --expect-rollout cannot be met", ref).
			WithRemedy("Fix what the live check reports for this object first.")
	}
	landed := in.Branch.Landed
	if landed.IsZero() {
		return finding.Unreadable.New(
			"--expect-rollout looks for pods that were replaced after the commit landed, but no commit was found on a branch").
			WithRemedy("Run rollcall in a checkout, or give --repo and --commit.")
	}
	for _, version := range unit.History {
		if !version.Created.Before(landed) && replacedPods(unit, version) {
			return nil
		}
	}
	newest := unit.Newest()
	d := finding.RolloutExpected.New("Nothing has replaced this %s's pods since %s landed",
		unit.Noun, evidence.Short(in.Branch.Commit)).
		WithRemedy("Check that the changed value reaches the pod template: a misspelled key is silently ignored.")
	if unit.WrittenDirectly() {
		return d.WithDetails(fmt.Sprintf("The commit landed %s, and Terraform last wrote the object %s.",
			in.Ago(landed), in.Ago(newest.Created)))
	}
	if newest.Created.Before(landed) {
		return d.WithDetails(fmt.Sprintf("The commit landed %s, and the newest version, %s, was made %s.",
			in.Ago(landed), newest.Name, in.Ago(newest.Created)))
	}
	return d.WithDetails(prose.Capitalize(newest.Name) + " was made after the commit landed, but changed no pod template.")
}

// replacedPods reports whether a version of the unit, such as a Helm revision, replaced the pods of any of its objects.
func replacedPods(unit *evidence.Unit, version *evidence.Manifest) bool {
	before := unit.Before(version)
	for ref, live := range unit.Live {
		if version.Objects[ref] == nil {
			continue
		}
		if before != nil && live.Workload != nil && templateChanged(unit, version, before, ref) {
			return true
		}
		// A first version or a custom resource has no pod templates to compare, so go by the age of the pods.
		byAge := before == nil || live.Custom && mayReplacePods(unit, version, before, ref)
		renewed := func(w *evidence.Workload) bool { return allCreatedSince(w.Pods, version.Created) }
		if byAge && slices.ContainsFunc(workloadsBehind(live), renewed) {
			return true
		}
	}
	return false
}

// workloadsBehind returns every workload that runs pods for an object: the object itself, Flagger's primary copy of it,
// and the workloads and pods that it owns.
func workloadsBehind(live *evidence.LiveObject) []*evidence.Workload {
	all := []*evidence.Workload{live.Workload}
	if canary := live.Canary.Value; canary != nil && canary.Primary != nil {
		all = append(all, canary.Primary.Workload)
	}
	if dependents := live.Dependents.Value; dependents != nil {
		all = append(all, dependents.Direct)
		for _, dependent := range dependents.Workloads {
			all = append(all, dependent.Workload)
		}
	}
	return slices.DeleteFunc(all, func(w *evidence.Workload) bool { return w == nil })
}

// allCreatedSince reports whether there are pods, and all that are not terminating were created at or after t.
func allCreatedSince(pods []corev1.Pod, t time.Time) bool {
	return len(pods) > 0 && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && pod.CreationTimestamp.Time.Before(t)
	})
}
