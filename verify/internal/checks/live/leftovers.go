package live

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/managed"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// leftovers reports objects that are still in the cluster although only earlier versions of the unit declare them.
func leftovers(in checks.Input, unit *evidence.Unit) (drafts []*finding.Draft, exemptions []finding.Exemption) {
	newest, tool := unit.Newest(), unit.Tool
	dropped, lastIn := evidence.Objects{}, map[evidence.Ref]string{}
	for _, version := range slices.Backward(unit.History[1:]) {
		for ref, declared := range version.Objects {
			if newest.Objects[ref] == nil && newest.Hooks[ref] == nil && unit.Live[ref] != nil {
				dropped[ref], lastIn[ref] = declared, version.Name
			}
		}
	}
	for _, ref := range dropped.Refs() {
		live := unit.Live[ref]
		gone := live.Body == nil || nested.Value(live.Body, "metadata", "deletionTimestamp") != nil
		switch {
		case live.Problem != nil:
			drafts = append(drafts, finding.FromProblem(live.Problem).WithObject(ref))
		case gone, !stillOwns(in, unit, ref):
		case tool.Keeps(live.Body), tool.Keeps(dropped[ref].Body):
			exemptions = append(exemptions,
				finding.Exemption{Object: ref.String(), Reason: tool.KeepAnnotation + " keeps it"})
		default:
			drafts = append(drafts, finding.ObjectLeftOver.New("%s is left over from %s", ref, lastIn[ref]).
				WithObject(ref).
				WithRemedy(tool.Name+" no longer tracks it. If nothing needs it:",
					remedy.Kubectl(unit.Cluster, ref.Namespace, "delete", ref.Resource())))
		}
	}
	return drafts, exemptions
}

// stillOwns reports whether an object that a unit once wrote still belongs to it, and has not been taken over by
// another.
func stillOwns(in checks.Input, unit *evidence.Unit, ref evidence.Ref) bool {
	body := unit.Live[ref].Body
	if len(unit.Tool.Annotations) > 0 {
		return unit.Tool.Marked(body)
	}
	// All units of one tool share a field manager, so check too that the object has not moved to another unit.
	declaresIt := func(other *evidence.Unit) bool {
		return other.Cluster == unit.Cluster && other.Newest().Objects[ref] != nil
	}
	isTool := func(m managed.Manager) bool { return m.Role == writers.Tool }
	return slices.ContainsFunc(managed.Managers(body, unit.Tool), isTool) && !slices.ContainsFunc(in.Deployed, declaresIt)
}
