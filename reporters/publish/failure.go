package publish

import (
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/verify"
)

// This file builds and parses the text of a failed verification's description, which has one of the forms
//
//	drift: WHAT HAPPENED
//	[since COMMIT[ (#NUMBER)][ or an earlier commit]: ]SUMMARY
//
// Later releases must keep reading them. The headline is "Failed at CHECK" in every case, so a release that does not know
// these forms still sees a failure.

const driftPrefix = "drift: "

var (
	originPrefix       = regexp.MustCompile(`^since ([0-9a-f]{7}(?: \(#\d+\))?(?: or an earlier commit)?): `)
	verifiedWithSuffix = regexp.MustCompile(` \(verified with \w+\)$`)
)

// describeCause returns the text after the headline of a verification that blocks.
func describeCause(report verify.Report, cause *verify.Finding) string {
	switch {
	case report.Drift != nil:
		return driftPrefix + report.Drift.Summary
	case report.Origin != nil:
		return "since " + report.Origin.String() + ": " + cause.Summary
	}
	return cause.Summary
}

// failureText returns the text of a failure without its endings, and whether it was copied from a later commit. It is empty
// for any other status.
func (s Status) failureText() (text string, isCopied bool) {
	if s.Verdict != verify.Fail {
		return "", false
	}
	text = evidenceSuffix.ReplaceAllString(s.text, "")
	return verifiedWithSuffix.ReplaceAllString(text, ""), verifiedWithSuffix.MatchString(text)
}

// Drift says what has drifted, if the status is a failure that consists only of drift. Otherwise it is empty.
func (s Status) Drift() string {
	text, _ := s.failureText()
	if drift, isDrift := strings.CutPrefix(text, driftPrefix); isDrift {
		return drift
	}
	return ""
}

// Origin names the earlier commit that a failure began with, as in "af590ab (#12)". It is empty if the status names none.
func (s Status) Origin() string {
	text, _ := s.failureText()
	if match := originPrefix.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// failureSummary returns the summary of the finding that the commit's own verification failed on. It is empty for a failure
// that was copied from a later commit.
func (s Status) failureSummary() string {
	text, isCopied := s.failureText()
	if isCopied {
		return ""
	}
	return originPrefix.ReplaceAllString(text, "")
}
