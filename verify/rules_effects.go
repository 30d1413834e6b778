package verify

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// ignoredCause is a copy of a finding from before a rule ignored all of it.
type ignoredCause struct {
	*finding.Draft
	rule *activeRule
}

// ignoreEffects also ignores the findings whose only causes are ignored findings. It returns the number of differences
// that it ignored.
func ignoreEffects(drafts []*finding.Draft, causes []ignoredCause) (ignored int) {
	// Repeat until nothing changes. An effect may have effects of its own, or a second cause that a later round ignores.
	for progress := len(causes) > 0; progress; {
		progress = false
		for _, effect := range drafts {
			if !canBeIgnored(effect) {
				continue
			}
			at := slices.IndexFunc(causes, func(cause ignoredCause) bool { return onlyRestates(effect, cause.Draft) })
			stillExplains := func(cause *finding.Draft) bool { return cause != effect && onlyRestates(effect, cause) }
			if at < 0 || slices.ContainsFunc(drafts, stillExplains) {
				continue
			}
			cause, original := causes[at], *effect
			effect.Exemptions = append(effect.Exemptions, finding.Exemption{
				Object: effect.Object(),
				Reason: fmt.Sprintf("%s follows from %s, ignored by line %d: %s",
					effect.Code.Name, cause.Code.Name, cause.rule.Line, cause.rule.Reason),
			})
			count := max(len(effect.Drifts), 1)
			passAsIgnored(effect, count)
			causes = append(causes, ignoredCause{Draft: &original, rule: cause.rule})
			ignored, progress = ignored+count, true
		}
	}
	return ignored
}

var replicasField = fieldpath.MustParse("spec.replicas")

// onlyRestates reports whether effect is the same fault as cause, seen by a later check. It is stricter than explains,
// which only decides where a finding is shown. For example, an edit may explain why pods crash, but a user who ignores the
// edit has not accepted the crash.
func onlyRestates(effect, cause *finding.Draft) bool {
	edits := func(field fieldpath.Path) bool {
		return slices.ContainsFunc(cause.Drifts, func(each drift.Drift) bool { return field.Covers(each.Path) })
	}
	switch {
	case !cause.Verdict.Blocks():
		return false
	case effect.CausedBy == cause.Code:
		// The check itself has named the cause.
		return cause.Unit == nil || sameUnit(cause, effect) && cause.Ref == effect.Ref
	case effect.Is(finding.StateDiffers):
		return cause.Check == CheckRelease && sameUnit(cause, effect)
	case !explains(cause, effect):
		return false
	case cause.Check == CheckLive:
		// Ignoring an edit of the replicas accepts a workload that is scaled to zero. No other ignored edit accepts its
		// consequence: for example, ignoring a pause does not accept that a change never reaches the pods.
		stopped := effect.Is(finding.ScaledToZero) && edits(replicasField)
		return sameUnit(cause, effect) && stopped
	}
	return effect.Check != CheckRollout || effect.Is(finding.RolloutExpected)
}

func sameUnit(a, b *finding.Draft) bool {
	return a.Unit != nil && b.Unit != nil && a.Unit.Key() == b.Unit.Key()
}
