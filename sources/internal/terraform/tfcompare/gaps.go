package tfcompare

import (
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// This file reports the gaps: whole blocks, module calls and var files that cannot be evaluated.

// gaps lists the blocks and var files that could not be evaluated. It leaves out a block that has a resource in state,
// because that resource already reports the gap.
func (c *comparison) gaps() []evidence.Unevaluated {
	var all []evidence.Unevaluated
	for i := range c.configured.Gaps {
		gap := &c.configured.Gaps[i]
		covers := func(address string) bool {
			return c.configured.GapCovering(c.configured.AddressAfterMoves(address)) == gap
		}
		fact := unevaluatedOf(gap.Unknown)
		fact.Address, fact.Location = gap.Address, c.configured.declaringBlock(gap.Calls, gap.Location)
		unread := c.changedAndUnread()
		switch {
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
		for _, file := range c.configured.files.unreadable() {
			all = append(all, evidence.Unevaluated{
				Address: file, Reasons: []string{"git stores it encrypted or behind a filter"},
				Location: &evidence.Block{File: file, Line: 1}, Changed: slices.Contains(c.changedSinceApplied, file),
			})
		}
	}
	return all
}

// sameInstances is like sameGap, but also accepts two gaps whose count or for_each is the same. It is for a gap whose
// instances in state are all compared individually. The arguments of instances that do not exist make no difference.
func sameInstances(now, then *tfeval.Gap) bool {
	return sameGap(now, then) || then != nil && now.CountFingerprint != "" && now.CountFingerprint == then.CountFingerprint
}

// isNewGap reports whether a block was added since the last apply and not edited again, and state has a resource from
// it.
func (c *comparison) isNewGap(gap *tfeval.Gap) bool {
	isInside := func(address string) bool { return within(address, gap.Address) }
	lacks := func(v *Version) bool {
		return gapAt(v, gap.Address) == nil &&
			!slices.ContainsFunc(slices.Concat(v.Resources, v.Others), func(r *tfeval.Resource) bool { return isInside(r.Address) })
	}
	editedAgain := slices.ContainsFunc(c.sinceApplied, func(e *edit) bool {
		return !lacks(e.before) && !sameInstances(gap, gapAt(e.before, gap.Address))
	})
	return gap.Address != "" && lacks(c.lastApplied) && !editedAgain && slices.ContainsFunc(c.Addresses, isInside)
}

// changedAndUnread returns a watched file that has changed since the last apply and that no evaluated code reads, or ""
// if there is none. A module that could not be downloaded, or a path in an unset variable, may still read it.
func (c *comparison) changedAndUnread() string {
	for _, file := range c.changedSinceApplied {
		isForTools := slices.ContainsFunc(strings.Split(file, "/"), func(name string) bool { return strings.HasPrefix(name, ".") })
		if c.evaluated != nil && !c.evaluated.Used.Has(file) && !isForTools && !isTerraformFile(path.Base(file)) && c.Watches(file) {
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

// within reports whether an address is a block's own, is an instance of the block, or is inside the module that it
// calls.
func within(address, block string) bool {
	return address == block || strings.HasPrefix(address, block+".") || strings.HasPrefix(address, block+"[")
}
