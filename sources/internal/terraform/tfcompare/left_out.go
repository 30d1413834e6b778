package tfcompare

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// This file lists what cannot be evaluated, and says whether each such part is as it was at the baseline.

// leftOut lists what the best match could not compare.
func (c *comparison) leftOut(s subject, best, atCommit outcome, block *evidence.Block) []evidence.Unevaluated {
	var all []evidence.Unevaluated
	history := &subjectHistory{comparison: c, subject: s, changes: map[*Version]outcome{}}
	for _, omission := range best.LeftOut {
		each := unknownFact(omission.Unknown)
		each.Field, each.Location, each.Ignored = omittedField(omission), block, omission.Ignored
		if best.intent != nil && errors.Is(best.intent.Problem, provider.ErrUnmapped) {
			continue // its arguments are compared as those of any other type
		}
		switch {
		// A later commit has made the field unknown, which hides the commit's own difference from state.
		case best.version != atCommit.version && atCommit.differsIn(each.Field):
			each.Changed = true
		case best.version == c.ours:
			each.Changed, each.Added = history.of(omission)
		default:
			each.Changed, each.Added = history.ofOurs(each.Field)
		}
		// An error hides all that its expression would have read, and so does a path that is not known.
		mayReadChange := c.ours != nil && c.ours.Used.Anywhere && each.Needs == evidence.NeedsVariable && c.changedAndUnread() != ""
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
	changes map[*Version]outcome
}

// ofOurs is of, for a field that a plan or a later commit leaves out.
func (h *subjectHistory) ofOurs(field evidence.Field) (changed, added bool) {
	if h.ours == nil {
		return true, false
	}
	own := h.ours.againstState(h.subject)
	changed, added = own.differsIn(field), !own.differsIn(field)
	for _, omission := range own.LeftOut {
		if omittedField(omission).Overlaps(field) {
			isChanged, isAdded := h.of(omission)
			changed, added = changed || isChanged, added && (isAdded || !isChanged)
		}
	}
	return changed, changed && added
}

// of reports whether a part of the commit has changed since the baseline, and whether that change only added it,
// in one commit, with state having a value there.
func (h *subjectHistory) of(omission desired.Omission) (changed, added bool) {
	if h.lastApplied == nil {
		return true, false
	}
	if !h.differsFrom(h.lastApplied, omission) || h.fitsOnlyOurs(omission) {
		return false, false
	}
	lastEdited := h.lastApplied
	if at := slices.IndexFunc(h.sinceApplied, func(e *edit) bool { return h.differsFrom(e.before, omission) }); at >= 0 {
		lastEdited = h.sinceApplied[at].before
	}
	return true, h.subject.held != nil && h.isNewSince(h.lastApplied, omission) && h.isNewSince(lastEdited, omission)
}

// fitsOnlyOurs reports whether a part is a text with holes whose known rest has changed, and which state can
// have got from no version since the baseline but the commit's.
func (h *subjectHistory) fitsOnlyOurs(omission desired.Omission) bool {
	now := h.ours.find(h.subject)
	if now == nil || omission.Argument != evidence.ValuesArgument || !now.HasLiterals(omission.Path) || len(h.sinceApplied) == 0 {
		return false
	}
	return !slices.ContainsFunc(h.sinceApplied, func(e *edit) bool {
		isRuledOut := slices.ContainsFunc(e.before.againstState(h.subject).certain(), func(d desired.Difference) bool {
			return d.Argument == evidence.ValuesArgument && len(d.Path) == len(omission.Path) && d.Path.Covers(omission.Path) && !d.WantAbsent
		})
		return h.differsFrom(e.before, omission) && !isRuledOut
	})
}

func (h *subjectHistory) changeSince(before *Version) outcome {
	if _, known := h.changes[before]; !known {
		h.changes[before] = h.ours.against(before, h.subject)
	}
	return h.changes[before]
}

func (h *subjectHistory) differsFrom(before *Version, omission desired.Omission) bool {
	now, then := h.ours.instance(h.subject), before.instance(h.subject)
	field := omittedField(omission)
	switch {
	case before == h.ours:
		return false
	case now == nil || then == nil:
		return h.changeSince(before).touches(field)
	case !slices.EqualFunc(now.IgnoreChanges, then.IgnoreChanges, slices.Equal) && !omission.Ignored &&
		slices.ContainsFunc(before.againstState(h.subject).LeftOut, func(old desired.Omission) bool {
			return old.Ignored && omittedField(old).Overlaps(field)
		}):
		return true
	case sameArguments(now, then):
		return false
	case field.Argument != evidence.ValuesArgument:
		return h.changeSince(before).touches(field)
	}
	// A known value beside an unknown one may change without it, so only the path itself counts.
	change := h.changeSince(before)
	if at := slices.IndexFunc(change.LeftOut, func(other desired.Omission) bool {
		return other.Argument == field.Argument && other.Path.Covers(field.Path) && len(other.Path) == len(field.Path)
	}); at >= 0 {
		return change.LeftOut[at].Changed
	}
	return !before.intent(then).HasUnknown(field.Path, omission.Unknown)
}

// isNewSince reports whether an earlier version lacks a part altogether, so that a value in state can only
// come of an apply since.
func (h *subjectHistory) isNewSince(before *Version, omission desired.Omission) bool {
	s, path := h.subject, omission.Path
	then := before.find(s)
	switch {
	case then == nil:
		return before.GapOver(before.Current(s.address)) == nil
	case omission.Argument != evidence.ValuesArgument || !s.held.Declares(path) || !h.ours.find(s).Declares(path):
		return false
	}
	isInNewPart := slices.ContainsFunc(h.changeSince(before).Differences, func(d desired.Difference) bool {
		return d.Argument == evidence.ValuesArgument && len(d.Path) < len(path) && d.Path.Covers(path)
	})
	if isInNewPart || !then.MayDeclare(path) {
		return isInNewPart || !s.held.Refreshed() || !mayBeDefaulted(path)
	}
	// A new value that is not quoted may also bring keys beside itself.
	var within []desired.Omission
	for _, other := range h.ours.againstState(s).LeftOut {
		if len(other.Path) == len(path)+1 && path.Covers(other.Path) && h.differsFrom(before, other) {
			within = append(within, other)
		}
	}
	return h.ours.find(s).IsOpen(path) && len(within) > 0 &&
		!slices.ContainsFunc(within, func(other desired.Omission) bool { return !h.isNewSince(before, other) })
}

// mayBeDefaulted reports whether the API server may have given an object a field by itself.
func mayBeDefaulted(field fieldpath.Path) bool {
	keys := field.Keys()
	inFreeMap := len(keys) > 1 && slices.Contains([]string{"data", "binaryData", "stringData", "labels", "annotations"}, keys[len(keys)-2])
	return !inFreeMap
}

func unknownFact(unknown *value.Unknown) evidence.Unevaluated {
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

// gaps lists the blocks and var files that could not be read, and that no resource in state accounts for.
func (c *comparison) gaps() []evidence.Unevaluated {
	var all []evidence.Unevaluated
	for i := range c.asked.Gaps {
		gap := &c.asked.Gaps[i]
		covers := func(address string) bool { return c.asked.GapOver(c.asked.Current(address)) == gap }
		fact := unknownFact(gap.Unknown)
		fact.Address, fact.Location = gap.Address, c.asked.route(gap.Calls, gap.Location)
		switch unread := c.changedAndUnread(); {
		case fact.Needs == evidence.NeedsModules && unread != "":
			fact.Changed, fact.Reasons = true, append(fact.Reasons, "it may read "+unread)
		case slices.ContainsFunc(addressesOf(c.inState), covers):
			continue
		case c.lastApplied == nil || fact.Needs == evidence.NeedsFix && len(c.sinceApplied) > 0:
			fact.Changed = true
		default:
			fact.Changed = !sameInstances(gap, gapAt(c.lastApplied, gap.Address))
			fact.Added = fact.Changed && c.isNewGap(gap)
		}
		all = append(all, fact)
	}
	if c.Plan == nil {
		for _, file := range c.asked.files.unreadable() {
			all = append(all, evidence.Unevaluated{
				Address: file, Reasons: []string{"git does not hold it in clear"}, Location: &evidence.Block{File: file, Line: 1},
				Changed: slices.Contains(c.changedSinceApplied, file),
			})
		}
	}
	return all
}

// sameInstances is sameGap for a gap of which state has nothing that is not compared by itself. The arguments of
// instances that do not exist make no difference.
func sameInstances(now, then *tfeval.Gap) bool {
	return sameGap(now, then) || then != nil && now.Instances != "" && now.Instances == then.Instances
}

// isNewGap reports whether one commit since the baseline has added a block, and state has something of it.
func (c *comparison) isNewGap(gap *tfeval.Gap) bool {
	isInside := func(address string) bool { return within(address, gap.Address) }
	lacks := func(v *Version) bool {
		return gapAt(v, gap.Address) == nil &&
			!slices.ContainsFunc(slices.Concat(v.Resources, v.Others), func(r *tfeval.Resource) bool { return isInside(r.Address) })
	}
	editedAgain := slices.ContainsFunc(c.sinceApplied, func(e *edit) bool { return !lacks(e.before) && !sameInstances(gap, gapAt(e.before, gap.Address)) })
	return gap.Address != "" && lacks(c.lastApplied) && !editedAgain && slices.ContainsFunc(c.Addresses, isInside)
}

// changedAndUnread returns a watched file that has changed since the baseline and that nothing which we could
// evaluate reads, or "". A module that we do not have, or a variable, may name it.
func (c *comparison) changedAndUnread() string {
	for _, file := range c.changedSinceApplied {
		isForTools := slices.ContainsFunc(strings.Split(file, "/"), func(name string) bool { return strings.HasPrefix(name, ".") })
		if c.ours != nil && !c.ours.Used.Has(file) && !isForTools && !isTerraformFile(path.Base(file)) && c.Watches(file) {
			return file
		}
	}
	return ""
}

func gapAt(v *Version, address string) *tfeval.Gap {
	if at := slices.IndexFunc(v.Gaps, func(gap tfeval.Gap) bool { return gap.Address == address }); at >= 0 {
		return &v.Gaps[at]
	}
	return nil
}

// within reports whether an address is a block's own, or that of an instance of it, or lies in the module that it calls.
func within(address, block string) bool {
	return address == block || strings.HasPrefix(address, block+".") || strings.HasPrefix(address, block+"[")
}
