package expr

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxNesting limits the depth of the JSON and YAML that is decoded, because cty takes quadratic time in the depth.
const maxNesting = 500

// hugeNumber matches a width in a format string, or an exponent in a number, that has five digits or more.
var hugeNumber = regexp.MustCompile(`%[-+# 0]*(\d*\.)?\d{5}|^[-+]?[\d.]+[eE][-+]?\d{5,}$`)

// tooCostly reports whether a call could take far more time or memory than its arguments' size suggests.
func (c invocation) tooCostly() bool {
	text := func(i int) string {
		s, _ := c.args[i].Text()
		return s
	}
	switch c.name {
	case "setproduct":
		size := 1
		for _, arg := range c.args {
			size = min(size*arg.Len(), maxSize)
		}
		return size*len(c.args) > maxSize/bytesPerStep
	case "indent":
		width, _ := integer(c.args[0])
		return width > maxSize/(1+c.args[1].Size()/bytesPerStep+strings.Count(text(1), "\n"))
	case "replace":
		matches := c.args[0].Size()
		if c.args[0].Known() && !isRegexp(text(1)) {
			matches = strings.Count(text(0), text(1))
		}
		return matches*len(text(2)) > maxSize
	case "join":
		items := 0
		for _, list := range c.args[1:] {
			items += list.Len()
		}
		return items*c.args[0].Size() > maxSize
	case "format", "formatlist":
		size := 0
		for i, arg := range c.args {
			size += arg.Size()
			if hugeNumber.MatchString(text(i)) {
				return true
			}
		}
		return size*strings.Count(text(0), "%") > maxSize
	case "split", "regexall":
		return c.args[1].Size() > maxSize/8
	case "distinct", "tolist", "toset", "tomap", "matchkeys":
		return !c.Spend(c.args[0].Len() * c.args[0].Len() / 8)
	case "jsondecode":
		return nestingDepth(text(0)) > maxNesting
	case "yamldecode":
		return yamlTooLarge(text(0))
	}
	return false
}

// nestingDepth estimates the depth of a JSON or YAML text by counting brackets, without parsing it.
func nestingDepth(text string) int {
	depth, deepest := 0, 0
	for i := range len(text) {
		switch text[i] {
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return deepest
}

// yamlTooLarge reports whether a YAML document is too large or too deep once its aliases are expanded.
func yamlTooLarge(text string) bool {
	var document yaml.Node
	if nestingDepth(text) > maxNesting {
		return true
	}
	if !strings.Contains(text, "*") || yaml.Unmarshal([]byte(text), &document) != nil {
		return false
	}
	room := maxSize / bytesPerStep
	var fits func(node *yaml.Node, depth int) bool
	fits = func(node *yaml.Node, depth int) bool {
		room--
		if room < 0 || depth > maxNesting || node.Alias != nil && !fits(node.Alias, depth+1) {
			return false
		}
		for _, child := range node.Content {
			if !fits(child, depth+1) {
				return false
			}
		}
		return true
	}
	return !fits(&document, 0)
}
