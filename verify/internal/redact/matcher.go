package redact

import (
	"encoding/base64"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// shortestPart is the shortest secret that is looked for inside other text.
const shortestPart = 4

// matcher finds any of many secrets in a text, in a time that does not grow with their number.
// Its zero value finds nothing.
type matcher struct {
	// secrets maps each spelling to the secret that it spells.
	secrets map[string]string
	// encoded holds the secrets whose encodings are among those.
	encoded map[string]bool
	// lengths holds, for the first bytes of each spelling, the lengths of all that begin so.
	lengths map[string][]int
}

// match is the place of one secret in a text.
type match struct {
	start, end int
	secret     string
}

// add takes a secret as it is, and as errors and manifests usually encode one.
func (m *matcher) add(secret string) {
	secret = strings.TrimSpace(secret)
	if secret == "" || m.encoded[secret] {
		return
	}
	m.addSpelling(secret, secret)
	m.encoded[secret] = true
	if len(secret) >= shortestPart {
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
	if len(spelling) < shortestPart {
		return
	}
	if first := spelling[:shortestPart]; !slices.Contains(m.lengths[first], len(spelling)) {
		m.lengths[first] = append(m.lengths[first], len(spelling))
	}
}

// htmlSafe escapes what Go's JSON does, and its %q does not.
var htmlSafe = strings.NewReplacer("&", `\u0026`, "<", `\u003c`, ">", `\u003e`)

func encodings(secret string) []string {
	found := []string{base64.StdEncoding.EncodeToString([]byte(secret))}
	if inQuery := url.QueryEscape(secret); inQuery != secret {
		quoted := escaped(secret)
		found = append(found, inQuery, quoted, escaped(quoted), htmlSafe.Replace(quoted))
	}
	// Within a longer text, base64 spells a secret in one of three ways, by where it starts.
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
		for start := 0; m.lengths != nil && start+shortestPart <= len(text); start++ {
			for _, length := range m.lengths[text[start:start+shortestPart]] {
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

// mask puts one Mask in place of each stretch of a text that the matches cover.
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
