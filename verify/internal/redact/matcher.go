package redact

import (
	"encoding/base64"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// minSecretLength is the length of the shortest secret that is searched for inside other text.
const minSecretLength = 4

// matcher finds any of many secrets in a text, in a time that does not grow with their number.
// Its zero value finds nothing.
type matcher struct {
	// secrets maps each spelling of a secret, such as its base64, to the secret itself.
	secrets map[string]string
	// encoded holds the secrets whose encodings have already been added.
	encoded map[string]bool
	// lengths maps the first minSecretLength bytes of a spelling to the lengths of all spellings that start with those
	// bytes.
	lengths map[string][]int
}

// match is the position of one secret in a text.
type match struct {
	start, end int
	secret     string
}

// add adds a secret, both as it is and in the encodings that errors and manifests usually use.
func (m *matcher) add(secret string) {
	secret = strings.TrimSpace(secret)
	if secret == "" || m.encoded[secret] {
		return
	}
	m.addSpelling(secret, secret)
	m.encoded[secret] = true
	if len(secret) >= minSecretLength {
		for _, spelling := range encodings(secret) {
			m.addSpelling(spelling, secret)
		}
	}
}

func (m *matcher) addSpelling(spelling, secret string) {
	if _, known := m.secrets[spelling]; known {
		return
	}
	if m.secrets == nil {
		m.secrets, m.encoded, m.lengths = map[string]string{}, map[string]bool{}, map[string][]int{}
	}
	m.secrets[spelling] = secret
	if len(spelling) < minSecretLength {
		return
	}
	first := spelling[:minSecretLength]
	if !slices.Contains(m.lengths[first], len(spelling)) {
		m.lengths[first] = append(m.lengths[first], len(spelling))
	}
}

// htmlSafe escapes the characters that Go's JSON encoder escapes and %q does not.
var htmlSafe = strings.NewReplacer("&", `\u0026`, "<", `\u003c`, ">", `\u003e`)

// encodings returns a secret in base64, and escaped for a URL, a Go string and JSON.
func encodings(secret string) []string {
	found := []string{base64.StdEncoding.EncodeToString([]byte(secret))}
	inQuery := url.QueryEscape(secret)
	if inQuery != secret {
		quoted := escaped(secret)
		found = append(found, inQuery, quoted, escaped(quoted), htmlSafe.Replace(quoted))
	}
	// If a secret is part of a longer text, its base64 has one of three forms, depending on the offset at which it starts.
	for offset := range min(3, len(secret)-5) {
		whole := secret[offset:]
		found = append(found, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
	}
	return found
}

func escaped(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// is reports whether a text is one of the secrets, however short.
func (m *matcher) is(text string) bool {
	_, found := m.secrets[strings.TrimSpace(text)]
	return found
}

// matches yields every occurrence of a secret. They may overlap.
func (m *matcher) matches(text string) iter.Seq[match] {
	return func(yield func(match) bool) {
		for start := 0; m.lengths != nil && start+minSecretLength <= len(text); start++ {
			for _, length := range m.lengths[text[start:start+minSecretLength]] {
				if start+length > len(text) {
					continue
				}
				secret, found := m.secrets[text[start:start+length]]
				if found && !yield(match{start: start, end: start + length, secret: secret}) {
					return
				}
			}
		}
	}
}

// mask replaces the matches in a text with Mask. Matches that overlap or touch share one Mask.
func mask(text string, matches []match) string {
	slices.SortFunc(matches, func(a, b match) int { return a.start - b.start })
	var masked strings.Builder
	done := 0
	for i, m := range matches {
		if i == 0 || m.start > done {
			masked.WriteString(text[done:m.start] + Mask)
		}
		done = max(done, m.end)
	}
	return masked.String() + text[done:]
}
