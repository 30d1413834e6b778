package drift

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/schema"
)

// Volatile reports whether d is no more than the difference between two renders of one chart.
// random holds the differences between d's want and other renders of it. Within a string, only the
// words that vary between renders are excused, so a random password hides no edit beside it.
func Volatile(d Difference, random []Difference) bool {
	var others []string
	for _, repeat := range random {
		if !repeat.Path.Covers(d.Path) && !reordered(repeat, d) {
			continue
		}
		other, isText := repeat.Got.(string)
		if _, gotText := d.Got.(string); !isText || !gotText || repeat.Kind != Changed || d.Kind != Changed {
			return true
		}
		others = append(others, decoded(other, d.schema))
	}
	if len(others) == 0 {
		return false
	}
	return fits(decoded(Text(d.Want), d.schema), others, decoded(Text(d.Got), d.schema))
}

// reordered reports whether both differences are items that moved within one list.
func reordered(repeat, d Difference) bool {
	return repeat.Kind != Changed && d.Kind != Changed && len(d.Path) > 0 && d.Path.Last().Name == "" &&
		len(repeat.Path) == len(d.Path) && repeat.Path[:len(repeat.Path)-1].Covers(d.Path)
}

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

// lines drops what varies in length from render to render: the body of a key, and a time's zone.
func lines(text string) []string {
	return strings.Split(goZone.ReplaceAllString(pemBody.ReplaceAllString(text, "$1$2"), "$1"), "\n")
}

func fits(want string, others []string, got string) bool {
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
		if line != gotLines[i] && (variants[i] == nil || !lineFits(line, variants[i], gotLines[i])) {
			return false
		}
	}
	return true
}

// lineFits matches got against the line with each stretch that varies made a wildcard.
func lineFits(line string, variants []string, got string) bool {
	// One mark for each byte, and one for the end of the line.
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
	// A line that is no valid pattern is binary, and has no words to tell apart.
	return matched || err != nil
}

// markVarying goes token by token where the two lines have the same shape. randAscii can put
// punctuation anywhere, so equal counts prove nothing unless the separators agree.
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

// differingWords returns the range of a that is left once the whole words that it shares with b
// are taken off both ends.
func differingWords(a, b string) (start, end int) {
	// In a long token, a slash is more likely base64's than a path's.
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
