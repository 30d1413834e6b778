// Package shell writes commands that are safe to paste into a POSIX shell.
package shell

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

var plain = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// Quote makes word one argument with no meaning to the shell. The result survives being printed in a
// log or a page, and copied: the shell itself puts back whatever those would alter or hide.
func Quote(word string) string {
	if plain.MatchString(word) {
		return word
	}
	var quoted strings.Builder
	for _, r := range word {
		switch {
		case r == '\'':
			quoted.WriteString(`'\''`)
		// A command substitution would drop a newline.
		case unicode.IsPrint(r), r == '\n':
			quoted.WriteRune(r)
		default:
			quoted.WriteString(`'"$(printf '`)
			for _, b := range []byte(string(r)) {
				fmt.Fprintf(&quoted, `\%03o`, b)
			}
			quoted.WriteString(`')"'`)
		}
	}
	// Reports break up ##[, which a GitHub Actions runner would obey.
	return "'" + strings.ReplaceAll(quoted.String(), "##[", "#''#[") + "'"
}

// Join quotes each word and joins them into one command.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
