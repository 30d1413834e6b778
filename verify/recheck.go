package verify

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// part is a part of the evidence that can be read again by itself.
type part int

const (
	repository part = iota
	runs
	units
	infrastructure
)

// Unread returns the unknown findings that reading again may settle. No read makes up for a missing proof.
func (r Report) Unread() Findings {
	lacksProof := []string{finding.ChangeNotProven.Name, finding.CommitClaimed.Name, finding.FailureStands.Name}
	return r.Findings.Where(func(f Finding) bool { return f.Verdict == Unknown && !slices.Contains(lacksProof, f.Code) })
}

// Recheck returns the parts of the evidence that are behind a report's waiting and unknown findings.
func Recheck(report Report) evidence.Scope {
	var scope evidence.Scope
	for _, f := range slices.Concat(report.Waiting(), report.Unread()) {
		at := position(f.Check)
		if at < 0 {
			continue
		}
		switch chain[at].reads {
		case repository:
			// Nothing in git is waited for, and what could not be read is read again whatever the scope.
		case runs:
			scope.Runs = true
		case infrastructure:
			scope.Infrastructure = true
		case units:
			if f.Subject == "" {
				scope.AllUnits = true
			} else if !slices.Contains(scope.Units, f.Subject) {
				scope.Units = append(scope.Units, f.Subject)
			}
		}
	}
	return scope
}

// SettlesAt returns when the wait will be over if nothing changes. It is zero unless all that is
// pending is the passing of the settle time.
func (r Report) SettlesAt() time.Time { return r.settlesAt }

func settlesAt(drafts []*finding.Draft) time.Time {
	var last time.Time
	for _, d := range drafts {
		switch {
		case d.Verdict != Pending:
		case d.Until.IsZero():
			return time.Time{}
		case d.Until.After(last):
			last = d.Until
		}
	}
	return last
}
