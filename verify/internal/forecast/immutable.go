package forecast

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// immutableFields lists the fields of one kind that cannot be updated, and the fields within them that can.
type fixedFields struct{ fields, except []fieldpath.Path }

// immutableExcept takes the immutable paths, separated by spaces, and then the exceptions to them.
func fixed(fields string, except ...string) fixedFields {
	parse := func(texts []string) (paths []fieldpath.Path) {
		for _, text := range texts {
			paths = append(paths, fieldpath.MustParse(text))
		}
		return paths
	}
	return fixedFields{fields: parse(strings.Fields(fields)), except: parse(except)}
}

// immutableByKind covers the built-in kinds. A server-side dry run would be more exact, but it needs permission to write.
var builtinFixed = map[string]fixedFields{
	"Deployment": fixed("spec.selector"),
	"DaemonSet":  fixed("spec.selector"),
	"ReplicaSet": fixed("spec.selector"),
	"StatefulSet": fixed("spec", "spec.replicas", "spec.ordinals", "spec.template", "spec.updateStrategy",
		"spec.revisionHistoryLimit", "spec.persistentVolumeClaimRetentionPolicy", "spec.minReadySeconds"),
	"Job": fixed("spec.template spec.selector spec.completions spec.completionMode spec.podFailurePolicy " +
		"spec.backoffLimitPerIndex spec.managedBy spec.successPolicy"),
	"Pod": fixed("spec", "spec.containers.*.image", "spec.initContainers.*.image", "spec.activeDeadlineSeconds",
		"spec.tolerations", "spec.schedulingGates"),
	"Service":               fixed("spec.clusterIP spec.loadBalancerClass"),
	"Secret":                fixed("type"),
	"PersistentVolumeClaim": fixed("spec", "spec.resources.requests", "spec.volumeAttributesClassName"),
	"PersistentVolume":      fixed("spec.csi spec.nfs spec.hostPath spec.local spec.awsElasticBlockStore spec.volumeMode"),
	"ResourceQuota":         fixed("spec.scopes"),
	"RoleBinding":           fixed("roleRef"),
	"ClusterRoleBinding":    fixed("roleRef"),
	"StorageClass":          fixed("provisioner parameters reclaimPolicy volumeBindingMode"),
	"PriorityClass":         fixed("value preemptionPolicy"),
	"IngressClass":          fixed("spec.controller"),
	"RuntimeClass":          fixed("handler"),
	"CSIDriver":             fixed("spec.attachRequired spec.volumeLifecycleModes"),
	"EndpointSlice":         fixed("addressType"),
}

var (
	fixedInCRD   = fixed("spec.scope spec.group spec.names.kind spec.names.plural")
	claimedSpace = fieldpath.MustParse("spec.resources.requests.storage")
)

func (f fixedFields) has(path fieldpath.Path) bool {
	covers := func(each fieldpath.Path) bool { return each.Covers(path) }
	return slices.ContainsFunc(f.fields, covers) && !slices.ContainsFunc(f.except, covers)
}

// immutable reports whether the API server would refuse a change to an existing object.
func immutable(ref evidence.Ref, live *evidence.LiveObject, f Field) bool {
	isMarkedImmutable := (ref.Is("", "ConfigMap") || ref.Is("", "Secret")) && live.Body["immutable"] == true
	switch {
	case ref.Is("apiextensions.k8s.io", "CustomResourceDefinition"):
		return fixedInCRD.has(f.Path)
	case live.Custom:
		return ruledImmutable(live, f)
	case isMarkedImmutable:
		return f.Path[0].Name != "metadata"
	case ref.Kind == "PersistentVolumeClaim" && claimedSpace.Covers(f.Path):
		// A claim can grow, but it cannot shrink.
		before, beforeErr := resource.ParseQuantity(drift.Text(f.Got))
		after, afterErr := resource.ParseQuantity(drift.Text(f.Want))
		return beforeErr == nil && afterErr == nil && after.Cmp(before) < 0
	case ref.Kind == "Service" && (f.Kind == drift.Removed || f.Want == ""):
		// The API server keeps a clusterIP that an update leaves out, and lets loadBalancerClass be removed along with the
		// type.
		return false
	}
	return builtinFixed[ref.Kind].has(f.Path)
}

// immutableInSchema reports whether the validation rules of a CRD forbid a change. A rule such as `self == oldSelf`
// applies only if the field exists both before and after, so it does not forbid adding or removing that field itself.
func ruledImmutable(live *evidence.LiveObject, f Field) bool {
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
