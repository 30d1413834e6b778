package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// pipelinesIn returns every pipeline in a template's actions, each before those that are nested in it. Text that does not
// parse has none.
func pipelinesIn(text string) []*parse.PipeNode {
	root, trees := parse.New(""), map[string]*parse.Tree{}
	root.Mode = parse.SkipFuncCheck
	if _, err := root.Parse(text, "", "", trees); err != nil {
		return nil
	}
	var pipelines []*parse.PipeNode
	for _, tree := range trees {
		walk(tree.Root, func(node parse.Node) {
			if pipeline, ok := node.(*parse.PipeNode); ok {
				pipelines = append(pipelines, pipeline)
			}
		})
	}
	return pipelines
}

// commandsIn returns every command in a template's actions.
func commandsIn(text string) []*parse.CommandNode {
	var commands []*parse.CommandNode
	for _, pipeline := range pipelinesIn(text) {
		commands = append(commands, pipeline.Cmds...)
	}
	return commands
}

func walk(node parse.Node, visit func(parse.Node)) {
	visit(node)
	switch node := node.(type) {
	case *parse.ListNode:
		for _, child := range node.Nodes {
			walk(child, visit)
		}
	case *parse.ActionNode:
		walk(node.Pipe, visit)
	case *parse.IfNode:
		walkBranch(node.BranchNode, visit)
	case *parse.RangeNode:
		walkBranch(node.BranchNode, visit)
	case *parse.WithNode:
		walkBranch(node.BranchNode, visit)
	case *parse.TemplateNode:
		if node.Pipe != nil {
			walk(node.Pipe, visit)
		}
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			walk(command, visit)
		}
	case *parse.CommandNode:
		for _, argument := range node.Args {
			walk(argument, visit)
		}
	case *parse.ChainNode:
		walk(node.Node, visit)
	}
}

func walkBranch(branch parse.BranchNode, visit func(parse.Node)) {
	walk(branch.Pipe, visit)
	walk(branch.List, visit)
	if branch.ElseList != nil {
		walk(branch.ElseList, visit)
	}
}

// functionOf returns the name of the function that a command calls, or "".
func functionOf(command *parse.CommandNode) string {
	if function, ok := command.Args[0].(*parse.IdentifierNode); ok {
		return function.Ident
	}
	return ""
}

// endOfOperand returns where the operand that follows a position ends. The parser records only
// where nodes start.
func endOfOperand(text string, from int) int {
	at, depth := len(text)-len(strings.TrimLeft(text[from:], " \t\r\n")), 0
	for ; at < len(text); at++ {
		c := text[at]
		switch {
		case c == '"', c == '`', c == '\'':
			quoted, _ := strconv.QuotedPrefix(text[at:]) // the template has been parsed
			at += max(len(quoted)-1, 0)
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case depth == 0 && strings.IndexByte(" \t\r\n|)}", c) >= 0:
			return at
		}
	}
	return at
}

func containsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// edit replaces a range of a template's bytes with a text.
type edit struct {
	start, end int
	text       string
}

// applyEdits makes edits that do not overlap.
func applyEdits(text string, edits []edit) string {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var rewritten strings.Builder
	done := 0
	for _, e := range edits {
		rewritten.WriteString(text[done:e.start] + e.text)
		done = e.end
	}
	return rewritten.String() + text[done:]
}
