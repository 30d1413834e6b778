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

// validName reports whether an environment's name fits a status's context, a label and an HTML comment.
func validName(name string) bool { return len(name) <= maxName && namePattern.MatchString(name) }

// environmentKey ignores case, as GitHub does in a status's context.
func environmentKey(name string) string { return strings.ToLower(name) }

func (f *File) readEnvironments(node *yaml.Node) error {
	f.Environments = map[string]File{}
	return eachPair(node, func(name, keys *yaml.Node) error {
		if !validName(name.Value) {
			return fmt.Errorf("line %d: %q cannot be a --name, which has %s", name.Line, name.Value, nameSyntax)
		}
		if _, taken := f.Environments[environmentKey(name.Value)]; taken {
			return fmt.Errorf("line %d: environment %q is given twice; case does not tell names apart", name.Line, name.Value)
		}
		environment := File{Flags: map[string]Entry{}}
		readers := environment.readers(fileSettings())
		delete(readers, "name")
		err := fields(readers)(keys)
		f.Environments[environmentKey(name.Value)] = environment
		return err
	})
}

// name returns the environment that the file itself names, or "".
func (f File) name() string {
	if values := f.Flags["name"].Values; len(values) > 0 {
		return values[0]
	}
	return ""
}

// forEnvironment returns the file with one environment's keys laid over the shared ones.
func (f File) forEnvironment(name string) File {
	own := f.Environments[environmentKey(name)]
	merged := File{Flags: map[string]Entry{}, Rules: own.over(f.Rules)}
	setByEnvironment := func(flag string) bool { return len(own.Flags[flag].Values) > 0 }
	for flag, entry := range f.Flags {
		if !slices.ContainsFunc(lookUp(flag).alternatives, setByEnvironment) {
			merged.Flags[flag] = entry
		}
	}
	maps.Copy(merged.Flags, own.Flags)
	return merged
}

// over lays r over weaker rules. Ignore rules and watched paths add up, so that giving an environment one of its own
// does not silently drop the shared ones.
func (r Rules) over(weaker Rules) Rules {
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
