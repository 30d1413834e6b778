package redact

import (
	"slices"
	"strings"
	"testing"
)

func TestWhichNamesAreCredentials(t *testing.T) {
	for want, names := range map[bool]string{
		true: "password DB_PASSWORD PGPASSWORD apiKey APIKEY AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID client-secret " +
			"--token tls.key SENTRY_DSN connectionString db_pass DBPASS " +
			"REDIS_AUTH_STRING SLACK_WEBHOOK_URL",
		false: "key keys topologyKey secretName existingSecret tokenFile automountServiceAccountToken imagePullSecrets " +
			"passthrough bypass proxy_pass image TOKEN_TTL publicKey",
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
		"redis://:p@ss@host:6379":                               {"p@ss"},
		"app:s3cret@tcp(db:3306)/app":                           {"s3cret"},
		"https://example.test:8443/a?token=t0&x=1":              {"t0"},
		`{"user": "me", "password": "a b"}`:                     {"a b"},
		"run --api-key k3y --port 80":                           {"k3y"},
		"db:\n  password: |\n    folded\n":                      {"folded"},
		"Authorization: Bearer abc":                             {"abc"},
		"https://ghp_0123456789@example.test/a":                 {"ghp_0123456789"},
		"[OUTPUT]\n    HTTP_Passwd fluent\nrequirepass redis\n": {"fluent", "redis"},
		`<user>me</user><password kind="x">xml</password>`:      {"xml"},
		`proxy_set_header Authorization "Bearer nginx";`:        {"nginx"},
		"url: https://hooks.slack.com/services/T/B/x":           {"services/T/B/x"},
		"--password=$(FROM_ENV) --use-token=true":               nil,
		"example.test/app:1.0@sha256:abc":                       nil,
	} {
		if got := embedded(text); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
