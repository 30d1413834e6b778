package tfeval

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Limits on the tree of module calls.
const (
	maxModuleDepth = 32
	maxModules     = 5_000
	// maxRemoteSources bounds the downloads that one configuration can ask for.
	maxRemoteSources = 300
)

// module is a module's code at one position in the tree of module calls. A module that is called from two blocks appears
// twice. count and for_each are not expanded here; see instance.
type module struct {
	*tfconfig.Declarations
	dir    string
	parent *module
	call   *hclsyntax.Block
	// path holds the names of the module calls that lead here from the root. calls holds the same calls with their
	// locations.
	path     []string
	calls    []Call
	children map[string]*module
	// problem says why the module's code could not be read. It is empty if the code was read.
	problem string
	// err is the error behind problem.
	err error
	// mayHoldWanted means that the module, or a module below it, may have a resource of a type that is collected.
	mayHoldWanted bool
	// provenance is what decides which code the module has: any unpinned version, and any variable in a source or
	// version. It covers this call and the calls that lead to it.
	provenance value.Provenance
}

// prefix returns the start of the addresses in the module, without instance keys, such as "module.a.module.b.".
func (m *module) prefix() string {
	if m.parent == nil {
		return ""
	}
	return m.parent.prefix() + "module." + m.call.Labels[0] + "."
}

// address returns the address of the module's call, without instance keys.
func (m *module) address() string { return strings.TrimSuffix(m.prefix(), ".") }

// loader reads the tree of modules.
type loader struct {
	*evaluation
	// tofu means that .tofu files are read.
	tofu  bool
	byDir map[string]*tfconfig.Declarations
	// count and sources track the module calls and remote sources so far, for the limits.
	count   int
	sources map[tfconfig.RemoteSource]bool
}

func newLoader(e *evaluation) *loader {
	l := &loader{evaluation: e, byDir: map[string]*tfconfig.Declarations{}, sources: map[tfconfig.RemoteSource]bool{}}
	lock, _ := e.files.tree.Read(path.Join(e.in.Dir, ".terraform.lock.hcl")) // many roots have none
	lockedByTofu := bytes.Contains(lock, []byte("tofu"))
	l.tofu = lockedByTofu || !bytes.Contains(lock, []byte("registry.terraform.io"))
	entries, _ := e.files.tree.List(e.in.Dir) // loading the root reports an error
	e.result.OpenTofu = lockedByTofu || l.tofu && slices.ContainsFunc(entries, func(entry tree.Entry) bool {
		return strings.HasSuffix(strings.TrimSuffix(entry.Name, ".json"), ".tofu")
	})
	return l
}

// declarations parses the Terraform files in a directory, once for each evaluation.
func (l *loader) declarations(dir string) (*tfconfig.Declarations, error) {
	if d := l.byDir[dir]; d != nil {
		return d, nil
	}
	names, err := l.files.sourceFiles(dir, l.tofu)
	if err != nil {
		return nil, err
	}
	// A remote module's files can be cached by its package ID. That is not safe with Terragrunt, because a unit's own
	// files may replace files of its source.
	if id := l.files.tree.PackageID(dir); id != "" && !l.result.Terragrunt {
		l.byDir[dir], err = l.in.Cache.PackageDeclarations(id, l.files.tree, names)
	} else {
		l.byDir[dir], err = l.in.Cache.Declarations(l.files.tree, names)
	}
	if err == nil {
		l.result.Code = append(l.result.Code, l.byDir[dir].Files...)
	}
	return l.byDir[dir], err
}

// pendingCall is a module call whose source has been evaluated.
type pendingCall struct {
	*module
	// remote is zero for a local module.
	remote  CallKey
	fetched *tfconfig.RemoteModule
}

// loadChildren loads the modules that m calls, recursively. constants is an instance of m in which only variables and
// locals can be evaluated, which is all that a source or a version may refer to.
func (l *loader) loadChildren(m *module, constants *instance) {
	if m.provenance != (value.Provenance{}) {
		l.result.moduleCode = append(l.result.moduleCode, Expansion{Address: m.address(), Provenance: m.provenance})
	}
	m.children = make(map[string]*module, len(m.Calls))
	for _, block := range m.Resources {
		m.mayHoldWanted = m.mayHoldWanted || block.Type == "resource" && l.in.collects(block.Labels[0])
	}
	var calls []*pendingCall
	for _, name := range sortedKeys(m.Calls) {
		call := &pendingCall{module: &module{
			parent: m, call: m.Calls[name], provenance: m.provenance,
			path:  append(slices.Clip(m.path), name),
			calls: append(slices.Clip(m.calls), Call{Name: name, Location: locate(m.Calls[name])}),
		}}
		call.err = l.readSource(call, constants)
		m.children[name], calls = call.module, append(calls, call)
	}
	parallel.Each(calls, func(call *pendingCall) {
		if call.err == nil && call.remote != (CallKey{}) {
			call.fetched, call.err = l.fetch(call.remote)
		}
	})
	for _, call := range calls {
		if call.err == nil {
			call.err = l.load(call, constants)
		}
		if call.err != nil {
			call.problem = fmt.Sprintf("%s %v", call.address(), call.err)
			call.Declarations, call.mayHoldWanted = &tfconfig.Declarations{}, true
		}
		m.mayHoldWanted = m.mayHoldWanted || call.mayHoldWanted
	}
}

// moduleError says why a module could not be loaded. Its text completes a sentence that starts with the module's
// address. It never quotes the module's source, which may contain a token.
type moduleError string

func (p moduleError) Error() string { return string(p) }

const errNoFiles = moduleError("has no Terraform files")

// readSource evaluates a call's source and version. It sets call.dir for a local module, and call.remote for a remote
// module.
func (l *loader) readSource(call *pendingCall, constants *instance) error {
	l.count++
	if len(call.path) > maxModuleDepth || l.count > maxModules || !l.Spend(instanceSteps) {
		return moduleError("is beyond the limit of 32 levels or 5000 module calls")
	}
	source := l.evalOrNull(argument(call.call, "source"), constants.scope())
	version := l.evalOrNull(argument(call.call, "version"), constants.scope())
	both := value.Tuple([]value.Value{source, version})
	address, _ := source.Text()
	constraint, _ := version.Text()
	call.provenance = call.provenance.Union(both.Provenance().Influence())
	local := strings.ReplaceAll(address, `\`, "/")
	switch {
	case !both.Known():
		return moduleError("has a source or a version that is not known: " + both.Unknown().Reasons[0].String())
	case both.Provenance().Sensitive():
		return moduleError("has a sensitive source or version, which Terraform refuses")
	case strings.HasPrefix(local, "./") || strings.HasPrefix(local, "../"):
		call.dir = path.Join(call.parent.dir, local)
		return nil
	}
	call.remote = CallKey{
		Address: call.address(),
		Source:  tfconfig.RemoteSource{Address: address, Constraint: constraint, OpenTofu: l.result.OpenTofu},
	}
	l.sources[call.remote.Source] = true
	if len(l.sources) > maxRemoteSources {
		return moduleError("is beyond the limit of 300 remote sources")
	}
	return nil
}

// fetch downloads a remote module. It may be called from several goroutines.
func (e *evaluation) fetch(call CallKey) (*tfconfig.RemoteModule, error) {
	if e.in.Modules == nil {
		return nil, moduleError("is remote, and remote modules are not read")
	}
	return e.in.Modules.Load(e.ctx, call.Source, e.in.Versions[call].Version)
}

// useRemote records a call of a remote module in the result, and returns the provenance of the module's code.
func (e *evaluation) useRemote(call RemoteCall, fetched *tfconfig.RemoteModule) value.Provenance {
	call.Version, call.Range = fetched.Version, fetched.Range
	call.Pinned = fetched.Pinned || e.in.Versions[call.CallKey].Certain
	e.result.Remote = append(e.result.Remote, call)
	if call.Pinned {
		return value.Provenance{}
	}
	return value.FromUnpinned(call.Address)
}

// load parses the code of a call whose source has been read and fetched, and then loads the modules that it calls.
func (l *loader) load(call *pendingCall, constants *instance) (err error) {
	m := call.module
	if call.fetched != nil {
		m.dir = l.files.tree.mount(path.Join(l.files.installDir(), strings.Join(m.path, ".")), call.fetched)
	}
	if outside(m.dir) {
		return moduleError("is outside the repository")
	}
	if m.Declarations, err = l.declarations(m.dir); err != nil {
		l.result.Unparsed = l.result.Unparsed || !Downloaded(m.dir) && !errors.As(err, new(*tree.UnreachableError))
		if call.fetched != nil {
			l.useRemote(RemoteCall{CallKey: call.remote, Depth: len(m.path), Refused: true}, call.fetched)
		}
		return fmt.Errorf("cannot be read: %w", err)
	}
	if len(m.Files) == 0 {
		return errNoFiles
	}
	if call.fetched != nil {
		remote := RemoteCall{CallKey: call.remote, Depth: len(m.path), Refused: len(m.undeclaredInputs()) > 0}
		m.provenance = m.provenance.Union(l.useRemote(remote, call.fetched))
	}
	l.loadChildren(m, constants.child(m, constants.placeholderRepetition(value.Derive("instances")), value.Provenance{}))
	return nil
}

// callArguments holds the arguments of a module block that are neither inputs nor metaArguments.
var callArguments = map[string]bool{"source": true, "version": true, "ignore_nested_deprecations": true}

// undeclaredInputs returns the arguments that a module's call sets, and for which the module declares no variable.
func (m *module) undeclaredInputs() []string {
	return slices.DeleteFunc(sortedKeys(m.call.Body.Attributes), func(name string) bool {
		return metaArguments[name] || callArguments[name] || m.Variables[name] != nil
	})
}
