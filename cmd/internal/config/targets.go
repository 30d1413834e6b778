package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/env"
)

// Targets is the parsed targets file of `rollcall serve`, which the operator writes.
type Targets struct {
	Poll, Interval time.Duration
	Targets        []Target
}

// Target is one deployment in the targets file. It has the keys of .rollcall.yaml, and a few keys of its own.
type Target struct {
	File
	Line int
	// GitHubRepository is OWNER/NAME, or empty when nothing is to be posted.
	GitHubRepository string
	Previews         Previews
}

const (
	defaultPoll     = 30 * time.Second
	defaultInterval = 10 * time.Minute
)

var repositoryPattern = regexp.MustCompile(`^[\w-]+/[\w.-]+$`)

// ParseTargets parses the content of the targets file. Every error names the line that caused it.
func ParseTargets(data []byte) (Targets, error) {
	file := Targets{Poll: defaultPoll, Interval: defaultInterval}
	root, err := singleDocument(data)
	if err == nil && root != nil {
		err = fields(map[string]reader{
			"version":  checkVersion,
			"poll":     positiveDuration(&file.Poll),
			"interval": positiveDuration(&file.Interval),
			"targets":  eachItem(file.addTarget),
		})(root)
	}
	if err == nil && len(file.Targets) == 0 {
		err = errors.New("line 1: the file lists no targets")
	}
	return file, err
}

func positiveDuration(into *time.Duration) reader {
	return func(node *yaml.Node) error {
		err := duration(into)(node)
		if err == nil && *into == 0 {
			return fmt.Errorf("line %d: the duration must be above 0", node.Line)
		}
		return err
	}
}

func (t *Targets) addTarget(node *yaml.Node) error {
	target := Target{File: File{Flags: map[string]Entry{}}, Line: node.Line}
	readers := target.readers((&Settings{command: serveTarget}).settingsOfCommand())
	delete(readers, "version")
	target.Previews.addReaders(readers)
	readers["githubRepository"] = scalar(func(value string) error {
		if !repositoryPattern.MatchString(value) {
			return fmt.Errorf("%q is not OWNER/NAME", value)
		}
		target.GitHubRepository = value
		return nil
	})
	if err := fields(readers)(node); err != nil {
		return err
	}
	name := target.name()
	// Names must differ by more than case, because GitHub ignores case in the context of a status.
	earlier := slices.IndexFunc(t.Targets, func(other Target) bool { return strings.EqualFold(other.name(), name) })
	switch {
	case !validName(name):
		return fmt.Errorf("line %d: a target needs a name of %s", node.Line, nameSyntax)
	case earlier >= 0:
		return fmt.Errorf("line %d: the target on line %d has the name %q too", node.Line, t.Targets[earlier].Line, name)
	}
	t.Targets = append(t.Targets, target)
	return nil
}

// Settings returns the settings that the operator has given a target: the target's own keys, with the ROLLCALL_*
// variables as defaults. dir is the directory of the targets file, which relative paths start from.
func (t Target) Settings(dir string, vars env.Vars) (Settings, error) {
	s, err := Defaults(serveTarget).withLayer(layer{File: t.File, origin: operator, dir: dir})
	if err != nil {
		return s, err
	}
	return s.WithVariables(vars)
}
