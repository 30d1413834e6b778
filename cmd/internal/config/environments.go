package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// nameSyntax describes what validName accepts.
const nameSyntax = "up to 32 letters, digits and underscores, with single dots, hyphens or slashes between them"

const maxName = 32

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_]+([./-][A-Za-z0-9_]+)*$`)

// validName reports whether an environment's name is safe to use in the context of a commit status, in a pull request's
// label, and in the HTML comment that marks rollcall's comments.
func validName(name string) bool { return len(name) <= maxName && namePattern.MatchString(name) }

// environmentKey returns an environment's key in File.Environments. Names are compared without regard to case, because
// GitHub compares the contexts of statuses in that way.
func environmentKey(name string) string { return strings.ToLower(name) }

// readEnvironments reads the file's "environments" key. An environment takes the same keys as the top of the file,
// except for "name" and "environments".
func (f *File) readEnvironments(node *yaml.Node) error {
	f.Environments = map[string]File{}
	return eachPair(node, func(name, keys *yaml.Node) error {
		if !validName(name.Value) {
			return fmt.Errorf("line %d: %q cannot be a --name: a name may have %s", name.Line, name.Value, nameSyntax)
		}
		if _, taken := f.Environments[environmentKey(name.Value)]; taken {
			return fmt.Errorf("line %d: environment %q is given twice; names are not case-sensitive", name.Line, name.Value)
		}
		environment := File{Flags: map[string]Entry{}}
		readers := environment.readers(fileSettings())
		delete(readers, "name")
		err := fields(readers)(keys)
		f.Environments[environmentKey(name.Value)] = environment
		return err
	})
}

// name returns the value of the file's "name" key, or "" if it has none.
func (f File) name() string {
	values := f.Flags["name"].Values
	if len(values) > 0 {
		return values[0]
	}
	return ""
}

// forEnvironment returns the file as it applies to the environment, or the listed target, with a name.
func (f File) forEnvironment(name string) File {
	for _, target := range f.targets {
		if environmentKey(target.name()) == environmentKey(name) {
			return target.over(f)
		}
	}
	return f.Environments[environmentKey(name)].over(f)
}

// over returns the keys at the top of a file, overridden by f, which holds the keys of an environment or a target. A shared key
// is also dropped if f sets an alternative to it. For example, an environment's "state" replaces a shared "workspace".
func (f File) over(shared File) File {
	merged := File{Flags: map[string]Entry{}, Rules: f.mergedOver(shared.Rules)}
	isOwn := func(flag string) bool { return len(f.Flags[flag].Values) > 0 }
	for flag, entry := range shared.Flags {
		if !slices.ContainsFunc(lookUp(flag).alternatives, isOwn) {
			merged.Flags[flag] = entry
		}
	}
	maps.Copy(merged.Flags, f.Flags)
	return merged
}

// mergedOver combines r with rules of lower precedence. Where both set a key, r wins. The exceptions are ignore rules
// and watched paths, which add up, so that giving an environment a rule of its own does not silently drop the shared
// rules.
func (r Rules) mergedOver(weaker Rules) Rules {
	merged := weaker
	merged.Ignore, merged.Gate.Paths = slices.Concat(weaker.Ignore, r.Ignore), slices.Concat(weaker.Gate.Paths, r.Gate.Paths)
	if r.WarnOnly != nil {
		merged.WarnOnly = r.WarnOnly
	}
	if r.Gate.graceSet {
		merged.Gate.Grace, merged.Gate.graceSet = r.Gate.Grace, true
	}
	if r.Contexts != nil {
		merged.Contexts = map[string]string{}
		maps.Copy(merged.Contexts, weaker.Contexts)
		maps.Copy(merged.Contexts, r.Contexts)
	}
	return merged
}
