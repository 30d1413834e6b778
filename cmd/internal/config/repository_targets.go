package config

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/textfile"
)

// listedTarget is one item of the key "targets" in a repository's .rollcall.yaml: a Terraform root, in one environment.
type listedTarget struct {
	File
	// dir is the root, relative to the file.
	dir  string
	line int
}

// Listing says where a target is listed.
type Listing struct {
	// File is the name of the .rollcall.yaml, and Line is the target's line in it.
	File string
	Line int
	// Subject is the same for two versions of a target if they name the same root, inputs, state and clusters.
	Subject string
}

// Errorf returns an error about a target that names its line.
func (l Listing) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: line %d: %w", l.File, l.Line, fmt.Errorf(format, args...))
}

// addListedTarget reads one item of the file's "targets". It takes "dir", and the same keys as the top of the file.
func (f *File) addListedTarget(node *yaml.Node) error {
	target := listedTarget{File: File{Flags: map[string]Entry{}}, line: node.Line}
	readers := target.readers(fileSettings())
	delete(readers, "version")
	readers["dir"] = scalar(func(dir string) error {
		if target.dir = path.Clean(filepath.ToSlash(dir)); !filepath.IsLocal(target.dir) {
			return fmt.Errorf("%q is not a relative path within the repository", dir)
		}
		return nil
	})
	if err := fields(readers)(node); err != nil {
		return err
	}
	name := target.name()
	earlier := slices.IndexFunc(f.targets, func(other listedTarget) bool { return environmentKey(other.name()) == environmentKey(name) })
	switch {
	case !validName(name):
		return fmt.Errorf("line %d: a target needs a name of %s", node.Line, nameSyntax)
	case earlier >= 0:
		return fmt.Errorf("line %d: the target on line %d has the name %q too", node.Line, f.targets[earlier].line, name)
	case target.dir == "":
		return fmt.Errorf("line %d: the target %s needs a dir, which is its Terraform root", node.Line, name)
	}
	f.targets = append(f.targets, target)
	return nil
}

// checkTargets refuses keys that cannot stand beside a list of targets, and two targets whose keys give them one state.
func (f *File) checkTargets() error {
	switch {
	case len(f.targets) == 0:
		return nil
	case f.Environments != nil:
		return fmt.Errorf("line %d: a file with targets cannot have environments; make each environment a target", f.targets[0].line)
	case f.name() != "":
		return fmt.Errorf("line %d: a file with targets cannot have a name of its own", f.Flags["name"].Line)
	}
	hasBranch := func(target listedTarget) bool { return len(target.over(*f).Flags["branch"].Values) > 0 }
	byState := map[string]listedTarget{}
	for _, target := range f.targets {
		// A target with no branch would count as deployed from the other targets' branches too.
		if !hasBranch(target) && slices.ContainsFunc(f.targets, hasBranch) {
			return fmt.Errorf("line %d: the target %s needs a branch, since another target has one; a branch at the top of the file is shared",
				target.line, target.name())
		}
		state := target.over(*f).stateKey(target.dir)
		if other, isTaken := byState[state]; isTaken {
			return fmt.Errorf("line %d: the target %s has the same state as %s on line %d; give each its own state or workspace",
				target.line, target.name(), other.name(), other.line)
		}
		byState[state] = target
	}
	return nil
}

// SelectsState reports whether a key of the file says which state is read.
func SelectsState(key string) bool {
	return slices.Contains([]string{"state", "workspace", "tfcAddress"}, key)
}

// stateKey is the same for two targets if their keys alone show that they have one state.
func (f File) stateKey(dir string) string {
	text := func(flag string) string { return strings.Join(f.Flags[flag].Values, "\n") }
	if text("state")+text("workspace") != "" {
		dir = ""
	}
	return fmt.Sprintf("%q", []string{
		dir, text("state"), text("tfc-address"), text("workspace"), text("release"), text("terraform-workspace"), text("backend-config"),
	})
}

// subject returns Listing.Subject for a target's keys.
func (f File) subject(dir string) string {
	parts := []string{dir, f.stateKey(dir), fmt.Sprint(f.Contexts)}
	for _, flag := range []string{"var-file", "var", "kubeconfig", "context"} {
		parts = append(parts, strings.Join(f.Flags[flag].Values, "\n"))
	}
	return fmt.Sprintf("%q", parts)
}

// ListsTargets reports whether a .rollcall.yaml has the key "targets". It is true of a file that goes wrong within that list, and false
// of one that is not YAML at all.
func ListsTargets(data []byte) bool {
	var file struct{ Targets []yaml.Node }
	return yaml.Unmarshal(textfile.UTF8(data), &file) == nil && len(file.Targets) > 0
}

// ErrNoSuchTarget means that --name is not the name of any of the file's targets.
var ErrNoSuchTarget = errors.New("there is no such target")

// Targets returns the settings of each target that a .rollcall.yaml lists, in the file's order, and none if the file has no
// "targets". Each has the flags and variables of s, then the target's own keys, and then the keys at the top of the file. It ignores
// --name, so the caller picks a target with Pick.
func (s Settings) Targets(name string, data []byte, origin Origin) ([]Settings, error) {
	file, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var all []Settings
	for _, target := range file.targets {
		// The flag would put every target on one branch, and leave the pull requests of the others without a gate.
		if branch := target.Flags["branch"]; s.given["branch"] && s.Policy.Name == "" && s.command&oneRun != 0 &&
			len(branch.Values) > 0 && branch.Values[0] != s.Sources.Branch {
			return nil, fmt.Errorf("%s: line %d: the target %s is deployed from %s, but --branch is %s; leave out --branch, or the Action's branch",
				name, branch.Line, target.name(), branch.Values[0], s.Sources.Branch)
		}
		own := s
		own.given = maps.Clone(s.given)
		own.given["name"], own.given["dir"] = true, true
		own.Policy.Name, own.Sources.Dir = target.name(), filepath.Join(filepath.Dir(name), filepath.FromSlash(target.dir))
		own.Listing = Listing{File: name, Line: target.line, Subject: target.over(file).subject(target.dir)}
		if own, err = own.withKeys(name, target.over(file), origin); err != nil {
			return nil, err
		}
		all = append(all, own)
	}
	return all, nil
}

// Pick returns the target with a name, or all of them if the name is empty.
func Pick(targets []Settings, name string) ([]Settings, error) {
	if name == "" {
		return targets, nil
	}
	var names []string
	for _, target := range targets {
		if environmentKey(target.Policy.Name) == environmentKey(name) {
			return []Settings{target}, nil
		}
		names = append(names, target.Policy.Name)
	}
	return nil, fmt.Errorf("--name %s: %w; %s lists %s", name, ErrNoSuchTarget, targets[0].Listing.File, strings.Join(names, ", "))
}

// NamesOneRoot reports whether flags or variables say which root or state to use, so that a list of targets does not apply. With
// --name they say that of the named target instead, unless they give its directory.
func (s Settings) NamesOneRoot() bool {
	if s.Sources.Dir != "" && filepath.Clean(s.Sources.Dir) != "." {
		return true
	}
	return s.Policy.Name == "" && slices.ContainsFunc([]string{"workspace", "run", "state", "plan", "release"}, func(flag string) bool {
		return s.given[flag]
	})
}
