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

// block returns the place in the code where a version declares a resource, or nil.
func (v *Version) block(s subject) *evidence.Block {
	if r := v.instance(s); r != nil {
		return v.declaringBlock(r.Calls, r.Location)
	}
	if gap := v.GapCovering(v.AddressAfterMoves(s.address)); gap != nil && gap.Type == "" {
		return v.declaringBlock(append(slices.Clone(gap.Calls), tfeval.Call{Location: gap.Location}), gap.Location)
	} else if gap != nil {
		return v.declaringBlock(gap.Calls, gap.Location)
	}
	return nil
}

// declaringBlock picks the block that a report should point to for a resource. If the resource is in a module, that is
// the innermost module call which belongs to this resource alone. The resource block of a wrapper module would be of
// little use, because every caller of the module shares it.
func (v *Version) declaringBlock(calls []tfeval.Call, own value.Location) *evidence.Block {
	at := own
	for depth, call := range calls {
		if depth > 0 && (tfeval.Downloaded(call.Location.File) || v.sharesCall(calls[:depth+1])) {
			break
		}
		at = call.Location
	}
	return blockAt(at)
}

// sharesCall reports whether another resource reaches the last module call of a route through different calls.
func (v *Version) sharesCall(route []tfeval.Call) bool {
	return slices.ContainsFunc(v.routes()[route[len(route)-1]], func(other []tfeval.Call) bool { return !slices.Equal(other, route) })
}

// findRoutes returns the routes by which resources reach each module call. It keeps two different ones at most, which is enough to
// show that a call is shared.
func (v *Version) findRoutes() map[tfeval.Call][][]tfeval.Call {
	routes := map[tfeval.Call][][]tfeval.Call{}
	for _, r := range v.Resources {
		for _, call := range r.Calls {
			route, known := r.Calls[:slices.Index(r.Calls, call)+1], routes[call]
			if len(known) == 0 || len(known) == 1 && !slices.Equal(known[0], route) {
				routes[call] = append(known, route)
			}
		}
	}
	return routes
}

// blockAt converts a location to evidence. It returns nil if the location is not in the repository.
func blockAt(at value.Location) *evidence.Block {
	if at.File == "" || tfeval.Downloaded(at.File) {
		return nil
	}
	return &evidence.Block{File: at.File, Line: at.Line}
}

func (v *Version) has(file string) bool { return v.files != nil && tree.Exists(v.files, file) }

// locate finds the line that configures a differing value. If cause is set, it prefers a line in a file which that
// commit edited: the value's own line, a var file, or a module call that leads to the resource.
func (o outcome) locate(d desired.Difference, s subject, cause *historyStep) *evidence.Block {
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
		// Any file may add or remove a resource, since a for_each may loop over fileset().
		if (isTerraformFile(file) || fieldOf(d).IsWholeResource()) && o.version.Used.Has(file) && o.version.has(file) {
			return o.firstEdit(file, cause)
		}
	}
	return cmp.Or(block, own, cause.before.block(s))
}

// firstEdit returns the first line in which a file differs from its content before a commit.
func (o outcome) firstEdit(file string, cause *historyStep) *evidence.Block {
	// A file that is missing on one side reads as empty, and so differs from its first line.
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
