package drift

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/schema"
)

// Volatile reports whether a difference comes only from something that a chart regenerates in every render, such as a
// random password or a timestamp. random holds the differences between the render that d.Want is from and its repeat
// renders. Within a string, only the words that vary between those renders may differ, so a random password does not hide
// an edit next to it.
func Volatile(d Difference, random []Difference) bool {
	var others []string
	for _, repeat := range random {
		if !repeat.Path.Covers(d.Path) && !reordered(repeat, d) {
			continue
		}
		other, isText := repeat.Got.(string)
		_, gotText := d.Got.(string)
		if !isText || !gotText || repeat.Kind != Changed || d.Kind != Changed {
			return true
		}
		others = append(others, decoded(other, d.schema))
	}
	if len(others) == 0 {
		return false
	}
	return differsOnlyWhereRandom(decoded(Text(d.Want), d.schema), others, decoded(Text(d.Got), d.schema))
}

// reordered reports whether both differences add or remove items of the same list, as happens when a chart orders the list
// randomly.
func reordered(repeat, d Difference) bool {
	return repeat.Kind != Changed && d.Kind != Changed && len(d.Path) > 0 && d.Path.Last().Name == "" &&
		len(repeat.Path) == len(d.Path) && repeat.Path[:len(repeat.Path)-1].Covers(d.Path)
}

// decoded returns the plain text of a field that the schema says is base64, and any other text as it is.
func decoded(text string, node *schema.Node) string {
	if node != nil && node.Format == schema.Base64 {
		if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
			return string(plain)
		}
	}
	return text
}

var (
	pemBody = regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]+-----).*?(-----END )`)
	goZone  = regexp.MustCompile(`(\d) [+-]\d{4} [A-Z+\d-]+( m=[+-][\d.]+)?`)
	token   = regexp.MustCompile(`[\pL\pN+/_.:$-]+=*|[^\pL\pN+/_.:$-]`)
)

// lines splits a text into lines. It first removes what varies in length between renders: the body of a PEM block, and the
// zone of a Go timestamp.
func lines(text string) []string {
	return strings.Split(goZone.ReplaceAllString(pemBody.ReplaceAllString(text, "$1$2"), "$1"), "\n")
}

// differsOnlyWhereRandom reports whether got differs from want only in the places where the other renders differ from want
// too.
func differsOnlyWhereRandom(want string, others []string, got string) bool {
	wantLines, gotLines := lines(want), lines(got)
	if len(wantLines) != len(gotLines) {
		return slices.ContainsFunc(others, func(other string) bool { return len(lines(other)) != len(wantLines) })
	}
	variants := make([][]string, len(wantLines))
	for _, other := range others {
		for i, line := range lines(other) {
			if i < len(wantLines) && line != wantLines[i] {
				variants[i] = append(variants[i], line)
			}
		}
	}
	for i, line := range wantLines {
		if line != gotLines[i] && (variants[i] == nil || !lineMatches(line, variants[i], gotLines[i])) {
			return false
		}
	}
	return true
}

// lineMatches reports whether got matches line, if every part of line that differs in one of the variants is a wildcard.
func lineMatches(line string, variants []string, got string) bool {
	// varies has one entry for each byte, and one for the end of the line.
	varies := make([]bool, len(line)+1)
	for _, variant := range variants {
		markVarying(line, variant, varies)
	}
	var pattern strings.Builder
	for start := 0; start < len(varies); {
		end := start + 1
		for end < len(varies) && varies[end] == varies[start] {
			end++
		}
		if varies[start] {
			pattern.WriteString(".*")
		} else {
			pattern.WriteString(regexp.QuoteMeta(line[start:min(end, len(line))]))
		}
		start = end
	}
	matched, err := regexp.MatchString("^"+pattern.String()+"$", got)
	// The pattern is invalid only if the line is binary data. Such a line has no words to compare, so it counts as
	// matching.
	return matched || err != nil
}

// markVarying marks the bytes of line that differ in variant. It compares token by token if both lines have the same
// separators, and otherwise treats each line as one token. The same number of tokens is not enough, because randAscii can
// put punctuation anywhere.
func markVarying(line, variant string, varies []bool) {
	tokens, others := token.FindAllString(line, -1), token.FindAllString(variant, -1)
	if !slices.EqualFunc(tokens, others, func(a, b string) bool { return a == b || len(a) > 1 && len(b) > 1 }) {
		tokens, others = []string{line}, []string{variant}
	}
	offset := 0
	for i, text := range tokens {
		if text != others[i] {
			start, end := differingWords(text, others[i])
			for at := start; at < max(end, start+1); at++ {
				varies[offset+at] = true
			}
		}
		offset += len(text)
	}
}

// differingWords returns the range of a that remains after removing the whole words that a and b share at the start and at
// the end.
func differingWords(a, b string) (start, end int) {
	// In a long token, a slash is more likely part of base64 than a path separator.
	separates := func(c byte) bool {
		return strings.IndexByte(" \t-_.:,;@\"'()[]{}<>", c) >= 0 || c == '/' && len(a) < 64
	}
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		if separates(a[i]) || a[i] == '=' {
			start = i + 1
		}
	}
	end = len(a)
	for i := 1; i <= min(len(a), len(b))-start && a[len(a)-i] == b[len(b)-i]; i++ {
		if separates(a[len(a)-i]) {
			end = len(a) - i
		}
	}
	return start, end
}
