package forecast

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// immutableFields lists the fields of one kind that cannot be updated, and the fields within them that can.
type immutableFields struct{ fields, except []fieldpath.Path }

// immutableExcept takes the immutable paths, separated by spaces, and then the exceptions to them.
func immutableExcept(fields string, except ...string) immutableFields {
	parse := func(texts []string) (paths []fieldpath.Path) {
		for _, text := range texts {
			paths = append(paths, fieldpath.MustParse(text))
		}
		return paths
	}
	return immutableFields{fields: parse(strings.Fields(fields)), except: parse(except)}
}

// immutableByKind covers the built-in kinds. A server-side dry run would be more exact, but it needs permission to write.
var immutableByKind = map[string]immutableFields{
	"Deployment": immutableExcept("spec.selector"),
	"DaemonSet":  immutableExcept("spec.selector"),
	"ReplicaSet": immutableExcept("spec.selector"),
	"StatefulSet": immutableExcept("spec", "spec.replicas", "spec.ordinals", "spec.template", "spec.updateStrategy",
		"spec.revisionHistoryLimit", "spec.persistentVolumeClaimRetentionPolicy", "spec.minReadySeconds"),
	"Job": immutableExcept("spec.template spec.selector spec.completions spec.completionMode spec.podFailurePolicy " +
		"spec.backoffLimitPerIndex spec.managedBy spec.successPolicy"),
	"Pod": immutableExcept("spec", "spec.containers.*.image", "spec.initContainers.*.image", "spec.activeDeadlineSeconds",
		"spec.tolerations", "spec.schedulingGates"),
	"Secret":                immutableExcept("type"),
	"PersistentVolumeClaim": immutableExcept("spec", "spec.resources.requests", "spec.volumeAttributesClassName"),
	"PersistentVolume":      immutableExcept("spec.csi spec.nfs spec.hostPath spec.local spec.awsElasticBlockStore spec.volumeMode"),
	"ResourceQuota":         immutableExcept("spec.scopes"),
	"RoleBinding":           immutableExcept("roleRef"),
	"ClusterRoleBinding":    immutableExcept("roleRef"),
	"StorageClass":          immutableExcept("provisioner parameters reclaimPolicy volumeBindingMode"),
	"PriorityClass":         immutableExcept("value preemptionPolicy"),
	"IngressClass":          immutableExcept("spec.controller"),
	"RuntimeClass":          immutableExcept("handler"),
	"CSIDriver":             immutableExcept("spec.attachRequired spec.volumeLifecycleModes"),
	"EndpointSlice":         immutableExcept("addressType"),
}

var (
	immutableInCRD   = immutableExcept("spec.scope spec.group spec.names.kind spec.names.plural")
	setOnceInClaim   = immutableExcept("spec.storageClassName spec.volumeName")
	requestedStorage = fieldpath.MustParse("spec.resources.requests.storage")
)

func (f immutableFields) has(path fieldpath.Path) bool {
	covers := func(each fieldpath.Path) bool { return each.Covers(path) }
	return slices.ContainsFunc(f.fields, covers) && !slices.ContainsFunc(f.except, covers)
}

// immutable reports whether the API server would refuse a change to an existing object.
func (o *Outcome) immutable(ref evidence.Ref, f Field) bool {
	live := o.LiveObject(ref)
	isMarkedImmutable := (ref.Is("", "ConfigMap") || ref.Is("", "Secret")) && live.Body["immutable"] == true
	switch {
	case ref.Is("apiextensions.k8s.io", "CustomResourceDefinition"):
		return immutableInCRD.has(f.Path)
	case live.Custom:
		return immutableInSchema(live, f)
	case isMarkedImmutable:
		return f.Path[0].Name != "metadata"
	case ref.Kind == "PersistentVolumeClaim" && requestedStorage.Covers(f.Path):
		// A claim can grow, but it cannot shrink.
		before, beforeErr := resource.ParseQuantity(drift.Text(f.Got))
		after, afterErr := resource.ParseQuantity(drift.Text(f.Want))
		return beforeErr == nil && afterErr == nil && after.Cmp(before) < 0
	case ref.Kind == "PersistentVolumeClaim" && setOnceInClaim.has(f.Path):
		_, isSet := f.Path.Get(live.Body)
		return isSet
	case ref.Kind == "Service":
		return immutableInService(live.Body, o.After.Body(ref), f)
	}
	return immutableByKind[ref.Kind].has(f.Path)
}

// immutableInService reports whether a field of a Service cannot change. That depends on its type before and after.
func immutableInService(before, after map[string]any, f Field) bool {
	from, to := nested.String(before, "spec", "type"), nested.String(after, "spec", "type")
	switch f.Path.String() {
	case "spec.clusterIP":
		// The API server keeps an address that an update leaves out.
		return f.Kind != drift.Removed && f.Want != "" && from != "ExternalName" && to != "ExternalName"
	case "spec.loadBalancerClass":
		// If admission gave the Service its class, it may do so again.
		return from == "LoadBalancer" && to == "LoadBalancer" && (f.Kind != drift.Removed || !f.FromLive)
	}
	return false
}

// immutableInSchema reports whether the validation rules of a CRD forbid a change. A rule such as `self == oldSelf`
// applies only if the field exists both before and after, so it does not forbid adding or removing that field itself.
func immutableInSchema(live *evidence.LiveObject, f Field) bool {
	node := live.Schema
	for i, step := range f.Path {
		if step.Kind == fieldpath.Field {
			node = node.Field(step.Name)
		} else {
			node = node.Item()
		}
		if node != nil && node.Immutable && (i < len(f.Path)-1 || f.Kind == drift.Changed) {
			return true
		}
	}
	return false
}
