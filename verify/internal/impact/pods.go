package impact

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

var podTemplate = fieldpath.MustParse("spec.template")

// ReplacesPods reports whether a change to a field makes a workload's controller replace its pods. after is the object as
// it is with the change.
func ReplacesPods(ref evidence.Ref, d drift.Difference, after map[string]any) bool {
	runsPods := ref.Is("apps", "Deployment") || ref.Is("apps", "StatefulSet") || ref.Is("apps", "DaemonSet") ||
		ref.Is("argoproj.io", "Rollout")
	isHeld := nested.Value(after, "spec", "updateStrategy", "type") == "OnDelete" || nested.Value(after, "spec", "paused") == true
	return runsPods && !isHeld && d.Overlaps(podTemplate)
}
