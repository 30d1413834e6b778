package secrecy

import (
	"net/url"
	"regexp"
	"strings"
)

// addressPart matches one part of a URL: a host, a path segment, or a key or value of the query. Parts of fewer than
// four characters are not matched, because they are too common in ordinary text.
var addressPart = regexp.MustCompile(`[^/:@?&=#\s]{4,}`)

// RedactAddress replaces every part of a sensitive URL in a message with Redacted. It looks for each part separately,
// because a library's error may quote only the host or only the path.
func RedactAddress(message, address string) string {
	var patterns []string
	for _, part := range addressPart.FindAllString(address, -1) {
		decoded, _ := url.PathUnescape(part) // empty if the part has an invalid escape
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
