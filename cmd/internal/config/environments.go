package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// NameSyntax describes what ValidName accepts.
const NameSyntax = "up to 32 letters, digits and underscores, with single dots, hyphens or slashes between them"

const maxName = 32

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_]+([./-][A-Za-z0-9_]+)*$`)

// ValidName reports whether an environment's name fits a status's context, a label and an HTML comment.
func ValidName(name string) bool { return len(name) <= maxName && namePattern.MatchString(name) }

var rivals = map[string][]string{
	"state": {"workspace", "run"}, "workspace": {"state"}, "run": {"state"}, "commit": {"pr"}, "pr": {"commit"},
}

// Rivals returns the flags that name the same thing as flag in another way. One from a higher layer
// keeps the others from being set by a lower.
func Rivals(flag string) []string { return rivals[flag] }

// environmentKey ignores case, as GitHub does in a status's context.
func environmentKey(name string) string { return strings.ToLower(name) }

func (f *File) readEnvironments(node *yaml.Node, known Vocabulary) error {
	f.Environments = map[string]File{}
	return eachPair(node, func(name, keys *yaml.Node) error {
		if !ValidName(name.Value) {
			return fmt.Errorf("line %d: %q cannot be a --name, which has %s", name.Line, name.Value, NameSyntax)
		}
		if _, taken := f.Environments[environmentKey(name.Value)]; taken {
			return fmt.Errorf("line %d: environment %q is given twice; case does not tell names apart", name.Line, name.Value)
		}
		environment := File{Flags: map[string]Setting{}}
		readers := environment.readers(known)
		delete(readers, "name")
		err := fields(readers)(keys)
		f.Environments[environmentKey(name.Value)] = environment
		return err
	})
}

// Name returns the environment that the file itself names, or "".
func (f File) Name() string {
	if values := f.Flags["name"].Values; len(values) > 0 {
		return values[0]
	}
	return ""
}

// For returns the file with one environment's keys laid over the shared ones. Ignore rules and watched
// paths add up, so that giving an environment one of its own does not silently drop the shared ones.
func (f File) For(name string) File {
	own := f.Environments[environmentKey(name)]
	merged := File{
		Flags:    map[string]Setting{},
		Ignore:   slices.Concat(f.Ignore, own.Ignore),
		WarnOnly: f.WarnOnly,
		Gate:     Gate{Paths: slices.Concat(f.Gate.Paths, own.Gate.Paths), Grace: f.Gate.Grace},
		Contexts: f.Contexts,
	}
	setByEnvironment := func(flag string) bool { return len(own.Flags[flag].Values) > 0 }
	for flag, setting := range f.Flags {
		if !slices.ContainsFunc(Rivals(flag), setByEnvironment) {
			merged.Flags[flag] = setting
		}
	}
	maps.Copy(merged.Flags, own.Flags)
	if own.WarnOnly != nil {
		merged.WarnOnly = own.WarnOnly
	}
	if own.Gate.graceSet {
		merged.Gate.Grace = own.Gate.Grace
	}
	if own.Contexts != nil {
		merged.Contexts = map[string]string{}
		maps.Copy(merged.Contexts, f.Contexts)
		maps.Copy(merged.Contexts, own.Contexts)
	}
	return merged
}
