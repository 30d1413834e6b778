// Package provider knows the resources, other than helm_release, that write to a cluster: which
// object each one makes, and how its provider writes that.
package provider

import (
	"errors"
	"strings"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/typed"
)

// The types that are a family of their own.
const (
	HelmRelease = "helm_release"
	Kubectl     = "kubectl_manifest"
	Manifest    = "kubernetes_manifest"
	Addon       = "aws_eks_addon"
)

// ErrUnmapped is for a type of which we cannot tell what it writes.
var ErrUnmapped = errors.New("rollcall cannot verify resources of this type")

// Mapping turns the attributes of a resource that keeps no manifest into its object. A refresh
// overwrites those attributes in state with what the cluster has.
type Mapping interface {
	FromConfiguration(arguments value.Value) (value.Value, error)
	FromState(attributes value.Value) (value.Value, error)
	// Align respells the results of those two, so that only real differences remain.
	Align(asked, held value.Value) (value.Value, value.Value)
	// Path turns a path of ignore_changes into one in the object.
	Path(attribute []string) (fieldpath.Path, bool)
}

// MappingOf returns the mapping of a typed or a partial resource. attributes may be of state or of
// the configuration.
func MappingOf(resourceType string, attributes value.Value) (Mapping, bool) {
	if IsPartial(resourceType) {
		return newPartial(resourceType, attributes), true
	}
	return typed.Lookup(resourceType)
}

// WritesObject reports whether we can tell the one object that a type writes.
func WritesObject(resourceType string) bool {
	_, isTyped := typed.Lookup(resourceType)
	return isTyped || IsPartial(resourceType) || resourceType == Kubectl || resourceType == Manifest
}

// Interchangeable reports whether two types are names for one thing, as those with and without _v1 are.
func Interchangeable(a, b string) bool {
	stem := strings.NewReplacer("_v1", "", "_", "")
	return stem.Replace(a) == stem.Replace(b)
}

// attribute follows a chain of names, stepping into a block that is a list of one. What lies within
// an unknown is that unknown.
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
