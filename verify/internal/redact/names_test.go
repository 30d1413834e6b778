package redact

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWhichNamesAreCredentials(t *testing.T) {
	for want, names := range map[bool]string{
		true: "password DB_PASSWORD PGPASSWORD apiKey APIKEY AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID client-secret " +
			"--token tls.key SENTRY_DSN connectionString db_pass DBPASS " +
			"REDIS_AUTH_STRING SLACK_WEBHOOK_URL client-key-data API_TOKENS DB_PASSWORD_OLD",
		false: "key keys topologyKey secretName existingSecret tokenFile automountServiceAccountToken imagePullSecrets " +
			"passthrough bypass proxy_pass image TOKEN_TTL publicKey " +
			"MAX_TOKENS TOKEN_URL server_tokens tokensPerMinute PASSWORD_POLICY certificate-authority-data " +
			"SESSION_COOKIE_DOMAIN private-key-algorithm SECRET_ARN SECRETS_REGION",
	} {
		for name := range strings.FieldsSeq(names) {
			if credentialName(name) != want {
				t.Errorf("%s: got %v", name, !want)
			}
		}
	}
}

func TestCredentialsInsideText(t *testing.T) {
	for text, want := range map[string][]string{
		"redis://:p@ss@host:6379":                                               {"p@ss"},
		"app:s3cret@tcp(db:3306)/app":                                           {"s3cret"},
		"https://example.test:8443/a?token=t0&x=1":                              {"t0"},
		`{"user": "me", "password": "a b"}`:                                     {"a b"},
		"run --api-key k3y --port 80":                                           {"k3y"},
		"db:\n  password: |\n    folded\n":                                      {"folded"},
		"Authorization: Bearer abc":                                             {"abc"},
		"https://ghp_0123456789@example.test/a":                                 {"ghp_0123456789"},
		"[OUTPUT]\n    HTTP_Passwd fluent\nrequirepass redis\n":                 {"fluent", "redis"},
		`<user>me</user><password kind="x">xml</password>`:                      {"xml"},
		`proxy_set_header Authorization "Bearer nginx";`:                        {"nginx"},
		"url: https://hooks.slack.com/services/T/B/x":                           {"services/T/B/x"},
		"env:\n- name: DB_PASSWORD\n  value: yaml\n- name: MODE\n  value: fast": {"yaml"},
		`[{"name": "API_TOKEN", "value": "json"}]`:                              {"json"},
		"- value: first\n  name: DB_PASSWORD":                                   {"first"},
		`{"config": "{\"password\": \"inner\"}"}`:                               {"inner"},
		`"{\"a\": \"{\\\"token\\\":\\\"deep\\\"}\"}"`:                           {"deep"},
		"users:\n- user:\n    client-key-data: LS0tLS1C":                        {"LS0tLS1C"},
		`proxy_set_header Authorization "Basic dTpw";`:                          {"dTpw"},
		"header = Basic dXNlcjpwYXNz":                                           {"dXNlcjpwYXNz"},
		"curl -fsS -u admin:pw1 https://example.test":                           {"pw1"},
		"curl -su'admin:a b' --user me:pw2 x":                                   {"a b", "pw2"},
		"http {\n  server_tokens off;\n  use_password no;\n}":                   nil,
		"docker run -u 1000:1000 app && pip -u https://example.test":            nil,
		"password: $2y$10$abc\ntoken: $9x!k":                                    {"$2y$10$abc", "$9x!k"},
		"password: ${A}\ntoken: $http_token/x\nsecret: $$(B)":                   nil,
		"curl -u $USER:$PASSWORD; Basic settings":                               nil,
		"MAX_TOKENS=4096 TOKEN_URL=https://example.test/oauth":                  nil,
		"--password=$(FROM_ENV) --use-token=true":                               nil,
		"example.test/app:1.0@sha256:abc":                                       nil,
	} {
		if got := embeddedCredentials(text); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestEveryMatchOfAPatternHasOneOfItsWords(t *testing.T) {
	for _, p := range []pattern{urlPassword, bareToken, privateKey, authorization, basicLogin, element} {
		for seed := range 300 {
			if text := rapid.StringMatching(p.expression.String()).Example(seed); !p.mayMatch(text) {
				t.Errorf("%s matches %q, which has none of %q", p.expression, text, p.words)
			}
		}
	}
}

func TestAPassphraseIsNoName(t *testing.T) {
	for text, want := range map[string]bool{
		"eu-west-1": true, "us-gov-east-1a": true, "orders-db": true, "5432": true,
		"correct-horse-battery": false, "correct-horse-1": false,
	} {
		if got := isName(text); got != want {
			t.Errorf("isName(%q) = %t, want %t", text, got, want)
		}
	}
}
