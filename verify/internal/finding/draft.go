// Package finding holds what the checks return: verdicts, codes and drafts of findings. A check creates a Draft with
// Code.New, and fills it in with the With methods.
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
// Redaction depends on where a text is put. Summary, Remedy and Notes must be rollcall's own words, and may quote only
// names. Text from another system goes in Details, and values go in Drifts.
type Draft struct {
	// Check is set by package verify, from its table of checks.
	Check   Check
	Code    Code
	Verdict Verdict
	// CausedBy is the code of the finding that this one follows from, or zero.
	CausedBy Code
	// Cause is the finding that CausedBy refers to. It is set only if package verify found the cause by comparing all
	// findings.
	Cause *Draft
	// Until is set on a pending finding that is only waiting for time to pass. It is when the wait ends.
	Until time.Time

	Subject, Cluster string
	// Unit is what the finding is about, or nil. Ref is the object within the unit, or zero.
	Unit     *evidence.Unit
	Ref      evidence.Ref
	Location *evidence.Block
	URL      string

	Summary        string
	Details, Notes []string
	Table          [][]string
	Exemptions     []Exemption
	Drifts         []drift.Drift
	// DriftsInValues means that Drifts are in the unit's input values, rather than in an object.
	DriftsInValues bool
	// Placeholders holds the fields in which Drifts have a placeholder for a secret, which must not be shown as if it were the value.
	Placeholders []drift.Difference

	// Variables names the Terraform root variables that rollcall needed in order to make this finding.
	Variables []string

	// IntroducedBy is the commit whose change the finding is about, if the check knows it.
	IntroducedBy string

	Remedy string
	// Denied is the permission that rollcall lacks, if that is the cause of the finding. AlsoDenied lists any further
	// ones.
	Denied     *evidence.Permission
	AlsoDenied []evidence.Permission
	// Undo, if set, replaces Remedy. It is called after the ignore rules, with the drifts that are left. If redacted is
	// true, a patch would reveal a secret, and the remedy must not include one.
	Undo func(drifts []drift.Drift, redacted bool) RemedyParts

	// Patch, if set, returns the kubectl patch command for some drifts. It is used to merge the patches of
	// several findings about one object.
	Patch func(drifts []drift.Drift) string
}

// Exemption is a difference that was seen but does not count as drift.
type Exemption struct{ Object, Path, Reason string }

// New drafts a finding with the code's verdict and a summary.
func (c Code) New(format string, args ...any) *Draft {
	return &Draft{Code: c, Verdict: c.Verdict, Summary: fmt.Sprintf(format, args...)}
}

// FromProblem drafts a finding for something that could not be read.
func FromProblem(problem *evidence.Problem) *Draft {
	d := Unreadable.New("%s", problem.Summary).WithDetails(problem.Detail).WithRemedy(problem.Hint)
	d.Denied, d.AlsoDenied = problem.Denied, problem.AlsoDenied
	return d
}

// FromReadStatus drafts a finding for a source of evidence that was skipped or could not be read.
func FromReadStatus(status evidence.ReadStatus) *Draft {
	if status.Problem != nil {
		return FromProblem(status.Problem)
	}
	return NotChecked.New("%s", status.Skipped)
}

// FromUnread drafts a finding for a verdict that depends on a fact which was not read. what names the fact in the plural,
// as in "The autoscalers of Deployment/apps/web".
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

// About sets the unit, and takes the subject and the cluster from it. It also takes the location, unless the draft has
// one.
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

// WithRemedy sets the remedy. Each argument becomes one line.
func (d *Draft) WithRemedy(lines ...string) *Draft {
	d.Remedy = strings.Join(lines, "\n")
	return d
}

// WithDifferences adds differences that are not attributed to any field manager.
func (d *Draft) WithDifferences(differences []drift.Difference) *Draft {
	for _, difference := range differences {
		d.Drifts = append(d.Drifts, drift.Drift{Difference: difference})
	}
	return d
}
