package verify

import (
	"cmp"
	"slices"
	"strings"
)

// Combine returns one report for the reports of several targets. It has the worst of their verdicts, and each of their findings
// that is worse than a pass.
func Combine(reports []Report) Report {
	combined := Report{SchemaVersion: SchemaVersion, Verdict: Pass, Findings: Findings{}, Targets: reports}
	for _, report := range reports {
		combined.Commit, combined.Branch = cmp.Or(combined.Commit, report.Commit), cmp.Or(combined.Branch, report.Branch)
		combined.Ignored += report.Ignored
		if report.CheckedAt.After(combined.CheckedAt) {
			combined.CheckedAt = report.CheckedAt
		}
		combined.Findings = append(combined.Findings, report.findingsOfTarget().Where(func(f Finding) bool { return f.Verdict.Worse(Pass) })...)
	}
	if len(reports) > 0 {
		deciding := Deciding(reports)
		combined.Verdict, combined.ReportOnly = deciding.Verdict, deciding.ReportOnly
	}
	return combined
}

// findingsOfTarget returns the findings, each marked with the report's name.
func (r Report) findingsOfTarget() Findings {
	findings := slices.Clone(r.Findings)
	for i := range findings {
		findings[i].Target = r.Name
	}
	return findings
}

// Deciding returns the first of the reports with the worst verdict. A verdict that blocks a pipeline comes before any that
// --report-only keeps from doing so.
func Deciding(reports []Report) Report { return reports[decidingIndex(reports)] }

func decidingIndex(reports []Report) int {
	blocks := func(r Report) bool { return r.Verdict.Blocks() && !r.ReportOnly }
	worst := 0
	for i, report := range reports {
		if blocks(report) && !blocks(reports[worst]) || blocks(report) == blocks(reports[worst]) && report.Verdict.Worse(reports[worst].Verdict) {
			worst = i
		}
	}
	return worst
}

// IsWorthShowing reports whether the report of one target among several has something to say: the commit touches the target, or the
// target does not pass.
func (r Report) IsWorthShowing() bool {
	if r.Preview != nil {
		return !r.ChangesNothing()
	}
	return r.Verdict.Worse(Pass) || r.Touched()
}

// CombineGates returns the one decision for a pull request, given that of each target which the pull request touches. There must be at
// least one. Its reason is that of the target which holds the pull request back most, and its summary names that target.
func CombineGates(decisions []GateDecision) GateDecision {
	reports := make([]Report, len(decisions))
	var findings Findings
	for i, decision := range decisions {
		for _, f := range decision.findingsOfTarget() {
			f.Summary = withTarget(f.Summary, decision.Name)
			findings = append(findings, f)
		}
		reports[i] = decision.Report
	}
	at := decidingIndex(reports)
	// An open gate says so if it is open only because of a label or a grace period.
	if exception := slices.IndexFunc(decisions, func(d GateDecision) bool { return d.Reason != CodeGateOpen }); exception >= 0 &&
		!reports[at].Verdict.Blocks() {
		at = exception
	}
	combined := decisions[at]
	combined.Summary, combined.Name, combined.Findings = withTarget(combined.Summary, combined.Name), "", findings
	return combined
}

// withTarget puts a target's name after the headline of a gate's summary, as in "Deploy failed: prod: ...".
func withTarget(summary, name string) string {
	if headline, text, hasHeadline := strings.Cut(summary, ": "); hasHeadline {
		return headline + ": " + name + ": " + text
	}
	return name + ": " + summary
}
