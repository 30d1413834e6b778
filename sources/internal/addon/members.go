package addon

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// nameLabels are where an add-on's chart puts its name.
var nameLabels = []string{
	"app.kubernetes.io/instance", "app.kubernetes.io/name", "app.kubernetes.io/part-of",
	"eks.amazonaws.com/component", "k8s-app",
}

// Assign gives the units of one namespace's add-ons their objects. A unit of which nothing is found
// keeps an empty history. An object goes to one unit at most, and what EKS wrote for itself, or for
// an add-on of another state, goes to none.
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
	// The surer signs come first.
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

// HasObjectsOfEKS reports whether EKS has written to a namespace.
func HasObjectsOfEKS(survey kube.Survey) bool {
	for _, live := range survey.Objects {
		fields, _ := ownedByEKS(live.Body)
		if fields != nil {
			return true
		}
	}
	return false
}

func isListed(unit *evidence.Unit, ref evidence.Ref, _ map[string]any) bool {
	facts := wellKnown[unit.Addon.Terraform.Name]
	return slices.Contains(slices.Concat(facts.workloads, facts.otherObjects), ref.Kind+"/"+ref.Name)
}

func isLabelled(unit *evidence.Unit, _ evidence.Ref, body map[string]any) bool {
	return slices.ContainsFunc(nameLabels, func(label string) bool {
		return nested.String(body, "metadata", "labels", label) == unit.Addon.Terraform.Name
	})
}

// servesWorkload recognises the configuration and the service account of one of the unit's workloads.
func servesWorkload(unit *evidence.Unit, ref evidence.Ref, _ map[string]any) bool {
	for _, live := range unit.Live {
		pod := evidence.PodSpec(live.Body)
		isAccount := ref.Kind == "ServiceAccount" && pod["serviceAccountName"] == ref.Name
		if isAccount || pod != nil && slices.Contains(kube.ConfigOf(ref.Namespace, live.Body), ref) {
			return true
		}
	}
	return false
}

func isNamedAfter(unit *evidence.Unit, ref evidence.Ref, _ map[string]any) bool {
	return strings.HasPrefix(ref.Name+"-", unit.Addon.Terraform.Name+"-")
}

// sharesOwnNamespace gives all that is left to an add-on that has a namespace to itself.
func sharesOwnNamespace(addons int) func(*evidence.Unit, evidence.Ref, map[string]any) bool {
	return func(_ *evidence.Unit, ref evidence.Ref, _ map[string]any) bool {
		return addons == 1 && ref.Namespace != defaultNamespace
	}
}

// addRequired adds the workloads that the add-on must have, and that are gone or were replaced.
func addRequired(unit *evidence.Unit, survey kube.Survey) {
	// If none of its objects bears EKS's name, the lack of it on one says nothing.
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

func setHistory(unit *evidence.Unit) {
	if len(unit.Live) == 0 {
		return
	}
	spec := unit.Addon.Terraform
	// Nothing says what the add-on was before, which is how a first version looks too.
	version := &evidence.Manifest{
		Name: strings.TrimSpace(spec.Name + " " + spec.Version), First: true, Applied: true, Objects: evidence.Objects{},
	}
	for ref, live := range unit.Live {
		fields, written := ownedByEKS(live.Body)
		body := nested.Map(extract(live.Body, fields))
		if fields == nil {
			// This is a required workload. An empty template has it judged as one.
			body = map[string]any{"spec": map[string]any{"template": map[string]any{"spec": map[string]any{}}}}
		}
		keepConfiguredSize(ref, body, unit.Addon)
		version.Objects[ref] = &evidence.Object{APIVersion: nested.String(live.Body, "apiVersion"), Body: body}
		// Taking over an object without changing it leaves no time.
		created, _ := time.Parse(time.RFC3339, nested.String(live.Body, "metadata", "creationTimestamp"))
		version.Created = slices.MaxFunc([]time.Time{version.Created, written, created}, time.Time.Compare)
	}
	// Without a configuration, its ConfigMaps change only with its version, which replaces the pods.
	unit.Unrecorded = spec.Configuration != nil
	unit.History = []*evidence.Manifest{version}
}

// keepConfiguredSize declares a size that the configuration gives, once someone has taken the field from EKS.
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
