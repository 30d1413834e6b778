// Package expect runs table tests of the checks. Each row starts from the evidence of a healthy deployment, changes it,
// and lists the findings that must result. Rows go through verify.Judge, so they see what a user would. Start with Check
// and Alarms.
package expect

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
)

// Row is one case.
type Row struct {
	Name string
	// Given changes evidencetest.Healthy. It may be nil.
	Given  func(w *evidencetest.World)
	Policy verify.Policy
	// Want is every finding under test, in order.
	Want Findings
}

// Findings is what a report must hold.
type Findings []Finding

// Check runs rows, and compares the findings of one check.
func Check(t *testing.T, check verify.Check, rows []Row) {
	t.Helper()
	run(t, rows, func(f verify.Finding) bool { return f.Check == check })
}

// Alarms runs rows, and compares the findings of every check, except those that simply pass or
// were skipped.
func Alarms(t *testing.T, rows []Row) {
	t.Helper()
	run(t, rows, func(f verify.Finding) bool { return f.Verdict.Worse(verify.Pass) || f.Code == "ignored" })
}

func run(t *testing.T, rows []Row, underTest func(verify.Finding) bool) {
	t.Helper()
	for _, row := range rows {
		t.Run(row.Name, func(t *testing.T) {
			t.Parallel()
			w := evidencetest.Healthy()
			if row.Given != nil {
				row.Given(w)
			}
			Match(t, verify.Judge(w.Evidence, row.Policy).Findings.Where(underTest), row.Want)
		})
	}
}

// Match fails the test unless got is the wanted findings, in order.
func Match(t *testing.T, got verify.Findings, want Findings) {
	t.Helper()
	var gotHeads, wantHeads []head
	for _, f := range got {
		gotHeads = append(gotHeads, head{Code: f.Code, Verdict: f.Verdict, CausedBy: f.CausedBy})
	}
	for _, f := range want {
		wantHeads = append(wantHeads, f.head)
	}
	if !slices.Equal(gotHeads, wantHeads) {
		t.Fatalf("got %v, want %v\n%s", gotHeads, wantHeads, toJSON(got))
	}
	for i, f := range want {
		for _, c := range f.conditions {
			if !c.holds(got[i]) {
				t.Errorf("want %s, in\n%s", c.description, toJSON(got[i]))
			}
		}
	}
}

func toJSON(value any) string {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		panic(err)
	}
	return string(data)
}
