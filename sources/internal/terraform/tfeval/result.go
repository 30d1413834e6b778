package tfeval

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Result is an evaluated configuration.
type Result struct {
	// Resources holds every instance of the wanted types, sorted by address.
	Resources []*Resource
	// Others holds the instances of the types that Input.Others selects. It also holds any other managed resource that a
	// collected resource or its provider refers to. It is sorted by address.
	Others []*Resource
	// Providers holds the provider configurations that Resources use, with addresses such as provider.helm.east.
	Providers []*Resource
	// Gaps holds the blocks and module calls whose instances could not be listed.
	Gaps    []Gap
	Moves   Moves
	Removed []Removal
	Imports []Import
	// Protected holds the location of each block that has prevent_destroy, by its address without instance keys.
	Protected map[string]value.Location
	// Expansions holds the resource blocks and module calls that have count or for_each, with what decided their
	// instances. It explains why an instance may be in state but not in Resources; see Existence.
	Expansions []Expansion
	Used       Used
	// Variables has an entry for each root variable. The entry is true if the variable is sensitive.
	Variables map[string]bool
	// Secrets holds the strings in the sensitive variables that were used, and the strings that were passed to
	// sensitive().
	Secrets []string
	// Unset names the root variables that got no value from a flag, an environment variable, a -var-file or the
	// workspace.
	Unset []string
	// Root is the directory of the root module. It differs from Input.Dir for a Terragrunt unit with a source.
	Root string
	// Terragrunt means that Input.Dir is a Terragrunt unit. OpenTofu means that the root has a .tofu file, or a lock
	// file that OpenTofu wrote.
	Terragrunt, OpenTofu bool

	// Files is the repository together with its remote modules. Code holds the parsed Terraform files of every module.
	Files *WorkingTree
	Code  []*tfconfig.File
	// Unparsed means that a module in the repository has a file that cannot be parsed.
	Unparsed bool
	// Remote holds the calls of the remote modules that could be fetched. Each call comes before the calls within its
	// module.
	Remote []RemoteCall
	// moduleCode holds the module calls whose code depends on a variable or an unpinned version, with that provenance.
	// The addresses have no instance keys.
	moduleCode []Expansion
}

// RemoteCall is a call of a remote module.
type RemoteCall struct {
	CallKey
	// Depth counts the module calls from the root to this call, including this call.
	Depth int
	// Version, Pinned and Range have the same meaning as in tfconfig.RemoteModule.
	Version       string
	Pinned, Range bool
	// Refused means that Terraform would reject this version of the module: it cannot be parsed, or it lacks a variable
	// that the call sets.
	Refused bool
}

// Resource is one instance of a managed resource.
type Resource struct {
	// Address has the same format as an address in state.
	Address, Type, Name string
	// Alias names the provider configuration, in the same format as evidence.ReleaseInState.Alias: "", east or
	// module.a.east.
	Alias    string
	Location value.Location
	// Calls are the module calls that lead to the block, outermost first.
	Calls []Call
	// Arguments holds what the block sets, without the meta-arguments.
	Arguments map[string]Argument
	// IgnoreChanges holds the paths in ignore_changes. For `all` it holds one empty path.
	IgnoreChanges [][]string
	// Triggers holds a fingerprint of the items of replace_triggered_by, keyed by the resource that they refer to.
	Triggers map[string]string
	// Existence is what decides that the instance exists: the provenance of the count and for_each of its block and of
	// the module calls that lead to it.
	Existence value.Provenance
	// LocalChart is the path in the repository that the chart argument names. It is empty if the chart is not local.
	LocalChart string
	// Planned means that Arguments come from a plan, and so include the values that the provider fills in.
	Planned bool
}

// Object returns all the arguments as one value.
func (r *Resource) Object() value.Value { return objectOf(r.Arguments) }

// Ignores reports whether ignore_changes names an argument or any part of it.
func (r *Resource) Ignores(argument string) bool {
	return slices.ContainsFunc(r.IgnoreChanges, func(path []string) bool { return len(path) == 0 || path[0] == argument })
}

// Call is a module block.
type Call struct {
	Name     string
	Location value.Location
}

// Argument is an argument, or all the nested blocks of one type.
type Argument struct {
	// Value has not been converted to the provider's schema. For blocks it is a tuple of objects, in
	// which an unknown element stands for a dynamic block that could not be expanded.
	Value    value.Value
	Location value.Location
	// Blocks means that the argument was written as nested blocks.
	Blocks bool
}

// Gap is a resource block or module call whose resources could not be listed, so it may have any instances. The usual
// causes are an unknown count or for_each, and a module that could not be read.
type Gap struct {
	// Address is the address of the block or call, with no instance key at its end. It is empty if the gap covers a
	// whole Terragrunt unit.
	Address string
	// Type is empty for a module call.
	Type     string
	Location value.Location
	Calls    []Call
	// Unknown says why there is a gap. Its fingerprint covers the block's arguments and, for a module whose code was
	// read, the resources that the module would create from them.
	Unknown    *value.Unknown
	Provenance value.Provenance
	// Listed holds the addresses of the instances that were taken from state, which the gap does not cover. It is set
	// only with Input.InstancesFromState.
	Listed []string
	// CountFingerprint is a fingerprint of only the count or for_each. It is set only with Input.InstancesFromState.
	CountFingerprint string
}

// Expansion is a resource block or module call that has count or for_each. Provenance is what decided its instances.
type Expansion struct {
	Address    string
	Location   value.Location
	Provenance value.Provenance
}

// Removal is a removed block.
type Removal struct {
	// From has no instance keys.
	From     string
	Destroy  bool
	Location value.Location
}

// Import is one instance of an import block.
type Import struct {
	To       string
	ID       value.Value
	Location value.Location
}

// Resource returns the instance of Resources at an address, or nil.
func (r *Result) Resource(address string) *Resource { return findResource(r.Resources, address) }

// Instance returns the instance at an address from either Resources or Others, or nil.
func (r *Result) Instance(address string) *Resource {
	return cmp.Or(r.Resource(address), findResource(r.Others, address))
}

func findResource(sorted []*Resource, address string) *Resource {
	i, found := slices.BinarySearchFunc(sorted, address, func(resource *Resource, address string) int {
		return strings.Compare(resource.Address, address)
	})
	if !found {
		return nil
	}
	return sorted[i]
}

// AddressAfterMoves returns the address that an instance in state has once the commit is applied. It follows
// moved blocks, and the move that Terraform implies when count is added or removed.
func (r *Result) AddressAfterMoves(stateAddress string) string {
	address := r.Moves.Apply(stateAddress)
	if toggled := withCountToggled(address); r.Instance(address) == nil && r.Instance(toggled) != nil {
		return toggled
	}
	return address
}

// Protects reports whether the block of the instance at an address has prevent_destroy.
func (r *Result) Protects(address string) bool {
	_, protected := r.Protected[WithoutKeys(address)]
	return protected
}

// GapCovering returns the gap that covers an address, or nil.
func (r *Result) GapCovering(address string) *Gap {
	for i, gap := range r.Gaps {
		isListed := func(instance string) bool { return Within(address, instance) }
		if Within(address, gap.Address) && !slices.ContainsFunc(gap.Listed, isListed) {
			return &r.Gaps[i]
		}
	}
	return nil
}

// Existence returns what decides whether the configuration has an instance at an address. It also works for an address
// that is not in the result.
func (r *Result) Existence(address string) value.Provenance {
	return provenanceOver(address, r.Expansions).Union(r.ModuleCodeProvenance(address))
}

// ModuleCodeProvenance returns what decides the code of the modules that lead to an address, such as an unpinned version.
func (r *Result) ModuleCodeProvenance(address string) value.Provenance {
	return provenanceOver(WithoutKeys(address), r.moduleCode)
}

// provenanceOver returns the combined provenance of the expansions that contain an address.
func provenanceOver(address string, all []Expansion) value.Provenance {
	var p value.Provenance
	for _, each := range all {
		if Within(address, each.Address) {
			p = p.Union(each.Provenance)
		}
	}
	return p
}

// Removal returns the removed block that covers an address, or nil.
func (r *Result) Removal(address string) *Removal {
	address = WithoutKeys(address)
	for i, removal := range r.Removed {
		if Within(address, removal.From) {
			return &r.Removed[i]
		}
	}
	return nil
}
