package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/spelling"
)

// A reader checks one YAML node and stores its value. The files are read node by node, instead of being decoded into
// structs, so that every error can name a line.
type reader func(*yaml.Node) error

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

// resolveAlias returns the node that an alias such as *defaults refers to. Any other node is returned unchanged.
func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// eachPair calls visit for each key and value of a mapping, and refuses a repeated key. A null node counts as an empty
// mapping.
func eachPair(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected keys and values", node.Line)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if seen[key.Value] {
			return fmt.Errorf("line %d: key %q is given twice", key.Line, key.Value)
		}
		seen[key.Value] = true
		if err := visit(key, resolveAlias(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// fields returns a reader for a mapping, which passes each value to the reader of its key. An unknown key is an error,
// and a key with a null value is skipped.
func fields(readers map[string]reader) reader {
	return func(node *yaml.Node) error {
		return eachPair(node, func(key, value *yaml.Node) error {
			read, ok := readers[key.Value]
			if !ok {
				return unknownKey(key, slices.Sorted(maps.Keys(readers)))
			}
			if isNull(value) {
				return nil
			}
			return read(value)
		})
	}
}

func unknownKey(key *yaml.Node, known []string) error {
	for _, setting := range new(Settings).table() {
		if setting.isSecret && setting.key() == key.Value {
			return fmt.Errorf("line %d: %s is a secret, and cannot be set here; set the variable %s", key.Line, key.Value, setting.variable())
		}
	}
	meant := spelling.Nearest(key.Value, known)
	if meant != "" {
		return fmt.Errorf("line %d: unknown key %q; did you mean %q?", key.Line, key.Value, meant)
	}
	return fmt.Errorf("line %d: unknown key %q; the keys here are %s", key.Line, key.Value, strings.Join(known, ", "))
}

// eachItem returns a reader that calls read for each item of a list. A single value counts as a list of one item.
func eachItem(read reader) reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.SequenceNode {
			return read(node)
		}
		for _, item := range node.Content {
			if err := read(resolveAlias(item)); err != nil {
				return err
			}
		}
		return nil
	}
}

// scalar returns a reader for a single value. It adds the line number to any error from read.
func scalar(read func(string) error) reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: expected a single value", node.Line)
		}
		if err := read(node.Value); err != nil {
			return fmt.Errorf("line %d: %w", node.Line, err)
		}
		return nil
	}
}
