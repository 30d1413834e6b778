package tfcompare

import (
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/typed"
)

// subject is a resource, followed through commits that may give it other addresses.
type subject struct {
	address, alias, resourceType string
	// These name its release or its object.
	kind, namespace, name string
	// held is nil if state lacks it. Otherwise stored is set for a release, and resource for any other.
	held     *desired.Spec
	stored   *evidence.ReleaseInState
	resource *evidence.Resource
	// taken holds the addresses in state.
	taken []string
}

func (s subject) isRelease() bool { return s.resourceType == provider.HelmRelease }

// anyAlias is for state that does not record provider aliases.
const anyAlias = "*"

func subjectOf(intent *desired.Spec, taken []string) subject {
	return subject{
		address: intent.Resource.Address, alias: intent.Resource.Alias, resourceType: intent.Type,
		kind: intent.Kind, namespace: intent.Namespace.Value, name: intent.Name.Value, taken: taken,
	}
}

// subjectsInState returns the releases, and then the other resources.
func (r Request) subjectsInState() []subject {
	var subjects []subject
	for _, stored := range r.State.Releases {
		subjects = append(subjects, subject{
			address: stored.Address, alias: stored.Alias, resourceType: provider.HelmRelease,
			namespace: stored.Namespace, name: stored.Name, stored: stored, held: desired.FromState(stored),
		})
	}
	for _, each := range r.Resources {
		subjects = append(subjects, subject{
			address: each.Address, alias: each.Alias, resourceType: each.Type, resource: each.Resource, held: each.Spec,
			kind: each.Spec.Kind, namespace: each.Spec.Namespace.Value, name: each.Spec.Name.Value,
		})
	}
	taken := addressesOf(subjects)
	for i := range subjects {
		subjects[i].taken = taken
		if r.State.NoAliases {
			subjects[i].alias = anyAlias
		}
	}
	return subjects
}

func addressesOf(subjects []subject) []string {
	addresses := make([]string, len(subjects))
	for i, s := range subjects {
		addresses[i] = s.address
	}
	return addresses
}

// instance returns a subject's declaration, or nil. One that was renamed with no moved block still
// makes the same release or object.
func (v *Version) instance(s subject) *tfeval.Resource {
	if r := v.Resource(v.Current(s.address)); r != nil && (r.Type == provider.HelmRelease) == s.isRelease() {
		return r
	}
	if s.name == "" {
		return nil
	}
	for _, r := range v.Resources {
		if s.alias != anyAlias && s.alias != r.Alias || !provider.Interchangeable(r.Type, s.resourceType) {
			continue
		}
		intent := v.intent(r)
		sameTarget := intent.Name.Value == s.name && intent.Namespace.Value == s.namespace && intent.Kind == s.kind
		if sameTarget && !slices.ContainsFunc(s.taken, func(address string) bool { return v.Current(address) == r.Address }) {
			return r
		}
	}
	return nil
}

// typeChange returns nil unless a version declares the object of a resource in state as another type.
func (v *Version) typeChange(s subject) *evidence.TypeChange {
	r, current := v.instance(s), v.Current(s.address)
	if r == nil || s.held == nil || r.Type == s.resourceType {
		return nil
	}
	change := &evidence.TypeChange{
		From: s.address, To: r.Address, Block: tfeval.WithoutKeys(s.address), ID: path.Join(s.namespace, s.name), Moved: current == r.Address,
	}
	removal := v.Removal(current)
	change.Forgotten = !change.Moved && removal != nil && !removal.Destroy
	change.Imported = change.Forgotten && v.imports(r.Address, s)
	return change
}

// imports reports whether an import block may give a subject's object to a resource.
func (v *Version) imports(address string, s subject) bool {
	return slices.ContainsFunc(v.Imports, func(each tfeval.Import) bool {
		id, known := each.ID.Text()
		// Other types than the typed ones have IDs of their own shapes, which all hold the name.
		_, isTyped := typed.Lookup(s.resourceType)
		return each.To == address && (!known || id == path.Join(s.namespace, s.name) || !isTyped && strings.Contains(id, s.name))
	})
}

// find returns what a version asks of a subject, or nil.
func (v *Version) find(s subject) *desired.Spec { return v.intent(v.instance(s)) }

// beyond returns the version's resources that are none of the known subjects.
func (v *Version) beyond(known []subject, taken []string) []subject {
	claimed := map[*tfeval.Resource]bool{}
	for _, s := range known {
		claimed[v.instance(s)] = true
	}
	var others []subject
	for _, r := range v.Resources {
		if !claimed[r] {
			others = append(others, subjectOf(v.intent(r), taken))
		}
	}
	return others
}

// releases returns the version's Helm releases.
func (v *Version) releases() []subject {
	var all []subject
	for _, r := range v.Resources {
		if r.Type == provider.HelmRelease {
			all = append(all, subjectOf(v.intent(r), nil))
		}
	}
	return all
}
