package verify

import (
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// Redact masks the tokens, and whatever looks like a credential, in an error that is not part of a report.
func Redact(text string, tokens []string) string {
	return redact.New(&evidence.Evidence{}, redact.Options{Tokens: tokens}).Foreign(text)
}

// RedactPanic is Redact for a panic's message, followed by its stack. The message may quote
// secrets that nobody had collected yet, so it keeps only plain words, unless Go's runtime wrote it.
func RedactPanic(text string, tokens []string) string {
	message, stack := text, ""
	if at := strings.Index(text, "\ngoroutine "); at >= 0 {
		message, stack = text[:at], text[at:]
	}
	if strings.HasPrefix(message, "runtime error: ") || strings.HasPrefix(message, "interface conversion: ") {
		return text
	}
	return redact.New(&evidence.Evidence{}, redact.Options{Tokens: tokens}).Unknown(message) + stack
}

// Untraced returns the units that the report would say more about if it were known where their
// secrets went. Trace those, and judge again.
func (r Report) Untraced() evidence.Scope { return evidence.Scope{Units: r.untraced} }
