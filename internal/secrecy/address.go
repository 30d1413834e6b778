package secrecy

import (
	"net/url"
	"regexp"
	"strings"
)

// addressPart matches a host, a name in a path, or a key or value of a query. Shorter ones are too common to hide.
var addressPart = regexp.MustCompile(`[^/:@?&=#\s]{4,}`)

// RedactAddress returns a message without any part of a sensitive address. A library's error may quote the host or the path alone.
func RedactAddress(message, address string) string {
	var patterns []string
	for _, part := range addressPart.FindAllString(address, -1) {
		decoded, _ := url.PathUnescape(part) // it is empty for a part that is not escaped text
		for _, spelling := range []string{part, url.PathEscape(part), decoded} {
			if valid := strings.ToValidUTF8(spelling, ""); valid != "" {
				patterns = append(patterns, regexp.QuoteMeta(valid))
			}
		}
	}
	if len(patterns) == 0 {
		return message
	}
	parts := regexp.MustCompile("(?i)" + strings.Join(patterns, "|"))
	parts.Longest()
	return parts.ReplaceAllLiteralString(message, Redacted)
}
