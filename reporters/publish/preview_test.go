package publish

import (
	"testing"

	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

func TestTheDescriptionOfAPreview(t *testing.T) {
	var (
		failure      = verify.Finding{Check: verify.CheckLive, Code: "field-immutable", Verdict: verify.Fail, Summary: "It is immutable"}
		warning      = verify.Finding{Check: verify.CheckManifest, Code: "crd-outdated", Verdict: verify.Warn, Summary: "A CRD stays"}
		notPreviewed = verify.Finding{Check: verify.CheckRelease, Code: "not-previewed", Verdict: verify.Unknown, Subject: "apps/db"}
		unread       = verify.Finding{Check: verify.CheckRelease, Code: "unreadable", Subject: "apps/db", Summary: "The chart is gone"}
		passes       = verify.Finding{Check: verify.CheckLive, Code: "will-change", Verdict: verify.Pass}
	)
	const gist = "chart 1.0.0 → 2.0.0, adds 1 NetworkPolicy"
	for want, findings := range map[string]verify.Findings{
		"Previewed: " + gist:                                      {passes},
		"Warning: A CRD stays · " + gist:                          {warning},
		"Not previewed: the change to apps/db":                    {warning, notPreviewed},
		"Not previewed: the change to apps/db. The chart is gone": {unread},
		"Will fail: It is immutable":                              {notPreviewed, failure},
	} {
		report := verify.Report{Verdict: findings.Verdict(), Findings: findings, Preview: &verify.Preview{Changes: []verify.Prediction{{
			Chart:   &verify.ChartChange{From: "1.0.0", To: "2.0.0"},
			Objects: []verify.PredictedObject{{Object: "NetworkPolicy/apps/web", Kind: "added", Impact: verify.ImpactNetwork}},
		}}}}
		for _, f := range findings.Where(func(f verify.Finding) bool { return f.Subject != "" }) {
			report.Preview.NotPreviewed = append(report.Preview.NotPreviewed, f.Subject)
		}
		if got := describePreview(report, reporters.Summarize(report, reporters.Links{}, MaxComment)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheAccountOfAChangeMakesNoNewStatus(t *testing.T) {
	findings := verify.Findings{{Check: verify.CheckRun, Code: "applied", Verdict: verify.Pass}}
	plain := Verification{Report: verify.Report{Verdict: verify.Pass, Findings: findings}}
	withChange := plain
	withChange.Summary.Gist = "adds 1 NetworkPolicy"
	posted := parseStatus(new(Poster{}.newVerifyStatus(withChange, "")))
	if posted.Description != "Verified: the change reached the cluster · adds 1 NetworkPolicy" || !posted.Proves() {
		t.Errorf("%q proves its commit: %t", posted.Description, posted.Proves())
	}
	if !posted.matches(Poster{}.newVerifyStatus(plain, "")) {
		t.Error("a run with another baseline would post again")
	}
}
