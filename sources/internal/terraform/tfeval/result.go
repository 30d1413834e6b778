package tfeval

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Result is what a configuration asks for.
type Result struct {
	// Resources holds every instance of the wanted types, sorted by address.
	Resources []*Resource
	// Others holds the instances of the types that Input.Others picks, and of any type that a listed resource
	// or its provider refers to. It is sorted too.
	Others []*Resource
	// Providers holds the provider configurations of Resources, with addresses such as provider.helm.east.
	Providers []*Resource
	// Gaps holds the blocks and module calls whose instances could not be listed.
	Gaps    []Gap
	Moves   Moves
	Removed []Removal
	Imports []Import
	// Protected holds the blocks that have prevent_destroy, by their addresses with no instance keys.
	Protected []string
	// Expansions holds the blocks and calls that have count or for_each, with what decided their instances.
	// It explains an instance that state has and Resources has not; see Existence.
	Expansions []Expansion
	Used       Used
	// Variables says of each root variable whether it is sensitive.
	Variables map[string]bool
	// Secrets holds the strings of the sensitive variables that were used, and those given to sensitive().
	Secrets []string
	// Unset names the root variables that no flag, environment variable, named var file or workspace gives a value.
	Unset []string
	// Root is the directory of the root module. It differs from Input.Dir for a Terragrunt unit with a source.
	Root string
	// OpenTofu means that the root has a .tofu file, or a lock file that OpenTofu wrote.
	Terragrunt, OpenTofu bool

	// Files is the repository with its remote modules, and Code the Terraform files of every module.
	Files *WorkingTree
	Code  []*tfconfig.File
	// Unparsed means that a module in the repository has a file that cannot be parsed.
	Unparsed bool
	// Remote holds the calls of remote modules that could be fetched, each before those within it.
	Remote []RemoteCall
	// moduleCode says what decides which code some modules have. Its addresses have no instance keys.
	moduleCode []Expansion
}

// RemoteCall is a call of a remote module.
type RemoteCall struct {
	CallKey
	// Depth counts the calls that lead to it, with itself.
	Depth int
	// These are as tfconfig.RemoteModule has them.
	Version       string
	Pinned, Range bool
	// Refused means that Terraform would not apply this version: it cannot be parsed, or lacks a variable that the call sets.
	Refused bool
}

// Resource is one instance of a managed resource.
type Resource struct {
	// Address is spelled as in state.
	Address, Type, Name string
	// Alias is the provider configuration, spelled as evidence.Intent's: "", east or module.a.east.
	Alias    string
	Location value.Location
	// Calls are the module calls that lead to the block, outermost first.
	Calls []Call
	// Arguments holds what the block sets, without the meta-arguments.
	Arguments map[string]Argument
	// IgnoreChanges holds the paths in ignore_changes. For `all` it holds one empty path.
	IgnoreChanges [][]string
	// Triggers holds a fingerprint of each item of replace_triggered_by, by the resource that it names.
	Triggers map[string]string
	// Existence is what the count and for_each of the block and of its calls depend on.
	Existence value.Provenance
	// LocalChart is the directory in the repository that the argument chart names, if any.
	LocalChart string
	// Planned means that Arguments are a plan's, and so include what the provider fills in.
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
	Blocks   bool
}

// Gap is a resource block or module call that may have any instances.
type Gap struct {
	// Address has no final key. It is empty for a gap over a whole Terragrunt unit.
	Address string
	// Type is empty for a module call.
	Type     string
	Location value.Location
	Calls    []Call
	// Unknown's fingerprint covers the block's arguments, and what a local module would make of them.
	Unknown    *value.Unknown
	Provenance value.Provenance
	// These are for Input.InstancesFromState. Listed holds the addresses of the instances that were taken from
	// state, which the gap does not cover. Instances is a fingerprint of the count or for_each alone.
	Listed    []string
	Instances string
}

// Expansion is a block or call with count or for_each.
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

// Instance is Resource for Others too.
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

// Current returns the address that an instance in state has once the commit is applied. It follows
// moved blocks, and the move that Terraform implies when count is added or removed.
func (r *Result) Current(stateAddress string) string {
	address := r.Moves.Apply(stateAddress)
	if twin := countTwin(address); r.Instance(address) == nil && r.Instance(twin) != nil {
		return twin
	}
	return address
}

// GapOver returns the gap that may hold an address, or nil.
func (r *Result) GapOver(address string) *Gap {
	for i, gap := range r.Gaps {
		isListed := func(instance string) bool { return Within(address, instance) }
		if Within(address, gap.Address) && !slices.ContainsFunc(gap.Listed, isListed) {
			return &r.Gaps[i]
		}
	}
	return nil
}

// Existence returns what decides whether an address exists, even if it does not.
func (r *Result) Existence(address string) value.Provenance {
	return provenanceOver(address, r.Expansions).Union(r.CodeOf(address))
}

// CodeOf returns what decides which code the modules that lead to an address have.
func (r *Result) CodeOf(address string) value.Provenance {
	return provenanceOver(WithoutKeys(address), r.moduleCode)
}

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

// Used is the files that the configuration uses, or would use if they existed. Paths are relative to
// the top of the repository, and each list is sorted.
type Used struct {
	// Modules holds the directories whose Terraform files count. Their other files do not.
	Modules []string
	// Paths holds files, and directories of which everything counts.
	Paths []string
	// Patterns holds the paths that are partly computed. A * matches any text, even a slash.
	Patterns []string
	// Globs holds patterns in the syntax of fileset.
	Globs []string
	// Anywhere means that a file is read by a path that is left to a variable which we do not have.
	Anywhere bool
}

// Has reports whether a change to a file may change the result. A submodule counts as one file.
func (u Used) Has(name string) bool {
	inside := func(dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }
	matches := func(pattern string) bool { return matchesPattern(pattern, name) }
	globs := func(glob string) bool { return matchesGlob(glob, name) }
	return tfconfig.IsSource(name) && slices.Contains(u.Modules, path.Dir(name)) ||
		slices.ContainsFunc(u.Paths, inside) || slices.ContainsFunc(u.Patterns, matches) ||
		slices.ContainsFunc(u.Globs, globs) || u.LeadsInto(name)
}

// LeadsInto reports whether something that is used lies in a directory, such as a submodule.
func (u Used) LeadsInto(dir string) bool {
	within := func(entry string) bool { return strings.HasPrefix(entry+"/", dir+"/") }
	return slices.ContainsFunc([][]string{u.Modules, u.Paths, u.Patterns, u.Globs}, func(list []string) bool {
		return slices.ContainsFunc(list, within)
	})
}
