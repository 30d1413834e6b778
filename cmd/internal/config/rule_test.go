package config

import (
	"reflect"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify"
)

func TestAPinnedValueIsReadAsItWasWritten(t *testing.T) {
	values := []any{nil, true, int64(0), int64(1<<53 + 1), 0.5, []any{}, map[string]any{}}
	for _, text := range []string{
		"", "1", "1e3", "0x1F", "null", "~", "No", "y", "2027-01-31", "<<", "*a", "&a", "!!binary x", "a: b # c", "}, {path: x", "it's",
		"a\n- b\n", " a ", "\t", "\x1b[31m\x00\x7f", "\u2028\u0085\ufeff", "##[error]", "é😀", `\n"`,
	} {
		values = append(values, text, map[string]any{text: []any{text}})
	}
	for _, value := range values {
		want := verify.IgnoreRule{Line: 2, Path: fieldpath.MustParse(`a["b.c"]`), Reason: "x: y", Value: &verify.Pin{Value: value}}
		for _, text := range []string{strings.Join(want.YAML(), "\n  "), "{" + strings.Join(want.YAML(), ", ") + "}"} {
			file, err := Parse([]byte("ignore:\n- " + text))
			if err != nil || !reflect.DeepEqual(file.Ignore, []verify.IgnoreRule{want}) {
				t.Errorf("%#v does not survive as %s: %v", value, text, err)
			}
		}
	}
}

func TestADateInAPinIsText(t *testing.T) {
	file, err := Parse([]byte("ignore: [{path: a, value: [2027-01-31], reason: x}]"))
	if err != nil || !reflect.DeepEqual(file.Ignore[0].Value.Value, []any{"2027-01-31"}) {
		t.Errorf("got %+v, %v", file.Ignore, err)
	}
}

func TestPinsThatCannotWork(t *testing.T) {
	for keys, want := range map[string]string{
		"object: a, value: 1":                        "line 1: an ignore rule with value or declared needs a path",
		"code: crash-loop, value: null":              "needs a path",
		"path: a, writtenAt: '2027-01-31T00:00:00Z'": "needs a path and a manager",
		"path: a, manager: b, writtenAt: today":      "is not a time of the form",
		"path: a, declared: .nan":                    "line 1: declared is not a value",
	} {
		if _, err := Parse([]byte("ignore: [{reason: x, " + keys + "}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
