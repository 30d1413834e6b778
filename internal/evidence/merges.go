package evidence

import (
	"regexp"
	"strings"
)

// Merges lists the commits that changed a watched file, and may therefore have caused a failure.
type Merges struct {
	// Known is false if the commits could not be listed.
	Known bool
	// SinceBaseline is newest first. It starts with the commit under test, if that changed a watched file.
	SinceBaseline []Merge
	// Baseline is set if the baseline changed a watched file, and has failed a verification since it was proven.
	Baseline *Merge
	// PullRequests maps the earlier commits that were looked up to the numbers of their pull requests.
	PullRequests map[string]int
}

// Merge is a commit of the branch that changed a watched file.
type Merge struct {
	Commit string
	// Failure is the newest failed verification of the commit, or of a following commit with the same watched files. It is
	// nil if there is none. The verifications of the commit under test are left out.
	Failure *FailedVerification
}

// commitsAndCounts matches what may differ between two summaries of one failure: short SHAs, counts and ages.
var commitsAndCounts = regexp.MustCompile(`\b[0-9a-f]{7}\b|\b\d+[smhd]?(?:\d+[smh])*\b`)

// Matches reports whether a failure of a check, with the given summary, is the one that the verification posted. f may be
// nil.
func (f *FailedVerification) Matches(check, summary string) bool {
	if f == nil || f.Check != check || f.Summary == "" {
		return false
	}
	posted, isCut := strings.CutSuffix(f.Summary, "…")
	if isCut {
		posted = posted[:strings.LastIndex(posted, " ")+1] // the last word may be incomplete
	}
	posted, summary = commitsAndCounts.ReplaceAllString(posted, ""), commitsAndCounts.ReplaceAllString(summary, "")
	return posted == summary || isCut && strings.HasPrefix(summary, posted)
}
