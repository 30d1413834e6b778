package verify

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// evidencePart is a part of the evidence that can be read again without reading the rest.
type evidencePart int

const (
	repository evidencePart = iota
	runs
	units
	infrastructure
)

// Unread returns the unknown findings that another read may resolve. It leaves out the findings about a missing proof,
// because reading again does not produce one.
func (r Report) Unread() Findings {
	lacksProof := []string{finding.ChangeNotProven.Name, finding.CommitClaimed.Name, finding.FailureStands.Name}
	return r.Findings.Where(func(f Finding) bool { return f.Verdict == Unknown && !slices.Contains(lacksProof, f.Code) })
}

// Awaited says what a report is waiting for. It is zero if nothing is pending, or if something has already failed.
type Awaited struct {
	// Watched holds the units for which a Kubernetes watch can show that the wait is over. Kinds lists the kinds to watch.
	Watched evidence.Scope
	Kinds   []string
	// Polled holds what cannot be watched: Terraform runs, node groups, Rancher, and the status of an add-on in AWS.
	Polled evidence.Scope
	// State means that some pending finding is not about a particular object, so a new Terraform state may resolve it.
	State bool
	// OnlyRollouts means that every pending finding comes from the rollout check.
	OnlyRollouts bool
}

// Awaited returns what the findings in Waiting are waiting for.
func (r Report) Awaited() Awaited {
	if len(r.waiting) == 0 {
		return Awaited{}
	}
	return r.awaited
}

func awaitedBy(drafts []*finding.Draft) Awaited {
	awaited := Awaited{OnlyRollouts: true}
	for _, d := range drafts {
		if d.Verdict != Pending {
			continue
		}
		scope, hasObject := scopeOf(d.Check, d.Subject), d.Ref.Kind != ""
		isAddonInAWS := d.Unit != nil && d.Unit.Addon != nil && !hasObject
		if scope.HasUnits() && !isAddonInAWS {
			awaited.Watched = awaited.Watched.With(scope)
		} else {
			awaited.Polled = awaited.Polled.With(scope)
		}
		if hasObject {
			awaited.Kinds = append(awaited.Kinds, d.Ref.Kind)
		} else if d.Check == CheckRelease {
			awaited.Kinds = append(awaited.Kinds, "Secret", "ConfigMap") // Helm stores its revisions in these.
		}
		awaited.State = awaited.State || !hasObject
		awaited.OnlyRollouts = awaited.OnlyRollouts && d.Check == CheckRollout
	}
	return awaited
}

// Recheck returns the parts of the evidence to read again in order to resolve a report's pending and unknown findings.
func Recheck(report Report) evidence.Scope {
	return slices.Concat(report.Waiting(), report.Unread()).scope()
}

// Basis returns the parts of the evidence that the verdict depends on. A verdict that does not block depends on all of it.
func (r Report) Basis() evidence.Scope {
	if !r.Verdict.Blocks() {
		return evidence.Everything()
	}
	return r.Findings.Where(func(f Finding) bool { return f.Verdict.Blocks() }).scope()
}

// InfrastructureUnsettled reports whether a finding about node groups or Rancher is pending or has failed.
func (r Report) InfrastructureUnsettled() bool {
	return r.Findings.Where(func(f Finding) bool { return f.Verdict == Pending || f.Verdict == Fail }).scope().Infrastructure
}

// scope returns the parts of the evidence that the findings were made from.
func (f Findings) scope() evidence.Scope {
	scopes := make([]evidence.Scope, len(f))
	for i, each := range f {
		scopes[i] = scopeOf(each.Check, each.Subject)
	}
	return evidence.Scope{}.With(scopes...)
}

// scopeOf returns the part of the evidence that a check reads in order to judge a subject.
func scopeOf(check Check, subject string) evidence.Scope {
	at := position(check)
	if at < 0 {
		return evidence.Scope{}
	}
	switch chain[at].reads {
	case runs:
		return evidence.Scope{Runs: true}
	case infrastructure:
		return evidence.Scope{Infrastructure: true}
	case units:
		if subject == "" {
			return evidence.Scope{AllUnits: true}
		}
		return evidence.Scope{Units: []string{subject}}
	default:
		// rollcall never waits for a change in git. Evidence that could not be read is always read again, whatever the
		// scope.
		return evidence.Scope{}
	}
}

// SettlesAt returns when the wait will be over if nothing changes. It is zero unless every pending finding is only waiting
// for time to pass, such as the settle time of new pods.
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
