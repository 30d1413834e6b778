package verify

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// maxDetail limits the length of a message from another system, so that it takes only a few lines of a screen.
const maxDetail = 600

// redactFindings turns drafts into findings, in the same order. Every draft must reach a report through this function, so
// that all of them are redacted. common is the redactor that is not specific to any unit.
func redactFindings(common *redact.Redactor, drafts []*finding.Draft) Findings {
	findings, remedies := make(Findings, len(drafts)), make([]redactedRemedy, len(drafts))
	for i, d := range drafts {
		secrets := common
		// Collecting a unit's secrets is slow. It is not needed for a passing finding that quotes only names.
		if d.Unit != nil && (len(d.Drifts)+len(d.Details) > 0 || d.Verdict.Worse(Pass)) {
			secrets = common.For(d.Unit)
		}
		findings[i], remedies[i] = redactDraft(d, secrets)
	}
	mergePatches(remedies, drafts)
	for i, remedy := range remedies {
		findings[i].Remedy = remedy.String()
	}
	return findings
}

func newRedactor(ev *evidence.Evidence, policy Policy) *redact.Redactor {
	return redact.New(ev, redact.Options{HideValues: policy.HideValues, Tokens: policy.Tokens})
}

// redactDraft returns a finding that has no remedy yet, and the parts of its remedy.
func redactDraft(d *finding.Draft, secrets *redact.Redactor) (Finding, redactedRemedy) {
	ownText := func(text string) string { return prose.Sanitize(secrets.OwnText(text)) }
	externalText := func(text string) string { return prose.Truncate(prose.Sanitize(secrets.ExternalText(text)), maxDetail) }
	f := Finding{
		Check:    d.Check,
		Code:     d.Code.Name,
		Verdict:  d.Verdict,
		CausedBy: d.CausedBy.Name,
		Subject:  prose.Sanitize(d.Subject),
		Object:   prose.Sanitize(d.Object()),
		Cluster:  prose.Sanitize(d.Cluster),
		URL:      prose.Sanitize(d.URL),
		Summary:  ownText(d.Summary),
		Details:  mapSlice(d.Details, externalText),
		Notes:    mapSlice(d.Notes, ownText),
		Table:    mapSlice(d.Table, func(row []string) []string { return mapSlice(row, ownText) }),
		Exemptions: mapSlice(d.Exemptions, func(e finding.Exemption) Exemption {
			return Exemption{Object: ownText(e.Object), Path: ownText(e.Path), Reason: ownText(e.Reason)}
		}),
	}
	if d.Location != nil {
		f.Location = &Location{File: prose.Sanitize(d.Location.File), Line: d.Location.Line}
	}
	// The summary of a problem may quote another system's error.
	if d.Is(finding.Unreadable) {
		f.Summary = prose.Sanitize(secrets.ExternalText(d.Summary))
	}
	if secrets.HidesAll() {
		hideValues(&f, d)
	}
	patchShowsSecret := false
	for i, each := range d.Drifts {
		change, holdsSecret := redactDrift(d, each, secrets)
		d.Drifts[i].Disclosed = !holdsSecret
		// A patch removes an added field without quoting its value, but it always quotes the path.
		quotesSecretValue := holdsSecret && each.Kind != drift.Added
		patchShowsSecret = patchShowsSecret || quotesSecretValue || secrets.HidesPartOfPath(each.Path)
		f.Changes = append(f.Changes, change)
	}
	isHidden := func(change Change) bool { return change.Redacted }
	if d.Unit != nil && d.Unit.Inputs.Opaque && !secrets.HidesAll() && slices.ContainsFunc(f.Changes, isHidden) {
		f.Notes = append(f.Notes,
			"Values are hidden because state marks the whole yaml_body as sensitive, and the resource's configuration was not evaluated.")
	}
	return f, redactRemedy(d, secrets, patchShowsSecret)
}

// redactDrift returns a drift as the report shows it, and reports whether the field holds a secret. A multi-line value can
// hold a secret and still be shown, with only its secret lines masked.
func redactDrift(d *finding.Draft, each drift.Drift, secrets *redact.Redactor) (change Change, holdsSecret bool) {
	change = Change{
		Path: prose.Sanitize(secrets.Path(each.Path)), Kind: string(each.Kind),
		Manager: prose.Sanitize(secrets.OwnText(each.Manager)), Time: each.Time,
	}
	if slices.ContainsFunc(d.Placeholders, func(field drift.Difference) bool { return field.Overlaps(each.Path) }) {
		change.Redacted = true
		return change, true
	}
	if d.DriftsInValues {
		holdsSecret = secrets.HidesValue(each.Difference)
	} else {
		holdsSecret = secrets.HidesField(d.Ref, each.Difference)
	}
	if !holdsSecret {
		change.Want, change.Got = each.Want, each.Got
	} else if want, got, ok := secrets.MaskLines(d.Ref, each.Difference); ok && !d.DriftsInValues {
		change.Want, change.Got = want, got
	} else {
		change.Redacted = true
	}
	return change, holdsSecret
}

const detailsHidden = "--hide-values leaves out the details."

// hideValues implements --hide-values for a finding's details and table cells, any of which may quote a value. It keeps
// the details that say why a system could not be reached, and the details of the gate, which never sees values.
func hideValues(f *Finding, d *finding.Draft) {
	aboutAccess := d.Is(finding.Unreadable) && d.Unit == nil
	if len(f.Details) > 0 && !aboutAccess && d.Check != CheckGate {
		f.Details = []string{detailsHidden}
	}
	for _, row := range f.Table[min(1, len(f.Table)):] {
		for i := 1; i < len(row); i++ {
			row[i] = redact.Mask
		}
	}
}

func mapSlice[In, Out any](items []In, convert func(In) Out) []Out {
	var out []Out
	for _, item := range items {
		out = append(out, convert(item))
	}
	return out
}
