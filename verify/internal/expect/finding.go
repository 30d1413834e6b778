package expect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/verify"
)

// Finding describes one expected finding. Its code, verdict and cause are always compared.
type Finding struct {
	head       head
	conditions []condition
}

// head holds the fields of a finding that every test compares.
type head struct {
	Code     string
	Verdict  verify.Verdict
	CausedBy string
}

type condition struct {
	description string
	holds       func(verify.Finding) bool
}

// Pass expects a passing finding.
func Pass(code string) Finding { return Finding{head: head{Code: code, Verdict: verify.Pass}} }

// Skipped expects a skipped finding.
func Skipped(code string) Finding { return Finding{head: head{Code: code, Verdict: verify.Skipped}} }

// Warn expects a warning.
func Warn(code string) Finding { return Finding{head: head{Code: code, Verdict: verify.Warn}} }

// Pending expects a pending finding.
func Pending(code string) Finding { return Finding{head: head{Code: code, Verdict: verify.Pending}} }

// Fail expects a failure.
func Fail(code string) Finding { return Finding{head: head{Code: code, Verdict: verify.Fail}} }

// Unknown expects an unknown finding.
func Unknown(code string) Finding { return Finding{head: head{Code: code, Verdict: verify.Unknown}} }

func (f Finding) where(description string, holds func(verify.Finding) bool) Finding {
	f.conditions = append(slices.Clip(f.conditions), condition{description: description, holds: holds})
	return f
}

// CausedBy expects the finding to follow from another.
func (f Finding) CausedBy(code string) Finding {
	f.head.CausedBy = code
	return f
}

// On expects a subject.
func (f Finding) On(subject string) Finding {
	return f.where("subject "+subject, func(got verify.Finding) bool { return got.Subject == subject })
}

// Object expects an object, as KIND/NAMESPACE/NAME.
func (f Finding) Object(object string) Finding {
	return f.where("object "+object, func(got verify.Finding) bool { return got.Object == object })
}

// Located expects a location.
func (f Finding) Located(file string, line int) Finding {
	want := verify.Location{File: file, Line: line}
	return f.where(fmt.Sprint("location ", want), func(got verify.Finding) bool {
		return got.Location != nil && *got.Location == want
	})
}

// At expects changes at exactly these paths.
func (f Finding) At(paths ...string) Finding {
	return f.where(fmt.Sprint("changes at ", paths), func(got verify.Finding) bool {
		return slices.EqualFunc(got.Changes, paths, func(c verify.Change, path string) bool { return c.Path == path })
	})
}

// By expects every change to be attributed to a field manager.
func (f Finding) By(manager string) Finding {
	return f.everyChange("changes by "+manager, func(c verify.Change) bool { return c.Manager == manager })
}

// Redacted expects every change to come without its values.
func (f Finding) Redacted() Finding {
	return f.everyChange("redacted changes", func(c verify.Change) bool {
		return c.Redacted && c.Want == nil && c.Got == nil
	})
}

// Shows expects every change to have these values.
func (f Finding) Shows(want, got string) Finding {
	return f.everyChange("a change from "+want+" to "+got, func(c verify.Change) bool {
		return fmt.Sprint(c.Want) == want && fmt.Sprint(c.Got) == got
	})
}

func (f Finding) everyChange(description string, holds func(verify.Change) bool) Finding {
	return f.where(description, func(got verify.Finding) bool {
		return len(got.Changes) > 0 && !slices.ContainsFunc(got.Changes, func(c verify.Change) bool { return !holds(c) })
	})
}

// Command expects a line of the remedy to be this command.
func (f Finding) Command(command string) Finding {
	return f.where("the command "+command, func(got verify.Finding) bool {
		return slices.Contains(strings.Split(got.Remedy, "\n"), "  "+command)
	})
}

// Says expects each text in the summary, details, remedy, notes, exemptions, table or URL.
func (f Finding) Says(texts ...string) Finding {
	for _, text := range texts {
		f = f.where("the text "+text, func(got verify.Finding) bool {
			all := fmt.Sprintln(got.Summary, got.Details, got.Remedy, got.Notes, got.Exemptions, got.Table, got.URL)
			return strings.Contains(all, text)
		})
	}
	return f
}

// Omits expects each text to be nowhere in the finding.
func (f Finding) Omits(texts ...string) Finding {
	for _, text := range texts {
		f = f.where("no "+text, func(got verify.Finding) bool { return !strings.Contains(fmt.Sprint(got), text) })
	}
	return f
}
