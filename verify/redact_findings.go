package verify

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// maxDetail keeps one message from outside to a few lines of a screen.
const maxDetail = 600

// redactFindings turns drafts into findings. It is their only way into a report, so that all are redacted.
func redactFindings(common *redact.Redactor, drafts []*finding.Draft) Findings {
	findings, remedies := make(Findings, len(drafts)), make([]redactedRemedy, len(drafts))
	for i, d := range drafts {
		secrets := common
		// Collecting a unit's secrets is the costly part, and a pass with only names needs none.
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
	// A problem's summary may be made from an error.
	if d.Is(finding.Unreadable) {
		f.Summary = prose.Sanitize(secrets.Foreign(d.Summary))
	}
	if secrets.HidesAll() {
		hideValues(&f, d)
	}
	patchShowsSecret := false
	for _, each := range d.Drifts {
		change, holdsSecret := redactDrift(d, each, secrets)
		// A patch removes an added field without quoting its value, but it always quotes the path.
		quotesSecretValue := holdsSecret && each.Kind != drift.Added
		patchShowsSecret = patchShowsSecret || quotesSecretValue || secrets.HidesPartOfPath(each.Path)
		f.Changes = append(f.Changes, change)
	}
	isHidden := func(change Change) bool { return change.Redacted }
	if d.Unit != nil && d.Unit.Inputs.Opaque && !secrets.HidesAll() && slices.ContainsFunc(f.Changes, isHidden) {
		f.Notes = append(f.Notes, "State marks all of a yaml_body as sensitive, and this resource's configuration was not evaluated.")
	}
	return f, redactRemedy(d, secrets, patchShowsSecret)
}

// redactDrift also reports whether the field holds a secret, which it may although its other lines are shown.
func redactDrift(d *finding.Draft, each drift.Drift, secrets *redact.Redactor) (change Change, holdsSecret bool) {
	change = Change{
		Path: prose.Sanitize(secrets.Path(each.Path)), Kind: string(each.Kind),
		Manager: prose.Sanitize(secrets.Own(each.Manager)), Time: each.Time,
	}
	if d.OfValues {
		holdsSecret = secrets.HidesValue(each.Difference)
	} else {
		holdsSecret = secrets.HidesField(d.Ref, each.Difference)
	}
	if !holdsSecret {
		change.Want, change.Got = each.Want, each.Got
	} else if want, got, ok := secrets.MaskLines(d.Ref, each.Difference); ok && !d.OfValues {
		change.Want, change.Got = want, got
	} else {
		change.Redacted = true
	}
	return change, holdsSecret
}

// hideValues takes out the text from outside and the cells of a table, any of which may quote a value.
// It leaves the reason why a system could not be reached, and the gate's, which knows no values.
func hideValues(f *Finding, d *finding.Draft) {
	aboutAccess := d.Is(finding.Unreadable) && d.Unit == nil
	if len(f.Details) > 0 && !aboutAccess && d.Check != CheckGate {
		f.Details = []string{"--hide-values leaves out the details."}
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
