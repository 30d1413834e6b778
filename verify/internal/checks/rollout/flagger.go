package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// restingPhases are the phases of a Canary in which no analysis or promotion is in progress.
var restingPhases = []string{"Initialized", "Succeeded", "Failed"}

// judgeCanary judges a workload that Flagger manages, which Flagger calls the target. Flagger serves traffic from a
// copy, the primary, and runs the target's pods only to test a change. A change is therefore rolled out when the
// primary has it and the primary's pods are ready.
func (j *judgement) judgeCanary(target *workload, canary *evidence.Canary) {
	j.add(progress(j.in, target))
	if canary.Primary == nil {
		d := finding.RolloutInProgress.New("Flagger has not yet created the primary copy of %s", target.ref)
		j.add(d.WithRemedy(describeCanary(target, canary)...))
		return
	}
	primary := j.readWorkload(target.ref.Primary(), canary.Primary)
	if primary == nil {
		return
	}
	// Before the promotion the primary runs the previous version. Its pods are not judged, because the new version may
	// be the fix for whatever is wrong with them.
	if d := promotion(j.in, target, primary, canary); d != nil {
		j.add(d)
		return
	}
	j.add(stoppedPrimary(target, primary))
	j.judgePods(primary)
	j.notes = append(j.notes, fmt.Sprintf("Flagger serves %s from %s, whose pods were checked.", target.ref, primary.ref))
	if nested.String(canary.Body, "status", "phase") == "Failed" {
		j.notes = append(j.notes, fmt.Sprintf("The last analysis of Canary %s failed.", canary.Name))
	}
}

// promotion reports that Flagger has not yet promoted the target's version to the primary, or has rolled it back. It
// returns nil once the promotion is complete.
func promotion(in checks.Input, target, primary *workload, canary *evidence.Canary) *finding.Draft {
	phase := nested.String(canary.Body, "status", "phase")
	promoted := conditionOf(canary.Body, "Promoted")
	lacks := slices.Concat(unpromotedFields(target, primary), unpromotedConfig(in, target, primary))
	var d *finding.Draft
	switch {
	case len(lacks) > 0 && phase == "Failed" && !changedAfter(target.unit, promoted.updated):
		d = finding.ObjectFailed.New("Flagger rolled back the change to %s, so %s runs an earlier version",
			target.ref, primary.ref)
	case len(lacks) > 0:
		d = finding.RolloutInProgress.New("Flagger has not yet promoted %s to %s", target.ref, primary.ref)
	case canary.Body != nil && !slices.Contains(restingPhases, phase):
		d = finding.RolloutInProgress.New("Flagger has not finished rolling out %s", target.ref)
	default:
		return nil
	}
	return d.WithDetails(withReason(phase, promoted.message)).WithDetails(lacks...).
		WithRemedy(describeCanary(target, canary)...)
}

// changedAfter reports whether the unit's objects have changed since t. An analysis that failed at t was then of an
// earlier version.
func changedAfter(unit *evidence.Unit, t time.Time) bool {
	newest := unit.Newest()
	before := unit.Before(newest)
	return !t.IsZero() && newest.Created.After(t) && (before == nil || changedObjects(unit, newest, before) > 0)
}

// unpromotedFields returns a sentence that lists where the pod templates of the target and the primary differ, or nil.
// The templates are compared directly, because rollcall cannot reproduce the hash that Flagger stores.
func unpromotedFields(target, primary *workload) []string {
	node := target.live.Schema.Field("spec").Field("template")
	var paths []string
	want, got := comparableTemplate(target), comparableTemplate(primary)
	// A tool that restarts the primary, such as Reloader, leaves an annotation that the target never has.
	maps.DeleteFunc(nested.Map(got, "metadata", "annotations"), func(key string, _ any) bool {
		return writers.IsRestartAnnotation(key) && nested.Value(want, "metadata", "annotations", key) == nil
	})
	for _, d := range drift.Objects(want, got, node) {
		paths = append(paths, d.Path.String())
	}
	if len(paths) == 0 {
		return nil
	}
	return []string{"Their pod templates differ at " + prose.List(paths) + "."}
}

// ignoredTemplateKeys are the keys in which the templates of a target and its primary differ by design, or after a
// restart.
var ignoredTemplateKeys = []string{"flagger-id", "flagger.app/scale-to-zero", "kubectl.kubernetes.io/restartedAt"}

func comparableTemplate(w *workload) map[string]any {
	return nested.Map(withoutFlagger(nested.Value(w.live.Body, "spec", "template")))
}

// withoutFlagger copies a part of a pod template, and removes what Flagger changes in the primary: ignoredTemplateKeys,
// any map that had only those keys, and the suffix "-primary" on label values and on the names of ConfigMaps and
// Secrets.
func withoutFlagger(value any) any {
	switch value := value.(type) {
	case string:
		for strings.HasSuffix(value, evidence.PrimarySuffix) {
			value = strings.TrimSuffix(value, evidence.PrimarySuffix)
		}
		return value
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutFlagger(item)
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for name, field := range value {
			if kept := withoutFlagger(field); kept != nil && !slices.Contains(ignoredTemplateKeys, name) {
				fields[name] = kept
			}
		}
		if len(fields) == 0 && len(value) > 0 {
			return nil
		}
		return fields
	}
	return value
}

// unpromotedConfig describes each ConfigMap or Secret that has changed since Flagger last copied it for the primary.
func unpromotedConfig(in checks.Input, target, primary *workload) []string {
	var changes []string
	for _, use := range target.Uses {
		copied, tracked := primary.Config[use.Ref.Primary()]
		if !tracked {
			continue
		}
		copiedAt := copied.CreationTimestamp.Time
		for _, entry := range copied.ManagedFields {
			if isSpecWrite(entry) {
				copiedAt = checks.Latest(copiedAt, entry.Time.Time)
			}
		}
		original := usedConfig{
			use: use, started: copiedAt, meta: target.Config[use.Ref], owners: ownersOf(in.Deployed, target.unit.Cluster, use.Ref),
		}
		if change := original.change(); change != "" {
			changes = append(changes, change+".")
		}
	}
	return slices.Compact(changes)
}

func describeCanary(target *workload, canary *evidence.Canary) []string {
	return []string{"See how its analysis went:", target.kubectl("describe", "canary.flagger.app/"+canary.Name)}
}

// judgedAsCanary reports whether an object is a Canary whose target is in the same unit. Such a Canary is judged along
// with its target.
func judgedAsCanary(unit *evidence.Unit, ref evidence.Ref) bool {
	if !ref.Is("flagger.app", "Canary") {
		return false
	}
	for target, live := range unit.Live {
		if canary := live.Canary.Value; canary != nil && canary.Name == ref.Name && target.Namespace == ref.Namespace {
			return true
		}
	}
	return false
}
