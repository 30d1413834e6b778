package impact

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

var podTemplate = fieldpath.MustParse("spec.template")

// RunsPods reports whether an object is a workload that replaces its pods when its template changes.
func RunsPods(ref evidence.Ref) bool {
	return ref.Is("apps", "Deployment") || ref.Is("apps", "StatefulSet") || ref.Is("apps", "DaemonSet") || ref.Is("argoproj.io", "Rollout")
}

// InTemplate reports whether a field is in a workload's pod template.
func InTemplate(d drift.Difference) bool { return d.Overlaps(podTemplate) }

// HeldBy describes the setting that keeps a workload from replacing its pods. It is empty if there is none.
func HeldBy(workload map[string]any) string {
	switch {
	case nested.Value(workload, "spec", "updateStrategy", "type") == "OnDelete":
		return "its update strategy is OnDelete"
	case nested.Value(workload, "spec", "paused") == true:
		return "it is paused"
	}
	return ""
}

// ReplacesPods reports whether a change to a field makes a workload's controller replace its pods. after is the object as
// it is with the change.
func ReplacesPods(ref evidence.Ref, d drift.Difference, after map[string]any) bool {
	return RunsPods(ref) && HeldBy(after) == "" && InTemplate(d)
}
