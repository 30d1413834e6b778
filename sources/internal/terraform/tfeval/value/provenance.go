package value

import (
	"cmp"
	"fmt"
	"slices"
)

// Location is a line of a file. File is relative to the top of the repository.
type Location struct {
	File string
	Line int
}

func (l Location) String() string { return fmt.Sprintf("%s:%d", l.File, l.Line) }

// Origin says how a root variable got its value.
type Origin int

// The origins of a root variable's value.
const (
	Unset Origin = iota
	Default
	AutoFile        // terraform.tfvars or *.auto.tfvars
	TerragruntInput // a unit's inputs
	Environment     // TF_VAR_
	VarFile         // -var-file
	Flag            // -var
	Workspace       // a workspace variable or a variable set
)

// IsExplicit reports whether rollcall was explicitly given the value. A value of any other origin may have been
// overridden by a -var or -var-file that the real apply had and rollcall was not given.
func (o Origin) IsExplicit() bool { return o >= Environment }

// Variable is a root variable, and how it got its value.
type Variable struct {
	Name   string
	Origin Origin
}

// Provenance records what a value depends on (root variables, files, state and unpinned modules) and whether the value
// is sensitive. It is immutable. The zero Provenance describes a plain literal.
type Provenance struct {
	flags   uint8
	sources *sources
}

// sources holds the named things that a value depends on. Each list is sorted and has no duplicates.
type sources struct {
	variables []Variable
	files     []string
	// modules holds the addresses of the module calls whose version is not pinned.
	modules []string
}

const (
	sensitive = 1 << iota
	fromState
)

// Sensitive marks a value that must not be shown, and FromState marks a value that depends on Terraform state.
var (
	Sensitive = Provenance{flags: sensitive}
	FromState = Provenance{flags: fromState}
)

// FromVariable is the provenance of a root variable.
func FromVariable(name string, origin Origin) Provenance {
	return Provenance{sources: &sources{variables: []Variable{{Name: name, Origin: origin}}}}
}

// FromFile is the provenance of a file's content.
func FromFile(name string) Provenance {
	return Provenance{sources: &sources{files: []string{name}}}
}

// FromUnpinned is the provenance of a module's code when the call's version is a range or a branch.
func FromUnpinned(call string) Provenance {
	return Provenance{sources: &sources{modules: []string{call}}}
}

// Sensitive reports whether the value must not be shown.
func (p Provenance) Sensitive() bool { return p.flags&sensitive != 0 }

// State reports whether the value depends on a resource or data source, which may have changed
// since the value was applied.
func (p Provenance) State() bool { return p.flags&fromState != 0 }

// Unpinned returns the addresses of the unpinned module calls that the value depends on. The version of such a call is a
// range or a branch, so the apply may have used different code. Do not modify the result.
func (p Provenance) Unpinned() []string {
	if p.sources == nil {
		return nil
	}
	return p.sources.modules
}

// Variables returns the root variables that the value depends on, sorted by name. Do not modify the result.
func (p Provenance) Variables() []Variable {
	if p.sources == nil {
		return nil
	}
	return p.sources.variables
}

// Files returns the files that the value depends on, sorted: var files, and files that functions read. Do not modify the
// result.
func (p Provenance) Files() []string {
	if p.sources == nil {
		return nil
	}
	return p.sources.files
}

// Overridable returns those of the value's variables that the real apply may have overridden with a -var or -var-file
// that rollcall was not given.
func (p Provenance) Overridable() []Variable {
	return slices.DeleteFunc(slices.Clone(p.Variables()), func(v Variable) bool { return v.Origin.IsExplicit() })
}

// Certain reports whether the value is decided only by the commit and by the inputs that rollcall was given.
func (p Provenance) Certain() bool {
	return !p.State() && len(p.Unpinned()) == 0 && len(p.Overridable()) == 0
}

// Influence returns the part of p that could have changed a value: its variables, state and unpinned modules. It drops
// the sensitive mark and the files, which describe the value's content.
//
// Use it when one value decides something about another without becoming part of it. For example, a count decides which
// instances exist, but its content is not in their arguments.
func (p Provenance) Influence() Provenance {
	p = p.nonsensitive()
	if len(p.Files()) > 0 {
		p.sources = &sources{variables: p.sources.variables, modules: p.sources.modules}
	}
	return p
}

func (p Provenance) nonsensitive() Provenance {
	p.flags &^= sensitive
	return p
}

// Union returns the provenance of a value that depends on both p and other.
func (p Provenance) Union(other Provenance) Provenance {
	p.flags |= other.flags
	a, b := p.sources, other.sources
	switch {
	case b == nil || a == b:
	case a == nil:
		p.sources = b
	default:
		variables := mergeSorted(a.variables, b.variables, func(x, y Variable) int {
			return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Origin, y.Origin))
		})
		files := mergeSorted(a.files, b.files, cmp.Compare[string])
		modules := mergeSorted(a.modules, b.modules, cmp.Compare[string])
		if len(variables) > len(a.variables) || len(files) > len(a.files) || len(modules) > len(a.modules) {
			p.sources = &sources{variables: variables, files: files, modules: modules}
		}
	}
	return p
}

// mergeSorted returns the union of two sorted sets. If the shorter set adds nothing, it returns the longer set without
// copying it.
func mergeSorted[T any](a, b []T, compare func(T, T) int) []T {
	if len(a) < len(b) {
		a, b = b, a
	}
	for _, item := range b {
		if at, found := slices.BinarySearchFunc(a, item, compare); !found {
			a = slices.Insert(slices.Clip(a), at, item)
		}
	}
	return a
}
