package fieldpath

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	quoted  = `"(?:[^"\\]|\\.)*"`
	keyPair = `([A-Za-z0-9_$-]+)=(` + quoted + `|[^\],"]+)`
)

var (
	nameStep   = regexp.MustCompile(`^(\*|[A-Za-z0-9_-]+)`)
	indexStep  = regexp.MustCompile(`^\[(\*|\d{1,9})\]`)
	quotedStep = regexp.MustCompile(`^\[(` + quoted + `)\]`)
	itemStep   = regexp.MustCompile(`^\[` + keyPair + `(?:,` + keyPair + `)*\]`)
	itemKey    = regexp.MustCompile(keyPair)
)

// Parse parses a path in the syntax that Path.String produces.
func Parse(text string) (Path, error) {
	if text == "" {
		return nil, errors.New("the field path is empty")
	}
	var path Path
	for rest := text; rest != ""; {
		step, length, ok := parseStep(rest, len(path) == 0)
		if !ok {
			return nil, fmt.Errorf(
				`field path %q is not valid at %q; write steps as a.b, a[0], a[name=x] or a["b.c/d"]`, text, rest)
		}
		path, rest = append(path, step), rest[length:]
	}
	return path, nil
}

// MustParse is like Parse, but panics on an error. It is for paths that are constants in the code.
func MustParse(text string) Path {
	path, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return path
}

// parseStep parses the step at the start of text, and returns its length in bytes. A name needs a dot before it, unless
// it is the first step.
func parseStep(text string, first bool) (step Step, length int, ok bool) {
	if text[0] == '[' {
		return parseBracket(text)
	}
	bare, dotted := strings.CutPrefix(text, ".")
	name := nameStep.FindString(bare)
	if name == "" || dotted == first {
		return Step{}, 0, false
	}
	length = len(text) - len(bare) + len(name)
	if name == "*" {
		return Step{Kind: Wildcard}, length, true
	}
	return Step{Name: name}, length, true
}

func parseBracket(text string) (step Step, length int, ok bool) {
	if match := indexStep.FindStringSubmatch(text); match != nil {
		if index, err := strconv.Atoi(match[1]); err == nil {
			return Step{Kind: Index, Index: index}, len(match[0]), true
		}
		return Step{Kind: Wildcard}, len(match[0]), true
	}
	if match := quotedStep.FindStringSubmatch(text); match != nil {
		name, err := strconv.Unquote(match[1])
		return Step{Name: name}, len(match[0]), err == nil
	}
	item := itemStep.FindString(text)
	step.Kind = Item
	for _, pair := range itemKey.FindAllStringSubmatch(item, -1) {
		value := pair[2]
		if value[0] == '"' {
			var err error
			if value, err = strconv.Unquote(value); err != nil {
				return Step{}, 0, false
			}
		}
		step.Keys = append(step.Keys, Key{Name: pair[1], Value: value})
	}
	return step, len(item), item != ""
}
