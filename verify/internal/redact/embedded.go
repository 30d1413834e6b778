package redact

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
)

// pattern is a regular expression, and some words of which every match contains one. Looking for those first is many times faster
// than the expression is on a large text, such as a dashboard in a ConfigMap.
type pattern struct {
	expression *regexp.Regexp
	words      []string
}

func newPattern(expression string, words ...string) pattern {
	return pattern{expression: regexp.MustCompile(expression), words: words}
}

func (p pattern) mayMatch(text string) bool {
	return slices.ContainsFunc(p.words, func(word string) bool { return strings.Contains(text, word) })
}

// matches returns each match with its groups.
func (p pattern) matches(text string) [][]string {
	if !p.mayMatch(text) {
		return nil
	}
	return p.expression.FindAllStringSubmatch(text, -1)
}

var (
	// urlPassword matches the password in a URL, or in a MySQL address such as user:password@tcp(host).
	urlPassword = newPattern(`://[^/\s:@]*:([^\s]+)@|(?:^|[\s"'=])[\w.-]+:([^\s@/]+)@tcp\(`, "@")
	// bareToken matches a token before a URL's host, after "Bearer", or as the path of a chat webhook.
	bareToken = newPattern(`https?://([^/\s:@]{8,})@|\bBearer +([\w.~+/=-]{4,})`+
		`|(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks|webhook\.office\.com)/([^\s"']+)`, "@", "Bearer ", "hook")
	privateKey = newPattern(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|$)`, "PRIVATE KEY")
	// authorization ignores case, so its words are the four ways to write two letters of "authorization".
	authorization = newPattern(
		`(?i)authorization["']?[ \t:=,]+["']?(?:basic|token|apikey|digest) +([^\s"';]+)`, "iz", "iZ", "Iz", "IZ")
	basicLogin = newPattern(`\bBasic +([A-Za-z0-9+/]{4,}=*)`, "Basic ")
	userFlag   = regexp.MustCompile(`^(-u|--user|--proxy-user)$`)
	// userArgument matches curl's login, including -u among other short flags and -u with its value attached.
	userArgument = regexp.MustCompile(`(?:^|\s)(?:-[A-Za-z]*u[ \t]*|--(?:proxy-)?user[ \t=]+)(?:"([^"]+)"|'([^']+)'|([^\s"']+))`)
	userAndGroup = regexp.MustCompile(`^\d+:\d+$|^root:root$|^nobody:no(body|group)$`)

	// The next four patterns match a name with its value: `name value`, `<name>value</name>`, `name=value` and `--name
	// value`.
	directive  = regexp.MustCompile(`(?m)^[ \t]*([\w.-]+)[ \t]+([^\s=:]\S*)[ \t\r]*$`)
	element    = newPattern(`<([\w.:-]+)[^<>]*>([^<>\s][^<>]*)</`, "</")
	assignment = regexp.MustCompile(`([\w.-]+)["']?[ \t]*[=:][ \t]*`)
	flagValue  = regexp.MustCompile(`(?:^|\s)(--[\w.-]+)[ \t]+`)
	// These two match a variable that is written as a pair of name and value, in either order, in YAML or JSON.
	nameThenValue = regexp.MustCompile(`\bname["']?[ \t]*[=:][ \t]*["']?([\w.-]+)["']?[\s,]+["']?value["']?[ \t]*[=:][ \t]*`)
	valueThenName = regexp.MustCompile(
		`\bvalue["']?[ \t]*[=:][ \t]*("[^"\n]*"|[^\s,]+)[\s,]+["']?name["']?[ \t]*[=:][ \t]*["']?([\w.-]+)`)
	value = regexp.MustCompile(`^(?:"([^"]+)"|'([^']+)'|[|>][+-]?\s+(\S+)` +
		`|(?:Bearer |Basic )?([^\s"',;&{\[][^\s"',;&]*))`)

	// reference matches $NAME, ${NAME} and $(NAME), and not a hash such as $2y$10$.
	reference = regexp.MustCompile(`^\$+([({A-Za-z_]|\d?$)`)

	unescape = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t")
)

// maxEscapes limits how many levels of escaped strings are searched, as in JSON within a JSON string.
const maxEscapes = 3

// embeddedCredentials returns the credentials inside a text: a URL's password, a private key, a login, or a value that is
// assigned to a name such as "password". It also searches documents that are escaped inside a JSON string.
func embeddedCredentials(text string) []string {
	mayBeLogin := strings.Contains(text, ":") && strings.ContainsAny(text, "@-") || strings.Contains(text, "Basic ")
	if !mayBeLogin && !hasStem(text) {
		return nil
	}
	var found []string
	for range maxEscapes + 1 {
		for _, secret := range slices.Concat(credentialsByForm(text), credentialsByName(text), logins(text)) {
			isReference := reference.MatchString(secret) || strings.Contains(secret, Mask)
			if strings.Trim(secret, `\`) != "" && !isSetting(secret) && !isReference && !slices.Contains(found, secret) {
				found = append(found, secret)
			}
		}
		if !strings.Contains(text, `\"`) && !strings.Contains(text, `\n`) {
			break
		}
		text = unescape.Replace(text)
	}
	return found
}

// credentialsByForm finds the credentials that can be recognised by their form alone, such as a private key.
func credentialsByForm(text string) (found []string) {
	for _, form := range []pattern{urlPassword, bareToken, privateKey, authorization} {
		for _, match := range form.matches(text) {
			found = append(found, match[1:]...)
		}
	}
	return found
}

// credentialsByName finds the values that are assigned to a name which suggests a credential.
func credentialsByName(text string) (found []string) {
	if !hasStem(text) {
		return nil
	}
	// addValues searches the part of the text from start to end for names. A name's value may go on after that part.
	addValues := func(name *regexp.Regexp, start, end int) {
		for _, at := range name.FindAllStringSubmatchIndex(text[start:end], -1) {
			if !credentialName(text[start+at[2] : start+at[3]]) {
				continue
			}
			if match := value.FindStringSubmatch(text[start+at[1]:]); match != nil {
				found = append(found, match[1:]...)
			}
		}
	}
	pairs, end := element.matches(text), 0
	for line := range strings.Lines(text) {
		if end += len(line); hasStem(line) {
			addValues(assignment, end-len(line), end)
			addValues(flagValue, end-len(line), end)
			pairs = append(pairs, directive.FindAllStringSubmatch(line, -1)...)
		}
	}
	addValues(nameThenValue, 0, len(text))
	for _, match := range pairs {
		if credentialName(match[1]) {
			found = append(found, strings.Trim(match[2], `"';`))
		}
	}
	for _, match := range valueThenName.FindAllStringSubmatch(text, -1) {
		if credentialName(match[2]) {
			found = append(found, strings.Trim(match[1], `"'`))
		}
	}
	return found
}

// logins finds the passwords in USER:PASSWORD pairs, in a Basic authorization or after curl's -u.
func logins(text string) (found []string) {
	for _, match := range basicLogin.matches(text) {
		if plain, err := base64.StdEncoding.DecodeString(match[1]); err == nil && isLogin(string(plain)) {
			found = append(found, match[1])
		}
	}
	for _, match := range userArgument.FindAllStringSubmatch(text, -1) {
		login := match[1] + match[2] + match[3]
		if isLogin(login) {
			_, password, _ := strings.Cut(login, ":")
			found = append(found, password)
		}
	}
	return found
}

// isLogin reports whether a text is USER:PASSWORD, rather than a URL, a variable reference or a USER:GROUP such as
// 1000:1000.
func isLogin(text string) bool {
	_, password, _ := strings.Cut(text, ":")
	return password != "" && !strings.HasPrefix(password, "//") && !strings.HasPrefix(password, "$") && !userAndGroup.MatchString(text)
}
