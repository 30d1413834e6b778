package writers

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// projects maps a field manager to its project, for the managers whose name does not mention the project.
var projects = map[string]string{"background-controller": "kyverno"}

// NamedAfter reports whether a field manager is named after a kind or its API group. For example, kyverno is named
// after the group kyverno.io, and rollouts-controller after the kind Rollout.
func NamedAfter(manager, group, kind string) bool {
	// Of Flagger's kinds, only Canary refers to other objects. Leaving out the rest means that rollcall needs no
	// permission to list them.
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

// routingKinds lists the kinds of object that a canary controller creates with the same name as its target workload. A
// reference to the workload counts as a reference to those objects too.
var routingKinds = []string{"Service", "VirtualService", "HTTPRoute", "HTTPProxy"}

// refersToAnyKind matches the names of fields that can refer to an object of any kind, such as targetRef.
var refersToAnyKind = regexp.MustCompile(`(?i)target|(workload|object|resource)Refs?$`)

// RefersTo reports whether a custom resource is an owner of an object, or refers to it in its spec.
func RefersTo(resource map[string]any, ref evidence.Ref, object map[string]any) bool {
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
	// namespace is the namespace of a reference that does not name one. It is empty for a cluster-scoped custom
	// resource, whose references can point into any namespace.
	namespace string
}

// finds reports whether the value of a field contains a reference to the object, at any depth.
func (s referenceSearch) finds(field string, value any) bool {
	switch value := value.(type) {
	case string:
		return value == s.ref.Name && s.mentionsKind(field) && s.matchesNamespace(s.namespace)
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

// isReference reports whether a map of the form {kind, name, namespace} refers to the object. The kind and the
// namespace are optional.
func (s referenceSearch) isReference(field string, value map[string]any) bool {
	if value["name"] != s.ref.Name || !s.matchesNamespace(cmp.Or(nested.String(value, "namespace"), s.namespace)) {
		return false
	}
	switch kind := nested.String(value, "kind"); kind {
	case "":
		// A matching name is not enough, since a container, a port or a Secret may have the same name. The name of the
		// field has to fit the object's kind too.
		return s.mentionsKind(field) || refersToAnyKind.MatchString(field)
	case "Deployment", "DaemonSet":
		return kind == s.ref.Kind || slices.Contains(routingKinds, s.ref.Kind)
	default:
		return strings.EqualFold(kind, s.ref.Kind)
	}
}

// mentionsKind reports whether a field's name contains the object's kind, as activeService and secretName do.
func (s referenceSearch) mentionsKind(field string) bool {
	return strings.Contains(strings.ToLower(field), strings.ToLower(s.ref.Kind))
}

// matchesNamespace reports whether a reference into the given namespace can point to the object.
func (s referenceSearch) matchesNamespace(namespace string) bool {
	return namespace == "" || s.ref.Namespace == "" || namespace == s.ref.Namespace
}
