package redact

import (
	"regexp"
	"slices"
	"strings"
)

var (
	nameWord = regexp.MustCompile(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)
	// A credential word may be glued to others, as in PGPASSWORD or apikey.
	credentialWord = regexp.MustCompile(
		`(password|passwd|passphrase|secret|token|credential|apikey|accesskey|privatekey|pass|pwd)s?\d*$` +
			`|^(pw|creds|dsn|bearer|authorization|cookie|salt|htpasswd)$`)
	// These end in "pass" without being a password.
	passesOn = regexp.MustCompile(`^(by|com|proxy|fastcgi|grpc|uwsgi)pass$|bypass$`)
	// These endings name where a credential is kept, or how it is used.
	pointerWords = []string{
		"name", "names", "ref", "refs", "file", "path", "dir", "namespace",
		"type", "enabled", "ttl", "seconds", "length", "mode", "class",
	}
	// These make "key" something other than a credential.
	plainKeys = []string{
		"topology", "label", "annotation", "public", "map", "taint",
		"sort", "partition", "routing", "cache", "tag", "selector",
	}
)

// credentialName reports whether a key, variable or flag is named like a credential.
func credentialName(name string) bool {
	words := nameWord.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	if len(words) == 0 {
		return false
	}
	last := words[len(words)-1]
	has := func(word string) bool { return slices.Contains(words, word) }
	switch {
	case passesOn.MatchString(strings.Join(words, "")):
		return false
	case slices.Contains(pointerWords, last), last == "secrets" && has("pull"):
		return false
	case words[0] == "existing", words[0] == "automount":
		return false
	case last == "key" && len(words) > 1:
		return !slices.Contains(plainKeys, words[len(words)-2])
	case last == "auth", last == "string" && (has("connection") || has("auth")), last == "url" && has("webhook"):
		return true
	}
	for i := 1; i < len(words); i++ {
		if credentialWord.MatchString(words[i-1]+words[i]) && words[i] == "key" {
			return true
		}
	}
	return slices.ContainsFunc(words, credentialWord.MatchString)
}

var (
	urlPassword = regexp.MustCompile(`://[^/\s:@]*:([^\s]+)@|(?:^|[\s"'=])[\w.-]+:([^\s@/]+)@tcp\(`)
	// A token may stand alone before a URL's host, after Bearer, or as the path of a chat webhook.
	bareToken = regexp.MustCompile(`https?://([^/\s:@]{8,})@|\bBearer +([\w.~+/=-]{4,})` +
		`|(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks|webhook\.office\.com)/([^\s"']+)`)
	directive  = regexp.MustCompile(`(?m)^[ \t]*([\w.-]+)[ \t]+([^\s=:]\S*)[ \t\r]*$`)
	element    = regexp.MustCompile(`<([\w.:-]+)[^<>]*>([^<>\s][^<>]*)</`)
	assignment = regexp.MustCompile(`([\w.-]+)["']?[ \t]*[=:][ \t]*`)
	flagValue  = regexp.MustCompile(`(?:^|\s)(--[\w.-]+)[ \t]+`)
	value      = regexp.MustCompile(`^(?:"([^"]+)"|'([^']+)'|[|>][+-]?\s+(\S+)` +
		`|(?:Bearer |Basic )?([^\s"',;&{\[][^\s"',;&]*))`)
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|$)`)
)

// embedded returns the credentials inside a text: a URL's password, a private key, or what is
// assigned to a name like a credential's.
func embedded(text string) []string {
	var found []string
	keep := func(groups []string) {
		for _, group := range groups {
			if group != "" && group != "true" && group != "false" && !strings.HasPrefix(group, "$") {
				found = append(found, group)
			}
		}
	}
	for _, pattern := range []*regexp.Regexp{urlPassword, bareToken, privateKey} {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			keep(match[1:])
		}
	}
	for _, pattern := range []*regexp.Regexp{assignment, flagValue} {
		for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
			if !credentialName(text[at[2]:at[3]]) {
				continue
			}
			if match := value.FindStringSubmatch(text[at[1]:]); match != nil {
				keep(match[1:])
			}
		}
	}
	for _, pattern := range []*regexp.Regexp{directive, element} {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			if credentialName(match[1]) {
				keep([]string{strings.Trim(match[2], `"';`)})
			}
		}
	}
	return slices.Compact(found)
}
