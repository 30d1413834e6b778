package tfeval

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// files implements expr.Files on the working tree, and records which files the configuration uses.
type files struct {
	tree      *WorkingTree
	untracked Untracked
	cache     *tfconfig.Cache
	spend     func(steps int) bool
	// root is the directory of the root module. base is the directory that relative paths start from, which differs from
	// root while a Terragrunt file is evaluated.
	root, base string
	// unknownContents holds the contents of the files that Terragrunt generates from something unknown, sensitive or
	// read from state, by path. These files are empty in the working tree.
	unknownContents map[string]value.Value

	// These maps cache the results of readUsed, candidateFiles and localChart.
	contents map[string][]byte
	matching map[string]value.Value
	charts   map[string]bool
	used     Used
	// err is set if a file exists but could not be read. It fails the whole evaluation.
	err error
}

const (
	// entrySteps is the cost in steps of visiting one directory entry.
	entrySteps = 5
	// hashedPerStep is how many bytes can be hashed for one step.
	hashedPerStep = 1024
)

func newFiles(in Input) *files {
	f := &files{
		tree:      &WorkingTree{repository: in.Files, mounts: map[string]*tfconfig.RemoteModule{}},
		untracked: in.Untracked, cache: in.Cache, unknownContents: map[string]value.Value{},
		contents: map[string][]byte{}, matching: map[string]value.Value{}, charts: map[string]bool{},
	}
	f.setRoot(in.Dir)
	return f
}

func (f *files) setRoot(dir string) { f.root, f.base, f.tree.root = dir, dir, dir }

// installDir returns the directory that `terraform init` downloads remote modules into.
func (f *files) installDir() string { return path.Join(f.root, ".terraform/modules") }

// readUsed reads a file and records it as used.
func (f *files) readUsed(name string) ([]byte, error) {
	if data, ok := f.contents[name]; ok {
		return data, nil
	}
	f.watch(&f.used.Paths, name)
	data, err := f.tree.Read(name)
	if err == nil {
		f.contents[name] = data
	}
	return data, err
}

// resolve converts a path in the configuration to a path in the working tree. If a Terragrunt unit has its own file that
// hides a file of the unit's source, the result is the path of the unit's file.
func (f *files) resolve(v value.Value) repoPath {
	p := resolvePath(f.base, v)
	if origin := f.tree.origin(p.name); p.exact && origin != p.name {
		if entries, _ := f.tree.List(p.name); len(entries) == 0 {
			p.name = origin
		}
	}
	return p
}

// unreachable reports whether a path cannot be followed, and if so returns the unknown value for its content. That is
// the case for a path that has holes, leaves the repository, leads into a submodule that could not be fetched, or names
// a file that is not in git but that the real apply may have had. v is the value that p was resolved from.
func (f *files) unreachable(p repoPath, v value.Value, at value.Location) (value.Value, bool) {
	f.used.HasUnknownPath = f.used.HasUnknownPath || f.dependsOnMissingVariable(p, v)
	switch {
	case !p.exact && outside(p.name):
		return value.Derive("file", v), true
	case !p.exact:
		return value.Derive("file", v, f.candidateFiles(p.name)), true
	case outside(p.name):
		return unreadableFile(p.name, v, at), true
	}
	_, err := f.tree.Resolve(p.name)
	switch {
	case errors.As(err, new(*tree.UnreachableError)):
		f.watch(&f.used.Paths, p.name)
		return unreachableSubmodule(err, at, v), true
	case err != nil && f.untracked != nil && !Downloaded(p.name) && f.untracked.MayExist(p.name):
		f.watch(&f.used.Paths, p.name)
		return unreadableFile(p.name, v, at), true
	}
	return value.Value{}, false
}

// dependsOnMissingVariable reports whether a path could name any file, because it comes from a variable whose value
// rollcall lacks. Examples are var.path and "${path.module}/${var.path}".
func (f *files) dependsOnMissingVariable(p repoPath, v value.Value) bool {
	isOpen := p.name == "/" || path.Base(p.name) == "*" && slices.Contains(f.used.Modules, path.Dir(p.name))
	return !p.exact && isOpen && slices.ContainsFunc(v.Unknown().Reasons, func(reason value.Reason) bool {
		return reason.Cause == value.UnsetVariable || reason.Cause == value.UnreadableVariable
	})
}

// unreachableSubmodule returns the unknown value for a file in a git submodule that could not be fetched. The error
// names the submodule's commit and goes into the fingerprint, so an update of the submodule shows as a change.
func unreachableSubmodule(err error, at value.Location, inputs ...value.Value) value.Value {
	return value.NewUnknown(value.Reason{Cause: value.Module, Name: err.Error(), At: at}, inputs...)
}

func unreadableFile(name string, path value.Value, at value.Location, inputs ...value.Value) value.Value {
	return value.NewUnknown(value.Reason{Cause: value.File, Name: displayName(name, path), At: at}, append(inputs, path)...)
}

// displayName returns a file's name for a message, unless its path is sensitive.
func displayName(name string, path value.Value) string {
	if path.Provenance().Sensitive() {
		return "at a sensitive path"
	}
	return name
}

// candidateFiles watches a path that has holes, given as a pattern with a * for each hole. It returns a hash of each
// file that the path could name, so that an edit to any of those files changes the fingerprint of the result.
func (f *files) candidateFiles(pattern string) value.Value {
	if contents, ok := f.matching[pattern]; ok {
		return contents
	}
	f.watchPattern(&f.used.Patterns, pattern)
	known, _, _ := strings.Cut(pattern, "*")
	contents := map[string]value.Value{}
	names, err := f.walk(path.Dir(known+"x"), math.MaxInt)
	if err != nil {
		contents[""] = value.String(err.Error())
	}
	for _, name := range names {
		if matchesPattern(pattern, name) && !tfconfig.IsSource(name) {
			data, _ := f.tree.Read(name)
			f.spend(len(data) / hashedPerStep)
			contents[name] = value.String(fmt.Sprintf("%x", sha256.Sum256(data)))
		}
	}
	f.matching[pattern] = value.Object(contents)
	return f.matching[pattern]
}

// walk lists the files below a directory, down to a number of levels. A missing directory has no files. It returns an
// error only for a git submodule that could not be fetched.
func (f *files) walk(dir string, levels int) ([]string, error) {
	var names []string
	err := tree.Walk(f.tree, dir, func(relative string, entry tree.Entry) error {
		switch {
		case !f.spend(entrySteps):
			return expr.ErrTooCostly
		case !entry.Dir && entry.Name != ".git":
			names = append(names, path.Join(dir, relative))
		case entry.Name == ".git" || Downloaded(entry.Name) || strings.Count(relative, "/")+1 >= levels:
			return fs.SkipDir
		}
		return nil
	})
	if !errors.As(err, new(*tree.UnreachableError)) {
		err = nil
	}
	return names, err
}

// Read implements expr.Files.
func (f *files) Read(v value.Value, at value.Location) (*expr.File, value.Value) {
	p := f.resolve(v)
	if _, seen := f.contents[p.name]; !seen || !p.exact {
		if unknown, ok := f.unreachable(p, v, at); ok {
			return nil, unknown
		}
	}
	if entries, _ := f.tree.List(p.name); len(entries) > 0 {
		return nil, value.Fail("reading a directory", at, v)
	}
	if contents, generated := f.unknownContents[p.name]; generated {
		return nil, unreadableFile(p.name, v, at, contents)
	}
	data, err := f.readUsed(p.name)
	switch {
	case err == nil:
		return &expr.File{Name: p.name, Data: data}, value.Value{}
	case errors.Is(err, fs.ErrNotExist):
		return nil, value.Fail("reading the missing file "+displayName(p.name, v), at, v)
	case !tree.IsFiltered(err) && !errors.As(err, &textfile.TooLargeError{}) && !Downloaded(p.name):
		f.err = fmt.Errorf("read the file named at %s: %w", at, err)
	}
	return nil, unreadableFile(p.name, v, at, value.String(string(data)))
}

// Exists implements expr.Files.
func (f *files) Exists(v value.Value, at value.Location) value.Value {
	p := f.resolve(v)
	if unknown, ok := f.unreachable(p, v, at); ok {
		return unknown
	}
	if entries, _ := f.tree.List(p.name); len(entries) > 0 {
		return value.Fail("fileexists of a directory", at, v)
	}
	f.watch(&f.used.Paths, p.name)
	return value.Bool(tree.Exists(f.tree, p.name))
}

// Glob implements expr.Files.
func (f *files) Glob(dir, pattern value.Value, at value.Location) value.Value {
	p := f.resolve(dir)
	text, ok := pattern.Text()
	if !ok || !p.exact {
		unknown, _ := f.unreachable(repoPath{name: path.Join(p.name, "*")}, dir, at)
		return value.Derive("fileset", unknown, pattern)
	}
	glob := path.Join(globEscapes.Replace(p.name), text)
	start, below := doublestar.SplitPattern(glob)
	if outside(glob) {
		return unreadableFile(p.name, dir, at, pattern)
	}
	if !doublestar.ValidatePattern(glob) {
		return value.Fail("the pattern of fileset", at, pattern)
	}
	f.Watch(dir, pattern)
	if f.untracked != nil && !Downloaded(glob) && f.untracked.MayMatch(glob) {
		return unreadableFile(p.name, dir, at, pattern, f.candidateFiles(path.Join(start, "*")))
	}
	levels := strings.Count(below, "/") + 1
	if strings.Contains(below, "**") {
		levels = math.MaxInt
	}
	names, err := f.walk(start, levels)
	if err != nil {
		return unreachableSubmodule(err, at, dir, pattern)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !matchesGlob(glob, name) })
	items := make([]value.Value, len(names))
	for i, name := range names {
		items[i] = value.String(relative(p.name, name))
	}
	set, _ := value.Tuple(items).Convert(cty.Set(cty.String))
	return set
}

// Absolute implements expr.Files.
func (f *files) Absolute(v value.Value, at value.Location) value.Value {
	if p := resolvePath(f.base, v); p.exact && !outside(p.name) && !v.IsNull() {
		return absolute(p.name).With(v.Provenance())
	}
	return value.NewUnknown(value.Reason{Cause: value.Function, Name: "abspath", At: at}, v)
}

// Template implements expr.Files.
func (f *files) Template(file *expr.File) (hclsyntax.Expression, error) {
	return f.cache.Template(file.Name, file.Data)
}
