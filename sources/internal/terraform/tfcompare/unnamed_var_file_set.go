package tfcompare

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// UnnamedVarFiles is the set of var files, anywhere in the repository, that the apply may be given although rollcall
// was not told about them. Several roots may share such a file, so only its assignments to this root's variables count.
// A nil *UnnamedVarFiles is an empty set.
type UnnamedVarFiles struct {
	evaluator *Evaluator
	version   *Version
	watched   evidence.Paths
}

// UnnamedVarFiles returns the set of unnamed var files for a version. It leaves out the files that are already watched.
func (e *Evaluator) UnnamedVarFiles(v *Version, watched evidence.Paths) *UnnamedVarFiles {
	return &UnnamedVarFiles{evaluator: e, version: v, watched: watched}
}

// Has reports whether a file is in the set. The file need not exist.
func (u *UnnamedVarFiles) Has(file string) bool {
	return u != nil && len(u.version.Variables) > 0 && IsVarFile(file) && !u.watched.Has(file) && u.evaluator.mayBeGiven(u.version, file)
}

// SetsOnlyOthers reports whether a file sets some variables, but none of this root's. It returns false for an empty
// file, which may belong to this root, and for a file that cannot be parsed, which may be encrypted.
func (u *UnnamedVarFiles) SetsOnlyOthers(file string) bool {
	parsed, err := u.evaluator.Input.Cache.Read(u.version.files.Tree, file)
	return err == nil && len(parsed.Syntax.Attributes) > 0 && len(u.assignments(parsed)) == 0
}

// Alike reports whether a file gives the root's variables the same values in two commits.
func (u *UnnamedVarFiles) Alike(file string, before, after tree.Tree) bool {
	var sides [2]map[string]string
	for i, files := range []tree.Tree{before, after} {
		if parsed, err := u.evaluator.Input.Cache.Read(files, file); err == nil {
			sides[i] = u.assignments(parsed)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return false
		}
	}
	return maps.Equal(sides[0], sides[1])
}

// assignments returns, as text, the value that a var file gives to each variable of the root.
func (u *UnnamedVarFiles) assignments(file *tfconfig.File) map[string]string {
	values := map[string]string{}
	for name, attribute := range file.Syntax.Attributes {
		if _, isDeclared := u.version.Variables[name]; isDeclared {
			value, _ := attribute.Expr.Value(nil) // an invalid expression gives an unknown, which differs from every real value
			values[name] = value.GoString()
		}
	}
	return values
}

// mayBeGiven reports whether a file is a var file that rollcall did not load, but that the apply may be given. A file
// in the directory of another root is taken to belong to that root.
func (e *Evaluator) mayBeGiven(v *Version, file string) bool {
	if e.AllVarFiles || !IsVarFile(file) || slices.Contains(v.Used.Paths, file) {
		return false
	}
	for dir := path.Dir(file); !(evidence.Paths{dir}).Has(e.Input.Dir); dir = path.Dir(dir) {
		if e.isAnotherRoot(v, dir) {
			return false
		}
	}
	return true
}

// isAnotherRoot reports whether a directory holds a Terragrunt unit, or code that declares a resource or a module call
// and that this root does not use. Other Terraform code does not count, because var files are often kept next to a
// backend block, or next to variable declarations that several roots link to.
func (e *Evaluator) isAnotherRoot(v *Version, dir string) bool {
	declares := func(block *hclsyntax.Block) bool { return block.Type == "resource" || block.Type == "module" }
	names, _ := tfconfig.SourceFiles(v.files, dir, true) // a directory that cannot be listed is not a root
	return tfeval.IsUnit(v.files, dir) || slices.ContainsFunc(names, func(name string) bool {
		if v.Used.Has(name) {
			return false
		}
		file, err := e.Input.Cache.Read(v.files, name)
		return err == nil && slices.ContainsFunc(file.Syntax.Blocks, declares)
	})
}
