package helm

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// scalar reads a value that is no indented map or list. Lines indented beyond parent continue it.
func (r *blockReader) scalar(parent int) any {
	_, line, next := r.lineAt(r.at)
	switch first := line[0]; {
	case first == '"', first == '\'':
		return r.quoted()
	case first == '|', first == '>':
		return r.blockScalar(parent)
	case first == '{', first == '[':
		r.skipToContent(next)
		return r.flow(line)
	case startsPlain(line):
		return r.plain(parent)
	}
	r.giveUp()
	return nil
}

// flow reads a map or list in brackets that fits on its line.
func (r *blockReader) flow(line string) any {
	switch line {
	case "{}":
		return map[string]any{}
	case "[]":
		return []any{}
	}
	// The library bounds what aliases may expand to by the size of the whole document.
	if strings.Contains(line, "&") {
		r.giveUp()
		return nil
	}
	return r.byLibrary(line)
}

// byLibrary decodes a value whose meaning does not depend on where it stands.
func (r *blockReader) byLibrary(value string) any {
	body, lenient, err := decodeThroughJSON("a: " + value)
	if err != nil || lenient || len(body) != 1 {
		r.giveUp()
	}
	return body["a"]
}

func startsPlain(text string) bool {
	if text[0] == '-' {
		return len(text) > 1 && text[1] != ' '
	}
	return strings.IndexByte("?:,[]{}#&*!|>'\"%@`\t", text[0]) < 0
}

// specialWords are those that YAML 1.1 reads as a boolean or as null, in some spelling.
var specialWords = []string{"y", "yes", "n", "no", "on", "off", "true", "false", "null"}

// isSurelyText reports whether an unquoted value can be nothing but a string.
func isSurelyText(text string) bool {
	if strings.IndexByte("0123456789+-.~<", text[0]) >= 0 {
		return false
	}
	return len(text) > len("false") || !slices.Contains(specialWords, strings.ToLower(text))
}

// plain reads an unquoted value, whose lines are joined by a space.
func (r *blockReader) plain(parent int) any {
	var joined strings.Builder
	_, line, next := r.lineAt(r.at)
	for {
		words, _, commented := strings.Cut(line, " #")
		if words = strings.TrimRight(words, " "); keyEnd(words) >= 0 || strings.Contains(words, "\t") {
			r.giveUp()
			return nil
		}
		spaces, following, after := r.lineAt(next)
		blanks := 0
		for ; following == "" && after < len(r.text); blanks++ {
			spaces, following, after = r.lineAt(after)
		}
		if commented || following == "" || following[0] == '#' || spaces <= parent {
			r.skipToContent(next)
			return r.resolve(joined.String() + words)
		}
		joined.WriteString(words)
		joined.WriteString(cmp.Or(strings.Repeat("\n", blanks), " "))
		line, next = following, after
	}
}

// resolve gives an unquoted value its type.
func (r *blockReader) resolve(text string) any {
	if isSurelyText(text) || strings.Contains(text, "\n") {
		return text
	}
	if text == "true" || text == "false" {
		return text == "true"
	}
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(number, 10) == text {
		return number
	}
	return r.byLibrary(text)
}

// simplyQuoted returns what stands between a text's quotes, if that needs no decoding.
func simplyQuoted(text string) (string, bool) {
	last := len(text) - 1
	if last < 1 || text[0] != text[last] || text[0] != '"' && text[0] != '\'' {
		return "", false
	}
	inner := text[1:last]
	return inner, !containsAny(inner, text[:1], `\`, "\n")
}

func (r *blockReader) quoted() any {
	rest := r.text[r.at:]
	quote := rest[0]
	// The text ends with a line break, which is neither a quote nor an escape.
	for end := 1; end < len(rest); end++ {
		switch c := rest[end]; {
		case quote == '"' && c == '\\', quote == '\'' && c == quote && rest[end+1] == quote:
			end++
		case c == quote:
			if r.advance(end + 1) {
				r.giveUp()
			}
			if inner, ok := simplyQuoted(rest[:end+1]); ok {
				return inner
			}
			return r.byLibrary(rest[:end+1])
		}
	}
	r.giveUp()
	return nil
}

// blockScalar reads a value that starts with | or >, and takes all the lines that are indented beyond parent.
func (r *blockReader) blockScalar(parent int) any {
	start := r.at
	_, header, first := r.lineAt(start)
	// A number there is an indentation that counts from the parent's.
	if strings.ContainsAny(header, "123456789") {
		r.giveUp()
		return nil
	}
	indent, firstLine, _ := r.lineAt(first)
	simple := (header == "|" || header == "|-") && indent > parent && firstLine != "" && firstLine[0] != '\t'
	var text []byte
	end := first
	for end < len(r.text) {
		spaces, content, next := r.lineAt(end)
		if content != "" && spaces <= parent {
			break
		}
		if simple = simple && (content == "" || spaces >= indent); simple {
			text = append(text, r.text[end+min(spaces, indent):next]...)
		}
		end = next
	}
	r.skipToContent(end)
	if !simple {
		return r.byLibrary(r.text[start:end])
	}
	if text = bytes.TrimRight(text, "\n"); header == "|" {
		text = append(text, '\n')
	}
	return string(text)
}
