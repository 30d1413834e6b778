package drift

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/verify/internal/managed"
)

// These are the fields that the exemptions refer to. The documentation of the checks lists the exemptions.
var (
	replicas         = fieldpath.MustParse("spec.replicas")
	roleRules        = fieldpath.MustParse("rules")
	secretData       = fieldpath.MustParse("data.*")
	objectLabel      = fieldpath.MustParse("metadata.labels")
	objectAnnotation = fieldpath.MustParse("metadata.annotations")
	finalizers       = fieldpath.MustParse("metadata.finalizers")
	ownerReferences  = fieldpath.MustParse("metadata.ownerReferences")
	affinityConfig   = fieldpath.MustParse("spec.sessionAffinityConfig")
	rolloutRestart   = fieldpath.MustParse("spec.restartAt")
	syncRequest      = fieldpath.MustParse("operation")
	// This path is matched against the end of a field's path, because a CronJob has its pod template at a different depth.
	templateAnnotation = fieldpath.MustParse("template.metadata.annotations.*")
)

// bookkeeping maps the annotations that do not change what an object does to the reason why each is exempt.
var bookkeeping = map[string]string{
	"kubectl.kubernetes.io/restartedAt":                "a restart was asked for",
	"cattle.io/timestamp":                              "a restart was asked for",
	"kubectl.kubernetes.io/last-applied-configuration": "kubectl keeps this record",
	"kubernetes.io/change-cause":                       "kubectl keeps this record",
	"deprecated.daemonset.template.generation":         "the API server keeps this record",
	"deployment.kubernetes.io/revision":                "the Deployment controller keeps this record",
	"field.cattle.io/publicEndpoints":                  "Rancher keeps this record",
	"argocd.argoproj.io/refresh":                       "a refresh was asked for",
	"reconcile.fluxcd.io/requestedAt":                  "a reconciliation was asked for",
	"reconcile.fluxcd.io/forceAt":                      "a reconciliation was asked for",
	"reconcile.fluxcd.io/resetAt":                      "a reconciliation was asked for",
}

// commonExemption says why a difference is exempt, by the rules that apply whether or not the manifest declares the field.
// Like the other exemption functions, it returns "" if no rule applies.
func (in *inspection) commonExemption(d Difference, owner owner) string {
	reason := cmp.Or(in.ignoredByResource(d), in.partialExemption(d))
	if reason != "" {
		return reason
	}
	last := d.Path.Last().Name
	switch {
	case replicas.Covers(d.Path) && canScaleTo(in.live.Autoscaler.Value, d.Got):
		return in.live.Autoscaler.Value.Name + " sets the replicas"
	case roleRules.Covers(d.Path) && in.ref.Kind == "ClusterRole" && in.declared["aggregationRule"] != nil:
		return "the control plane fills an aggregated role"
	case last == "caBundle" && owner.automated() && (blank(d.Want) || in.requestsCAInjection()):
		return owner.Name + " injects the CA bundle"
	case secretData.Covers(d.Path) && owner.automated() && blank(d.Want) && in.isDeclaredEmpty():
		return "the object is declared empty for " + owner.Name + " to fill"
	}
	return ""
}

// ignoredByResource exempts a field that one of the resource's arguments, such as ignore_fields, leaves to other writers.
func (in *inspection) ignoredByResource(d Difference) string {
	for _, field := range in.object.Ignored {
		if field.Covers(strings.Join(d.indexPath.Keys(), ".")) {
			return "the resource's " + field.By + " covers it"
		}
	}
	return ""
}

// canScaleTo reports whether an autoscaler can explain a number of replicas. Zero needs an autoscaler whose minimum is
// zero.
func canScaleTo(autoscaler *evidence.Autoscaler, replicas any) bool {
	return autoscaler != nil && (!isZero(replicas) || autoscaler.Min == 0)
}

// undeclaredExemption says why a field that the manifest does not declare is exempt.
func (in *inspection) undeclaredExemption(d Difference, owner owner) string {
	reason := in.commonExemption(d, owner)
	if reason != "" {
		return reason
	}
	name, tool := d.Path.Last().Name, in.unit.Tool
	switch {
	case bookkeeping[name] != "":
		return bookkeeping[name]
	case rolloutRestart.Covers(d.Path) && in.ref.Is("argoproj.io", "Rollout"):
		return "a restart was asked for"
	case syncRequest.Covers(d.Path) && in.ref.IsArgoApplication():
		return "a sync was asked for"
	case tool.Annotations[name] != "" && name != tool.Signature:
		return tool.Name + " keeps this record"
	case owner.automated() && (finalizers.Covers(d.Path) || ownerReferences.Covers(d.Path)):
		return owner.Name + " tracks the object"
	case in.sharedStructure(d, owner.Name):
		return ""
	case in.createdObject(owner) && !in.earlier.has(d):
		return "the object was created with it, before " + tool.Name + " applied to the object"
	}
	return in.softwareExemption(d, owner)
}

// createdObject reports whether a manager created the object before a Terraform resource patched it with a server-side
// apply, and has changed nothing since.
func (in *inspection) createdObject(o owner) bool {
	created, err := time.Parse(time.RFC3339, nested.String(in.live.Body, "metadata", "creationTimestamp"))
	patched := in.unit.WrittenDirectly() && in.unit.Tool.ServerSide && in.unit.Newest().Created.After(created)
	return err == nil && patched && o.foreign() && !o.Time.After(created)
}

// sharedStructure reports whether other managers have written inside a map or list that one manager added. Its parts are
// then judged one by one, so that a structure from a controller does not hide a person's edit inside it.
func (in *inspection) sharedStructure(d Difference, manager string) bool {
	return len(d.children()) > 0 && slices.ContainsFunc(in.managers, func(m managed.Manager) bool {
		return m.Name != manager && m.ClaimOn(in.live.Body, d.indexPath) != managed.None
	})
}

// declaredExemption says why a difference in a field that the manifest declares is exempt.
func (in *inspection) declaredExemption(d Difference, owner owner) string {
	reason := cmp.Or(in.commonExemption(d, owner), in.softwareExemption(d, owner))
	if reason != "" {
		return reason
	}
	pinned := pinnedImage(d)
	if pinned != "" && !owner.foreign() && in.mayBeMutated() && !in.earlier.has(d) {
		return pinned
	}
	// The API server assigns ownership before admission and storage. A field that either of them changes is still owned by
	// the tool.
	writtenByTool := owner.claim != managed.None && !owner.foreign() && in.unit.Newest().Applied
	changedOnWrite := writtenByTool && !replicas.Covers(d.Path) && !in.earlier.has(d)
	hasAffinity := nested.Value(in.actual, "spec", "sessionAffinity") == "ClientIP"
	tool := in.unit.Tool.Name
	switch {
	case d.Path.Last().Name == "kubectl.kubernetes.io/restartedAt":
		return bookkeeping[d.Path.Last().Name]
	case affinityConfig.Covers(d.Path) && d.Kind == Removed && !hasAffinity:
		return "the API server clears it while there is no session affinity"
	case in.live.Custom && respelledDuration(d.Want, d.Got):
		return "it is the same duration"
	case in.live.Custom && d.Kind == Removed && isZero(d.Want) && in.rewrittenBySoftware():
		return "the object's controller leaves out empty values when it writes"
	case changedOnWrite && in.mutator() != "":
		return "it was changed as " + tool + " wrote it, which " + in.mutator() + " may do"
	case changedOnWrite && d.Kind == Removed && owner.claim == managed.Whole:
		return "the API server dropped it as " + tool + " wrote it, as it does when a feature is off"
	}
	return ""
}

// rewrittenBySoftware reports whether any program other than the tool has written the object.
func (in *inspection) rewrittenBySoftware() bool {
	return slices.ContainsFunc(in.managers, func(m managed.Manager) bool {
		return m.Role != writers.Tool && m.Role != writers.Person
	})
}

// blank reports whether a value is empty. That includes "Cg==", the base64 of a newline, which charts use as a
// placeholder.
func blank(value any) bool { return value == nil || value == "" || value == "Cg==" }

// isDeclaredEmpty reports whether the object is a Secret or ConfigMap whose manifest has only blank data.
func (in *inspection) isDeclaredEmpty() bool {
	for _, value := range nested.Map(in.declared, "data") {
		if !blank(value) {
			return false
		}
	}
	return in.ref.Is("", "Secret") || in.ref.Is("", "ConfigMap")
}

// requestsCAInjection reports whether the manifest has an annotation such as cert-manager.io/inject-ca-from.
func (in *inspection) requestsCAInjection() bool {
	for name := range nested.Map(in.declared, "metadata", "annotations") {
		if strings.Contains(name, "/inject-") {
			return true
		}
	}
	return false
}

// mutator names a mutating admission webhook or policy that applies to this kind of object. It is empty if none is known.
func (in *inspection) mutator() string {
	includes := func(list []string, name string) bool {
		return slices.Contains(list, name) || slices.Contains(list, "*") || slices.Contains(list, "*/*")
	}
	for _, m := range in.unit.Cluster.Mutators.Value {
		if includes(m.Groups, in.ref.Group) && includes(m.Resources, in.live.Resource) {
			return m.Name
		}
	}
	return ""
}

// mayBeMutated reports whether admission may have changed the object. It assumes so if rollcall lacks permission to list
// the webhooks.
func (in *inspection) mayBeMutated() bool {
	mutators := in.unit.Cluster.Mutators
	return in.mutator() != "" || !mutators.Done && mutators.Problem == nil
}

// pinnedImage exempts an image that is the declared image with a digest added, or with a digest in place of its tag.
func pinnedImage(d Difference) string {
	want, _ := d.Want.(string)
	got, _ := d.Got.(string)
	name, _, pinned := strings.Cut(got, "@sha256:")
	if d.Path.Last().Name != "image" || !pinned || strings.Contains(want, "@") {
		return ""
	}
	short := func(image string) string {
		for _, prefix := range []string{"index.docker.io/", "docker.io/", "library/"} {
			image = strings.TrimPrefix(image, prefix)
		}
		return image
	}
	want, name = short(want), short(name)
	switch {
	case name == want:
		return "admission pinned the tag to a digest"
	case strings.HasPrefix(want, name+":"):
		return "admission replaced the tag with a digest; which tag that digest belongs to is not verified"
	}
	return ""
}
