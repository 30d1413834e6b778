package reporters

import (
	"slices"
	"strings"
)

// The languages of a remedy's blocks.
const (
	shellBlock = "sh"
	yamlBlock  = "yaml"
)

// block is a line of prose, which has no language, or lines to paste.
type block struct {
	language string
	lines    []string
	// others are the lines that do the same for the problems that are alike.
	others []string
}

func remedyBlocks(remedy string) []block {
	var blocks []block
	for line := range strings.SplitSeq(remedy, "\n") {
		code, isCode := strings.CutPrefix(line, "  ")
		last := len(blocks) - 1
		switch {
		case line == "":
		case !isCode:
			blocks = append(blocks, block{lines: []string{line}})
		case code == "ignore:":
			blocks = append(blocks, block{language: yamlBlock, lines: []string{code}})
		case last >= 0 && blocks[last].language != "":
			blocks[last].lines = append(blocks[last].lines, code)
		default:
			blocks = append(blocks, block{language: shellBlock, lines: []string{code}})
		}
	}
	return blocks
}

// remedy is the fix for a problem and for all that are alike.
func (p problem) remedy() []block {
	own := remedyBlocks(p.Remedy)
	alike := make([][]block, len(own))
	for _, other := range p.alike {
		// Being alike, it has blocks of the same languages in the same order.
		for i, theirs := range remedyBlocks(other.Remedy) {
			alike[i] = append(alike[i], theirs)
		}
	}
	var blocks []block
	for i, ours := range own {
		blocks = append(blocks, ours.with(alike[i])...)
	}
	for _, grant := range p.grants {
		lead := "To grant what is missing, have an administrator of cluster " + grant.Cluster + " give this to kubectl apply:"
		blocks = append(blocks, block{lines: []string{lead}}, block{language: yamlBlock, lines: strings.Split(grant.Manifest, "\n")})
	}
	if len(p.grants) > 0 {
		blocks = append(blocks, block{lines: []string{
			"It includes what rollcall usually reads next. If that shows other kinds, the next run names them.",
		}})
	}
	return blocks
}

// with adds the lines of the blocks that are alike. A command that ends them all comes after all the
// rest, as one apply must follow every uninstall.
func (b block) with(alike []block) []block {
	if b.language == "" {
		return []block{b}
	}
	last := b.lines[len(b.lines)-1]
	endsAll := b.language == shellBlock && len(b.lines) > 1
	for _, theirs := range alike {
		endsAll = endsAll && theirs.lines[len(theirs.lines)-1] == last
		for _, line := range theirs.lines {
			if !slices.Contains(b.lines, line) && !slices.Contains(b.others, line) {
				b.others = append(b.others, line)
			}
		}
	}
	if !endsAll || len(b.others) == 0 {
		return []block{b}
	}
	b.lines = b.lines[:len(b.lines)-1]
	return []block{b, {lines: []string{"Then, once for all of them:"}}, {language: shellBlock, lines: []string{last}}}
}

// size is the number of bytes in lines.
func size(lines []string) (bytes int) {
	for _, line := range lines {
		bytes += len(line) + len("\n")
	}
	return bytes
}
