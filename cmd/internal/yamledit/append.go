// Package yamledit adds items to a list in a YAML file that people maintain. It inserts text and never encodes the document again, so
// comments, order, blank lines, quoting, indentation, line endings and the byte order mark stay as they are. Start with Append.
//
// The parser says where a node starts, but not where it ends. So Append tries the places at which the list could end, and takes the
// first at which the text parses to the old document plus the new items.
package yamledit

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Item is a mapping to add to a list. Each of its strings is one line of the form "key: value", and must be valid in a flow mapping.
type Item []string

// Append returns a file with items added at the end of the list that a path leads to. It creates the list, and the keys that lead to
// it, if they are missing. Keys are matched without regard to case.
func Append(file []byte, list fieldpath.Path, items []Item) ([]byte, error) {
	text, encode, err := decode(file)
	if err != nil {
		return nil, err
	}
	doc, err := parse(text)
	if err != nil {
		return nil, err
	}
	at, err := doc.find(list)
	if err != nil {
		return nil, err
	}
	added := addition{keys: at.missing, items: items}
	want, err := expected(text, list, added)
	if err != nil {
		return nil, err
	}
	for attempt := range doc.attempts(at, added) {
		var got any
		if yaml.Unmarshal([]byte(attempt), &got) == nil && reflect.DeepEqual(got, want) {
			return encode(attempt)
		}
	}
	return nil, fmt.Errorf("line %d: %s cannot be added to without changing what the file says", max(at.node.Line, 1), list)
}

// expected returns what a text has to mean after an addition.
func expected(text string, list fieldpath.Path, added addition) (want any, err error) {
	doc, err := parse(text)
	if err != nil {
		return nil, err
	}
	at, err := doc.find(list)
	if err != nil {
		return nil, err
	}
	value, err := parse(added.flowValue(" "))
	if err != nil {
		return nil, err
	}
	value.root.Content = slices.Concat(at.node.Content, value.root.Content)
	*at.node = *value.root
	err = doc.root.Decode(&want)
	return want, err
}

// place is the innermost node on the way to a list that the document has.
type place struct {
	node *yaml.Node
	// key is the node's key in parent. Both are nil unless the node is the value of a key.
	key, parent *yaml.Node
	// missing holds the keys that have to be created within the node. It is empty if the node is the list.
	missing []string
}

var errShared = errors.New("an alias shares this with another part of the file, which would change too; write it out in both places")

func (d document) find(list fieldpath.Path) (place, error) {
	at := place{node: d.root}
	for i, step := range list {
		if d.isShared(at.node) {
			break
		}
		switch {
		case step.Kind == fieldpath.Index && at.node.Kind == yaml.SequenceNode && step.Index < len(at.node.Content):
			at = place{node: at.node.Content[step.Index]}
		case step.Kind == fieldpath.Index, at.node.Kind != yaml.MappingNode && !isNull(at.node):
			return at, fmt.Errorf("line %d: there is no %s; write %s as a list", at.node.Line, list[:i+1], list[:i])
		default:
			child, found := valueOf(at.node, step.Name)
			if !found {
				at.missing = list[i:].Fields()
				return at, nil
			}
			at = child
		}
	}
	switch {
	case d.isShared(at.node):
		return at, fmt.Errorf("line %d: %w", at.node.Line, errShared)
	case at.node.Kind != yaml.SequenceNode && !isNull(at.node):
		return at, fmt.Errorf("line %d: write %s as a list, so that it can be added to", at.node.Line, list)
	}
	return at, nil
}

func valueOf(mapping *yaml.Node, key string) (at place, found bool) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if strings.EqualFold(pair[0].Value, key) {
			return place{node: pair[1], key: pair[0], parent: mapping}, true
		}
	}
	return place{}, false
}

// isShared reports whether a node is an alias, or has one.
func (d document) isShared(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(d.nodes, func(other *yaml.Node) bool { return other.Alias == node })
}

// attempts yields the document's text with the addition at each place where it may belong, the most likely one first.
func (d document) attempts(at place, added addition) iter.Seq[string] {
	isEmpty := len(at.node.Content) == 0
	switch {
	case isEmpty && at.key != nil && !isFlow(at.parent):
		return d.belowKey(at, added)
	case isFlow(at.node):
		return d.beforeClosingBracket(at.node, added)
	case isEmpty && at.key != nil:
		start := d.offset(at.node)
		return slices.Values([]string{d.text[:start] + " " + added.flowValue(" ") + d.text[start+len(at.node.Value):]})
	case isEmpty:
		return slices.Values([]string{d.withLines(len(d.lines), added.block(0, d.layout()))})
	case at.node.Kind == yaml.SequenceNode:
		dash := d.dashOf(at.node)
		return d.afterBlock(at.node, indentOf(dash), added.blockItems(dash))
	}
	indent := at.node.Content[0].Column - 1
	return d.afterBlock(at.node, indent, added.block(indent, d.layout()))
}

// belowKey puts the addition in block style under a key that has no value yet. It first removes a null, [] or {} after the key.
func (d document) belowKey(at place, added addition) iter.Seq[string] {
	start := d.offset(at.node)
	if empty := emptyValue.FindString(d.text[start:]); empty != "" && (at.node.Value != "" || isFlow(at.node)) {
		d.text = strings.TrimRight(d.text[:start], " \t") + d.text[start+len(empty):]
		d.lines = splitLines(d.text)
	}
	indent, style := at.key.Column-1, d.layout()
	if len(added.keys) == 0 {
		return d.afterBlock(at.key, indent, added.blockItems(style.dash(indent)))
	}
	return d.afterBlock(at.key, indent, added.block(indent+style.mapping, style))
}

// afterBlock yields the text with lines added after a node in block style. A comment that is indented more than indent stays with
// the lines above it.
func (d document) afterBlock(node *yaml.Node, indent int, lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		first, last := d.mayEndOn(node)
		for line := first; line <= last; line++ {
			commentFollows := line < len(d.lines) && strings.HasPrefix(strings.TrimSpace(d.lines[line]), "#")
			ownsComment := commentFollows && indentOf(d.lines[line]) > indent
			if !ownsComment && !yield(d.withLines(line, lines)) {
				return
			}
		}
	}
}

// beforeClosingBracket yields the text with the addition at the end of a node in flow style. Each item gets a line of its own.
func (d document) beforeClosingBracket(node *yaml.Node, added addition) iter.Seq[string] {
	newline := d.newline() + strings.Repeat(" ", indentOf(d.lines[node.Line-1])+2*d.layout().mapping)
	entries := added.flowEntries(newline)
	if len(added.keys) > 0 && len(node.Content) > 0 {
		entries = " " + entries
	}
	return func(yield func(string) bool) {
		_, last := d.mayEndOn(node)
		for bracket, end := d.offset(lastWithin(node)), d.endOfLine(last); bracket < end; bracket++ {
			if d.text[bracket] != ']' && d.text[bracket] != '}' {
				continue
			}
			// The last entry may be followed by a comma, or by a comment.
			for _, at := range []int{len(strings.TrimRight(d.text[:bracket], " \t\r\n")), bracket} {
				if !yield(d.text[:at]+","+entries+d.text[at:]) || !yield(d.text[:at]+entries+d.text[at:]) {
					return
				}
			}
		}
	}
}
