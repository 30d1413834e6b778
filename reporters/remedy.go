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

// block is one piece of a remedy: either a line of prose, whose language is empty, or lines to paste.
type block struct {
	language string
	lines    []string
	// others are the lines that apply the same fix to the similar problems.
	others []string
}

// remedyBlocks splits a finding's remedy into blocks. Lines that are indented by two spaces are to be pasted. They are
// shell commands, unless they follow an "ignore:" line, which starts a block of YAML.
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

// remedy returns the blocks of the fix for a problem and for all the similar problems.
func (p problem) remedy() []block {
	own := remedyBlocks(p.Remedy)
	similar := make([][]block, len(own))
	for _, other := range p.similar {
		// The remedy of a similar problem has blocks of the same languages in the same order, as problemKey ensures.
		for i, theirs := range remedyBlocks(other.Remedy) {
			similar[i] = append(similar[i], theirs)
		}
	}
	var blocks []block
	for i, ours := range own {
		blocks = append(blocks, ours.mergedWith(similar[i])...)
	}
	for _, grant := range p.grants {
		lead := "To grant the missing permissions, have an administrator of cluster " + grant.Cluster + " apply this with kubectl:"
		blocks = append(blocks, block{lines: []string{lead}}, block{language: yamlBlock, lines: strings.Split(grant.Manifest, "\n")})
	}
	if len(p.grants) > 0 {
		blocks = append(blocks, block{lines: []string{
			"It also covers the kinds that rollcall usually needs next. If any are still missing, the next run names them.",
		}})
	}
	return blocks
}

// mergedWith adds to a block the lines of the matching blocks of similar problems. If all the blocks end with the same
// command, that command is shown once, after all the rest. For example, several uninstalls are followed by one apply.
func (b block) mergedWith(similar []block) []block {
	if b.language == "" {
		return []block{b}
	}
	last := b.lines[len(b.lines)-1]
	endsAll := b.language == shellBlock && len(b.lines) > 1
	for _, theirs := range similar {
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

// byteCount returns the number of bytes in lines, with a newline after each.
func byteCount(lines []string) (bytes int) {
	for _, line := range lines {
		bytes += len(line) + len("\n")
	}
	return bytes
}
