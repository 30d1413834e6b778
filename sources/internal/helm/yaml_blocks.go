package helm

import (
	"strings"
	"unicode/utf8"

	"github.com/rollcall/rollcall/internal/nested"
)

// blockReader reads the indented maps and lists that nearly all of a manifest is made of, several
// times as fast as the YAML library. It has the library decode any unusual value, and gives up on
// any unusual structure, so it never decides that a document is wrong.
type blockReader struct {
	text string
	// at is the next byte to read, and column its place in the line. At the end, column is -1.
	at, column int
	depth      int
	gaveUp     bool
}

// readBlocks returns a document that is a map, or empty, unless it has to be left to the library.
func readBlocks(text string) (body map[string]any, ok bool) {
	if !strings.HasSuffix(text, "\n") || !isOrdinaryText(text) {
		return nil, false
	}
	r := &blockReader{text: text}
	if r.skipToContent(0); r.column >= 0 {
		body = r.mapping()
	}
	return body, !r.gaveUp && r.column < 0
}

// isOrdinaryText is false for what YAML refuses, and for any line break but \n.
func isOrdinaryText(text string) bool {
	for _, c := range text {
		if c >= ' ' && c <= '~' || c == '\n' || c == '\t' {
			continue
		}
		if c < '\u00a0' || c == '\u2028' || c == '\u2029' || c == '\ufeff' || c >= utf8.RuneError && c <= '\uffff' {
			return false
		}
	}
	return true
}

// giveUp also ends every loop, since none goes on at the end of the text.
func (r *blockReader) giveUp() {
	r.gaveUp, r.at, r.column = true, len(r.text), -1
}

// lineAt returns the number of spaces at a position, what follows them, and where the next line starts.
func (r *blockReader) lineAt(start int) (spaces int, content string, next int) {
	if start >= len(r.text) {
		return 0, "", len(r.text)
	}
	end := start + strings.IndexByte(r.text[start:], '\n')
	for r.text[start+spaces] == ' ' {
		spaces++
	}
	return spaces, r.text[start+spaces : end], end + 1
}

// skipToContent moves from the start of a line past blank lines and comments.
func (r *blockReader) skipToContent(start int) {
	for start < len(r.text) && !r.gaveUp {
		spaces, content, next := r.lineAt(start)
		if content != "" && content[0] != '#' {
			r.at, r.column = start+spaces, spaces
			return
		}
		start = next
	}
	r.at, r.column = len(r.text), -1
}

// advance moves within a line past some bytes and the spaces after them. If that leaves only a
// comment, it moves on to the next content and returns false.
func (r *blockReader) advance(bytes int) (sameLine bool) {
	spaces, content, next := r.lineAt(r.at + bytes)
	if content == "" || content[0] == '#' && spaces > 0 {
		r.skipToContent(next)
		return false
	}
	r.at, r.column = r.at+bytes+spaces, r.column+bytes+spaces
	return true
}

func (r *blockReader) atItem() bool {
	return strings.HasPrefix(r.text[r.at:], "- ") || strings.HasPrefix(r.text[r.at:], "-\n")
}

// node reads what starts at the reader, within a map or list whose column is parent.
func (r *blockReader) node(parent int) any {
	r.depth++
	defer func() { r.depth-- }()
	if r.depth > nested.MaxDepth {
		r.giveUp()
		return nil
	}
	if r.atItem() {
		return r.sequence()
	}
	if _, length := r.key(); length > 0 {
		return r.mapping()
	}
	return r.scalar(parent)
}

func (r *blockReader) sequence() []any {
	var items []any
	column := r.column
	for r.column == column && r.atItem() {
		var item any
		if r.advance(len("-")) || r.column > column {
			item = r.node(column)
		}
		items = append(items, item)
	}
	if r.column > column {
		r.giveUp()
	}
	return items
}

func (r *blockReader) mapping() map[string]any {
	fields := map[string]any{}
	column := r.column
	for r.column == column {
		name, length := r.key()
		if _, repeated := fields[name]; length == 0 || repeated {
			r.giveUp()
			break
		}
		switch {
		case r.advance(length):
			fields[name] = r.scalar(column)
		case r.column > column, r.column == column && r.atItem():
			fields[name] = r.node(column)
		default:
			fields[name] = nil
		}
	}
	if r.column > column {
		r.giveUp()
	}
	return fields
}

// maxKey is below the length at which YAML stops looking for a key's colon.
const maxKey = 1000

// key returns the key at the reader and its length with the colon, or 0 if there is no simple one.
func (r *blockReader) key() (name string, length int) {
	_, line, _ := r.lineAt(r.at)
	end := keyEnd(line)
	if end <= 0 || end > maxKey {
		return "", 0
	}
	name = line[:end]
	if inner, quoted := simplyQuoted(name); quoted {
		return inner, end + 1
	}
	if !startsPlain(name) || !isSurelyText(name) || strings.HasSuffix(name, " ") || containsAny(name, " #", "\t") {
		return "", 0
	}
	return name, end + 1
}

// keyEnd returns the position of the first colon that is followed by a space or by nothing, or -1.
func keyEnd(line string) int {
	if at := strings.Index(line, ": "); at >= 0 || !strings.HasSuffix(line, ":") {
		return at
	}
	return len(line) - 1
}
