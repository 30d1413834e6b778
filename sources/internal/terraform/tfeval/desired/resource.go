package desired

import (
	"errors"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// nonRelease is the part of a Spec that only resources other than helm_release have. The values of such a resource are
// the object that it writes or, for an EKS add-on, its configuration.
type nonRelease struct {
	// arguments holds the arguments that are compared in addition to the values.
	arguments map[string]Field[string]
	// mapping converts the resource's arguments to a Kubernetes object, and object is the result. They are set only for
	// a resource whose state is refreshed from the cluster.
	mapping provider.Mapping
	object  value.Value
	// unapplied names the documents of a kubectl_manifest after the first.
	unapplied []string
	// unconfigured means that the resource is an add-on whose configuration_values is unset or "", as opposed to an
	// empty map.
	unconfigured bool
}

// Of returns the Spec of a configured instance of any resource type that writes to a cluster.
func Of(r *tfeval.Resource) *Spec {
	if r.Type == provider.HelmRelease {
		return New(r)
	}
	spec := newNonRelease(r, r.Planned)
	spec.Resource = r
	return spec
}

// FromAttributes returns the Spec of a resource in state that is not a helm_release.
func FromAttributes(resourceType string, attributes value.Value) *Spec {
	r := &tfeval.Resource{Type: resourceType, Arguments: map[string]tfeval.Argument{}}
	for _, name := range attributes.Keys() {
		attribute, _ := attributes.Field(name)
		r.Arguments[name] = tfeval.Argument{Value: attribute}
	}
	spec := newNonRelease(r, true)
	if spec.Problem == nil && provider.WritesObject(r.Type) && (spec.Name.Value == "" || spec.Kind == "") {
		spec.Problem = errors.New("they name no object")
		spec.root, spec.nonRelease = unreadable(r, spec.Problem), &nonRelease{}
	}
	return spec
}

// newNonRelease returns the Spec of a resource that is not a helm_release. fromProvider means that the arguments have
// passed through the provider, because they come from state or from a plan.
func newNonRelease(r *tfeval.Resource, fromProvider bool) *Spec {
	spec := &Spec{Type: r.Type, nonRelease: &nonRelease{arguments: map[string]Field[string]{}}}
	arguments := r.Object().At(r.Location)
	var root *node
	mapping, isMapped := provider.MappingOf(r.Type, arguments)
	switch {
	case r.Type == provider.Kubectl:
		root, spec.Problem = spec.readKubectl(r, fromProvider)
	case r.Type == provider.Manifest:
		root = fromValue(r.Arguments["manifest"].Value.At(r.Location))
	case r.Type == provider.Addon:
		root, spec.Problem = spec.readAddon(r)
	case !isMapped:
		spec.Problem = provider.ErrUnmapped
	default:
		convert := mapping.FromConfiguration
		if fromProvider {
			convert = mapping.FromState
		}
		spec.nonRelease.object, spec.Problem = convert(arguments)
		if spec.Problem == nil {
			spec.nonRelease.mapping, root = mapping, fromValue(spec.nonRelease.object)
		}
	}
	if spec.Problem != nil {
		root = unreadable(r, spec.Problem)
	}
	spec.root = root
	if provider.WritesObject(r.Type) {
		spec.Kind = root.text("kind")
		spec.Name.Value, spec.Namespace.Value = root.text("metadata", "name"), root.text("metadata", "namespace")
	} else {
		spec.Values, _ = root.data().(map[string]any)
	}
	return spec
}

// unreadable returns a wholly unknown tree, for a resource whose values cannot be compared at all.
func unreadable(r *tfeval.Resource, problem error) *node {
	reason := value.Reason{Cause: value.Unsupported, Name: problem.Error(), At: r.Location}
	unknown := value.NewUnknown(reason, r.Object().At(r.Location))
	return unknownNode(unknown.Unknown(), Source{Location: r.Location, Provenance: unknown.Provenance()})
}

// Refreshed reports whether a Terraform refresh overwrites the object in state with the live object from the cluster.
func (spec *Spec) Refreshed() bool { return spec.nonRelease != nil && spec.nonRelease.mapping != nil }

// UnappliedDocuments names the documents in a kubectl_manifest after the first. The provider applies only the first
// document.
func (spec *Spec) UnappliedDocuments() []string { return spec.nonRelease.unapplied }

// IgnoredPaths returns the fields of a refreshed resource's object that ignore_changes covers.
func (spec *Spec) IgnoredPaths() []fieldpath.Path {
	if !spec.Refreshed() || spec.Resource == nil {
		return nil
	}
	var paths []fieldpath.Path
	for _, attribute := range spec.Resource.IgnoreChanges {
		if path, ok := spec.nonRelease.mapping.Path(attribute); ok || len(attribute) == 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// AddonConfiguration is the argument that holds an add-on's values.
const AddonConfiguration = evidence.AddonConfiguration

// readAddon records the arguments of an aws_eks_addon, and returns its configuration.
func (spec *Spec) readAddon(r *tfeval.Resource) (*node, error) {
	for _, name := range []string{"cluster_name", "addon_name", "addon_version"} {
		spec.nonRelease.arguments[name] = stringField(r, name)
	}
	// The provider fills in a version that is not configured, but not a role. An unset role is therefore compared with
	// state too.
	const roleArgument = "service_account_role_arn"
	role := stringField(r, roleArgument)
	role.Set = true
	spec.nonRelease.arguments[roleArgument] = role
	configuration := stringField(r, AddonConfiguration)
	spec.nonRelease.unconfigured = configuration.Unknown == nil && configuration.Value == ""
	root, err := parseItem(r.Arguments[AddonConfiguration].Value.At(r.Location))
	if err != nil {
		return nil, errors.New(AddonConfiguration + " " + err.Error())
	}
	return root, nil
}

// fromValue converts a Terraform value to a node. A null in a map is left out, because the providers leave it out.
func fromValue(v value.Value) *node {
	n := &node{source: Source{Location: v.Location(), Provenance: v.Own()}, influence: v.Own().Influence()}
	switch {
	case v.IsSequence():
		n.items = []*node{}
		for _, item := range v.Items() {
			// An unknown item may represent a dynamic block, which can produce any number of items, so the whole list is
			// unknown.
			if !item.ShapeKnown() && item.Len() == 0 && !item.Type().IsPrimitiveType() {
				return unknownNode(v.Unknown(), Source{Location: v.Location(), Provenance: v.Provenance()})
			}
			n.items = append(n.items, fromValue(item))
		}
	case v.IsMapping() || v.Len() > 0:
		n.fields = map[string]*node{}
		if !v.ShapeKnown() {
			n.open = v.Unknown()
		}
		for _, key := range v.Keys() {
			if field, _ := v.Field(key); field.IsNull() {
				n.influence = n.influence.Union(field.Provenance().Influence())
			} else {
				n.fields[key] = fromValue(field)
			}
		}
	case !v.Known():
		n.unknown, n.source.Provenance = v.Unknown(), v.Provenance()
		if literals := value.Literals(v.Spans()); strings.Join(literals, "") != "" {
			n.literals = literals
		}
	default:
		n.scalar, n.source.Provenance = scalarOf(v), v.Provenance()
	}
	return n
}

// scalarOf converts a known primitive value to nil, a string, a bool, an int64 or a float64.
func scalarOf(v value.Value) any {
	switch scalar := v.Go().(type) {
	case nil, string, bool:
		return scalar
	}
	text, _ := v.Text()
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return whole
	}
	number, _ := strconv.ParseFloat(text, 64) // what is out of range becomes an infinity
	return number
}

// text returns the known string under a chain of keys, or "".
func (n *node) text(keys ...string) string {
	for _, key := range keys {
		n = n.child(fieldpath.Step{Name: key})
	}
	if n == nil {
		return ""
	}
	text, _ := n.scalar.(string)
	return text
}
