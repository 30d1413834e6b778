// Package finding holds what the checks return: verdicts, codes and drafts of findings.
package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Draft is a finding that may still hold secrets. Package verify redacts it for the report.
//
// Summary, Remedy and Notes are our own words and quote nothing but names. Text from outside goes
// in Details, and values go in Drifts.
type Draft struct {
	// Check is filled in from the table of checks.
	Check    Check
	Code     Code
	Verdict  Verdict
	CausedBy Code
	// Cause is the finding that CausedBy means, where that was found by comparing all findings.
	Cause *Draft
	// Until is set on a pending finding that only waits for time to pass, and says when it will have.
	Until time.Time

	Subject, Cluster string
	// Unit is what the finding is about, or nil, and Ref the object within it, or zero.
	Unit     *evidence.Unit
	Ref      evidence.Ref
	Location *evidence.Block
	URL      string

	Summary        string
	Details, Notes []string
	Table          [][]string
	Exemptions     []Exemption
	Drifts         []drift.Drift
	// OfValues means that Drifts are in the unit's input values, not in an object.
	OfValues bool

	// Variables are the root variables without which it would not have been found.
	Variables []string

	Remedy string
	// Denied is the right that we lack, for a finding that more rights would cure.
	Denied     *evidence.Right
	AlsoDenied []evidence.Right
	// Undo, if set, writes the remedy for the drifts that no rule ignored. Redacted means that a
	// patch would have to show a secret.
	Undo func(drifts []drift.Drift, redacted bool) string
	// Patch, if set, writes the command that Undo gives when it patches the object.
	Patch func(drifts []drift.Drift) string
}

// Exemption is a difference that was seen and not counted.
type Exemption struct{ Object, Path, Reason string }

// New drafts a finding with the code's verdict and a summary.
func (c Code) New(format string, args ...any) *Draft {
	return &Draft{Code: c, Verdict: c.Verdict, Summary: fmt.Sprintf(format, args...)}
}

// FromProblem reports something that could not be read.
func FromProblem(problem *evidence.Problem) *Draft {
	d := Unreadable.New("%s", problem.Summary).WithDetails(problem.Detail).WithRemedy(problem.Hint)
	d.Denied, d.AlsoDenied = problem.Denied, problem.AlsoDenied
	return d
}

// FromLink reports a link that was skipped or could not be read.
func FromLink(link evidence.ReadStatus) *Draft {
	if link.Problem != nil {
		return FromProblem(link.Problem)
	}
	return NotChecked.New("%s", link.Skipped)
}

// FromUnread reports that a verdict depends on a fact that was not read. What names the fact.
func FromUnread[T any](fact evidence.Fetched[T], what string) *Draft {
	if fact.Problem != nil {
		return FromProblem(fact.Problem)
	}
	return Unreadable.New("%s were not read", what).WithRemedy("Run rollcall again.")
}

// List returns the drafts that are not nil.
func List(drafts ...*Draft) []*Draft {
	return slices.DeleteFunc(drafts, func(d *Draft) bool { return d == nil })
}

// AnyBlocks reports whether any draft stops a pipeline.
func AnyBlocks(drafts []*Draft) bool {
	return slices.ContainsFunc(drafts, func(d *Draft) bool { return d.Verdict.Blocks() })
}

// Is reports whether the draft has one of the codes.
func (d *Draft) Is(codes ...Code) bool { return slices.Contains(codes, d.Code) }

// Object is Ref as reports print it, or empty.
func (d *Draft) Object() string {
	if d.Ref == (evidence.Ref{}) {
		return ""
	}
	return d.Ref.String()
}

// On sets the subject.
func (d *Draft) On(subject string) *Draft {
	d.Subject = subject
	return d
}

// In sets the cluster, which may be nil.
func (d *Draft) In(cluster *evidence.Cluster) *Draft {
	if cluster != nil {
		d.Cluster = cluster.Name
	}
	return d
}

// About takes the subject, the cluster and, unless it is set, the location from a unit.
func (d *Draft) About(unit *evidence.Unit) *Draft {
	d.Unit, d.Location = unit, cmp.Or(d.Location, unit.Block)
	return d.On(unit.ID).In(unit.Cluster)
}

// WithObject sets the object.
func (d *Draft) WithObject(ref evidence.Ref) *Draft {
	d.Ref = ref
	return d
}

// WithURL sets the link.
func (d *Draft) WithURL(url string) *Draft {
	d.URL = url
	return d
}

// WithDetails adds the texts that are not empty.
func (d *Draft) WithDetails(texts ...string) *Draft {
	for _, text := range texts {
		if text != "" {
			d.Details = append(d.Details, text)
		}
	}
	return d
}

// WithNotes adds notes.
func (d *Draft) WithNotes(notes ...string) *Draft {
	d.Notes = append(d.Notes, notes...)
	return d
}

// WithRemedy sets the remedy, one line to an argument.
func (d *Draft) WithRemedy(lines ...string) *Draft {
	d.Remedy = strings.Join(lines, "\n")
	return d
}

// WithDifferences adds differences for which no field manager is to blame.
func (d *Draft) WithDifferences(differences []drift.Difference) *Draft {
	for _, difference := range differences {
		d.Drifts = append(d.Drifts, drift.Drift{Difference: difference})
	}
	return d
}
