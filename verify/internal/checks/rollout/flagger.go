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

// restingPhases are those of a Canary that is trying no change.
var restingPhases = []string{"Initialized", "Succeeded", "Failed"}

// judgeCanary judges a workload that Flagger has taken over. Its own pods only try a change, which
// has arrived when the primary has it and the primary's pods are ready.
func (j *judgement) judgeCanary(target *workload, canary *evidence.Canary) {
	j.add(progress(j.in, target))
	if canary.Primary == nil {
		d := finding.RolloutInProgress.New("Flagger has not yet made the primary of %s", target.ref)
		j.add(d.WithRemedy(describeCanary(target, canary)...))
		return
	}
	primary := j.readWorkload(target.ref.Primary(), canary.Primary)
	if primary == nil {
		return
	}
	// Until it is promoted the primary runs the previous version, whose faults this one may fix.
	if d := promotion(j.in, target, primary, canary); d != nil {
		j.add(d)
		return
	}
	j.add(stoppedPrimary(target, primary))
	j.judgePods(primary)
	j.notes = append(j.notes, fmt.Sprintf("Flagger serves %s from %s, whose pods were judged.", target.ref, primary.ref))
	if nested.String(canary.Body, "status", "phase") == "Failed" {
		j.notes = append(j.notes, fmt.Sprintf("The last analysis of Canary %s failed.", canary.Name))
	}
}

// promotion says why the primary does not yet count as having the target's version, or is nil.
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
	return d.WithDetails(explained(phase, promoted.message)).WithDetails(lacks...).
		WithRemedy(describeCanary(target, canary)...)
}

// changedAfter reports whether the unit has changed since a time, so that a verdict of then is out of date.
func changedAfter(unit *evidence.Unit, t time.Time) bool {
	newest := unit.Newest()
	before := unit.Before(newest)
	return !t.IsZero() && newest.Created.After(t) && (before == nil || changedObjects(unit, newest, before) > 0)
}

// unpromotedFields compares the pod templates, since Flagger's own hash of one cannot be reproduced.
func unpromotedFields(target, primary *workload) []string {
	node := target.live.Schema.Field("spec").Field("template")
	var paths []string
	want, got := comparableTemplate(target), comparableTemplate(primary)
	// Software that restarts the primary leaves an annotation that the target never has.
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

// ownKeys are those that a target and its primary differ in by design, or after a restart.
var ownKeys = []string{"flagger-id", "flagger.app/scale-to-zero", "kubectl.kubernetes.io/restartedAt"}

func comparableTemplate(w *workload) map[string]any {
	return nested.Map(withoutFlagger(nested.Value(w.live.Body, "spec", "template")))
}

// withoutFlagger copies a value without ownKeys, without the maps that this empties, and without
// the suffix that Flagger gives to labels and to the names of configuration.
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
			if kept := withoutFlagger(field); kept != nil && !slices.Contains(ownKeys, name) {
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

// unpromotedConfig finds data that has changed since Flagger last copied it for the primary.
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
		original := consumed{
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

// judgedAsCanary reports whether an object is a Canary whose target the unit holds.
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
