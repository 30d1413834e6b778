// Package provider describes how Terraform providers behave, mainly for the resources that write a Kubernetes object:
// which object a resource creates, and how the provider writes it.
//
// Such resources come in three families. kubectl_manifest and kubernetes_manifest hold a whole manifest. A typed
// resource, such as kubernetes_deployment_v1, describes its object in Terraform blocks. A partial resource, such as
// kubernetes_labels, manages only some fields of an object. Start at [MappingOf] and [WriterOf].
package provider

import (
	"errors"
	"strings"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/typed"
)

// The resource types that each need handling of their own.
const (
	HelmRelease = "helm_release"
	Kubectl     = "kubectl_manifest"
	Manifest    = "kubernetes_manifest"
	Addon       = "aws_eks_addon"
)

// ErrUnmapped means that rollcall cannot tell which object a resource type writes.
var ErrUnmapped = errors.New("rollcall cannot verify resources of this type")

// Mapping converts the attributes of a typed or partial resource to its Kubernetes object. A refresh overwrites those
// attributes in state with the values of the live object.
type Mapping interface {
	FromConfiguration(arguments value.Value) (value.Value, error)
	FromState(attributes value.Value) (value.Value, error)
	// Align normalizes the results of FromConfiguration and FromState, so that only real differences remain.
	Align(configured, inState value.Value) (value.Value, value.Value)
	// Path converts a path in ignore_changes to the matching path in the object.
	Path(attribute []string) (fieldpath.Path, bool)
}

// MappingOf returns the mapping of a typed or a partial resource. attributes may come from state or from the
// configuration.
func MappingOf(resourceType string, attributes value.Value) (Mapping, bool) {
	if IsPartial(resourceType) {
		return newPartial(resourceType, attributes), true
	}
	return typed.Lookup(resourceType)
}

// WritesObject reports whether a resource type writes one Kubernetes object that rollcall can work out.
func WritesObject(resourceType string) bool {
	_, isTyped := typed.Lookup(resourceType)
	return isTyped || IsPartial(resourceType) || resourceType == Kubectl || resourceType == Manifest
}

// Interchangeable reports whether two resource types are names for the same thing, such as kubernetes_secret and
// kubernetes_secret_v1.
func Interchangeable(a, b string) bool { return a == b || typeStem.Replace(a) == typeStem.Replace(b) }

var typeStem = strings.NewReplacer("_v1", "", "_", "")

// attribute returns the value at a chain of names. It steps into a single nested block, which is a list of one item. If
// it meets an unknown value on the way, it returns that value.
func attribute(v value.Value, names ...string) value.Value {
	for _, name := range names {
		if v.IsSequence() && v.Len() == 1 {
			v = v.Item(0)
		}
		if inner, found := v.Field(name); found || v.ShapeKnown() {
			v = inner
		}
	}
	return v
}

func text(v value.Value, names ...string) string {
	found, _ := attribute(v, names...).Text()
	return found
}

func texts(v value.Value, names ...string) []string {
	var all []string
	for _, item := range attribute(v, names...).Items() {
		if each, ok := item.Text(); ok {
			all = append(all, each)
		}
	}
	return all
}
