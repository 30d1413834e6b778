package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// activeRule is an ignore rule that has not expired.
type activeRule struct {
	IgnoreRule
	used bool
}

// applyRules removes what the user's ignore rules cover, and counts it. It adds a warning for each rule that has expired
// or matches nothing.
func applyRules(ev *evidence.Evidence, policy Policy, drafts []*finding.Draft) (all []*finding.Draft, ignored int) {
	var active []*activeRule
	var warnings []*finding.Draft
	for _, rule := range policy.Ignore {
		if rule.Expires.IsZero() || ev.Now.Before(rule.Expires) {
			active = append(active, &activeRule{IgnoreRule: rule})
			continue
		}
		warnings = append(warnings,
			finding.IgnoreRuleExpired.New("The ignore rule on line %d expired after %s", rule.Line, rule.LastDay()).
				WithDetails(rule.Reason).WithRemedy("Remove the rule, or give it a later date."))
	}
	// A rule is not reported as unused if it may be meant for something that --release left out or that could not be read.
	incomplete := policy.OnlySomeReleases && ev.State.Skipped == ""
	var causes []ignoredCause
	byPath := fieldpath.LookupOf(active, func(rule *activeRule) fieldpath.Path { return rule.Path })
	commit := newCommitChanges(ev)
	for _, d := range drafts {
		incomplete = incomplete || d.Verdict == Unknown
		if !canBeIgnored(d) || len(active) == 0 {
			continue
		}
		original := *d
		original.Drifts = slices.Clone(d.Drifts)
		count, rule := ignore(d, byPath, commit)
		ignored += count
		if d.Is(finding.Ignored) {
			causes = append(causes, ignoredCause{Draft: &original, rule: rule})
		}
	}
	ignored += ignoreEffects(drafts, causes)
	for _, d := range commit.uncovered(drafts, causes) {
		count, _ := ignore(d, byPath, commit)
		drafts, ignored = append(drafts, d), ignored+count
	}
	fix := "Remove the rule, or correct it: objects and paths are written as reports print them."
	if policy.Name != "" {
		fix += " If it is for another environment, move it there, in `environments` or `targets`."
	}
	for _, rule := range active {
		if !rule.used && !incomplete {
			warnings = append(warnings,
				finding.IgnoreRuleUnused.New("The ignore rule on line %d matches nothing", rule.Line).
					WithDetails(rule.Reason).WithRemedy(fix))
		}
	}
	for _, warning := range warnings {
		warning.Check = CheckLive
		drafts = append(drafts, warning.On(".rollcall.yaml"))
	}
	return drafts, ignored
}

// canBeIgnored reports whether a rule may apply to a finding. No rule applies to an unknown finding, because a rule cannot
// accept something that rollcall did not see. The exception is a change that could not be previewed: some never can be, and the
// verification after the merge still has to prove them.
func canBeIgnored(d *finding.Draft) bool {
	return d.Verdict.Worse(Pass) && (d.Verdict != Unknown || d.Is(finding.NotPreviewed))
}

// ignore turns the drifts that rules cover into exemptions. It returns their number and the first rule that it used. A
// finding without drifts is ignored as a whole. A finding that has nothing left becomes a passing one.
func ignore(d *finding.Draft, byPath *fieldpath.Lookup[*activeRule], commit commitChanges) (ignored int, first *activeRule) {
	exempt := func(change *drift.Drift) bool {
		var path fieldpath.Path
		if change != nil {
			path = change.Path
		}
		rules := byPath.Overlapping(path)
		rule := firstCovering(rules, d, change, commit)
		if rule == nil {
			noteFailedPins(rules, d, change, commit)
			return false
		}
		reason := fmt.Sprintf("%s, ignored by line %d: %s", d.Code.Name, rule.Line, rule.Reason)
		d.Exemptions = append(d.Exemptions, finding.Exemption{Object: d.Object(), Path: path.String(), Reason: reason})
		ignored, first = ignored+1, cmp.Or(first, rule)
		return true
	}
	if len(d.Drifts) == 0 {
		exempt(nil)
	}
	d.Drifts = slices.DeleteFunc(d.Drifts, func(change drift.Drift) bool { return exempt(&change) })
	if ignored > 0 && len(d.Drifts) == 0 {
		passAsIgnored(d, ignored)
	}
	return ignored, first
}

// passAsIgnored replaces a draft with a passing finding that keeps its subject and its exemptions.
func passAsIgnored(d *finding.Draft, differences int) {
	passed := finding.Ignored.New("%s ignored by rule", prose.Count(differences, "difference")).On(d.Subject).WithObject(d.Ref)
	passed.Check, passed.Cluster, passed.Unit, passed.Exemptions = d.Check, d.Cluster, d.Unit, d.Exemptions
	*d = *passed
}

// firstCovering returns the first rule that covers a drift, or nil. It marks every rule that covers the drift as used.
func firstCovering(rules []*activeRule, d *finding.Draft, change *drift.Drift, commit commitChanges) *activeRule {
	var first *activeRule
	for _, rule := range rules {
		if rule.coversFinding(d) && rule.coversChange(d, change) && rule.whyPinFails(d, change, commit) == "" {
			rule.used = true
			first = cmp.Or(first, rule)
		}
	}
	return first
}

// noteFailedPins tells the reader of a finding about the pinned rules that were meant for a drift, and no longer cover it. Such a
// rule counts as used, so that it is not reported twice.
func noteFailedPins(rules []*activeRule, d *finding.Draft, change *drift.Drift, commit commitChanges) {
	for _, rule := range rules {
		if rule.coversFinding(d) && rule.coversChange(d, change) {
			rule.used = true
			note := fmt.Sprintf("The ignore rule on line %d %s.", rule.Line, rule.whyPinFails(d, change, commit))
			if !slices.Contains(d.Notes, note) {
				d.WithNotes(note)
			}
		}
	}
}

// coversFinding reports whether the rule's code, release and object match a finding. The rule's object may leave out the
// namespace, as in Deployment/web.
func (r *activeRule) coversFinding(d *finding.Draft) bool {
	// A rule without a code applies only to drift. It must not also hide that the object's pods are crashing.
	isDrift := d.Check == CheckLive || d.Check == CheckManifest
	codeMatches := r.Code == d.Code.Name || r.Code == "" && isDrift
	if !codeMatches || !checks.Matches(r.Release, d.Subject) {
		return false
	}
	object := d.Object()
	omitsNamespace := object != "" && strings.Count(r.Object, "/") == 1
	return checks.Matches(r.Object, cmp.Or(object, d.Subject)) ||
		omitsNamespace && checks.Matches(r.Object, d.Ref.Kind+"/"+d.Ref.Name)
}

// coversChange reports whether the rule's path and manager match a drift. change is nil for a finding without drifts,
// which only a rule with neither a path nor a manager covers. With WrittenAt, the manager is part of the pin, and is not compared here.
func (r *activeRule) coversChange(d *finding.Draft, change *drift.Drift) bool {
	if change == nil {
		return r.Path == nil && r.Manager == "" && (!r.IsPinned() || d.Is(finding.ObjectMissing))
	}
	return r.Path.Covers(change.Path) && (!r.WrittenAt.IsZero() || checks.Matches(r.Manager, change.Manager))
}
