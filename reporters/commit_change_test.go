package reporters

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/verify"
)

// forPeople returns the text report, and the part of the Markdown one that is not folded.
func forPeople(t *testing.T, report verify.Report) []string {
	var text strings.Builder
	if err := Text(&text, report, Style{}); err != nil {
		t.Fatal(err)
	}
	unfolded, _, _ := strings.Cut(write(t, "report.md", report), "<details>")
	return []string{text.String(), unfolded}
}

func passing(run ...verify.Finding) verify.Report {
	findings := verify.Findings{{Check: "branch", Code: "on-branch", Verdict: verify.Pass, Summary: "is the tip"}}
	for _, f := range run {
		f.Check = "run"
		findings = append(findings, f)
	}
	return verify.Report{Verdict: findings.Verdict(), Findings: findings}
}

func TestWhatLimitsTheHeadlineStandsBesideIt(t *testing.T) {
	const movedOn = "The branch main has moved on by 2 commits"
	inState := verify.Finding{Code: "commit-in-state", Verdict: verify.Pass, Notes: []string{movedOn}}
	for _, row := range []struct {
		report  verify.Report
		says    string
		reached bool
	}{
		{report: passing(inState), says: movedOn, reached: true},
		{
			report: passing(verify.Finding{Code: "not-checked", Verdict: verify.Skipped, Summary: "there is no state"}),
			says:   "Not proven: Nothing ties what is deployed to a commit: there is no state.",
		},
		{
			report: passing(inState, verify.Finding{Code: "change-reverted", Verdict: verify.Warn, Summary: "It was reverted"}),
			says:   "Not proven: It was reverted.",
		},
		{report: passing(inState, verify.Finding{Code: "ignored", Verdict: verify.Pass}), says: "Not proven: A rule ignores"},
	} {
		texts := forPeople(t, row.report)
		for _, text := range texts {
			if head, _, _ := strings.Cut(text, "is the tip"); !strings.Contains(head, row.says) {
				t.Errorf("%q is not above the chain:\n%s", row.says, text)
			}
		}
		if strings.Contains(texts[1], "reached the cluster") != row.reached {
			t.Errorf("the headline is wrong:\n%s", texts[1])
		}
	}
}

func TestTheChangeComesFirstAndMinorChangesAreCapped(t *testing.T) {
	long := strings.Repeat("same ", 40)
	release := verify.ChangedRelease{Subject: "apps/web", Kind: "changed", Status: "not-live", Omitted: 7, Parts: []verify.ChangedPart{
		{Object: "Deployment/apps/web", Path: "spec.replicas", Kind: "changed", Before: 2, After: 0, Status: "not-live"},
		{Object: "Secret/apps/web", Path: "data.KEY", Kind: "changed", Redacted: true, Status: "live"},
		{Object: "ConfigMap/apps/web", Path: "data.file", Kind: "changed", Before: long + "old", After: long + "new", Status: "live"},
	}}
	for i := range 97 {
		part := verify.ChangedPart{Object: fmt.Sprint("Widget", i, "/apps/w"), Path: "spec.size", Kind: "added", After: i, Status: "live"}
		release.Parts = append(release.Parts, part)
	}
	report := passing(verify.Finding{Code: "applied", Verdict: verify.Pass})
	report.Change = &verify.CommitChange{Summary: "ccccccc changes 50 releases"}
	for range 50 {
		report.Change.Releases = append(report.Change.Releases, release)
	}
	for _, text := range forPeople(t, report) {
		head, _, _ := strings.Cut(text, "is the tip")
		if !strings.Contains(text+write(t, "report.md", report), "and 45 more") {
			t.Errorf("the other releases are not counted:\n%s", text)
		}
		for _, want := range []string{
			"changes 50 releases.", "apps/web: not live", "spec.replicas: 2 → 0", "(live) Secret/apps/web",
			"the value is not shown", `same old" → `, "and 101 more",
		} {
			if !strings.Contains(head, want) {
				t.Errorf("%q is not above the chain:\n%s", want, text)
			}
		}
		if lines := strings.Count(head, "\n"); lines > 55 {
			t.Errorf("%d lines come before the chain", lines)
		}
	}
}
