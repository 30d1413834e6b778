package fieldpath

import (
	"reflect"
	"testing"
)

var examples = []string{
	"spec.template.spec.containers[name=app].image",
	"args[0]",
	`metadata.annotations["a.b/c"]`,
	"spec.ports[port=53,protocol=UDP].name",
	`env[name="a,b]"].value`,
	`["top.level"].*.x`,
}

func TestPathsReadBackAsWritten(t *testing.T) {
	for _, text := range examples {
		if got := MustParse(text).String(); got != text {
			t.Errorf("%s came back as %s", text, got)
		}
	}
}

func TestMalformedPathsAreRefused(t *testing.T) {
	for _, text := range []string{"", ".a", "a.", "a..b", "a[", "a[name=]", "a[0]b", "a.b/c", `a["\q"]`} {
		if path, err := Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, path)
		}
	}
}

func TestCovers(t *testing.T) {
	field := MustParse("spec.ports[port=53,protocol=UDP].name")
	for rule, want := range map[string]bool{
		"spec":                     true,
		"spec.*.*.name":            true,
		"spec.ports[*].name":       true,
		"spec.ports[port=53]":      true,
		"spec.ports[port=54]":      false,
		"spec.ports[0]":            false,
		"spec.*.name":              false,
		"spec.ports.*.name.deeper": false,
	} {
		if got := MustParse(rule).Covers(field); got != want {
			t.Errorf("%s covers: got %v, want %v", rule, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range examples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := Parse(text)
		if err != nil {
			return
		}
		again, err := Parse(path.String())
		if err != nil || !reflect.DeepEqual(path, again) {
			t.Fatalf("%q printed as %q, which reads as %v, %v", text, path, again, err)
		}
	})
}
