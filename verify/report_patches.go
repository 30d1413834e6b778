package verify

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// mergePatches leaves each object one patch, in its first finding, because running one would make
// the positions and the guard of the next stale. It merges only what the findings already print,
// and so shows nothing that redaction has held back. The drafts are in the same order.
func mergePatches(findings Findings, drafts []*finding.Draft) {
	type target struct {
		unit evidence.UnitKey
		ref  evidence.Ref
		// A finding that is shown under a cause has no remedy in view, so none may point to it.
		causedBy finding.Code
	}
	patched, rewritten := map[target][]int{}, map[target]string{}
	for i, d := range drafts {
		if len(d.Drifts) == 0 || d.Unit == nil {
			continue
		}
		switch of := (target{unit: d.Unit.Key(), ref: d.Ref, causedBy: d.CausedBy}); {
		case d.Patch != nil && strings.Contains(findings[i].Remedy, "\n"+d.Patch(d.Drifts)):
			patched[of] = append(patched[of], i)
		case d.Is(finding.FieldChanged) && d.Drifts[0].Author == drift.Hand:
			rewritten[of] = d.Code.Name
		}
	}
	for of, positions := range patched {
		if code := rewritten[of]; code != "" {
			findings[positions[0]].Remedy += "\nRun it before the remedy for this object's " + code + ", which would make it stale."
		}
		if len(positions) == 1 {
			continue
		}
		replacePatch := func(at int, text string) {
			findings[at].Remedy = strings.Replace(findings[at].Remedy, "\n"+drafts[at].Patch(drafts[at].Drifts), text, 1)
		}
		first := drafts[positions[0]]
		all := slices.Clone(first.Drifts)
		var codes []string
		for _, at := range positions[1:] {
			all, codes = append(all, drafts[at].Drifts...), append(codes, drafts[at].Code.Name)
			replacePatch(at, " the patch under this object's "+first.Code.Name+" does that too.")
		}
		replacePatch(positions[0], "\n"+first.Patch(all)+"\nThat also undoes this object's "+prose.List(codes)+".")
	}
}
