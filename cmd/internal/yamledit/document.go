package yamledit

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// document is a text with its parsed nodes. Lines are numbered from 1, as the parser does.
type document struct {
	text string
	// lines holds each line with its line ending.
	lines []string
	// root is a null node if the text has only comments. nodes holds it and everything within it, in the order of the text.
	root  *yaml.Node
	nodes []*yaml.Node
}

var (
	// lineBreak matches everything that the parser counts as the end of a line.
	lineBreak  = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	lineEnding = regexp.MustCompile(`\r\n|[\r\n]`)
	emptyValue = regexp.MustCompile(`^(~|null|Null|NULL|\[\s*\]|\{\s*\})`)
	dashPrefix = regexp.MustCompile(`^ *- +`)
)

func parse(text string) (document, error) {
	var top yaml.Node
	if err := yaml.Unmarshal([]byte(text), &top); err != nil {
		return document{}, err
	}
	d := document{text: text, lines: splitLines(text), root: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}}
	if len(top.Content) > 0 {
		d.root = top.Content[0]
	}
	d.collect(d.root)
	return d, nil
}

func (d *document) collect(node *yaml.Node) {
	d.nodes = append(d.nodes, node)
	for _, child := range node.Content {
		d.collect(child)
	}
}

func splitLines(text string) []string {
	var lines []string
	start := 0
	for _, match := range lineBreak.FindAllStringIndex(text, -1) {
		lines, start = append(lines, text[start:match[1]]), match[1]
	}
	if start < len(text) {
		lines = append(lines, text[start:])
	}
	return lines
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// lastWithin returns the last node within a node, or the node itself if it has none. It passes over a value that is left out.
func lastWithin(node *yaml.Node) *yaml.Node {
	for _, child := range slices.Backward(node.Content) {
		if !isNull(child) || child.Value != "" {
			return lastWithin(child)
		}
	}
	return node
}

// mayEndOn returns the first and the last line on which a node may end.
func (d document) mayEndOn(node *yaml.Node) (first, last int) {
	first = lastWithin(node).Line
	if next := slices.IndexFunc(d.nodes, func(other *yaml.Node) bool { return other.Line > first }); next >= 0 {
		return first, min(d.nodes[next].Line, len(d.lines))
	}
	return first, len(d.lines)
}

// endOfLine returns the offset after a line and its line ending.
func (d document) endOfLine(line int) int {
	end := 0
	for _, text := range d.lines[:line] {
		end += len(text)
	}
	return end
}

// offset returns where a node starts in the text. The parser counts columns in characters.
func (d document) offset(node *yaml.Node) int {
	start := d.endOfLine(min(node.Line-1, len(d.lines)))
	rest := []rune(d.text[start:])
	return start + len(string(rest[:min(node.Column-1, len(rest))]))
}

// newline returns the line ending that the document uses first.
func (d document) newline() string { return cmp.Or(lineEnding.FindString(d.text), "\n") }

// withLines returns the text with lines inserted after a line. A text that ends without a line ending still does.
func (d document) withLines(after int, lines []string) string {
	at, added := d.endOfLine(after), strings.Join(lines, d.newline())
	if after > 0 && !lineBreak.MatchString(d.lines[after-1]) {
		return d.text + d.newline() + added
	}
	return d.text[:at] + added + d.newline() + d.text[at:]
}

// dashOf returns what comes before the items of a list in block style: the indentation, the dash and the spaces after it.
func (d document) dashOf(list *yaml.Node) string {
	for line := list.Line; line <= list.Content[0].Line; line++ {
		text := d.lines[line-1]
		if strings.HasPrefix(strings.TrimSpace(text), "-") {
			return cmp.Or(dashPrefix.FindString(text), text[:indentOf(text)]+"- ")
		}
	}
	return "- "
}

// layout returns the indentation of the document's first nested mapping and of its first list.
func (d document) layout() layout {
	var mappings, lists []int
	for _, node := range d.nodes {
		if node.Kind != yaml.MappingNode {
			continue
		}
		for pair := range slices.Chunk(node.Content, 2) {
			switch key, value := pair[0], pair[1]; {
			case isFlow(value) || len(value.Content) == 0:
			case value.Kind == yaml.MappingNode:
				mappings = append(mappings, max(value.Content[0].Column-key.Column, 1))
			default:
				lists = append(lists, max(indentOf(d.dashOf(value))-(key.Column-1), 0))
			}
		}
	}
	const usual = 2
	mapping := cmp.Or(slices.Concat(mappings, lists, []int{usual})...)
	return layout{mapping: mapping, list: append(lists, mapping)[0]}
}
