package yamledit

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// addition is the text to add: items, below the keys that do not exist yet.
type addition struct {
	keys  []string
	items []Item
}

// layout is how far a document indents a mapping, and the dashes of a list, from their key.
type layout struct{ mapping, list int }

// dash returns what comes before an item in the list of a key that is indented by indent.
func (l layout) dash(indent int) string { return strings.Repeat(" ", indent+l.list) + "- " }

// block returns the lines of the keys and the items in block style, with the first key indented by indent.
func (a addition) block(indent int, style layout) []string {
	var lines []string
	for i, key := range a.keys {
		lines = append(lines, strings.Repeat(" ", indent+i*style.mapping)+quoteKey(key)+":")
	}
	return append(lines, a.blockItems(style.dash(indent+(len(a.keys)-1)*style.mapping))...)
}

// blockItems returns the lines of the items in block style. dash is what comes before the first key of each.
func (a addition) blockItems(dash string) []string {
	var lines []string
	for _, item := range a.items {
		prefix := dash
		for _, entry := range item {
			lines, prefix = append(lines, prefix+entry), strings.Repeat(" ", len(dash))
		}
	}
	return lines
}

// flowEntries returns the addition in flow style, without the brackets around it. space goes before each item.
func (a addition) flowEntries(space string) string {
	if len(a.keys) > 0 {
		return quoteKey(a.keys[0]) + ": " + addition{keys: a.keys[1:], items: a.items}.flowValue(space)
	}
	var items []string
	for _, item := range a.items {
		items = append(items, space+"{"+strings.Join(item, ", ")+"}")
	}
	return strings.Join(items, ",")
}

// flowValue is flowEntries with the brackets.
func (a addition) flowValue(space string) string {
	if len(a.keys) > 0 {
		return "{" + a.flowEntries(space) + "}"
	}
	return "[" + a.flowEntries(space) + "]"
}

var plainKey = regexp.MustCompile(`^\w[\w./-]*$`)

// quoteKey quotes a key that would not be read as a string, such as 2027 or null.
func quoteKey(key string) string {
	if node := (yaml.Node{Kind: yaml.ScalarNode, Value: key}); plainKey.MatchString(key) && node.ShortTag() == "!!str" {
		return key
	}
	return strconv.Quote(key)
}
