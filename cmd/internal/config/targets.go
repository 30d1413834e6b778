package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Targets is the service's file, which the operator writes.
type Targets struct {
	Poll, Interval time.Duration
	Targets        []Target
}

// Target is one deployment. It has the keys of .rollcall.yaml, and a few of its own.
type Target struct {
	File
	Line int
	// GitHubRepository is OWNER/NAME, or empty when nothing is to be posted.
	GitHubRepository string
}

const (
	defaultPoll     = 30 * time.Second
	defaultInterval = 10 * time.Minute
)

var repositoryPattern = regexp.MustCompile(`^[\w-]+/[\w.-]+$`)

// ParseTargets reads the service's file. Its errors name a line.
func ParseTargets(data []byte, known Vocabulary) (Targets, error) {
	file := Targets{Poll: defaultPoll, Interval: defaultInterval}
	root, err := soleDocument(data)
	if err == nil && root != nil {
		err = fields(map[string]reader{
			"version":  checkVersion,
			"poll":     period(&file.Poll),
			"interval": period(&file.Interval),
			"targets":  eachItem(func(node *yaml.Node) error { return file.addTarget(node, known) }),
		})(root)
	}
	if err == nil && len(file.Targets) == 0 {
		err = errors.New("line 1: the file lists no targets")
	}
	return file, err
}

func period(into *time.Duration) reader {
	return func(node *yaml.Node) error {
		err := duration(into)(node)
		if err == nil && *into == 0 {
			return fmt.Errorf("line %d: it must be above 0", node.Line)
		}
		return err
	}
}

func (t *Targets) addTarget(node *yaml.Node, known Vocabulary) error {
	target := Target{File: File{Flags: map[string]Setting{}}, Line: node.Line}
	readers := target.readers(known)
	delete(readers, "version")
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
	name := target.Name()
	// GitHub ignores case in a status's context.
	twin := slices.IndexFunc(t.Targets, func(other Target) bool { return strings.EqualFold(other.Name(), name) })
	switch {
	case !ValidName(name):
		return fmt.Errorf("line %d: a target needs a name of %s", node.Line, NameSyntax)
	case twin >= 0:
		return fmt.Errorf("line %d: the target on line %d has the name %q too", node.Line, t.Targets[twin].Line, name)
	}
	t.Targets = append(t.Targets, target)
	return nil
}

// Over returns the rules of a repository's file with the operator's laid over them, as an environment's are.
func (t Target) Over(repository File) File {
	repository.Environments = map[string]File{"": t.File}
	return repository.For("")
}
