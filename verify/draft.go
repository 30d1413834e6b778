package verify

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// draft is a finding that may still hold secrets. Only publish turns one into a Finding.
//
// Summary, Remedy and Notes are our own words and quote nothing but names. Text from outside goes
// in Details, and values go in drifts.
type draft struct {
	Finding
	release *evidence.Release
	ref     evidence.Ref
	drifts  []drift.Drift
	// ofValues means that drifts are in Helm's values, not in an object.
	ofValues bool
	// undo writes the remedy for the drifts that no rule ignored.
	undo func(drifts []drift.Drift, redacted bool) string
}

func (c code) say(format string, args ...any) *draft {
	return &draft{Finding: Finding{Code: c.name, Verdict: c.verdict, Summary: fmt.Sprintf(format, args...)}}
}

func unreadable(problem *evidence.Problem) *draft {
	return codeUnreadable.say("%s", problem.Summary).detail(problem.Detail).mend(problem.Remedy)
}

// unread answers for a link that was skipped or could not be read.
func unread(link evidence.Link) []*draft {
	if link.Problem != nil {
		return []*draft{unreadable(link.Problem)}
	}
	return []*draft{codeSkipped.say("%s", link.Skipped)}
}

func (d *draft) blocks() bool { return d.Verdict.Blocks() }

func (d *draft) on(subject string) *draft {
	d.Subject = subject
	return d
}

func (d *draft) in(cluster *evidence.Cluster) *draft {
	if cluster != nil {
		d.Cluster = cluster.Name
	}
	return d
}

func (d *draft) about(release *evidence.Release) *draft {
	d.release = release
	if block := release.Block; block != nil && d.Location == nil {
		d.Location = &Location{File: block.File, Line: block.Line}
	}
	return d.on(release.ID()).in(release.Cluster)
}

func (d *draft) object(ref evidence.Ref) *draft {
	d.ref, d.Object = ref, ref.String()
	return d
}

func (d *draft) detail(texts ...string) *draft {
	for _, text := range texts {
		if text != "" {
			d.Details = append(d.Details, text)
		}
	}
	return d
}

func (d *draft) note(notes ...string) *draft {
	d.Notes = append(d.Notes, notes...)
	return d
}

// mend sets the remedy, one line to an argument.
func (d *draft) mend(lines ...string) *draft {
	d.Remedy = strings.Join(lines, "\n")
	return d
}

func (d *draft) differences(differences []drift.Difference) *draft {
	for _, difference := range differences {
		d.drifts = append(d.drifts, drift.Drift{Difference: difference})
	}
	return d
}

// maxDetail keeps one message from outside to a few lines of a screen.
const maxDetail = 600

func publish(ev *evidence.Evidence, drafts []*draft) Findings {
	redactors := map[*evidence.Release]*redact.Redactor{}
	findings := make(Findings, len(drafts))
	for i, d := range drafts {
		// Collecting a release's secrets is the costly part, and a finding with only names needs none.
		release := d.release
		if len(d.drifts)+len(d.Details) == 0 {
			release = nil
		}
		if redactors[release] == nil {
			redactors[release] = redact.New(ev, release)
		}
		findings[i] = d.publish(redactors[release])
	}
	return findings
}

func (d *draft) publish(secrets *redact.Redactor) Finding {
	f := d.Finding
	own := func(text string) string { return clean(secrets.Own(text)) }
	redacted := false
	for _, each := range d.drifts {
		change := Change{Path: own(each.Path.String()), Kind: string(each.Kind), Manager: own(each.Manager), Time: each.Time}
		if d.ofValues && secrets.HidesValue(each.Difference) || !d.ofValues && secrets.HidesField(d.ref, each.Difference) {
			change.Redacted = true
			redacted = redacted || each.Kind != drift.Added
		} else {
			change.Want, change.Got = each.Want, each.Got
		}
		f.Changes = append(f.Changes, change)
	}
	if d.undo != nil {
		f.Remedy = d.undo(d.drifts, redacted)
	}
	f.Subject, f.Object, f.Cluster, f.URL = clean(f.Subject), clean(f.Object), clean(f.Cluster), clean(f.URL)
	f.Summary = own(f.Summary)
	f.Remedy = strings.Join(each(strings.Split(f.Remedy, "\n"), own), "\n")
	f.Notes = each(f.Notes, own)
	f.Details = each(f.Details, func(text string) string { return shorten(clean(secrets.Foreign(text)), maxDetail) })
	f.Table = each(f.Table, func(row []string) []string { return each(row, own) })
	f.Exemptions = each(f.Exemptions, func(e Exemption) Exemption {
		return Exemption{Object: own(e.Object), Path: own(e.Path), Reason: own(e.Reason)}
	})
	if f.Location != nil {
		f.Location = &Location{File: clean(f.Location.File), Line: f.Location.Line}
	}
	return f
}

// clean makes text one line with nothing that a terminal would obey.
func clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
