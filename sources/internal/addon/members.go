package addon

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// nameLabels lists the labels in which an add-on's chart may put the add-on's name.
var nameLabels = []string{
	"app.kubernetes.io/instance", "app.kubernetes.io/name", "app.kubernetes.io/part-of",
	"eks.amazonaws.com/component", "k8s-app",
}

// Assign distributes the objects of one namespace among the units of the add-ons in that namespace. Each object goes to
// at most one unit. Objects that EKS wrote for its own use, or for an add-on in another Terraform state, go to none. A
// unit for which no object is found keeps an empty history.
func Assign(units []*evidence.Unit, survey kube.Survey) {
	unclaimed := evidence.Objects{}
	for ref, live := range survey.Objects {
		fields, _ := ownedByEKS(live.Body)
		if fields != nil {
			unclaimed[ref] = &evidence.Object{Body: live.Body}
		}
	}
	for _, unit := range units {
		unit.Live = map[evidence.Ref]*evidence.LiveObject{}
	}
	// The rules are tried in order, the most reliable first.
	for _, belongs := range []func(*evidence.Unit, evidence.Ref, map[string]any) bool{
		isListed, isLabelled, servesWorkload, isNamedAfter, sharesOwnNamespace(len(units)),
	} {
		for _, ref := range unclaimed.Refs() {
			at := slices.IndexFunc(units, func(unit *evidence.Unit) bool { return belongs(unit, ref, unclaimed[ref].Body) })
			if at >= 0 {
				units[at].Live[ref] = survey.Objects[ref]
				delete(unclaimed, ref)
			}
		}
	}
	for _, unit := range units {
		addRequired(unit, survey)
		setHistory(unit)
	}
}

// HasObjectsOfEKS reports whether EKS manages any field of any object in a namespace.
func HasObjectsOfEKS(survey kube.Survey) bool {
	for _, live := range survey.Objects {
		fields, _ := ownedByEKS(live.Body)
		if fields != nil {
			return true
		}
	}
	return false
}

// isListed reports whether wellKnown lists an object for the unit's add-on.
func isListed(unit *evidence.Unit, ref evidence.Ref, _ map[string]any) bool {
	facts := wellKnown[unit.Addon.Terraform.Name]
	return slices.Contains(slices.Concat(facts.workloads, facts.otherObjects), ref.Kind+"/"+ref.Name)
}

func isLabelled(unit *evidence.Unit, _ evidence.Ref, body map[string]any) bool {
	return slices.ContainsFunc(nameLabels, func(label string) bool {
		return nested.String(body, "metadata", "labels", label) == unit.Addon.Terraform.Name
	})
}

// servesWorkload reports whether an object is a ConfigMap, Secret or ServiceAccount that one of the unit's workloads
// uses.
func servesWorkload(unit *evidence.Unit, ref evidence.Ref, _ map[string]any) bool {
	isOfObject := func(use evidence.ConfigUse) bool { return use.Ref == ref }
	for _, live := range unit.Live {
		pod := evidence.PodSpec(live.Body)
		isAccount := ref.Kind == "ServiceAccount" && pod["serviceAccountName"] == ref.Name
		if isAccount || pod != nil && slices.ContainsFunc(evidence.WorkloadConfigUses(ref.Namespace, live.Body), isOfObject) {
			return true
		}
	}
	return false
}

func isNamedAfter(unit *evidence.Unit, ref evidence.Ref, _ map[string]any) bool {
	return strings.HasPrefix(ref.Name+"-", unit.Addon.Terraform.Name+"-")
}

// sharesOwnNamespace returns a rule that gives all remaining objects to an add-on that is alone in its namespace,
// unless that namespace is kube-system. addons is the number of add-ons in the namespace.
func sharesOwnNamespace(addons int) func(*evidence.Unit, evidence.Ref, map[string]any) bool {
	return func(_ *evidence.Unit, ref evidence.Ref, _ map[string]any) bool {
		return addons == 1 && ref.Namespace != defaultNamespace
	}
}

// addRequired adds the workloads that the add-on must have, and that are either missing or no longer managed by EKS.
func addRequired(unit *evidence.Unit, survey kube.Survey) {
	// A workload that EKS does not manage counts as replaced only if EKS does manage some other object of the add-on.
	foundObjectsOfEKS := len(unit.Live) > 0
	for _, ref := range requiredWorkloads(unit.Addon) {
		live := survey.Objects[ref]
		switch {
		case survey.Unread[ref.Kind] != nil:
		case live == nil:
			unit.Live[ref] = &evidence.LiveObject{Resource: strings.ToLower(ref.Kind) + "s"}
		case foundObjectsOfEKS:
			unit.Live[ref] = live
		}
	}
}

// setHistory gives a unit a manifest, built from the fields that EKS manages in its live objects.
func setHistory(unit *evidence.Unit) {
	if len(unit.Live) == 0 {
		return
	}
	spec := unit.Addon.Terraform
	// Nothing records what the add-on looked like before, so treat this as its first version.
	version := &evidence.Manifest{
		Name: strings.TrimSpace(spec.Name + " " + spec.Version), First: true, Applied: true, Objects: evidence.Objects{},
	}
	for ref, live := range unit.Live {
		fields, written := ownedByEKS(live.Body)
		body := nested.Map(extract(live.Body, fields))
		if fields == nil {
			// This is a required workload that EKS does not manage. An empty pod template makes the checks treat it as
			// a workload.
			body = map[string]any{"spec": map[string]any{"template": map[string]any{"spec": map[string]any{}}}}
		}
		keepConfiguredSize(ref, body, unit.Addon)
		version.Objects[ref] = &evidence.Object{APIVersion: nested.String(live.Body, "apiVersion"), Body: body}
		// If EKS took over an object without changing it, managedFields has no timestamp. So the creation time counts
		// too.
		created, _ := time.Parse(time.RFC3339, nested.String(live.Body, "metadata", "creationTimestamp"))
		version.Created = slices.MaxFunc([]time.Time{version.Created, written, created}, time.Time.Compare)
	}
	// With no configuration values, the add-on's ConfigMaps change only when its version does, and that replaces the
	// pods.
	unit.HistoryMayBeIncomplete = spec.Configuration != nil
	unit.History = []*evidence.Manifest{version}
}

// keepConfiguredSize puts the configured replicaCount into a Deployment's expected body. Scaling by hand takes
// spec.replicas away from EKS's field manager, so the change would otherwise go unnoticed.
func keepConfiguredSize(ref evidence.Ref, body map[string]any, addon *evidence.Addon) {
	size, configured := addon.Terraform.Configuration["replicaCount"].(float64)
	isOnlyWorkload := slices.Equal(wellKnown[addon.Terraform.Name].workloads, []string{"Deployment/" + ref.Name})
	if ref.Kind != "Deployment" || !isOnlyWorkload || !configured || addon.Autoscaled() {
		return
	}
	spec := nested.Map(body, "spec")
	if spec != nil && spec["replicas"] == nil {
		spec["replicas"] = int64(size)
	}
}
