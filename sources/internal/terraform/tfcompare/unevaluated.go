package tfcompare

import (
	"errors"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// This file lists the parts of the configuration that cannot be evaluated, and says whether each has changed since the
// baseline. An unchanged part does not affect the verdict. A changed part may need other proof of the apply.

// unevaluatedParts lists the parts of a resource that could not be compared with state. best is the outcome that
// matches state best, and atCommit is the outcome of the commit that is being verified.
func (c *comparison) unevaluatedParts(s subject, best, atCommit outcome, block *evidence.Block) []evidence.Unevaluated {
	var all []evidence.Unevaluated
	history := &subjectHistory{comparison: c, subject: s, inState: stateOutcomes{}, earlier: map[*Version]*earlierDeclaration{}}
	for _, omission := range best.LeftOut {
		each := unevaluatedOf(omission.Unknown)
		each.Field, each.Location, each.Ignored = omittedField(omission), block, omission.Ignored
		if best.spec != nil && errors.Is(best.spec.Problem, provider.ErrUnmapped) {
			continue // its arguments are compared as those of any other type
		}
		switch {
		// The commit differs from state in this field, and a later commit hides that by making the field unknown.
		case best.version != atCommit.version && atCommit.differsIn(each.Field):
			each.Changed = true
		case best.version == c.evaluated:
			each.Changed, each.Added = history.omissionChange(omission)
		default:
			each.Changed, each.Added = history.fieldChange(each.Field)
		}
		// An expression that fails hides which files it would have read, and so does a path that is not known. In both
		// cases the part may depend on something that has changed.
		mayReadChange := c.evaluated != nil && c.evaluated.Used.HasUnknownPath &&
			each.Needs == evidence.NeedsVariable && c.changedAndUnread() != ""
		if each.Needs == evidence.NeedsFix && len(c.sinceApplied) > 0 || mayReadChange {
			each.Changed, each.Added = true, false
		}
		all = append(all, each)
	}
	return all
}

// subjectHistory compares the commit's declaration of one resource with earlier ones.
type subjectHistory struct {
	*comparison
	subject subject
	inState stateOutcomes
	earlier map[*Version]*earlierDeclaration
}

// earlierDeclaration relates the resource in an earlier version to the resource in the commit. Each fact is worked out when it is
// first needed, and only once, however many parts cannot be evaluated. The last two need both versions to declare the resource.
type earlierDeclaration struct {
	change        func() outcome
	sameArguments func() bool
	unknowns      func() desired.UnknownSet
}

func (h *subjectHistory) at(before *Version) *earlierDeclaration {
	if s := h.subject; h.earlier[before] == nil {
		h.earlier[before] = &earlierDeclaration{
			change:        sync.OnceValue(func() outcome { return h.evaluated.against(before, s) }),
			sameArguments: sync.OnceValue(func() bool { return sameArguments(h.evaluated.instance(s), before.instance(s)) }),
			unknowns:      sync.OnceValue(func() desired.UnknownSet { return before.specOf(s).Unknowns() }),
		}
	}
	return h.earlier[before]
}

// fieldChange is like omissionChange, for a field that is unknown in a plan or in a later commit. It goes by rollcall's
// own evaluation of the commit.
func (h *subjectHistory) fieldChange(field evidence.Field) (changed, added bool) {
	if h.evaluated == nil {
		return true, false
	}
	own := h.inState.of(h.evaluated, h.subject)
	changed, added = own.differsIn(field), !own.differsIn(field)
	for _, omission := range own.LeftOut {
		if omittedField(omission).Overlaps(field) {
			isChanged, isAdded := h.omissionChange(omission)
			changed, added = changed || isChanged, added && (isAdded || !isChanged)
		}
	}
	return changed, changed && added
}

// omissionChange reports whether a part that cannot be evaluated has changed since the last applied version. added
// means that a single commit added the part, no commit edited it again, and state has a value there.
func (h *subjectHistory) omissionChange(omission desired.Omission) (changed, added bool) {
	if h.lastApplied == nil {
		return true, false
	}
	if !h.differsFrom(h.lastApplied, omission) || h.stateFitsOnlyThisCommit(omission) {
		return false, false
	}
	lastEdited := h.lastApplied
	if at := slices.IndexFunc(h.sinceApplied, func(e *edit) bool { return h.differsFrom(e.before, omission) }); at >= 0 {
		lastEdited = h.sinceApplied[at].before
	}
	return true, h.subject.inState != nil && h.isNewSince(h.lastApplied, omission) && h.isNewSince(lastEdited, omission)
}

// stateFitsOnlyThisCommit reports whether state shows that a string with holes was applied. That is so if the known
// text around the holes has changed, and the value in state fits no other version since the last apply. For example, if
// "v1-${unknown}" became "v2-${unknown}", a state that has "v2-abc" can only come from the change.
func (h *subjectHistory) stateFitsOnlyThisCommit(omission desired.Omission) bool {
	now := h.evaluated.specOf(h.subject)
	if now == nil || omission.Argument != evidence.ValuesArgument || !now.HasLiterals(omission.Path) || len(h.sinceApplied) == 0 {
		return false
	}
	return !slices.ContainsFunc(h.sinceApplied, func(e *edit) bool {
		isRuledOut := h.inState.of(e.before, h.subject).index().certainValues.Has(omission.Path)
		return h.differsFrom(e.before, omission) && !isRuledOut
	})
}

// differsFrom reports whether a part that cannot be evaluated is computed differently in an earlier version, or was
// covered by ignore_changes there and is not covered in the commit.
func (h *subjectHistory) differsFrom(before *Version, omission desired.Omission) bool {
	now, then := h.evaluated.instance(h.subject), before.instance(h.subject)
	field := omittedField(omission)
	switch {
	case before == h.evaluated:
		return false
	case now == nil || then == nil:
		return h.at(before).change().touches(field)
	case !slices.EqualFunc(now.IgnoreChanges, then.IgnoreChanges, slices.Equal) && !omission.Ignored &&
		h.inState.of(before, h.subject).index().ignoredLeftOut.Overlaps(field):
		return true
	case h.at(before).sameArguments():
		return false
	case field.Argument != evidence.ValuesArgument:
		return h.at(before).change().touches(field)
	}
	// A known value next to the unknown one may have changed by itself, so only a change at this exact path counts.
	if changed, isLeftOut := h.at(before).change().index().isChangedAt[field.Path.String()]; isLeftOut {
		return changed
	}
	return !h.at(before).unknowns().Has(field.Path, omission.Unknown)
}

// isNewSince reports whether an earlier version lacks a part altogether. If so, a value in state can only come from an
// apply of a later version.
func (h *subjectHistory) isNewSince(before *Version, omission desired.Omission) bool {
	s, path := h.subject, omission.Path
	then := before.specOf(s)
	switch {
	case then == nil:
		return before.GapCovering(before.AddressAfterMoves(s.address)) == nil
	case omission.Argument != evidence.ValuesArgument || !s.inState.HasPath(path) || !h.evaluated.specOf(s).HasPath(path):
		return false
	}
	isInNewPart := h.at(before).change().index().differingValues.HasAbove(path)
	if isInNewPart || !then.MayHavePath(path) {
		return isInNewPart || !s.inState.Refreshed() || !mayBeDefaulted(path)
	}
	// An unknown value that is inserted into YAML without quotes may also add keys to the map around it, so the map
	// itself counts as partly unknown. That part is new if all of the map's changed unknown values are new.
	if !h.evaluated.specOf(s).IsOpen(path) {
		return false
	}
	var within []desired.Omission
	for _, other := range h.inState.of(h.evaluated, s).LeftOut {
		if len(other.Path) == len(path)+1 && path.Covers(other.Path) && h.differsFrom(before, other) {
			within = append(within, other)
		}
	}
	return len(within) > 0 && !slices.ContainsFunc(within, func(other desired.Omission) bool { return !h.isNewSince(before, other) })
}

// mayBeDefaulted reports whether the API server may have added a field to an object as a default.
func mayBeDefaulted(field fieldpath.Path) bool {
	keys := field.Keys()
	inFreeMap := len(keys) > 1 && slices.Contains([]string{"data", "binaryData", "stringData", "labels", "annotations"}, keys[len(keys)-2])
	return !inFreeMap
}

// unevaluatedOf turns an unknown value into evidence: why it is unknown, and what the user could supply to make it
// known.
func unevaluatedOf(unknown *value.Unknown) evidence.Unevaluated {
	var fact evidence.Unevaluated
	for _, reason := range unknown.Reasons {
		fact.Reasons = append(fact.Reasons, reason.String())
	}
	has := func(cause value.Cause) bool {
		return slices.ContainsFunc(unknown.Reasons, func(reason value.Reason) bool { return reason.Cause == cause })
	}
	only := func(cause value.Cause) bool {
		return !slices.ContainsFunc(unknown.Reasons, func(reason value.Reason) bool { return reason.Cause != cause })
	}
	switch {
	case len(unknown.Reasons) == 0:
		fact.Reasons = []string{"state has another provider configuration, which may be of another cluster"}
	case has(value.Invalid), has(value.Limit):
		fact.Needs = evidence.NeedsFix
	case only(value.UnsetVariable):
		fact.Needs = evidence.NeedsVariable
		for _, reason := range unknown.Reasons {
			fact.Variables = append(fact.Variables, reason.Name)
		}
	case only(value.Module):
		fact.Needs = evidence.NeedsModules
	case only(value.WorkspaceName):
		fact.Needs = evidence.NeedsWorkspaceName
	}
	return fact
}
