package preview

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
)

// blockedDeletion reports a volume or a claim that the apply will try to delete while it is in use, or returns nil.
// Kubernetes holds such an object until it is free, and the Kubernetes provider waits for it until it times out. Helm and
// the kubectl provider do not wait by default.
func blockedDeletion(in Input, o *forecast.Outcome) *finding.Draft {
	if !o.Unit.WrittenDirectly() || o.Unit.Resource.Type == "kubectl_manifest" {
		return nil
	}
	for _, object := range o.Objects {
		if !isDeleted(object) {
			continue
		}
		verb, ref := "delete", object.Ref
		if object.Kind == forecast.Replaced {
			verb = "replace"
		}
		if problem := o.ClaimUsers.Problem; problem != nil {
			return finding.FromProblem(problem)
		}
		var d *finding.Draft
		if claim, held := holdingClaim(in, o, ref); held {
			d = finding.ApplyRefused.New("The apply will hang, because it cannot %s %s while %s is bound to it", verb, ref, claim).
				WithRemedy("Revert the change, or declare a new volume and a new claim beside these, and move the pods to them first.")
		} else if pods := holdingPods(in, o); len(pods) > 0 {
			d = finding.ApplyRefused.New("The apply will hang, because it cannot %s %s while it is mounted by %s", verb, ref, prose.List(pods)).
				WithRemedy("Revert the change, or move the pods off the claim in an earlier change.")
		} else {
			continue
		}
		return d.WithObject(ref).WithNotes("The deletion cannot be taken back. It completes as soon as the object is no longer in use.")
	}
	return nil
}

func isDeleted(object forecast.Object) bool {
	return object.Kind == drift.Removed || object.Kind == forecast.Replaced
}

// changesAny reports whether the apply does something that matches to an object in the same cluster as o.
func changesAny(in Input, o *forecast.Outcome, matches func(*forecast.Outcome, forecast.Object) bool) bool {
	return slices.ContainsFunc(in.Outcomes, func(other *forecast.Outcome) bool {
		return other.Unit.Cluster == o.Unit.Cluster &&
			slices.ContainsFunc(other.Objects, func(object forecast.Object) bool { return matches(other, object) })
	})
}

// holdingClaim returns the claim that a PersistentVolume is bound to. It reports false if the object is no such volume, or
// if the apply may delete the claim too.
func holdingClaim(in Input, o *forecast.Outcome, volume evidence.Ref) (claim evidence.Ref, held bool) {
	live := o.LiveObject(volume).Body
	bound := nested.Map(live, "spec", "claimRef")
	claim = evidence.Ref{Kind: "PersistentVolumeClaim", Namespace: nested.String(bound, "namespace"), Name: nested.String(bound, "name")}
	deletesClaim := func(other *forecast.Outcome, object forecast.Object) bool {
		policy := nested.String(other.LiveObject(object.Ref).Body, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
		mayOwnIt := object.Ref.Namespace == claim.Namespace && policy == "Delete"
		return isDeleted(object) && (object.Ref == claim || object.Ref == evidence.Ref{Kind: "Namespace", Name: claim.Namespace} || mayOwnIt)
	}
	isBound := volume.Is("", "PersistentVolume") && nested.String(live, "status", "phase") == string(corev1.VolumeBound)
	return claim, isBound && !changesAny(in, o, deletesClaim)
}

// holdingPods names the pods that keep a resource's claim from being deleted, and that the apply will leave alone. A pod
// holds its claims from when it is scheduled until it is deleted, even after it has finished.
func holdingPods(in Input, o *forecast.Outcome) []string {
	var names []string
	for _, pod := range o.ClaimUsers.Value {
		isThisPod := func(other corev1.Pod) bool { return other.UID == pod.UID }
		mayStopIt := func(other *forecast.Outcome, object forecast.Object) bool {
			live := other.LiveObject(object.Ref)
			if live.Workload != nil {
				isRescaled := slices.ContainsFunc(object.Fields, func(f forecast.Field) bool { return f.Path.String() == "spec.replicas" })
				return (object.Pods.Fate != "" || isRescaled) && slices.ContainsFunc(live.Workload.Pods, isThisPod)
			}
			// An operator or a CronJob may own the pod.
			mayOwnIt := (live.Custom || object.Ref.Kind == "CronJob") && len(pod.OwnerReferences) > 0 && object.Ref.Namespace == pod.Namespace
			return mayOwnIt || isDeleted(object) && object.Ref == evidence.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
		}
		if pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && !changesAny(in, o, mayStopIt) {
			names = append(names, "Pod/"+pod.Namespace+"/"+pod.Name)
		}
	}
	return names
}
