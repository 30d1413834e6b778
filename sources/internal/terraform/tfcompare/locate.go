package tfcompare

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// block returns where a version declares a release, or nil.
func (v *Version) block(s subject) *evidence.Block {
	if r := v.instance(s); r != nil {
		return v.route(r.Calls, r.Location)
	}
	if gap := v.GapOver(v.Current(s.address)); gap != nil && gap.Type == "" {
		return v.route(append(slices.Clone(gap.Calls), tfeval.Call{Location: gap.Location}), gap.Location)
	} else if gap != nil {
		return v.route(gap.Calls, gap.Location)
	}
	return nil
}

// route picks the block that is a release's own: the innermost module call that no other call leads
// to. The resource in a wrapper is shared by every caller.
func (v *Version) route(calls []tfeval.Call, own value.Location) *evidence.Block {
	at := own
	for depth, call := range calls {
		if depth > 0 && (tfeval.Downloaded(call.Location.File) || v.sharesCall(calls[:depth+1])) {
			break
		}
		at = call.Location
	}
	return blockAt(at)
}

// sharesCall reports whether another release reaches the last call of a route by another way.
func (v *Version) sharesCall(route []tfeval.Call) bool {
	last := route[len(route)-1]
	return slices.ContainsFunc(v.Resources, func(other *tfeval.Resource) bool {
		at := slices.Index(other.Calls, last)
		return at >= 0 && !slices.Equal(other.Calls[:at+1], route)
	})
}

func blockAt(at value.Location) *evidence.Block {
	if at.File == "" || tfeval.Downloaded(at.File) {
		return nil
	}
	return &evidence.Block{File: at.File, Line: at.Line}
}

func (v *Version) has(file string) bool { return v.files != nil && tree.Exists(v.files, file) }

// locate finds the line that asks for a difference. With a cause, that is a line in a file which the
// commit edited: the value's own, a var file, or a call on the way.
func (o outcome) locate(d desired.Difference, s subject, cause *step) *evidence.Block {
	own, block := blockAt(d.Location), o.version.block(s)
	if cause == nil {
		if own != nil && (!isTerraformFile(own.File) || block != nil && own.File == block.File) {
			return own
		}
		return cmp.Or(block, own)
	}
	edited := func(b *evidence.Block) bool { return b != nil && slices.Contains(cause.changed, b.File) }
	if edited(own) {
		return own
	}
	for _, file := range d.Provenance.Files() {
		if slices.Contains(cause.changed, file) {
			return o.firstEdit(file, cause)
		}
	}
	if edited(block) {
		return block
	}
	if former := cause.before.block(s); block == nil && edited(former) && o.version.has(former.File) {
		return o.firstEdit(former.File, cause)
	}
	for _, file := range cause.changed {
		// A release may come of a file that fileset finds.
		if (isTerraformFile(file) || fieldOf(d).Whole()) && o.version.Used.Has(file) && o.version.has(file) {
			return o.firstEdit(file, cause)
		}
	}
	return cmp.Or(block, own, cause.before.block(s))
}

// firstEdit returns the first line in which a file differs from what it was before a commit.
func (o outcome) firstEdit(file string, cause *step) *evidence.Block {
	// A file that one side lacks differs from its first line.
	then, _ := cause.before.files.Read(file)
	var now []byte
	if o.version.files != nil {
		now, _ = o.version.files.Read(file)
	}
	same := 0
	for same < min(len(then), len(now)) && then[same] == now[same] {
		same++
	}
	return &evidence.Block{File: file, Line: 1 + bytes.Count(now[:min(same, max(len(now)-1, 0))], []byte("\n"))}
}
