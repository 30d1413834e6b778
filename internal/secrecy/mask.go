package secrecy

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"sync"
	"unicode"
)

// Redacted is what a message shows in place of a secret.
const Redacted = "[redacted]"

// Mask makes the placeholders that a chart is rendered with in place of secrets. One mask gives equal placeholders for
// equal secrets. The placeholders of NewMask reveal nothing else, because the mask's key is random and their length is
// fixed. A Mask is safe for concurrent use.
type Mask struct {
	key []byte
	// smallNumbers is set by NewSmallNumberMask, and keepsFormat by NewFormatKeepingMask.
	smallNumbers, keepsFormat bool
	// made is the set of the fixed-length placeholder strings that the mask has returned.
	made sync.Map
}

// NewMask returns a mask with a new random key, so its placeholders are unrelated to those of any other mask.
func NewMask() *Mask { return &Mask{key: []byte(rand.Text())} }

// NewSmallNumberMask returns a mask that replaces every number with 7, and a 7 with 3. A chart may use a number as a
// count, and would render thousands of objects from a larger one. This reveals whether a secret is 7, so these
// placeholders must not be given to templates that are not trusted.
func NewSmallNumberMask() *Mask {
	mask := NewMask()
	mask.smallNumbers = true
	return mask
}

// NewFormatKeepingMask returns a mask for a chart that parses a secret, or checks its format. Its placeholders reveal
// the length and the punctuation of a string, so they must not be given to templates that are not trusted.
func NewFormatKeepingMask() *Mask {
	mask := NewSmallNumberMask()
	mask.keepsFormat = true
	return mask
}

// Value returns the placeholder for a scalar: a number for a number, and a string for a string. A switch (see IsSwitch)
// is returned unchanged, because changing it could make a chart render different objects. A placeholder that this mask
// made is also returned unchanged, so masking twice is harmless.
func (m *Mask) Value(secret any) any {
	if _, isPlaceholder := m.made.Load(secret); isPlaceholder || IsSwitch(secret) {
		return secret
	}
	switch number := secret.(type) {
	case int64:
		return m.number(float64(number))
	case float64:
		return float64(m.number(number))
	}
	return m.Text(secret)
}

// Text returns a placeholder string for any scalar, even for a switch.
func (m *Mask) Text(secret any) string {
	text := scalarText(secret)
	if m.keepsFormat && scramble(text) != text {
		return scramble(text)
	}
	// The placeholder needs no quoting in YAML. It is also valid base64, for charts that decode the secret, and the
	// decoded text needs no quoting either.
	word := m.digest(text)[:24]
	for i := range word {
		word[i] = 'a' + word[i]%8
	}
	placeholder := base64.StdEncoding.EncodeToString(word)
	m.made.Store(placeholder, true)
	return placeholder
}

// number returns a placeholder that differs from the secret, and is valid as a port number.
func (m *Mask) number(secret float64) int64 {
	switch {
	case m.smallNumbers && secret == 7:
		return 3
	case m.smallNumbers:
		return 7
	}
	number := 1024 + int64(binary.BigEndian.Uint16(m.digest(scalarText(secret))))%60000
	if float64(number) == secret {
		number++
	}
	return number
}

func (m *Mask) digest(text string) []byte {
	mac := hmac.New(sha256.New, m.key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// Redact replaces each of the mask's fixed-length placeholders in a message with Redacted.
func (m *Mask) Redact(message string) string {
	for placeholder := range m.made.Range {
		message = strings.ReplaceAll(message, scalarText(placeholder), Redacted)
	}
	return message
}

// scramble changes every letter and digit of a text, and keeps its length and punctuation.
func scramble(text string) string {
	other := func(r, usual, spare rune) rune {
		if unicode.ToLower(r) == unicode.ToLower(usual) {
			return spare
		}
		return usual
	}
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsDigit(r):
			return other(r, '7', '3')
		case unicode.IsUpper(r):
			return other(r, 'Q', 'Z')
		case r > unicode.MaxASCII, unicode.IsLetter(r):
			return other(r, 'q', 'z')
		}
		return r
	}, text)
}
