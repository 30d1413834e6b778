package reporters

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/rollcall/rollcall/verify"
)

// Summary holds what package publish needs to post a report: the text of the comment, and the cause for the status.
type Summary struct {
	// Markdown is the report, with detail dropped until it fits.
	Markdown string
	// Digest and Cause are the results of the functions with those names.
	Digest string
	Cause  *verify.Finding
	// Gist counts the commit's major changes in one line, such as "chart 9.7.0 → 10.1.1, adds 6 NetworkPolicies". It is
	// empty if there are none.
	Gist string
	// ApartFromDrift is the summary of verify.Report.ApartFromDrift. It is nil unless every failure is drift.
	ApartFromDrift *Summary
}

// Summarize renders a report for a comment of at most limit bytes.
func Summarize(report verify.Report, links Links, limit int) Summary {
	accounts := changeAccounts(report, false)
	if report.Preview != nil {
		accounts = predictionAccounts(report, report.Preview.Changes, false)
	}
	summary := Summary{Markdown: markdown(report, links, limit), Digest: Digest(report), Cause: Cause(report), Gist: gist(accounts)}
	if report.Drift != nil && report.Verdict == verify.Fail {
		apart := report.ApartFromDrift()
		summary.ApartFromDrift = &Summary{Markdown: markdown(apart, links, limit), Digest: Digest(apart), Cause: Cause(apart), Gist: summary.Gist}
	}
	return summary
}

// Cause returns the root cause that best explains a report's verdict, or nil if nothing needs attention.
func Cause(report verify.Report) *verify.Finding {
	problems := problemsOf(report.Findings)
	if len(problems) == 0 {
		return nil
	}
	if report.Preview != nil {
		previewOrder(*report.Preview, problems)
	}
	deciding := slices.IndexFunc(problems, func(p problem) bool { return p.Verdict == report.Verdict })
	// Drift does not explain a report that has other failures too.
	if deciding >= 0 && problems[deciding].Drift && report.Drift == nil {
		if others := report.Findings.Where(func(f verify.Finding) bool { return f.Verdict == report.Verdict && !f.Drift }); len(others) > 0 {
			return &others[0]
		}
	}
	return &problems[max(deciding, 0)].Finding
}

// Digest returns a hash that changes when a report's findings do, but not with the mere passing of time. Each posted
// comment stores it, so that a later run can tell whether the comment needs an edit.
func Digest(report verify.Report) string {
	hash := crc32.NewIEEE()
	for _, f := range report.Findings.Where(needsAttention) {
		_, _ = fmt.Fprintln(hash, f.Code, f.Subject, f.Object, diffOf(f, 0)) // a hash cannot fail
		if f.Denied != nil {
			_, _ = fmt.Fprintln(hash, *f.Denied)
		}
	}
	return fmt.Sprintf("%08x", hash.Sum32())
}
