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

// IsExplicit reports whether the caller supplied the value. Any other value may have been overridden by
// a -var or -var-file that the caller did not mention.
func (o Origin) IsExplicit() bool { return o >= Environment }

// Variable is a root variable, and how it got its value.
type Variable struct {
	Name   string
	Origin Origin
}

// Provenance is what a value depends on. It is immutable, and its zero value is a plain literal's.
type Provenance struct {
	flags   uint8
	sources *sources
}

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

// The provenances that name nothing.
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

// FromUnpinned is the provenance of the code of a module call whose version is a range or a branch.
func FromUnpinned(call string) Provenance {
	return Provenance{sources: &sources{modules: []string{call}}}
}

// Sensitive reports whether the value must not be shown.
func (p Provenance) Sensitive() bool { return p.flags&sensitive != 0 }

// State reports whether the value depends on a resource or data source, which may have changed
// since the value was applied.
func (p Provenance) State() bool { return p.flags&fromState != 0 }

// Unpinned returns the remote module calls that the value depends on and whose version is a range or a
// branch, so that the apply may have used other code. Do not modify the result.
func (p Provenance) Unpinned() []string {
	if p.sources == nil {
		return nil
	}
	return p.sources.modules
}

// Variables returns the root variables that the value depends on, by name. Do not modify the result.
func (p Provenance) Variables() []Variable {
	if p.sources == nil {
		return nil
	}
	return p.sources.variables
}

// Files returns the var files and the files that functions read, sorted. Do not modify the result.
func (p Provenance) Files() []string {
	if p.sources == nil {
		return nil
	}
	return p.sources.files
}

// Overridable returns the variables that an unseen -var or -var-file may have overridden.
func (p Provenance) Overridable() []Variable {
	return slices.DeleteFunc(slices.Clone(p.Variables()), func(v Variable) bool { return v.Origin.IsExplicit() })
}

// Certain reports whether the commit and the caller's inputs alone decide the value.
func (p Provenance) Certain() bool {
	return !p.State() && len(p.Unpinned()) == 0 && len(p.Overridable()) == 0
}

// Influence keeps what could have made a value different, and drops what describes its content.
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

// Union returns the provenance of a value that depends on both.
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

// mergeSorted returns the union of two sorted sets, and shares a when b adds nothing.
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
