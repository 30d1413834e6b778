package verify

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/checks/preview"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// JudgePreview says what applying a commit would do. The evidence must have a Preview.
func JudgePreview(ev *evidence.Evidence, policy Policy) Report {
	in := preview.Input{Input: checks.NewInput(ev, checks.Options{})}
	for _, f := range ev.Preview.Forecasts {
		in.Outcomes = append(in.Outcomes, forecast.Of(f, ev.State.PartialResources))
	}
	report := newReport(in.Input)
	report.Commit = ev.Preview.Commit
	secrets := newRedactor(ev, policy)
	report.Preview = redactPreview(in, secrets)

	drafts := preview.Check(in)
	if ev.Preview.Problem == nil {
		report.Preview.NotPreviewed = notPreviewed(in, drafts, secrets)
		summary := summarizePreview(report.Preview, drafts).WithNotes(in.OlderModuleNotes()...)
		for _, f := range ev.Preview.Forecasts {
			summary.WithNotes(f.Notes...)
		}
		drafts = append(drafts, summary)
	}
	drafts, report.Ignored = applyRules(ev, policy, drafts)
	// Most ignore rules are written for verifications, so it is normal for a preview not to use them.
	drafts = slices.DeleteFunc(drafts, func(d *finding.Draft) bool { return d.Is(finding.IgnoreRuleUnused, finding.IgnoreRuleExpired) })
	slices.SortStableFunc(drafts, func(a, b *finding.Draft) int { return cmp.Compare(position(a.Check), position(b.Check)) })
	report.Findings = redactFindings(secrets, drafts)
	addContext(report.Findings, drafts)
	report.Grants = grants(drafts)
	report.applyPolicy(policy)
	return report
}

// notPreviewed names the resources that the commit changes, and for which a finding says that the result is not known. It
// looks at the findings before any ignore rule, because ignoring one does not make the result known.
func notPreviewed(in preview.Input, drafts []*finding.Draft, secrets *redact.Redactor) []string {
	var names []string
	for _, o := range in.Outcomes {
		isUnknown := func(d *finding.Draft) bool {
			return d.Unit == o.Unit && (d.Is(finding.NotPreviewed) || d.Verdict == Unknown)
		}
		name := prose.Sanitize(secrets.OwnText(o.Unit.ID))
		if o.ChangedByCommit && slices.ContainsFunc(drafts, isUnknown) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// UnpinnedCharts reports whether the commit makes the apply upgrade a chart that the commit does not ask to upgrade.
func (p Preview) UnpinnedCharts() bool {
	return slices.ContainsFunc(p.Changes, Prediction.hasUnpinnedChart)
}

// summarizePreview returns the preview's only passing finding, which says what the apply will change. Its verdict is
// skipped if that is not known. summarizePreview also copies the summary to p.
func summarizePreview(p *Preview, others []*finding.Draft) *finding.Draft {
	objects, certain, rollouts, hooks := 0, 0, 0, 0
	// A value that is known only after the apply may turn out to equal the current value.
	isCertain := func(f PredictedField) bool { return !f.Unknown || f.Kind != string(drift.Changed) }
	for _, each := range p.Changes {
		objects, hooks = objects+len(each.Objects), hooks+len(each.Hooks)
		for _, object := range each.Objects {
			if len(each.Unknown) == 0 || len(object.Fields) == 0 || slices.ContainsFunc(object.Fields, isCertain) {
				certain++
			}
			if object.Pods == string(forecast.PodsReplaced) {
				rollouts++
			}
		}
	}
	isUnclear := func(d *finding.Draft) bool { return d.Verdict.Blocks() || d.Is(finding.NotPreviewed) }
	var d *finding.Draft
	switch {
	case objects > 0 && rollouts > 0:
		d = finding.WillChange.New("The apply will change %s, and replace the pods of %s",
			prose.Count(objects, "object"), prose.Count(rollouts, "workload"))
	case certain > 0:
		d = finding.WillChange.New("The apply will change %s", prose.Count(objects, "object"))
	case objects > 0:
		d = finding.WillChange.New("The apply may change %s", prose.Count(objects, "object"))
	case hooks > 0:
		d = finding.WillChange.New("The apply will run %s", prose.Count(hooks, "hook"))
	case p.UnpinnedCharts():
		d = finding.WillChange.New("The apply will upgrade a chart, and change no object")
	case slices.ContainsFunc(others, isUnclear):
		d = finding.NotChecked.New("No object is known to change")
	default:
		d = finding.NoChange.New("The commit changes nothing in the cluster")
	}
	d.Check, p.Summary = CheckLive, d.Summary
	return d
}

// ChangesNothing reports whether a preview found no change and no warning.
func (r Report) ChangesNothing() bool {
	if r.Targets != nil {
		return !slices.ContainsFunc(r.Targets, func(target Report) bool { return !target.ChangesNothing() })
	}
	return r.Verdict == Pass && slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Code == finding.NoChange.Name })
}

func (r Report) previewHeadline() string {
	switch {
	case r.Verdict == Fail:
		return "the apply will not do what the commit asks"
	case len(r.Preview.NotPreviewed) > 0 && len(r.Preview.Changes) > 0:
		return "part of the commit's change could not be previewed"
	case len(r.Preview.NotPreviewed) > 0:
		return "the commit's change could not be previewed"
	case r.ChangesNothing():
		return "the commit changes nothing in the cluster"
	case !r.Verdict.Blocks() && r.Preview.UnpinnedCharts():
		return "the apply will also upgrade a chart that is not pinned"
	case r.Verdict == Pass:
		return "the apply will do what the commit asks"
	case r.Verdict == Warn:
		return "read the warnings before merging"
	}
	return "it could not be previewed"
}
