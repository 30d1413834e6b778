package redact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

var (
	nameWord = regexp.MustCompile(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)
	// credentialWord matches a word that suggests a credential. It may be joined to other words, as in PGPASSWORD or
	// apikey.
	credentialWord = regexp.MustCompile(
		`(password|passwd|passphrase|secret|token|credential|apikey|accesskey|privatekey|pass|pwd)s?\d*$` +
			`|^(pw|creds|dsn|bearer|authorization|cookie|salt|htpasswd)$`)
	// notPassword matches the names that end in "pass" but are not passwords.
	notPassword = regexp.MustCompile(`^(by|com|proxy|fastcgi|grpc|uwsgi)pass$|bypass$`)
	// A name that ends in one of settingWords says where a credential is kept or how it is used, as secretName does.
	settingWords = []string{
		"name", "names", "ref", "refs", "file", "path", "dir", "namespace",
		"type", "enabled", "ttl", "seconds", "length", "mode", "class",
		"url", "uri", "endpoint", "host", "port", "issuer", "audience", "provider", "method", "policy", "prefix",
		"expiry", "expiration", "timeout", "lifetime", "age", "interval", "count", "limit", "size", "budget",
		"domain", "samesite", "region", "arn", "algorithm", "encoding", "format", "version",
	}
	// A name that ends in one of encodingWords is judged by the words before it, as in client-key-data.
	encodingWords = []string{"data", "pem", "base64", "b64"}
	// In a name with one of tokenCountWords, "tokens" is a quantity or a setting, as in max_tokens.
	tokenCountWords = []string{
		"max", "min", "num", "total", "per", "input", "output", "prompt", "completion", "context", "server",
	}
	// After one of plainKeys, "key" is not a credential, as in topologyKey.
	plainKeys = []string{
		"topology", "label", "annotation", "public", "map", "taint",
		"sort", "partition", "routing", "cache", "tag", "selector",
	}
)

// stems holds a substring of every name and form that suggests a credential. Most texts have none of them, and can skip
// the slower regular expressions.
var stems = []string{
	"pass", "pw", "secret", "token", "cred", "key", "dsn", "bearer", "auth", "cookie", "salt", "connection", "hook",
}

func hasStem(text string) bool {
	lower := strings.ToLower(text)
	return slices.ContainsFunc(stems, func(stem string) bool { return strings.Contains(lower, stem) })
}

// credentialName reports whether a key, variable or flag is named like a credential.
func credentialName(name string) bool {
	if !hasStem(name) {
		return false
	}
	words := nameWord.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	if len(words) == 0 {
		return false
	}
	if len(words) > 2 && slices.Contains(encodingWords, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	last := words[len(words)-1]
	has := func(word string) bool { return slices.Contains(words, word) }
	switch {
	case notPassword.MatchString(strings.Join(words, "")):
		return false
	case last == "url" && has("webhook"):
		return true
	case has("tokens") && slices.ContainsFunc(tokenCountWords, has):
		return false
	case slices.Contains(settingWords, last), last == "secrets" && has("pull"):
		return false
	case words[0] == "existing", words[0] == "automount":
		return false
	case last == "key" && len(words) > 1:
		return !slices.Contains(plainKeys, words[len(words)-2])
	case last == "auth", last == "string" && (has("connection") || has("auth")):
		return true
	}
	for i := 1; i < len(words); i++ {
		if credentialWord.MatchString(words[i-1]+words[i]) && words[i] == "key" {
			return true
		}
	}
	return slices.ContainsFunc(words, credentialWord.MatchString)
}

// isCredential reports whether a value is a login after a flag such as --user, or is named like a credential and is not a
// mere on/off setting.
func isCredential(path fieldpath.Path, text string) bool {
	keys := path.Last().Keys
	if len(keys) > 0 && userFlag.MatchString(keys[0].Value) && isLogin(text) {
		return true
	}
	return namedLikeCredential(path) && !isSetting(text)
}

// isSetting reports whether a text turns something on or off.
func isSetting(text string) bool {
	return slices.Contains([]string{"true", "false", "on", "off", "yes", "no", "none", "null"}, strings.ToLower(text))
}

// namedLikeCredential reports whether the value at a path has a name that suggests a credential. A list item, or a field
// called `value`, takes the name of what contains it, such as the name of an environment variable.
func namedLikeCredential(path fieldpath.Path) bool {
	for _, step := range slices.Backward(path) {
		switch {
		case step.Kind == fieldpath.Field && step.Name != "value":
			return credentialName(step.Name) || len(path) > 1 && inCredentialMap(path)
		case len(step.Keys) > 0 && credentialName(step.Keys[0].Value):
			return true
		}
	}
	return false
}

// inCredentialMap reports whether a path leads to an entry of a map such as `secrets` or `credentials`.
func inCredentialMap(path fieldpath.Path) bool {
	parent := path[len(path)-2].Name
	return strings.HasSuffix(parent, "s") && credentialName(parent) && !slices.Contains(settingWords, path.Last().Name)
}
