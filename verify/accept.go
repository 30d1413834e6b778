package verify

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/checks/live"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/redact"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// Acceptance divides what a verification found into the drift that a pinned rule can accept, and the rest. It holds no secret.
type Acceptance struct {
	// Verdict is the verification's verdict without the proposed rules.
	Verdict  Verdict
	Proposed []Proposal
	Left     []Refusal
}

// Proposal is a pinned rule for one difference. The rule has no reason and no expiry yet.
type Proposal struct {
	Rule IgnoreRule
	// Object and Path say where the difference is, as reports print them. Path is empty if the whole object is missing.
	Object, Path string
}

// Refusal is a finding, or one field of it, that gets no rule.
type Refusal struct {
	Finding Finding
	// Path is empty if the refusal is about the whole finding.
	Path string
	// Why is a sentence.
	Why string
}

// driftCodes lists the findings that say that somebody changed the cluster. A field or an object that is left over is not among
// them: it shows a removal that never took effect.
var driftCodes = []finding.Code{finding.FieldChanged, finding.FieldAdded, finding.MetadataAdded, finding.ObjectMissing}

// Accept proposes a pinned rule for each drift that the policy's rules do not cover yet, and says why the other findings get none.
func Accept(ev *evidence.Evidence, policy Policy) Acceptance {
	report := Judge(ev, policy)
	// A report has only redacted values and paths, so the rules are made from the drafts of the live check.
	drafts := live.Check(checks.NewInput(ev, checks.Options{Name: policy.Name}))
	for _, d := range drafts {
		d.Check = CheckLive
	}
	drafts, _ = applyRules(ev, policy, drafts)

	a := acceptor{Acceptance: AcceptNothing(report), commit: newCommitChanges(ev), isProposed: map[string]bool{}}
	alarms, secrets := a.Left, newRedactor(ev, policy)
	a.Left = nil
	for _, d := range drafts {
		if !d.Is(driftCodes...) {
			continue
		}
		forUnit := secrets.For(d.Unit)
		shown, _ := redactDraft(d, forUnit)
		at := slices.IndexFunc(alarms, func(alarm Refusal) bool { return sameFinding(alarm.Finding, shown) })
		if at >= 0 && alarms[at].Finding.CausedBy == "" && alarms[at].Finding.Verdict != Pending {
			a.add(d, alarms[at].Finding, forUnit)
			alarms = slices.Delete(alarms, at, at+1)
		}
	}
	a.Left = append(a.Left, alarms...)
	return a.Acceptance
}

// AcceptNothing returns the acceptance that leaves every finding of a report.
func AcceptNothing(report Report) Acceptance {
	acceptance := Acceptance{Verdict: report.Verdict}
	for _, f := range report.Findings.Where(func(f Finding) bool { return f.Verdict.Worse(Pass) }) {
		why := "It is not drift."
		switch {
		case f.Verdict == Unknown:
			why = "No rule can accept what is not known."
		case f.Verdict == Pending:
			why = "It may still change."
		case f.Code == finding.IgnoreRuleUnused.Name, f.Code == finding.IgnoreRuleExpired.Name:
			why = "Remove that rule if it is no longer needed."
		case f.CausedBy != "":
			why = "It follows from " + f.CausedBy + "."
		}
		acceptance.Left = append(acceptance.Left, Refusal{Finding: f, Why: why})
	}
	return acceptance
}

func sameFinding(a, b Finding) bool {
	return a.Code == b.Code && a.Subject == b.Subject && a.Cluster == b.Cluster && a.Object == b.Object &&
		slices.EqualFunc(a.Changes, b.Changes, func(a, b Change) bool { return a.Path == b.Path })
}

// acceptor builds an Acceptance.
type acceptor struct {
	Acceptance
	commit commitChanges
	// isProposed holds the text of each rule in Proposed.
	isProposed map[string]bool
}

const changedByCommit = "The commit changes it, and that change may never have reached the cluster."

// add proposes or refuses a rule for each difference of a draft. shown is the draft as the report has it.
func (a *acceptor) add(d *finding.Draft, shown Finding, secrets *redact.Redactor) {
	decide := func(path string, rule IgnoreRule, whyNot string) {
		if whyNot != "" {
			a.Left = append(a.Left, Refusal{Finding: shown, Path: path, Why: whyNot})
			return
		}
		rule.Code, rule.Object = d.Code.Name, remedy.LiteralGlob(d.Object())
		// Two units may have the same difference, in two clusters.
		if text := strings.Join(rule.YAML(), "\n"); !a.isProposed[text] {
			a.isProposed[text] = true
			a.Proposed = append(a.Proposed, Proposal{Rule: rule, Object: shown.Object, Path: path})
		}
	}
	switch {
	case secrets.HidesPartOf(d.Object()):
		decide("", IgnoreRule{}, "The object's name holds a secret.")
	case len(d.Drifts) > 0:
		for i, each := range d.Drifts {
			rule, whyNot := a.pin(d, each, secrets)
			decide(shown.Changes[i].Path, rule, whyNot)
		}
	case !d.Is(finding.ObjectMissing):
		decide("", IgnoreRule{}, "It names no field that a rule could be pinned to.")
	case a.commit.neverReached(d, nil):
		decide("", IgnoreRule{}, changedByCommit)
	default:
		decide("", IgnoreRule{Value: &Pin{}}, "")
	}
}

// pin returns a rule with the path and the pins for one drift, or else a sentence that says why there is none.
func (a *acceptor) pin(d *finding.Draft, each drift.Drift, secrets *redact.Redactor) (rule IgnoreRule, whyNot string) {
	rule.Path = each.Path
	switch {
	case a.commit.neverReached(d, &each):
		return rule, changedByCommit
	case each.Outdated:
		return rule, "It is as an earlier version declared it, so a deploy may not have reached it."
	case secrets.HidesPartOfPath(each.Path):
		return rule, "Its path holds a secret."
	case remedy.CanPin(each):
		rule.Value, rule.Declared = &Pin{Value: each.Got}, &Pin{Value: each.Want}
	case each.Kind == drift.Removed:
		rule.Value = &Pin{}
	case each.Manager == "" || each.Time.IsZero() || secrets.HidesPartOf(each.Manager):
		return rule, "Its value is hidden or too long for a rule, and the cluster does not say who wrote it and when."
	default:
		rule.Manager, rule.WrittenAt = remedy.LiteralGlob(each.Manager), each.Time
	}
	return rule, ""
}

// YAML returns the rule's keys as .rollcall.yaml has them. Each is one line of the form "key: value", which is valid in both a block
// mapping and a flow mapping.
func (r IgnoreRule) YAML() []string {
	var lines []string
	text := func(key, value string) {
		if value != "" {
			lines = append(lines, key+": "+remedy.YAMLString(value))
		}
	}
	pin := func(key string, pin *Pin) {
		if pin != nil {
			lines = append(lines, key+": "+remedy.YAMLValue(pin.Value))
		}
	}
	text("release", r.Release)
	text("object", r.Object)
	text("code", r.Code)
	text("path", r.Path.String())
	pin("value", r.Value)
	pin("declared", r.Declared)
	text("manager", r.Manager)
	if !r.WrittenAt.IsZero() {
		lines = append(lines, "writtenAt: "+remedy.YAMLString(r.WrittenAt.UTC().Format(time.RFC3339)))
	}
	text("reason", r.Reason)
	if !r.Expires.IsZero() {
		lines = append(lines, "expires: "+r.LastDay())
	}
	return lines
}
