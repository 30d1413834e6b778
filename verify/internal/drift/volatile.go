package drift

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/schema"
)

// Volatile reports whether d is no more than the difference between two renders of one chart.
// twins holds the differences between d's want and other renders of it. Within a string, only the
// words that vary between renders are excused, so a random password hides no edit beside it.
func Volatile(d Difference, twins []Difference) bool {
	var others []string
	for _, twin := range twins {
		if !twin.Path.Covers(d.Path) && !reordered(twin, d) {
			continue
		}
		other, isText := twin.Got.(string)
		if _, gotText := d.Got.(string); !isText || !gotText || twin.Kind != Changed || d.Kind != Changed {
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
func reordered(twin, d Difference) bool {
	return twin.Kind != Changed && d.Kind != Changed && len(d.Path) > 0 && d.Path.Last().Name == "" &&
		len(twin.Path) == len(d.Path) && twin.Path[:len(twin.Path)-1].Covers(d.Path)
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
	pemBody  = regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]+-----).*?(-----END )`)
	goZone   = regexp.MustCompile(`(\d) [+-]\d{4} [A-Z+\d-]+( m=[+-][\d.]+)?`)
	wordOrNo = regexp.MustCompile(`[\pL\pN+/_.:$-]+=*|[^\pL\pN+/_.:$-]`)
	assigned = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*[=:]`)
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

// lineFits matches got against the line with each word that varies made a wildcard.
func lineFits(line string, variants []string, got string) bool {
	words := wordOrNo.FindAllString(line, -1)
	varies := make([]bool, len(words))
	for _, variant := range variants {
		markVarying(words, wordOrNo.FindAllString(variant, -1), varies)
	}
	var pattern strings.Builder
	for i, word := range words {
		if !varies[i] {
			pattern.WriteString(regexp.QuoteMeta(word))
			continue
		}
		// The name in name:random is part of the word, and must still match.
		name := assigned.FindString(word)
		if slices.ContainsFunc(variants, func(variant string) bool { return !strings.Contains(variant, name) }) {
			name = ""
		}
		pattern.WriteString(regexp.QuoteMeta(name) + ".*")
	}
	matched, err := regexp.MatchString("^"+pattern.String()+"$", got)
	// A line that is no valid pattern is binary, and has no words to tell apart.
	return matched || err != nil
}

func markVarying(words, other []string, varies []bool) {
	// randAscii can put punctuation anywhere, so equal counts prove nothing unless the separators agree.
	aligned := len(words) == len(other)
	for i := 0; aligned && i < len(words); i++ {
		aligned = words[i] == other[i] || len(words[i]) > 1 && len(other[i]) > 1
	}
	if aligned {
		for i := range words {
			varies[i] = varies[i] || words[i] != other[i]
		}
		return
	}
	start, end := 0, 0
	for start < min(len(words), len(other))-1 && words[start] == other[start] {
		start++
	}
	for start+end < min(len(words), len(other))-1 && words[len(words)-1-end] == other[len(other)-1-end] {
		end++
	}
	for i := start; i < len(words)-end; i++ {
		varies[i] = true
	}
}
