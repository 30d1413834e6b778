package writers

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// projects names the project of a manager whose own name does not.
var projects = map[string]string{"background-controller": "kyverno"}

// NamedAfter reports whether a manager is named after a kind or its API group, as kyverno is after
// kyverno.io, and rollouts-controller after Rollout.
func NamedAfter(manager, group, kind string) bool {
	// Flagger's other kinds name no object, so lacking the right to list them leaves no doubt.
	if manager == "flagger" {
		return group == "flagger.app" && kind == "Canary"
	}
	name := strings.ToLower(cmp.Or(projects[manager], manager))
	for _, suffix := range []string{"-manager", "-controller", "-operator"} {
		name = strings.TrimSuffix(name, suffix)
	}
	project, _, _ := strings.Cut(group, ".")
	return name == project || strings.EqualFold(strings.TrimSuffix(name, "s"), kind)
}

// routingKinds are those that a canary's controller names after the workload that it is given.
var routingKinds = []string{"Service", "VirtualService", "HTTPRoute", "HTTPProxy"}

// refersToAnyKind matches the fields whose name leaves the kind of their object open.
var refersToAnyKind = regexp.MustCompile(`(?i)target|(workload|object|resource)Refs?$`)

// Names reports whether a custom resource is an owner of an object, or refers to it in its spec.
func Names(resource map[string]any, ref evidence.Ref, object map[string]any) bool {
	uid := nested.String(resource, "metadata", "uid")
	isOwner := slices.ContainsFunc(nested.List(object, "metadata", "ownerReferences"), func(owner any) bool {
		return uid != "" && nested.String(owner, "uid") == uid
	})
	search := referenceSearch{ref: ref, namespace: nested.String(resource, "metadata", "namespace")}
	return isOwner || search.finds("spec", resource["spec"])
}

// referenceSearch looks for references to one object.
type referenceSearch struct {
	ref evidence.Ref
	// namespace is where a reference points unless it says otherwise. It is empty for anywhere.
	namespace string
}

// finds reports whether the value of a field holds a reference.
func (s referenceSearch) finds(field string, value any) bool {
	switch value := value.(type) {
	case string:
		return value == s.ref.Name && s.mentionsKind(field) && s.reaches(s.namespace)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return s.finds(field, item) })
	case map[string]any:
		if s.isReference(field, value) {
			return true
		}
		for name, child := range value {
			if s.finds(name, child) {
				return true
			}
		}
	}
	return false
}

// isReference recognises {kind, name, namespace}, of which only the name is needed.
func (s referenceSearch) isReference(field string, value map[string]any) bool {
	if value["name"] != s.ref.Name || !s.reaches(cmp.Or(nested.String(value, "namespace"), s.namespace)) {
		return false
	}
	switch kind := nested.String(value, "kind"); kind {
	case "":
		// A container, a port or the Secret of a secretRef may have the same name.
		return s.mentionsKind(field) || refersToAnyKind.MatchString(field)
	case "Deployment", "DaemonSet":
		return kind == s.ref.Kind || slices.Contains(routingKinds, s.ref.Kind)
	default:
		return strings.EqualFold(kind, s.ref.Kind)
	}
}

// mentionsKind recognises fields such as activeService and secretName.
func (s referenceSearch) mentionsKind(field string) bool {
	return strings.Contains(strings.ToLower(field), strings.ToLower(s.ref.Kind))
}

func (s referenceSearch) reaches(namespace string) bool {
	return namespace == "" || s.ref.Namespace == "" || namespace == s.ref.Namespace
}
