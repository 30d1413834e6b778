package config

import (
	"fmt"
	"testing"
)

func TestAnEnvironmentIsLaidOverTheSharedKeys(t *testing.T) {
	file, err := Parse([]byte(`
environments:
  prod:
    state: prod.tfstate
    release: []
    warnOnly: []
    contexts: {west: prod-west}
    gate: {paths: [prod/**], grace: 0}
    ignore: [{path: b, reason: own}]
  staging: {reportOnly: true}
  dev:
workspace: acme/shared
release: a/b
warnOnly: live
contexts: {west: w, east: e}
gate: {paths: [shared/**], grace: 15m}
ignore: [{path: a, reason: shared}]
`))
	if err != nil {
		t.Fatal(err)
	}
	const (
		prod   = "map[release:[] state:[prod.tfstate]] [shared own] [] map[east:e west:prod-west] [shared/** prod/**] 0s"
		rest   = " [shared] [live] map[east:e west:w] [shared/**] 15m0s"
		shared = "map[release:[a/b] workspace:[acme/shared]]" + rest
	)
	// prod comes first, to show that it leaves the shared keys as they were.
	for _, row := range []struct{ name, want string }{
		{name: "prod", want: prod},
		{name: "PROD", want: prod},
		{name: "staging", want: "map[release:[a/b] report-only:[true] workspace:[acme/shared]]" + rest},
		{name: "dev", want: shared},
		{name: "unlisted", want: shared},
		{name: "", want: shared},
	} {
		got := file.forEnvironment(row.name)
		flags := map[string][]string{}
		for flag, setting := range got.Flags {
			flags[flag] = setting.Values
		}
		var reasons []string
		for _, rule := range got.Ignore {
			reasons = append(reasons, rule.Reason)
		}
		if text := fmt.Sprint(flags, reasons, got.WarnOnly, got.Contexts, got.Gate.Paths, got.Gate.Grace); text != row.want {
			t.Errorf("%q:\n got %s\nwant %s", row.name, text, row.want)
		}
	}
}
