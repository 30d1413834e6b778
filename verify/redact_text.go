package verify

import (
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// Redact masks the tokens, and whatever looks like a credential, in an error that is not part of a report.
func Redact(text string, tokens []string) string {
	return redact.New(&evidence.Evidence{}, redact.Options{Tokens: tokens}).ExternalText(text)
}

// RedactPanic redacts the text of a panic: a message followed by a stack trace. The message may quote secrets that had not
// been collected yet, so only its plain words are kept. A message from Go's runtime is kept whole.
func RedactPanic(text string, tokens []string) string {
	message, stack := text, ""
	at := strings.Index(text, "\ngoroutine ")
	if at >= 0 {
		message, stack = text[:at], text[at:]
	}
	if strings.HasPrefix(message, "runtime error: ") || strings.HasPrefix(message, "interface conversion: ") {
		return text
	}
	return redact.New(&evidence.Evidence{}, redact.Options{Tokens: tokens}).PlainWordsOnly(message) + stack
}

// Untraced returns the units whose secrets should be traced through their charts, because the result could change what the
// report shows. The caller should trace them and then call Judge again.
func (r Report) Untraced() evidence.Scope { return evidence.Scope{Units: r.untraced} }
