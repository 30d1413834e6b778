package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// FileName is the name of the configuration file, which rollcall looks for in the Terraform root.
const FileName = sources.ConfigFileName

// maxFileSize bounds .rollcall.yaml and the targets file.
const maxFileSize = 1 * textfile.MiB

// File is a parsed .rollcall.yaml.
type File struct {
	// Flags holds the values that the file gives to flags, by flag name.
	Flags map[string]Entry
	Rules
	// Environments holds what each named environment sets for itself.
	Environments map[string]File

	// targets lists the roots and environments of a whole repository.
	targets []listedTarget
}

// Entry is the value, or the list of values, that a file or an environment variable gives to one flag. Line is the
// entry's line in the file, and is 0 for a variable.
type Entry struct {
	Values []string
	Line   int
}

// Rules holds the keys of a file that are not flags.
type Rules struct {
	Ignore   []verify.IgnoreRule
	WarnOnly []verify.Check
	Gate     GateRules
	// Contexts maps a Helm provider alias to a kube context.
	Contexts map[string]string
}

// GateRules holds the keys under gate.
type GateRules struct {
	Paths []string
	Grace time.Duration

	// graceSet distinguishes an explicit grace of 0 from a grace that was not set.
	graceSet bool
}

// ReadFile reads .rollcall.yaml or the targets file from disk, and refuses one that is too large.
func ReadFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := textfile.ReadAll(file, maxFileSize)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

var nameLine = regexp.MustCompile(`(?m)^name:[ \t]*["']?([\w./-]+)["']?[ \t]*(#.*)?\r?$`)

// nameIn finds the top-level "name" key without parsing the YAML, so that it works on a broken file too. It returns ""
// if there is no such key.
func nameIn(data []byte) string {
	match := nameLine.FindSubmatch(textfile.UTF8(data))
	if match != nil {
		return string(match[1])
	}
	return ""
}

// Parse parses the content of a .rollcall.yaml. Every error names the line that caused it.
func Parse(data []byte) (File, error) {
	file := File{Flags: map[string]Entry{}}
	root, err := singleDocument(data)
	if root == nil {
		return file, err
	}
	readers := file.readers(fileSettings())
	readers["environments"] = file.readEnvironments
	readers["targets"] = eachItem(file.addListedTarget)
	if err := fields(readers)(root); err != nil {
		return file, err
	}
	return file, file.checkTargets()
}

// singleDocument parses data that must hold at most one YAML document, and returns the document's root node. For an
// empty file it returns no node and no error.
func singleDocument(data []byte) (*yaml.Node, error) {
	data = textfile.UTF8(data)
	first, second, err := decodeTwo(data)
	switch {
	case err != nil:
		return nil, syntaxErrorWithLine(data, err)
	case second.Kind != 0 && !isNull(second.Content[0]):
		return nil, fmt.Errorf("line %d: the file must hold one YAML document", second.Line)
	case first.Kind == 0:
		return nil, nil //nolint:nilnil // an empty file is allowed
	}
	return first.Content[0], nil
}

// decodeTwo decodes the first two YAML documents in data. A document that is missing is returned as the zero node.
func decodeTwo(data []byte) (first, second yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err = decoder.Decode(&first); err == nil {
		err = decoder.Decode(&second)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return first, second, err
}

// syntaxErrorWithLine makes sure that a YAML syntax error starts with a line number. The parser gives no number for an
// error on the first line, nor for a bad character or anchor. In those cases this function searches for the shortest
// beginning of the file that gives the same error, and names its last line.
func syntaxErrorWithLine(data []byte, err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(text, "line ") {
		return errors.New(text)
	}
	lines := slices.Collect(bytes.Lines(data))
	validLines := sort.Search(len(lines), func(last int) bool {
		_, _, found := decodeTwo(bytes.Join(lines[:last+1], nil))
		return found != nil && found.Error() == err.Error()
	})
	return fmt.Errorf("line %d: %s", validLines+1, text)
}

// fileSettings returns the settings that have a key in .rollcall.yaml.
func fileSettings() []setting {
	return slices.DeleteFunc(new(Settings).table(), func(each setting) bool { return !each.mayBeSetBy(TrustedFile) })
}

// readers returns a reader for the key of each of the settings, and for each key of Rules.
func (f *File) readers(settings []setting) map[string]reader {
	readers := map[string]reader{
		"version": checkVersion,
		"ignore":  eachItem(f.addRule),
		"warnOnly": func(node *yaml.Node) error {
			f.WarnOnly = []verify.Check{} // an environment's empty list replaces the shared one
			return eachItem(oneOf("check", verify.Checks(), func(check verify.Check) { f.WarnOnly = append(f.WarnOnly, check) }))(node)
		},
		"contexts": f.readContexts,
		"gate": fields(map[string]reader{
			"paths": eachItem(glob(func(path string) { f.Gate.Paths = append(f.Gate.Paths, path) })),
			"grace": func(node *yaml.Node) error {
				f.Gate.graceSet = true
				return duration(&f.Gate.Grace)(node)
			},
		}),
	}
	for _, setting := range settings {
		readers[setting.key()] = func(node *yaml.Node) error {
			entry := Entry{Line: node.Line}
			err := eachItem(scalar(func(value string) error {
				entry.Values = append(entry.Values, value)
				return nil
			}))(node)
			f.Flags[setting.flag] = entry
			return err
		}
	}
	return readers
}

func checkVersion(node *yaml.Node) error {
	if node.Value != "1" {
		return fmt.Errorf("line %d: this rollcall reads version 1 of the file, not %q", node.Line, node.Value)
	}
	return nil
}

func (f *File) readContexts(node *yaml.Node) error {
	f.Contexts = map[string]string{}
	return eachPair(node, func(alias, value *yaml.Node) error {
		return scalar(func(context string) error {
			f.Contexts[strings.TrimPrefix(alias.Value, "helm.")] = context
			return nil
		})(value)
	})
}

// oneOf returns a reader that accepts only the known names, and passes the name to keep. The noun in what is used in
// the error.
func oneOf[Name ~string](what string, known []Name, keep func(Name)) reader {
	return scalar(func(value string) error {
		if !slices.Contains(known, Name(value)) {
			return fmt.Errorf("there is no %s named %q; docs/findings.md lists them", what, value)
		}
		keep(Name(value))
		return nil
	})
}

// glob returns a reader that accepts a valid glob, and passes it to keep.
func glob(keep func(string)) reader {
	return scalar(func(pattern string) error {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("%q is not a valid glob", pattern)
		}
		keep(pattern)
		return nil
	})
}

// duration returns a reader that stores a duration of zero or more.
func duration(into *time.Duration) reader {
	return scalar(func(value string) (err error) {
		*into, err = time.ParseDuration(value)
		if err != nil || *into < 0 {
			return fmt.Errorf("%q is not a duration such as 90s or 15m", value)
		}
		return nil
	})
}
