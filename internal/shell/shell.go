// Package shell writes commands that are safe to paste into a POSIX shell.
package shell

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

var plain = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// Quote quotes a word so that a shell reads it as one literal argument. The result still works after it has been
// printed in a log or on a web page and copied from there: unprintable characters are written as printf escapes, which
// the shell turns back into the characters.
func Quote(word string) string {
	if plain.MatchString(word) {
		return word
	}
	var quoted strings.Builder
	for _, r := range word {
		switch {
		case r == '\'':
			quoted.WriteString(`'\''`)
		// A newline is written as it is, because a command substitution would strip it.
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
	// A GitHub Actions runner treats ##[ in a log as a command, so reports alter that sequence wherever it occurs.
	// Splitting it with empty quotes here keeps them from altering the argument.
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
