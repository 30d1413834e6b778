package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// applyRules takes out what the ignore rules cover, and warns of rules that no longer do anything.
func (j *judge) applyRules(drafts []*draft) (kept []*draft, ignored int) {
	var active []config.Rule
	var warnings []*draft
	for _, rule := range j.policy.Ignore {
		if rule.Expires.IsZero() || j.Now.Before(rule.Expires) {
			active = append(active, rule)
			continue
		}
		lastDay := rule.Expires.AddDate(0, 0, -1).Format(time.DateOnly)
		warnings = append(warnings, codeRuleExpired.say("The ignore rule on line %d expired after %s", rule.Line, lastDay).
			detail(rule.Reason).mend("Remove the rule, or give it a later date."))
	}
	used := make([]bool, len(active))
	for _, d := range drafts {
		// No rule can excuse what was not seen.
		if d.Verdict == Fail || d.Verdict == Pending || d.Verdict == Warn {
			ignored += d.ignore(active, used)
		}
	}
	partial := j.policy.Narrowed && j.State.Skipped == "" || slices.ContainsFunc(drafts, func(d *draft) bool { return d.Verdict == Unknown })
	for i, rule := range active {
		if !used[i] && !partial {
			warnings = append(warnings, codeRuleUnused.say("The ignore rule on line %d matches nothing", rule.Line).
				detail(rule.Reason).mend("Remove the rule, or correct it: objects and paths are written as reports print them."))
		}
	}
	for _, warning := range warnings {
		warning.Check = checkLive
		drafts = append(drafts, warning.on(config.FileName))
	}
	return drafts, ignored
}

func (d *draft) ignore(rules []config.Rule, used []bool) (ignored int) {
	excuse := func(change *drift.Drift) bool {
		excused := false
		for i, rule := range rules {
			if !d.covered(rule, change) {
				continue
			}
			if used[i] = true; !excused {
				exemption := Exemption{Object: d.Object, Reason: fmt.Sprintf("%s, ignored by line %d: %s", d.Code, rule.Line, rule.Reason)}
				if change != nil {
					exemption.Path = change.Path.String()
				}
				d.Exemptions = append(d.Exemptions, exemption)
				excused = true
				ignored++
			}
		}
		return excused
	}
	whole := len(d.drifts) == 0 && excuse(nil)
	d.drifts = slices.DeleteFunc(d.drifts, func(change drift.Drift) bool { return excuse(&change) })
	if whole || ignored > 0 && len(d.drifts) == 0 {
		d.Finding = Finding{
			Check: d.Check, Code: codeIgnored.name, Verdict: codeIgnored.verdict, Subject: d.Subject, Object: d.Object, Cluster: d.Cluster,
			Summary: count(ignored, "difference") + " ignored by rule", Exemptions: d.Exemptions,
		}
		d.undo = nil
	}
	return ignored
}

func (d *draft) covered(rule config.Rule, change *drift.Drift) bool {
	// A rule that names no code is about drift. It must not also hide that the object's pods crash.
	if rule.Code != d.Code && (rule.Code != "" || d.Check != checkLive && d.Check != checkManifest) {
		return false
	}
	if change == nil && (rule.Path != nil || rule.Manager != "") {
		return false
	}
	if change != nil && (!rule.Path.Covers(change.Path) || !matches(rule.Manager, change.Manager)) {
		return false
	}
	object := cmp.Or(d.Object, d.Subject)
	anyNamespace := strings.Count(rule.Object, "/") == 1 && d.Object != "" && matches(rule.Object, d.ref.Kind+"/"+d.ref.Name)
	return matches(rule.Release, d.Subject) && (anyNamespace || matches(rule.Object, object))
}

// matches treats an empty pattern as no condition.
func matches(pattern, name string) bool {
	matched, _ := doublestar.Match(pattern, name)
	return pattern == "" || matched && name != ""
}
