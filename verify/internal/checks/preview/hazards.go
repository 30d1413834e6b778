package preview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
)

// overwritten warns about edits in the cluster that the apply will overwrite. If the apply would conflict with the
// edits instead, conflicting reports them.
func overwritten(o *forecast.Outcome) []*finding.Draft {
	var drafts []*finding.Draft
	for _, object := range o.Objects {
		var edits []drift.Drift
		for _, field := range object.Fields {
			if field.Overwrites != nil {
				edits = append(edits, *field.Overwrites)
			}
		}
		if len(edits) == 0 || conflicts(o) {
			continue
		}
		d := finding.EditOverwritten.New("The apply will overwrite what %s changed in %s", edits[0].Manager, object.Ref).
			WithObject(object.Ref).WithRemedy("If the edit should stay, make it in the configuration first.")
		d.Drifts = edits
		drafts = append(drafts, d)
	}
	return drafts
}

// podFaults reports pods that the apply will not replace, will leave with old configuration, or will leave
// unschedulable.
func podFaults(in Input, o *forecast.Outcome) []*finding.Draft {
	var drafts []*finding.Draft
	for _, object := range o.Objects {
		if pods := object.Pods; pods.Fate == forecast.NotReplaced && pods.Count > 0 {
			drafts = append(drafts, finding.PodsNotReplaced.New("%s will keep its %s on the old template, because %s",
				object.Ref, prose.Count(pods.Count, "pod"), pods.HeldBy).
				WithObject(object.Ref).WithRemedy("After the apply, `rollcall verify` prints the commands that replace them."))
		}
		drafts = append(drafts, scaledDown(o, object), notRestarted(in, o, object), stillNeeded(in, o, object), noNodeFits(in, o, object))
	}
	return drafts
}

// scaledDown warns that the apply will stop pods of a workload, although the commit does not lower its replicas. Otherwise it
// returns nil. If the apply undoes a person's edit, overwritten reports that instead.
func scaledDown(o *forecast.Outcome, object forecast.Object) *finding.Draft {
	at := slices.IndexFunc(object.Fields, func(f forecast.Field) bool { return f.Path.String() == "spec.replicas" })
	if at < 0 {
		return nil
	}
	replicas := func(body map[string]any) any { return nested.Value(body, "spec", "replicas") }
	field, declared := object.Fields[at], replicas(o.After.Body(object.Ref))
	from, _ := replicas(o.LiveObject(object.Ref).Body).(int64)
	to, isKnown := field.Want.(int64)
	if !isKnown || field.Hidden || field.Unknown || to >= from {
		return nil
	}
	d := finding.ReplicasReset.New("The apply will cut %s from %s to %d", object.Ref, prose.Count(int(from), "pod"), to).WithObject(object.Ref)
	switch {
	case declared == nil:
		return d.WithNotes("The manifest no longer has replicas, so the API server sets its default. An autoscaler scales up only afterwards.").
			WithRemedy("Apply it when fewer pods can carry the load, or scale it up again straight after the apply.")
	case field.Overwrites == nil && declared == replicas(o.Before.Body(object.Ref)):
		return d.WithNotes("Its manifest has replicas, so each apply undoes what its autoscaler did.").
			WithRemedy("Take replicas out of the manifest at a quiet time. That resets the number once more, and never again.")
	}
	return nil
}

// notRestarted reports the workloads, in any unit, whose pods will keep running with the old data of a ConfigMap or
// Secret that the apply changes. It returns nil if there are none.
func notRestarted(in Input, o *forecast.Outcome, config forecast.Object) *finding.Draft {
	var keys []string
	for _, field := range config.Fields {
		section := field.Path[0].Name
		if len(field.Path) == 2 && (section == "data" || section == "binaryData") {
			keys = append(keys, field.Path[1].Name)
		}
	}
	if len(keys) == 0 || len(config.Immutable) > 0 {
		return nil
	}
	var consumers []string
	takes := func(use evidence.ConfigUse) bool {
		return use.Ref == config.Ref && slices.ContainsFunc(keys, use.ReadsKey)
	}
	for _, user := range in.usedBy[placed{o.Unit.Cluster, config.Ref}] {
		uses := user.live.Workload.Uses
		switch {
		case !slices.ContainsFunc(uses, takes), isReloaded(user.live.Body), in.getsNewPods[placed{o.Unit.Cluster, user.ref}]:
		case slices.ContainsFunc(uses, func(use evidence.ConfigUse) bool { return takes(use) && use.FixedAtStart }):
			consumers = append(consumers, fmt.Sprintf("%s reads it only when it starts.", user.ref))
		default:
			consumers = append(consumers, fmt.Sprintf("%s has it mounted, and may not reload it.", user.ref))
		}
	}
	if len(consumers) == 0 {
		return nil
	}
	return finding.PodsNotRestarted.New("%s will change, and the pods that use it will not restart", config.Ref).
		WithObject(config.Ref).WithNotes(slices.Compact(consumers)...).
		WithRemedy("Put a checksum of the data in an annotation of the pod template, or restart them after the apply.")
}

// isReloaded reports whether a workload has an annotation that asks Reloader or Wave to restart it when its
// configuration changes.
func isReloaded(workload map[string]any) bool {
	for name, value := range nested.Map(workload, "metadata", "annotations") {
		if (strings.Contains(name, "reloader.stakater.com/") || strings.HasPrefix(name, "wave.pusher.com/")) && value != "false" {
			return true
		}
	}
	return false
}
