package verify

import (
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// maxDetail keeps one message from outside to a few lines of a screen.
const maxDetail = 600

// publish turns drafts into findings. It is their only way into a report, so that all are redacted.
func publish(ev *evidence.Evidence, drafts []*finding.Draft) Findings {
	common := redact.New(ev)
	byUnit := map[evidence.UnitKey]*redact.Redactor{}
	findings := make(Findings, len(drafts))
	for i, d := range drafts {
		secrets := common
		// Collecting a unit's secrets is the costly part, and a finding with only names needs none.
		if d.Unit != nil && len(d.Drifts)+len(d.Details) > 0 {
			key := d.Unit.Key()
			if byUnit[key] == nil {
				byUnit[key] = common.For(d.Unit)
			}
			secrets = byUnit[key]
		}
		findings[i] = redactDraft(d, secrets)
	}
	return findings
}

func redactDraft(d *finding.Draft, secrets *redact.Redactor) Finding {
	own := func(text string) string { return prose.Sanitize(secrets.Own(text)) }
	foreign := func(text string) string { return prose.Truncate(prose.Sanitize(secrets.Foreign(text)), maxDetail) }
	f := Finding{
		Check:    d.Check,
		Code:     d.Code.Name,
		Verdict:  d.Verdict,
		CausedBy: d.CausedBy.Name,
		Subject:  prose.Sanitize(d.Subject),
		Object:   prose.Sanitize(d.Object()),
		Cluster:  prose.Sanitize(d.Cluster),
		URL:      prose.Sanitize(d.URL),
		Summary:  own(d.Summary),
		Details:  mapSlice(d.Details, foreign),
		Notes:    mapSlice(d.Notes, own),
		Table:    mapSlice(d.Table, func(row []string) []string { return mapSlice(row, own) }),
		Exemptions: mapSlice(d.Exemptions, func(e finding.Exemption) Exemption {
			return Exemption{Object: own(e.Object), Path: own(e.Path), Reason: own(e.Reason)}
		}),
	}
	if d.Location != nil {
		f.Location = &Location{File: prose.Sanitize(d.Location.File), Line: d.Location.Line}
	}
	patchShowsSecret := false
	for _, each := range d.Drifts {
		change := Change{
			Path: own(each.Path.String()), Kind: string(each.Kind), Manager: own(each.Manager), Time: each.Time,
		}
		if d.OfValues {
			change.Redacted = secrets.HidesValue(each.Difference)
		} else {
			change.Redacted = secrets.HidesField(d.Ref, each.Difference)
		}
		if !change.Redacted {
			change.Want, change.Got = each.Want, each.Got
		}
		// A patch removes an added field without quoting it.
		patchShowsSecret = patchShowsSecret || change.Redacted && each.Kind != drift.Added
		f.Changes = append(f.Changes, change)
	}
	lines := d.Remedy
	if d.Undo != nil {
		lines = d.Undo(d.Drifts, patchShowsSecret)
	}
	f.Remedy = strings.Join(mapSlice(strings.Split(lines, "\n"), own), "\n")
	return f
}

func mapSlice[In, Out any](items []In, convert func(In) Out) []Out {
	var out []Out
	for _, item := range items {
		out = append(out, convert(item))
	}
	return out
}
