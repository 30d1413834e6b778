package preview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
)

// separateReplicas takes the number of replicas out of what a provider keeps after it is deleted from the configuration.
// It returns a finding for that number, unless an autoscaler will be in charge of it. A verification has the same rule.
func separateReplicas(in Input, o *forecast.Outcome, lost []lostObject) (rest []lostObject, drafts []*finding.Draft) {
	isReplicas := func(d drift.Difference) bool { return d.Path.String() == "spec.replicas" }
	for _, object := range lost {
		at := slices.IndexFunc(object.differences, isReplicas)
		if at >= 0 && !willBeAutoscaled(in, o, object.ref) {
			drafts = append(drafts, finding.ChangeNotSeen.New("The provider will keep the number of replicas, which the commit deletes").
				WithObject(object.ref).WithDifferences([]drift.Difference{object.differences[at]}).
				WithRemedy("Set replicas to the number that you want. To leave it to an autoscaler, add the autoscaler in this change. "+
					"To leave it to something else, add spec[0].replicas to ignore_changes."))
		}
		if object.differences = slices.DeleteFunc(object.differences, isReplicas); at < 0 || len(object.differences) > 0 {
			rest = append(rest, object)
		}
	}
	return rest, drafts
}

// willBeAutoscaled reports whether a HorizontalPodAutoscaler or a KEDA ScaledObject will target a workload after the
// apply. It also reports true if that could not be read.
func willBeAutoscaled(in Input, o *forecast.Outcome, workload evidence.Ref) bool {
	live := o.LiveObject(workload).Autoscaler
	remains := live.Value != nil || live.Problem != nil
	for _, other := range in.Outcomes {
		if other.Unit.Cluster != o.Unit.Cluster || other.After == nil {
			continue
		}
		for ref, object := range other.After {
			if scales(ref, object.Body, workload) {
				return true
			}
		}
		for ref, object := range other.Deployed() {
			if scales(ref, object.Body, workload) && live.Value != nil && strings.HasSuffix(live.Value.Name, " "+ref.Name) {
				remains = false
			}
		}
	}
	return remains
}

// scales reports whether an object is an autoscaler that targets a workload.
func scales(ref evidence.Ref, body map[string]any, workload evidence.Ref) bool {
	target := nested.Map(body, "spec", "scaleTargetRef")
	return (ref.Is("autoscaling", "HorizontalPodAutoscaler") || ref.Is("keda.sh", "ScaledObject")) && ref.Namespace == workload.Namespace &&
		nested.String(target, "name") == workload.Name && cmp.Or(nested.String(target, "kind"), "Deployment") == workload.Kind
}
