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

// other is the part of an Intent that only resources other than helm_release have. Their values are
// the object that they write or, for an add-on, its configuration.
type other struct {
	// arguments holds what is compared besides the values.
	arguments map[string]Field[string]
	// mapping is set for a resource whose state is refreshed from the cluster, and object is what it gave.
	mapping provider.Mapping
	object  value.Value
	// unapplied names the documents of a kubectl_manifest after the first.
	unapplied []string
	// unconfigured means an add-on with no configuration_values, not even empty ones.
	unconfigured bool
}

// Of returns the intent of an instance of any type that reaches a cluster.
func Of(r *tfeval.Resource) *Spec {
	if r.Type == provider.HelmRelease {
		return New(r)
	}
	in := newOther(r, r.Planned)
	in.Resource = r
	return in
}

// FromAttributes returns what state holds of a resource that is not a helm_release.
func FromAttributes(resourceType string, attributes value.Value) *Spec {
	r := &tfeval.Resource{Type: resourceType, Arguments: map[string]tfeval.Argument{}}
	for _, name := range attributes.Keys() {
		attribute, _ := attributes.Field(name)
		r.Arguments[name] = tfeval.Argument{Value: attribute}
	}
	in := newOther(r, true)
	if in.Problem == nil && provider.WritesObject(r.Type) && (in.Name.Value == "" || in.Kind == "") {
		in.Problem = errors.New("they name no object")
		in.root, in.other = unreadable(r, in.Problem), &other{}
	}
	return in
}

// newOther takes fromProvider for attributes that have been through the provider, in state or in a plan.
func newOther(r *tfeval.Resource, fromProvider bool) *Spec {
	in := &Spec{Type: r.Type, other: &other{arguments: map[string]Field[string]{}}}
	arguments := r.Object().At(r.Location)
	var root *node
	switch mapping, isMapped := provider.MappingOf(r.Type, arguments); {
	case r.Type == provider.Kubectl:
		root, in.Problem = in.readKubectl(r, fromProvider)
	case r.Type == provider.Manifest:
		root = fromValue(r.Arguments["manifest"].Value.At(r.Location))
	case r.Type == provider.Addon:
		root, in.Problem = in.readAddon(r)
	case !isMapped:
		in.Problem = provider.ErrUnmapped
	default:
		convert := mapping.FromConfiguration
		if fromProvider {
			convert = mapping.FromState
		}
		if in.other.object, in.Problem = convert(arguments); in.Problem == nil {
			in.other.mapping, root = mapping, fromValue(in.other.object)
		}
	}
	if in.Problem != nil {
		root = unreadable(r, in.Problem)
	}
	in.root = root
	if provider.WritesObject(r.Type) {
		in.Kind = root.text("kind")
		in.Name.Value, in.Namespace.Value = root.text("metadata", "name"), root.text("metadata", "namespace")
	} else {
		in.Values, _ = root.data().(map[string]any)
	}
	return in
}

// unreadable stands for values of which nothing can be compared.
func unreadable(r *tfeval.Resource, problem error) *node {
	reason := value.Reason{Cause: value.Unsupported, Name: problem.Error(), At: r.Location}
	unknown := value.NewUnknown(reason, r.Object().At(r.Location))
	return unknownNode(unknown.Unknown(), Source{Location: r.Location, Provenance: unknown.Provenance()})
}

// Refreshed reports whether a refresh overwrites what state holds of the object with what the cluster has.
func (in *Spec) Refreshed() bool { return in.other != nil && in.other.mapping != nil }

// UnappliedDocuments names what a kubectl_manifest holds after its first document, which is all that it applies.
func (in *Spec) UnappliedDocuments() []string { return in.other.unapplied }

// IgnoredPaths returns the fields of a refreshed resource's object that ignore_changes covers.
func (in *Spec) IgnoredPaths() []fieldpath.Path {
	if !in.Refreshed() || in.Resource == nil {
		return nil
	}
	var paths []fieldpath.Path
	for _, attribute := range in.Resource.IgnoreChanges {
		if path, ok := in.other.mapping.Path(attribute); ok || len(attribute) == 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// AddonConfiguration is the argument that holds an add-on's values.
const AddonConfiguration = evidence.AddonConfiguration

func (in *Spec) readAddon(r *tfeval.Resource) (*node, error) {
	for _, name := range []string{"cluster_name", "addon_name", "addon_version"} {
		in.other.arguments[name] = stringField(r, name)
	}
	// Unlike the version, the role is not left to the provider when there is none.
	const roleArgument = "service_account_role_arn"
	role := stringField(r, roleArgument)
	role.Set = true
	in.other.arguments[roleArgument] = role
	configuration := stringField(r, AddonConfiguration)
	in.other.unconfigured = configuration.Unknown == nil && configuration.Value == ""
	root, err := parseItem(r.Arguments[AddonConfiguration].Value.At(r.Location))
	if err != nil {
		return nil, errors.New(AddonConfiguration + " " + err.Error())
	}
	return root, nil
}

// fromValue wraps a Terraform value. A null in a map is left out, as the providers leave it out.
func fromValue(v value.Value) *node {
	n := &node{source: Source{Location: v.Location(), Provenance: v.Own()}, context: v.Own().Influence()}
	switch {
	case v.IsSequence():
		n.items = []*node{}
		for _, item := range v.Items() {
			// An unknown item may stand for a dynamic block, which makes any number of them.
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
				n.context = n.context.Union(field.Provenance().Influence())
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
