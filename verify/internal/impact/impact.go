// Package impact ranks the parts of a change by their consequences. A preview and the account of a merged commit are both
// put in this order. Start with OfObject and OfField.
package impact

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Impact says what is at stake in a change to an object or a field. The empty Impact counts as Other.
type Impact string

// The impacts, from the greatest to the least.
const (
	// Data is the deletion of an object that holds data, or a change to how data is stored.
	Data Impact = "data"
	// Deletion is the deletion of any other object, even if it is then created again.
	Deletion Impact = "deletion"
	// Network is a new or changed rule for who may reach what.
	Network Impact = "network"
	// Permissions is a new or changed role, identity, credential, admission rule or privilege of a pod.
	Permissions Impact = "permissions"
	// Addition is any other new object.
	Addition Impact = "addition"
	// Image is a change to which images run.
	Image Impact = "image"
	// Pods is a change that replaces a workload's pods, or alters their number.
	Pods  Impact = "pods"
	Other Impact = "other"
	// VersionLabel is a label or an annotation that only repeats the new version of the chart or of its application.
	VersionLabel Impact = "version-label"
)

var order = []Impact{Data, Deletion, Network, Permissions, Addition, Image, Pods, Other, VersionLabel}

// Compare returns a negative number if i matters more than other, and a positive one if it matters less.
func (i Impact) Compare(other Impact) int {
	return slices.Index(order, cmp.Or(i, Other)) - slices.Index(order, cmp.Or(other, Other))
}

// Major reports whether a report must never leave the change out.
func (i Impact) Major() bool { return i.Compare(Other) < 0 }

// Greatest returns the impact that matters most. There must be at least one.
func Greatest(impacts ...Impact) Impact { return slices.MinFunc(impacts, Impact.Compare) }

// OfObject returns the impact of adding a whole object or, for any other kind of change, of deleting it.
func OfObject(ref evidence.Ref, kind drift.Kind) Impact {
	purpose := purposeOf(ref)
	switch {
	case kind == drift.Added && (purpose == Network || purpose == Permissions):
		return purpose
	case kind == drift.Added:
		return Addition
	case purpose == Data, ref.Is("", "Namespace"), isCRD(ref):
		return Data
	}
	return Deletion
}

func isCRD(ref evidence.Ref) bool { return ref.Is("apiextensions.k8s.io", "CustomResourceDefinition") }

// purposeOf returns the impact that any change to the content of an object has, because of what its kind is for.
func purposeOf(ref evidence.Ref) Impact {
	switch {
	case ref.Is("", "PersistentVolumeClaim"), ref.Is("", "PersistentVolume"), ref.Is("storage.k8s.io", "StorageClass"):
		return Data
	// The suffix also matches the policies of Calico and Cilium, and AdminNetworkPolicy.
	case strings.HasSuffix(ref.Kind, "NetworkPolicy"), ref.Group == "security.istio.io":
		return Network
	case ref.Group == "rbac.authorization.k8s.io", ref.Group == "admissionregistration.k8s.io",
		ref.Is("", "ServiceAccount"), ref.Is("", "Secret"):
		return Permissions
	}
	return Other
}

// fieldImpacts has the fields of Kubernetes' own types whose names tell what is at stake. Custom resources that run pods
// use the same names.
var fieldImpacts = map[string]Impact{
	"volumeClaimTemplates": Data, "volumeClaimTemplate": Data, "persistentVolumeClaim": Data, "persistentVolumeClaimRetentionPolicy": Data,

	"hostNetwork": Network, "hostPort": Network, "loadBalancerSourceRanges": Network, "externalIPs": Network,

	"serviceAccountName": Permissions, "automountServiceAccountToken": Permissions, "securityContext": Permissions,
	"hostPID": Permissions, "hostIPC": Permissions, "hostUsers": Permissions, "hostPath": Permissions,

	"image": Image,
}

var (
	replicas    = fieldpath.MustParse("spec.replicas")
	serviceType = fieldpath.MustParse("spec.type")
	crdVersions = fieldpath.MustParse("spec.versions")
)

// OfField returns the impact of a change to one field of an object. The difference has the old value in Got and the new one
// in Want. chart is nil if the chart's version stays. Whether the change also replaces pods is for the caller to say.
func OfField(ref evidence.Ref, d drift.Difference, chart *evidence.ChartChange) Impact {
	names := d.Path.Fields()
	switch {
	case repeatsVersion(d, chart):
		return VersionLabel
	case len(names) > 0 && names[0] == "metadata":
		return ofMetadata(ref, d)
	case purposeOf(ref) != Other:
		return purposeOf(ref)
	case isCRD(ref):
		return ofDefinition(d)
	case ref.Is("", "Service") && serviceType.Covers(d.Path):
		return Network
	case len(names) == 0 || names[0] != "spec":
		// The keys of a ConfigMap, for example, are the user's own names.
		return Other
	case replicas.Covers(d.Path):
		return Pods
	}
	impacts := []Impact{Other}
	for _, name := range append(names, keysWithin(d)...) {
		impacts = append(impacts, cmp.Or(fieldImpacts[name], Other))
	}
	return Greatest(impacts...)
}

// OfArgument returns the impact of a change to an argument of a release whose objects are not known. path leads to a Helm
// value.
func OfArgument(argument string, path fieldpath.Path) Impact {
	if argument == "chart" || argument == "version" || slices.Contains(path.Fields(), "image") {
		return Image
	}
	return Other
}

// ofMetadata returns the impact of a change to an object's own labels or annotations.
func ofMetadata(ref evidence.Ref, d drift.Difference) Impact {
	hasKey := func(prefix string) bool {
		return slices.ContainsFunc(append(d.Path.Fields(), keysWithin(d)...), func(key string) bool { return strings.HasPrefix(key, prefix) })
	}
	switch {
	case hasKey("helm.sh/resource-policy"):
		return Data
	case hasKey("rbac.authorization.k8s.io/"), hasKey("pod-security.kubernetes.io/"):
		return Permissions
	// An annotation is how a service account is given a role in a cloud.
	case ref.Is("", "ServiceAccount") && slices.Contains(d.Path.Fields(), "annotations"):
		return Permissions
	}
	return Other
}

// ofDefinition returns the impact of a change to a CRD. Stored objects can be stranded by a version that is removed, or is
// no longer served or stored.
func ofDefinition(d drift.Difference) Impact {
	if !crdVersions.Covers(d.Path) {
		return Other
	}
	within := d.Path[len(crdVersions):]
	isSwitch := len(within) == 2 && (within[1].Name == "served" || within[1].Name == "storage")
	if isSwitch || len(within) <= 1 && d.Kind == drift.Removed {
		return Data
	}
	return Other
}

// keysWithin returns the keys of all maps in the old and the new value. A container that is added whole, for example, has
// the key image.
func keysWithin(d drift.Difference) []string {
	var keys []string
	var collect func(value any)
	collect = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, inner := range value {
				keys = append(keys, key)
				collect(inner)
			}
		case []any:
			for _, item := range value {
				collect(item)
			}
		}
	}
	collect([]any{d.Got, d.Want})
	return keys
}
