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

// Mask makes the placeholders that a chart is rendered with in place of secrets. Two placeholders of one mask are equal
// if their secrets are. They reveal nothing else, because the mask's key is random and their length is fixed.
// A Mask is safe for concurrent use.
type Mask struct {
	key []byte
	// keepsFormat is set by NewFormatKeepingMask.
	keepsFormat bool
	// made is the set of the opaque strings that the mask has returned.
	made sync.Map
}

// NewMask returns a mask whose placeholders have nothing in common with those of any other.
func NewMask() *Mask { return &Mask{key: []byte(rand.Text())} }

// NewFormatKeepingMask returns a mask for a chart that takes a secret apart, or checks its format. Its placeholders keep
// the length and the punctuation of a string, so they must not be given to templates that are not trusted.
func NewFormatKeepingMask() *Mask {
	mask := NewMask()
	mask.keepsFormat = true
	return mask
}

// Value returns the placeholder for a scalar, which has the same type. A switch is returned as it is, because a chart
// would render other objects with another setting. So is a string that the mask made, so that masking twice is harmless.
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

// Text returns a string in place of any scalar, even a switch.
func (m *Mask) Text(secret any) string {
	text := scalarText(secret)
	if m.keepsFormat && scramble(text) != text {
		return scramble(text)
	}
	// The result is a plain word to YAML, and so is what it decodes to as base64.
	word := m.digest(text)[:24]
	for i := range word {
		word[i] = 'a' + word[i]%8
	}
	placeholder := base64.StdEncoding.EncodeToString(word)
	m.made.Store(placeholder, true)
	return placeholder
}

// number returns another number than the secret, and one that is valid as a port.
func (m *Mask) number(secret float64) int64 {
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

// Redact returns a message with Redacted in place of each opaque string that the mask has made.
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
