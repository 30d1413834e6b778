package config

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify"
)

const whole = `version: 1
reportOnly: true
release: [a/b, c/*]
warnOnly: live
contexts: {helm.west: prod-west}
gate: {paths: [env/**], grace: 15m}
ignore:
  - {object: Deployment/a/*, path: spec.replicas, manager: kubectl*, code: field-added, release: a/b, reason: a trial, expires: 2027-01-31}
`

// Version 1 of the file must read like this in every later release.
func TestVersion1HoweverItWasSaved(t *testing.T) {
	want := File{
		Flags: map[string]Entry{"report-only": {[]string{"true"}, 2}, "release": {[]string{"a/b", "c/*"}, 3}},
		Rules: Rules{
			WarnOnly: []verify.Check{"live"}, Contexts: map[string]string{"west": "prod-west"},
			Gate: GateRules{Paths: []string{"env/**"}, Grace: 15 * time.Minute, graceSet: true},
			Ignore: []verify.IgnoreRule{{
				Line: 8, Release: "a/b", Object: "Deployment/a/*", Manager: "kubectl*", Code: "field-added",
				Path: fieldpath.MustParse("spec.replicas"), Reason: "a trial", Expires: time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC),
			}},
		},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(whole)
	for _, text := range []string{whole, "\ufeff" + whole, strings.ReplaceAll(whole, "\n", "\r\n"), utf16, whole + "---\n"} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%.20q reads as %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "# nothing yet\n", "---\n", "ignore:\ngate:\n"} {
		if got, err := Parse([]byte(text)); err != nil || len(got.Ignore)+len(got.Flags) > 0 {
			t.Errorf("%q reads as %+v, %v", text, got, err)
		}
	}
}

var mistakes = map[string]string{
	"\nreport-only: true":                          `line 2: unknown key "report-only"; did you mean "reportOnly"?`,
	"gate:\n  grace: soon":                         `line 2: "soon" is not a duration`,
	"gate: 1":                                      "line 1: expected keys and values",
	"release: a\nrelease: b":                       "line 2: key \"release\" is given twice",
	"version: 2":                                   "reads version 1",
	"warnOnly: [lvie]":                             `no check named "lvie"`,
	"ignore:\n- {code: nope, reason: x}":           `line 2: there is no finding code named "nope"`,
	"ignore:\n- {path: a}":                         "line 2: an ignore rule needs a reason",
	"ignore:\n- {reason: all}":                     "line 2: an ignore rule needs an object",
	"ignore:\n- {path: a..b, reason: x}":           "line 2: field path",
	"ignore:\n- {path: a, expires: 1/2/27}":        "not a date of the form",
	"release: a\n---\nrelease: b":                  "one YAML document",
	"release: a\n\tx":                              "line 2",
	"environments: [prod]":                         "line 1: expected keys and values",
	"environments:\n  prod: {relase: a}":           `line 2: unknown key "relase"`,
	"environments:\n  prod: {name: other}":         `line 2: unknown key "name"`,
	"environments: &a\n  prod: {environments: *a}": `line 2: unknown key "environments"; the keys here are `,
	"environments:\n  prod eu: {}":                 `line 2: "prod eu" cannot be a --name`,
	"environments:\n  '': {}":                      `line 2: "" cannot be a --name`,
	"environments:\n  prod: {}\n  Prod: {}":        `line 3: environment "Prod" is given twice`,
	"contexts: &loop {a: *loop}":                   "line 1",
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range mistakes {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(whole)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, _ := Parse([]byte(text))
		for _, rule := range file.Ignore {
			if rule.Reason == "" || rule.Line < 1 {
				t.Fatalf("an incomplete rule was read: %+v", rule)
			}
		}
	})
}
