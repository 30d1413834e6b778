package verify

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// redactedRemedy is the remedy of one finding, in parts that are all safe to show.
type redactedRemedy struct {
	// intro and outro are the text before and after the patch.
	intro, outro []string
	// patch is the kubectl patch command. It is empty if the remedy has none, or if redaction does not allow one.
	patch string

	// mergePatches sets the remaining fields. Each holds codes of other findings about the same object.

	// mergedInto is the finding whose patch includes this remedy's patch.
	mergedInto string
	// alsoUndoes lists the findings whose patches this remedy's patch includes.
	alsoUndoes []string
	// runBefore is the finding whose remedy would invalidate this remedy's patch.
	runBefore string
}

// redactRemedy returns a draft's remedy without secrets. driftsHoldSecret means that a patch would have to quote one.
// A patch is either shown exactly or left out, because running a patch with a mask in it would write the mask to the cluster.
func redactRemedy(d *finding.Draft, secrets *redact.Redactor, driftsHoldSecret bool) redactedRemedy {
	parts := d.RemedyParts(driftsHoldSecret)
	if d.Undo != nil && !driftsHoldSecret && secrets.HidesPartOf(strings.Join(parts.Lines(), "\n")) {
		parts = d.RemedyParts(true)
	}
	safe := func(line string) string { return prose.Sanitize(secrets.OwnText(line)) }
	return redactedRemedy{intro: mapSlice(parts.Intro, safe), patch: safe(parts.Patch), outro: mapSlice(parts.Outro, safe)}
}

// mergePatches gives each object a single patch, in the first of its findings that has one. Separate patches would not work:
// running one shifts list positions and raises the generation that the next one tests for. Only patches that redaction has
// allowed are merged, so the merged patch shows nothing new. remedies and drafts must be in the same order.
func mergePatches(remedies []redactedRemedy, drafts []*finding.Draft) {
	type objectKey struct {
		unit evidence.UnitKey
		ref  evidence.Ref
		// Reports leave out the remedy of a finding that is listed under its cause, so other findings must not refer to it.
		causedBy finding.Code
	}
	// withPatch holds the indexes of each object's findings that have a patch. withOtherFix holds the code of a finding
	// whose remedy rewrites the object in another way, such as a Helm rollback.
	withPatch, withOtherFix := map[objectKey][]int{}, map[objectKey]string{}
	for i, d := range drafts {
		if len(d.Drifts) == 0 || d.Unit == nil {
			continue
		}
		object := objectKey{unit: d.Unit.Key(), ref: d.Ref, causedBy: d.CausedBy}
		switch {
		case remedies[i].patch != "":
			withPatch[object] = append(withPatch[object], i)
		case d.Is(finding.FieldChanged) && d.Drifts[0].Author == drift.Hand:
			withOtherFix[object] = d.Code.Name
		}
	}
	for object, indexes := range withPatch {
		first, merged := drafts[indexes[0]], &remedies[indexes[0]]
		merged.runBefore = withOtherFix[object]
		if len(indexes) == 1 {
			continue
		}
		drifts := slices.Clone(first.Drifts)
		for _, i := range indexes[1:] {
			drifts = append(drifts, drafts[i].Drifts...)
			merged.alsoUndoes = append(merged.alsoUndoes, drafts[i].Code.Name)
			remedies[i].mergedInto = first.Code.Name
		}
		merged.patch = first.Patch(drifts)
	}
}

// String returns the remedy as the report shows it.
func (r redactedRemedy) String() string {
	intro := strings.Join(r.intro, "\n")
	var lines []string
	switch {
	case r.mergedInto != "":
		lines = []string{intro + " the patch under this object's " + r.mergedInto + " does that too."}
	case r.patch != "":
		lines = []string{intro, r.patch}
	default:
		lines = []string{intro}
	}
	if len(r.alsoUndoes) > 0 {
		lines = append(lines, "That also undoes this object's "+prose.List(r.alsoUndoes)+".")
	}
	lines = append(lines, r.outro...)
	if r.runBefore != "" {
		lines = append(lines, "Run it before the remedy for this object's "+r.runBefore+", which would make it stale.")
	}
	return strings.Join(lines, "\n")
}
