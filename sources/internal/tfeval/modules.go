package tfeval

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tfeval/value"
)

// Limits on the tree of module calls.
const (
	maxModuleDepth = 32
	maxModules     = 5_000
)

// module is a module's code at one place in the tree of calls.
type module struct {
	*tfconfig.Declarations
	dir    string
	parent *module
	call   *hclsyntax.Block
	// path and calls lead here from the root.
	path     []string
	calls    []Call
	children map[string]*module
	// problem says why the code could not be read.
	problem string
	// relevant means that it may hold a wanted resource, at any depth.
	relevant   bool
	remote     bool
	provenance value.Provenance
}

// prefix starts an address in the module, without instance keys.
func (m *module) prefix() string {
	if m.parent == nil {
		return ""
	}
	return m.parent.prefix() + "module." + m.call.Labels[0] + "."
}

// installed is an entry of modules.json.
type installed struct{ Key, Source, Version, Dir string }

type loader struct {
	*evaluation
	tofu     bool
	manifest map[string]installed
	byDir    map[string]*tfconfig.Declarations
	count    int
}

func newLoader(e *evaluation) *loader {
	l := &loader{evaluation: e, manifest: map[string]installed{}, byDir: map[string]*tfconfig.Declarations{}}
	l.tofu = e.in.Engine != Terraform
	if e.in.Engine == DetectEngine {
		lock, _ := e.files.tree.Read(path.Join(e.in.Dir, ".terraform.lock.hcl"))
		l.tofu = !bytes.Contains(lock, []byte("registry.terraform.io")) || bytes.Contains(lock, []byte("tofu"))
	}
	var manifest struct{ Modules []installed }
	if e.in.Modules != nil {
		// Without a readable manifest, no module counts as installed.
		data, _ := e.in.Modules.Read("modules.json")
		_ = json.Unmarshal(data, &manifest)
	}
	for _, entry := range manifest.Modules {
		l.manifest[entry.Key] = entry
	}
	return l
}

func (l *loader) loadRoot() (*module, error) {
	root := &module{dir: l.files.root}
	var err error
	if root.Declarations, err = l.declarations(root.dir); err != nil {
		return nil, err
	}
	l.loadChildren(root)
	return root, nil
}

func (l *loader) declarations(dir string) (*tfconfig.Declarations, error) {
	if d := l.byDir[dir]; d != nil {
		return d, nil
	}
	names, err := l.files.sourceFiles(dir, l.tofu)
	if err != nil {
		return nil, err
	}
	l.byDir[dir], err = l.in.Cache.Declarations(l.files.tree, names)
	return l.byDir[dir], err
}

func (l *loader) loadChildren(m *module) {
	m.children = make(map[string]*module, len(m.Calls))
	for _, block := range m.Resources {
		m.relevant = m.relevant || block.Type == "resource" && l.in.Wanted(block.Labels[0])
	}
	for _, name := range sortedKeys(m.Calls) {
		child := &module{
			parent: m, call: m.Calls[name], remote: m.remote, provenance: m.provenance,
			path:  append(slices.Clip(m.path), name),
			calls: append(slices.Clip(m.calls), Call{Name: name, Location: locate(m.Calls[name])}),
		}
		if err := l.load(child); err != nil {
			child.problem = fmt.Sprintf("%s %v", strings.TrimSuffix(child.prefix(), "."), err)
			child.Declarations, child.relevant = &tfconfig.Declarations{}, true
		}
		m.children[name] = child
		m.relevant = m.relevant || child.relevant
	}
}

// problem completes a sentence that starts with a module's address. It never quotes a source, which
// may hold a token.
type problem string

func (p problem) Error() string { return string(p) }

func (l *loader) load(m *module) error {
	l.count++
	if len(m.path) > maxModuleDepth || l.count > maxModules || !l.Spend(instanceSteps) {
		return problem("is beyond the limit of 32 levels or 5000 module calls")
	}
	source := strings.ReplaceAll(l.literal(m.call, "source"), `\`, "/")
	var err error
	switch {
	case source == "":
		err = problem("has a computed source")
	case strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../"):
		m.dir = path.Join(m.parent.dir, source)
	default:
		err = l.findInstalled(m, source)
	}
	if err != nil {
		return err
	}
	if outside(m.dir) {
		return problem("is outside the repository")
	}
	if m.Declarations, err = l.declarations(m.dir); err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	if len(m.Files) == 0 {
		return problem("has no files in the repository")
	}
	l.loadChildren(m)
	return nil
}

// pinnedRef matches a source whose ref looks like a version tag or a commit.
var pinnedRef = regexp.MustCompile(`[?&]ref=([^&]*\d+\.\d+[^&]*|[0-9a-f]{7,64})(&|$)`)

func (l *loader) findInstalled(m *module, source string) error {
	key := strings.Join(m.path, ".")
	entry, ok := l.manifest[key]
	// The directory is relative to the root, and TF_DATA_DIR may have moved it.
	_, below, found := strings.Cut(strings.ReplaceAll(entry.Dir, `\`, "/")+"/", "modules/"+key+"/")
	if !ok || !found {
		return problem("is not installed in .terraform/modules")
	}
	if canonicalSource(entry.Source) != canonicalSource(source) {
		return problem("is installed from another source")
	}
	pinned := pinnedRef.MatchString(source)
	if argument(m.call, "version") != nil {
		wanted := l.literal(m.call, "version")
		constraint, constraintErr := version.NewConstraint(wanted)
		have, versionErr := version.NewVersion(entry.Version)
		if constraintErr != nil || versionErr != nil || !constraint.Check(have) {
			return problem("is installed at another version")
		}
		_, err := version.NewVersion(strings.TrimLeft(wanted, "= "))
		pinned = err == nil
	}
	if !pinned {
		m.provenance = value.FromUnpinned
	}
	m.dir, m.remote = path.Join(l.files.installDir(), key, below), true
	return nil
}

var sourceNoise = regexp.MustCompile(`^(git::)?(https://|ssh://)?(git@)?(registry\.(terraform\.io|opentofu\.org)/)?`)

// canonicalSource undoes the expansions that init applies to a source before recording it.
func canonicalSource(source string) string {
	source, query, _ := strings.Cut(sourceNoise.ReplaceAllString(source, ""), "?")
	source = strings.NewReplacer(":", "/", ".git/", "/").Replace(source + "/")
	return path.Clean(source) + "?" + strings.ReplaceAll(query, "%2F", "/")
}
