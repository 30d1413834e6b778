package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/reporters/notify"
	"github.com/rollcall/rollcall/verify"
)

func TestOnlyVerdictsThatLastAreNotified(t *testing.T) {
	// Each letter is a verification, 20 s after the one before. A bar is a merge. G is another failure, and g is that
	// failure in a report of which a part could not be read.
	verdicts := map[rune]verify.Verdict{
		'.': verify.Pass, 'w': verify.Warn, 'F': verify.Fail, 'G': verify.Fail, 'g': verify.Fail, '?': verify.Unknown, 'p': verify.Pending,
	}
	failed := verify.Finding{Check: verify.CheckLive, Verdict: verify.Fail, Subject: "a/b"}
	findings := map[rune]verify.Findings{'G': {failed}, 'g': {failed, {Check: verify.CheckNodes, Verdict: verify.Unknown}}}
	repeat := strings.Repeat
	for history, want := range map[string]string{
		"..ww..":                          ".",
		".F|FF|F.":                        ".F.",
		".???..???.":                      ".",
		".??|??.":                         ".?.",
		"FGF":                             "FFF",
		"FgggF":                           "F",
		"FggggF":                          "FFF",
		".g":                              ".F",
		"." + repeat("?", 20) + "ppp.":    ".?.",
		"F???F|ppppF":                     "F",
		"." + repeat("p", 15) + ".":       ".",
		"." + repeat("p", 16) + ".":       ".p.",
		"." + repeat("|ppppppp", 5) + ".": ".",
		"." + repeat("F.", 100):           ".F.F.F",
		"." + repeat("F|.|", 100):         ".F.F.F",
		"." + repeat("F.", 9) + "......":  ".F.F.F.",
	} {
		var n notifications
		now, commit := time.Now(), "a"
		for _, letter := range history {
			if letter == '|' {
				commit += "a"
				continue
			}
			now = now.Add(20 * time.Second)
			found, due := n.due(now, verify.Report{Verdict: verdicts[letter], Commit: commit, Findings: findings[letter]}, 5*time.Minute)
			if !due.After(now) {
				n.add(found, func() notify.Event { return notify.Event{Verdict: found.verdict} })
			}
		}
		got := ""
		for _, event := range n.waiting {
			got += map[verify.Verdict]string{verify.Pass: ".", verify.Fail: "F", verify.Unknown: "?", verify.Pending: "p"}[event.Verdict]
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", history, got, want)
		}
	}
}

func TestAFullQueueKeepsTheFirstAlarmAndTheNewestChange(t *testing.T) {
	var n notifications
	for i := range 3 * maxWaitingEvents {
		n.add(outcome{digest: fmt.Sprint(i)}, func() notify.Event { return notify.Event{ID: fmt.Sprint(i)} })
	}
	if oldest, count := n.peek(); oldest.ID != "0" || count != maxWaitingEvents || n.waiting[count-1].ID != "299" {
		t.Errorf("%d are waiting, from %s to %s", count, oldest.ID, n.waiting[count-1].ID)
	}
}

func TestWhereATargetsReceiverComesFrom(t *testing.T) {
	vars := env.Vars{NotifyURLVariable: "https://all.test/canary\n", NotifyURLVariable + "_SHOP": "https://shop.test/canary", "OTHER": "https://a.test"}
	for key, want := range map[string]string{
		"": "https://all.test/canary", "none": "", "https://own.test/canary": "https://own.test/canary",
		"$ROLLCALL_NOTIFY_URL_SHOP": "https://shop.test/canary", "$ROLLCALL_NOTIFY_URL_NO": "neither a variable nor a file",
		"$OTHER": "starts with ROLLCALL_NOTIFY_URL", "http://own.test/canary": "notifyUrl cannot be used: it must use https",
	} {
		got, err := Target{NotifyURL: key}.notifyURL(vars)
		if err == nil && got != want || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary")) {
			t.Errorf("%q: got %q and %v", key, got, err)
		}
	}
}

func TestTheSeriesOfProblemsAreBounded(t *testing.T) {
	report := verify.Report{Verdict: verify.Fail, Findings: verify.Findings{
		{Check: verify.CheckRun, Verdict: verify.Fail, Subject: "a commit", Code: "run-errored"},
		{Check: verify.CheckRollout, Verdict: verify.Fail, Subject: "a/b", Code: "follows", CausedBy: "run-errored"},
		{Check: verify.CheckLive, Verdict: verify.Warn, Subject: "a/b", Code: "only-warns"},
	}}
	for i := range 500 {
		report.Findings = append(report.Findings, verify.Finding{Check: verify.CheckLive, Verdict: verify.Fail, Subject: fmt.Sprint("a/", i/2), Code: "edit"})
	}
	counts := countProblems(report)
	if len(counts) != 11 || counts[problemLabels{code: "run-errored"}] != 1 || counts[problemLabels{"a/0", "edit"}] != 2 ||
		counts[problemLabels{code: "other"}] != 482 {
		t.Errorf("got %v", counts)
	}
}
