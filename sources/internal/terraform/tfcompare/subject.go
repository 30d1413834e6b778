package tfcompare

import (
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/typed"
)

// subject is one resource that is being compared. It is followed through commits, which may give it other addresses.
type subject struct {
	address, alias, resourceType string
	// kind, namespace and name identify the resource's Helm release or Kubernetes object.
	kind, namespace, name string
	// inState is nil if state lacks the resource. Otherwise release is set for a Helm release, and resource for any
	// other type.
	inState  *desired.Spec
	release  *evidence.ReleaseInState
	resource *evidence.Resource
	// taken lists all the addresses in state. A declaration at one of them belongs to that resource, so it cannot be
	// this resource under a new name.
	taken *takenAddresses
}

func (s subject) isRelease() bool { return s.resourceType == provider.HelmRelease }

// anyAlias matches every provider alias. It is used if the format of the state does not record aliases.
const anyAlias = "*"

func subjectOf(spec *desired.Spec, taken *takenAddresses) subject {
	return subject{
		address: spec.Resource.Address, alias: spec.Resource.Alias, resourceType: spec.Type,
		kind: spec.Kind, namespace: spec.Namespace.Value, name: spec.Name.Value, taken: taken,
	}
}

// subjectsInState returns a subject for each release in state, followed by one for each other resource.
func (r Request) subjectsInState() []subject {
	var subjects []subject
	for _, release := range r.State.Releases {
		subjects = append(subjects, subject{
			address: release.Address, alias: release.Alias, resourceType: provider.HelmRelease,
			namespace: release.Namespace, name: release.Name, release: release, inState: desired.FromState(release),
		})
	}
	for _, each := range r.Resources {
		subjects = append(subjects, subject{
			address: each.Address, alias: each.Alias, resourceType: each.Type, resource: each.Resource, inState: each.Spec,
			kind: each.Spec.Kind, namespace: each.Spec.Namespace.Value, name: each.Spec.Name.Value,
		})
	}
	taken := takenBy(subjects)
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

// instance returns the version's declaration of a subject, or nil. It looks by address first, and then by the name of
// the release or object, because a resource that was renamed without a moved block still manages the same thing.
func (v *Version) instance(s subject) *tfeval.Resource {
	if r := v.Resource(v.AddressAfterMoves(s.address)); r != nil && (r.Type == provider.HelmRelease) == s.isRelease() {
		return r
	}
	if s.name == "" {
		return nil
	}
	for _, r := range v.byTarget(s.resourceType)[target{s.kind, s.namespace, s.name}] {
		if (s.alias == anyAlias || s.alias == r.Alias) && !s.taken.has(v, r.Address) {
			return r
		}
	}
	return nil
}

// target identifies the Helm release or the Kubernetes object that a resource manages.
type target struct{ kind, namespace, name string }

// byTarget returns the version's resources of a type, and of the types that are interchangeable with it.
func (v *Version) byTarget(resourceType string) map[target][]*tfeval.Resource {
	found, _ := v.targets.Get(resourceType, func() (map[target][]*tfeval.Resource, error) {
		found := map[target][]*tfeval.Resource{}
		for _, r := range v.Resources {
			if provider.Interchangeable(r.Type, resourceType) {
				spec := v.spec(r)
				key := target{spec.Kind, spec.Namespace.Value, spec.Name.Value}
				found[key] = append(found[key], r)
			}
		}
		return found, nil
	})
	return found
}

// takenAddresses holds the addresses in state. A nil *takenAddresses is empty.
type takenAddresses struct {
	inState    []string
	afterMoves parallel.Memo[*Version, map[string]bool]
}

func takenBy(subjects []subject) *takenAddresses {
	return &takenAddresses{inState: addressesOf(subjects)}
}

// has reports whether a resource in state has the given address, once a version's moves are applied.
func (t *takenAddresses) has(v *Version, address string) bool {
	if t == nil {
		return false
	}
	moved, _ := t.afterMoves.Get(v, func() (map[string]bool, error) {
		moved := map[string]bool{}
		for _, each := range t.inState {
			moved[v.AddressAfterMoves(each)] = true
		}
		return moved, nil
	})
	return moved[address]
}

// typeChange describes how a version declares an object in state with another resource type, such as
// kubernetes_manifest in place of kubectl_manifest. It returns nil if the type is the same.
func (v *Version) typeChange(s subject) *evidence.TypeChange {
	r, current := v.instance(s), v.AddressAfterMoves(s.address)
	if r == nil || s.inState == nil || r.Type == s.resourceType {
		return nil
	}
	change := &evidence.TypeChange{
		From: s.address, To: r.Address, Block: tfeval.WithoutKeys(s.address), ID: path.Join(s.namespace, s.name),
		Moved: current == r.Address,
	}
	removal := v.Removal(current)
	change.Forgotten = !change.Moved && removal != nil && !removal.Destroy
	change.Imported = change.Forgotten && v.imports(r.Address, s)
	return change
}

// imports reports whether an import block may import a subject's object to the given address.
func (v *Version) imports(address string, s subject) bool {
	return slices.ContainsFunc(v.Imports, func(each tfeval.Import) bool {
		id, known := each.ID.Text()
		// The ID of a typed resource is NAMESPACE/NAME. Other types have their own formats, which all contain the name.
		_, isTyped := typed.Lookup(s.resourceType)
		return each.To == address && (!known || id == path.Join(s.namespace, s.name) || !isTyped && strings.Contains(id, s.name))
	})
}

// specOf returns what a version configures for a subject, or nil.
func (v *Version) specOf(s subject) *desired.Spec { return v.spec(v.instance(s)) }

// subjectsNotIn returns a subject for each of the version's resources that is not one of the known subjects.
func (v *Version) subjectsNotIn(known []subject, taken *takenAddresses) []subject {
	claimed := map[*tfeval.Resource]bool{}
	for _, s := range known {
		claimed[v.instance(s)] = true
	}
	var others []subject
	for _, r := range v.Resources {
		if !claimed[r] {
			others = append(others, subjectOf(v.spec(r), taken))
		}
	}
	return others
}

// releases returns the version's Helm releases.
func (v *Version) releases() []subject {
	var all []subject
	for _, r := range v.Resources {
		if r.Type == provider.HelmRelease {
			all = append(all, subjectOf(v.spec(r), nil))
		}
	}
	return all
}
