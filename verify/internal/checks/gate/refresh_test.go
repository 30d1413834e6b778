package gate_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestGatesThatARunLeftWrong(t *testing.T) {
	var many []int
	for number := range 300 {
		many = append(many, 1000+number)
	}
	limit := &evidence.Problem{Summary: "The rate limit is used up"}
	for _, row := range []struct {
		name          string
		refresh       evidence.GateRefresh
		before, after verify.Verdict
		want          expect.Findings
	}{
		{"none", evidence.GateRefresh{}, verify.Pass, verify.Pass, nil},
		{
			"open", evidence.GateRefresh{LeftOpen: many, Problem: limit}, verify.Pass, verify.Unknown,
			expect.Findings{expect.Unknown("gate-not-closed").Says("300 pull requests", "#1299", limit.Summary)},
		},
		{
			"perhaps open", evidence.GateRefresh{Unconfirmed: true}, verify.Fail, verify.Fail,
			expect.Findings{expect.Unknown("gate-not-closed").Says("may still be open")},
		},
		{
			"outdated", evidence.GateRefresh{Outdated: []int{7}}, verify.Pass, verify.Warn,
			expect.Findings{expect.Warn("gate-not-refreshed").On("#7")},
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			report := verify.Report{Verdict: row.before}.WithGateRefresh(row.refresh)
			expect.Match(t, report.Findings, row.want)
			if report.Verdict != row.after {
				t.Errorf("the verdict is %s, want %s", report.Verdict, row.after)
			}
		})
	}
}
