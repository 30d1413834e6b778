package reporters

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/rollcall/rollcall/verify"
)

// Summary is what a pull request is shown of a report.
type Summary struct {
	// Markdown is the report, with detail dropped until it fits.
	Markdown string
	// Digest changes when the findings do, and not as time passes. Posted comments store it.
	Digest string
	// Cause is the root cause that best explains the verdict. It is nil when nothing needs attention.
	Cause *verify.Finding
}

// Summarize renders a report for a comment of at most limit bytes.
func Summarize(report verify.Report, links Links, limit int) Summary {
	summary := Summary{Markdown: markdown(report, links, limit), Digest: digest(report.Findings)}
	if problems := problemsOf(report.Findings); len(problems) > 0 {
		deciding := slices.IndexFunc(problems, func(p problem) bool { return p.Verdict == report.Verdict })
		summary.Cause = &problems[max(deciding, 0)].Finding
	}
	return summary
}

func digest(findings verify.Findings) string {
	hash := crc32.NewIEEE()
	for _, f := range findings.Where(needsAttention) {
		_, _ = fmt.Fprintln(hash, f.Code, f.Subject, f.Object, diffOf(f, 0)) // a hash cannot fail
		if f.Denied != nil {
			_, _ = fmt.Fprintln(hash, *f.Denied)
		}
	}
	return fmt.Sprintf("%08x", hash.Sum32())
}
