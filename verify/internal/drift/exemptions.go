package drift

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
)

// docs/checks.md lists these exemptions. Each covers one field.
var (
	replicas         = fieldpath.MustParse("spec.replicas")
	roleRules        = fieldpath.MustParse("rules")
	secretData       = fieldpath.MustParse("data.*")
	objectLabel      = fieldpath.MustParse("metadata.labels")
	objectAnnotation = fieldpath.MustParse("metadata.annotations")
	finalizers       = fieldpath.MustParse("metadata.finalizers")
	ownerReferences  = fieldpath.MustParse("metadata.ownerReferences")
	affinityConfig   = fieldpath.MustParse("spec.sessionAffinityConfig")
	failurePolicy    = fieldpath.MustParse("webhooks.*.failurePolicy")
)

// bookkeeping is annotations that tools write about an object without changing what it does.
var bookkeeping = map[string]string{
	"kubectl.kubernetes.io/restartedAt":                "a restart was asked for",
	"cattle.io/timestamp":                              "a restart was asked for",
	"kubectl.kubernetes.io/last-applied-configuration": "kubectl keeps this record",
	"kubernetes.io/change-cause":                       "kubectl keeps this record",
	"deprecated.daemonset.template.generation":         "the API server keeps this record",
	"deployment.kubernetes.io/revision":                "the Deployment controller keeps this record",
	"field.cattle.io/publicEndpoints":                  "Rancher keeps this record",
	"meta.helm.sh/release-namespace":                   "Helm keeps this record",
}

// excuseAny covers fields that are exempt whether or not the chart declares them.
func (in *inspection) excuseAny(d Difference, owner manager, foreign bool) string {
	software := foreign && owner.role != person
	switch last := d.Path.Last().Name; {
	case replicas.Covers(d.Path) && in.live.Autoscaler.Value != nil && (!isZero(d.Got) || in.live.Autoscaler.Value.Min == 0):
		return in.live.Autoscaler.Value.Name + " sets the replicas"
	case roleRules.Covers(d.Path) && in.Ref.Kind == "ClusterRole" && in.declared["aggregationRule"] != nil:
		return "the control plane fills an aggregated role"
	case last == "caBundle" && software && (blank(d.Want) || owner.role == controller || in.delegatesCA()):
		return owner.name + " injects the CA bundle"
	case secretData.Covers(d.Path) && software && blank(d.Want) && in.isPlaceholder():
		return "the chart leaves this object empty for " + owner.name + " to fill"
	}
	return ""
}

func (in *inspection) excuseUndeclared(d Difference, owner manager, foreign bool) string {
	if reason := in.excuseAny(d, owner, foreign); reason != "" {
		return reason
	}
	if reason, ok := bookkeeping[d.Path.Last().Name]; ok {
		return reason
	}
	switch {
	case !foreign:
		return ""
	// A structure is looked into, because a person may have added to what a controller made.
	case owner.role == controller && (len(d.children()) == 0 || in.onlyControllersWrote(d)):
		return "the controller " + owner.name + " set it"
	case owner.role == other && (finalizers.Covers(d.Path) || ownerReferences.Covers(d.Path)):
		return owner.name + " tracks the object"
	}
	return ""
}

func (in *inspection) onlyControllersWrote(d Difference) bool {
	return !slices.ContainsFunc(in.managers, func(m manager) bool {
		return m.role != controller && m.claimOn(in.live.Body, d.at) != none
	})
}

func (in *inspection) excuseDeclared(d Difference, owner manager, owned claim) string {
	foreign := owned != none && owner.role != helm
	if reason := in.excuseAny(d, owner, foreign); reason != "" {
		return reason
	}
	if reason := pinnedImage(d); reason != "" && owner.role != person {
		return reason
	}
	// Ownership is settled before admission and storage, so what they change stays Helm's.
	onHelmsWrite := owned != none && !foreign && in.Release.Newest().Applied() && !replicas.Covers(d.Path) && !in.declaredEarlier(d)
	switch {
	case d.Path.Last().Name == "kubectl.kubernetes.io/restartedAt":
		return bookkeeping[d.Path.Last().Name]
	case replicas.Covers(d.Path) && owner.name == "cluster-proportional-autoscaler":
		return owner.name + " sets the replicas"
	case failurePolicy.Covers(d.Path) && owner.name == "pilot-discovery":
		return "Istio tightens the policy once its webhook is ready"
	case affinityConfig.Covers(d.Path) && d.Kind == Removed && evidence.Dig(in.actual, "spec", "sessionAffinity") != "ClientIP":
		return "the API server clears it while there is no session affinity"
	case in.live.Custom && respelledDuration(d.Want, d.Got):
		return "it is the same duration"
	case in.live.Custom && d.Kind == Removed && isZero(d.Want) && in.rewrittenBySoftware():
		return "the object's controller leaves out empty values when it writes"
	case onHelmsWrite && in.mutator() != "":
		return "it was changed as Helm wrote it, which " + in.mutator() + " may do"
	case onHelmsWrite && d.Kind == Removed && owned == whole:
		return "the API server dropped it as Helm wrote it, as it does when a feature is off"
	}
	return ""
}

func (in *inspection) rewrittenBySoftware() bool {
	return slices.ContainsFunc(in.managers, func(m manager) bool { return m.role == controller || m.role == other })
}

// blank takes in the base64 of a newline, which charts use as a placeholder.
func blank(value any) bool { return value == nil || value == "" || value == "Cg==" }

func (in *inspection) isPlaceholder() bool {
	for _, value := range evidence.DigMap(in.declared, "data") {
		if !blank(value) {
			return false
		}
	}
	return in.Ref.Is("", "Secret") || in.Ref.Is("", "ConfigMap")
}

func (in *inspection) delegatesCA() bool {
	for name := range evidence.DigMap(in.declared, "metadata", "annotations") {
		if strings.Contains(name, "/inject-") {
			return true
		}
	}
	return false
}

// mutator names an admission webhook or policy that sees this kind of object.
func (in *inspection) mutator() string {
	takes := func(list []string, name string) bool {
		return slices.Contains(list, name) || slices.Contains(list, "*") || slices.Contains(list, "*/*")
	}
	for _, m := range in.Release.Cluster.Mutators.Value {
		if takes(m.Groups, in.Ref.Group) && takes(m.Resources, in.live.Resource) {
			return m.Name
		}
	}
	return ""
}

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
	switch want, name = short(want), short(name); {
	case name == want:
		return "admission pinned the tag to a digest"
	case strings.HasPrefix(want, name+":"):
		return "admission replaced the tag with a digest; which tag that digest belongs to is not verified"
	}
	return ""
}
