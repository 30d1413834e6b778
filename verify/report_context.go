package verify

import (
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// addContext gives each finding its Terraform address, the subject of its cause and its denied permission. Reporters use
// these to group related findings. findings and drafts must be in the same order.
func addContext(findings Findings, drafts []*finding.Draft) {
	for i, d := range drafts {
		f := &findings[i]
		if d.Unit != nil {
			f.SubjectKind, f.Address = d.Unit.Noun, prose.Sanitize(d.Unit.Address)
		}
		if d.Cause != nil && d.Cause.Subject != d.Subject {
			f.CausedBySubject = prose.Sanitize(d.Cause.Subject)
		}
		right := d.Denied
		if right != nil {
			f.Denied = &Right{
				Namespace: prose.Sanitize(right.Namespace),
				Group:     prose.Sanitize(right.Group),
				Resource:  prose.Sanitize(right.Resource),
			}
		}
	}
}
