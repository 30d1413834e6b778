package desired

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

const variables = `variable "u" {}
variable "b" { type = bool }
variable "tag" { default = "v1" }
variable "extra" { default = "" }
variable "secret" {
  default   = "canary"
  sensitive = true
}`

// specOf evaluates a release. template is the file values.yaml, which local.file renders.
func specOf(t testing.TB, body, template string) *Spec {
	t.Helper()
	result, err := tfeval.Evaluate(t.Context(), tfeval.Input{Files: tree.Memory{
		"variables.tf": variables + "\n" +
			`locals { file = templatefile("values.yaml", {u = var.u, b = var.b, tag = var.tag, secret = var.secret}) }`,
		"main.tf":     "resource \"helm_release\" \"r\" {\nname = \"app\"\n" + body + "\n}",
		"values.yaml": template,
	}})
	if err != nil {
		t.Fatal(err)
	}
	return New(result.Resources[0])
}

func stored(t testing.TB, values string) *Spec {
	t.Helper()
	parsed, err := tfstate.ParseValues(values)
	if err != nil {
		t.Fatal(err)
	}
	return FromState(&evidence.ReleaseInState{Name: "app", Namespace: "default", Values: parsed})
}

func differences(c Comparison) string {
	var paths []string
	for _, d := range c.Differences {
		paths = append(paths, strings.TrimPrefix(d.Argument+":"+d.Path.String(), "values:"))
	}
	return strings.Join(paths, " ")
}

const fromFile = "values = [local.file]"

func TestCompareWithState(t *testing.T) {
	for _, c := range []struct{ body, template, state, want string }{
		{fromFile, "a: 1\nb: {c: x}", "a: 1\nb: {c: x}", ""},
		{fromFile, "a: 1\nb: {c: x}", "a: 2\nb: {d: x}", "a b.c b.d"},
		{fromFile, "a: null", "{}", "a"},
		{fromFile, "a: [1, 2]", "a: [1]", "a"},

		// A hole in a value leaves the rest of the file known.
		{fromFile, "a: 1\ndb:\n  pw: ${u}\nz: 1", "a: 2\ndb: {pw: [x], more: 1}\nz: 2\nold: 1", "a old z"},
		{fromFile, "db:\n  pw: \"${u}\"", "db: {pw: x, more: 1}", "db.more"},
		{fromFile, "at: ${timestamp()}", "at: x\nold: 1", "old"},
		{fromFile, "image: ${u}/app:2", "image: r/app:1", "image"},
		{fromFile, "image: ${u}/app:2", "image: r/app:2", ""},
		{fromFile, "l:\n- ${u}\n- b", "l: [a, c]", "l[1]"},
		{fromFile, "l:\n- ${u}\n- b", "l: [a, a2, b]", ""},

		// A hole with a line to itself may add keys, or repeat earlier ones.
		{fromFile, "a: 1\n${u}\nz: 1", "a: 2\nm: 1\nz: 2", "z"},
		{fromFile, "a: 1\nm:\n  x: 1\n  ${indent(2, u)}\nz: 1", "a: 2\nm: {x: 2, k: 1}\nz: 1\nold: 1", "a old"},
		{fromFile, "a: 1\nm:\n  ${indent(2, yamlencode(u))}\nz: 1", "a: 2\nm: {x: 2}\nz: 1", "a"},
		{fromFile, "l:\n  - a\n  ${indent(2, u)}\nz: 1", "l: [a, b]\nz: 2", "z"},
		{fromFile, "f: |\n  one\n  ${indent(2, u)}\nz: 1", "f: other\nz: 2", "z"},
		{fromFile, "m:\n  k/${u}: 1\n  a: 1", "m: {k/x: 1, a: 2}", "m.a"},
		{fromFile, "a: 1\n%{ if b ~}\nm: 1\n%{ endif ~}\nz: 1", "a: 2\nm: 5\nz: 1\nold: 1", "a old"},
		{fromFile, "a: 1\nl:\n%{ for x in u ~}\n- ${x}\n%{ endfor ~}\n", "a: 2\nl: [p, q]", "a"},
		{fromFile, "a: [${u}", "a: 1", ""},

		{`values = [yamlencode({a = 1, m = {x = var.u, s = "p-${var.u}"}})]`, "", "a: 2\nm: {x: {}, s: q, k: 1}", "a m.k m.s"},
		{`values = [jsonencode({a = 1, l = [var.u, 2]})]`, "", "a: 1\nl: [{}, 3]", "l[1]"},
		{`values = ["a: 1", var.u, "m: {x: 1}"]`, "", "a: 2\nm: {x: 2, k: 1}\nk: 1", "m.x"},
		{`values = var.u`, "", "a: 1", ""},

		{`set = [{name = "a.b", value = 10000000}, {name = "l[1]", value = "x"}]`, "", "a: {b: 1e7}\nl: [null, x]", ""},
		{`set = [{name = "a", value = "1", type = "string"}]`, "", "a: 1", "a"},
		{`set = [{name = "a", value = "1,b=2"}]`, "", "a: 1\nb: 2", ""},
		{`set_list = [{name = "l", value = ["a", ""]}]`, "", `l: [a, ""]`, ""},
		{"set_list {\nname = \"l\"\nvalue = [\"a\", \"\"]\n}", "", `l: [a]`, ""},
		{"values = [\"a: 1\\nb: 1\"]\nset_sensitive = [{name = \"a\", value = var.u}]", "", "a: 2\nb: 2", "b"},
		{"values = [\"a: 1\"]\nset = [{name = var.u, value = 1}, {name = \"z\", value = 1}]", "", "a: 2\nz: 2", "z"},
		{"values = [\"a: 1\"]\nset = [{name = \"m.${var.u}\", value = 1}]", "", "a: 2\nm: {k: 1}", "a"},
		{"values = [\"a: 1\"]\ndynamic \"set\" {\nfor_each = var.u\ncontent {}\n}", "", "a: 2", ""},
		{`set_wo = [{name = "pw", value = "x"}]`, "", "{}", ""},
		{`reset_values = true`, "", "{}", "reset_values:"},
		{`namespace = "team-${var.u}"`, "", "{}", "namespace:"},
	} {
		if got := differences(Compare(specOf(t, c.body, c.template), stored(t, c.state))); got != c.want {
			t.Errorf("%s\n%s\nagainst\n%s\ndiffers at %q, want %q", c.body, c.template, c.state, got, c.want)
		}
	}
}

func TestVersionAgainstState(t *testing.T) {
	installed := FromState(&evidence.ReleaseInState{Name: "app", Namespace: "default", Version: "v1.2.3"})
	for body, want := range map[string]string{
		``: "", `version = "1.2.3"`: "", `version = "~1.2"`: "", `version = var.u`: "", `version = "1.2.4"`: "version:",
	} {
		if got := differences(Compare(specOf(t, body, ""), installed)); got != want {
			t.Errorf("%s differs at %q, want %q", body, got, want)
		}
	}
}

func TestDifferencesSayWhereAndOnWhatTheyDepend(t *testing.T) {
	const template = "# note\nimage:\n  tag: ${tag}\n  pull: Always\npw: ${secret}\n"
	const encoded = "({\nimage = {\ntag = var.tag\npull = \"Always\"\n}\npw = var.secret\n})]"
	for body, want := range map[string]string{
		fromFile: "image.pull values.yaml:4 [], image.tag values.yaml:3 [tag], pw values.yaml:5 [secret] sensitive",
		"values = [local.file, var.extra]": "image.pull values.yaml:4 [extra], image.tag values.yaml:3 [extra tag], " +
			"pw values.yaml:5 [extra secret] sensitive",
		"values = [yamlencode" + encoded: "image.pull main.tf:6 [], image.tag variables.tf:3 [tag], " +
			"pw variables.tf:6 [secret] sensitive",
		"values = [jsonencode" + encoded: "image.pull main.tf:6 [], image.tag variables.tf:3 [tag], " +
			"pw variables.tf:6 [secret] sensitive",
		"values = [<<-E\n  image:\n    tag: ${var.tag}\n    pull: Always\n  E\n]\n" +
			`set_sensitive = [{name = "pw", value = "x"}]`: "image.pull main.tf:6 [], image.tag main.tf:5 [tag], " +
			"pw main.tf:9 [] sensitive",
	} {
		var got []string
		for _, d := range Compare(specOf(t, body, template), stored(t, "image: {}")).Differences {
			var names []string
			for _, variable := range d.Provenance.Overridable() {
				names = append(names, variable.Name)
			}
			line := fmt.Sprint(d.Path, " ", d.Location, " ", names)
			if d.Provenance.Sensitive() {
				line += " sensitive"
			}
			got = append(got, line)
		}
		if got := strings.Join(got, ", "); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", body, got, want)
		}
	}
}

func TestAKeyThatOnlyStateHasDependsOnWhatCouldAddIt(t *testing.T) {
	for body, certain := range map[string]bool{
		`values = ["m: {a: 1}"]`:                                                               true,
		`values = ["m: {a: 1}", var.extra]`:                                                    false,
		`values = ["m:\n  a: 1\n%{if var.tag == "x"}  k: 1\n%{endif}"]`:                        false,
		`values = [yamlencode({m = merge({a = 1}, var.tag == "" ? {k = 1} : {})})]`:            false,
		"values = [\"m: {a: 1}\"]\nset = var.tag == \"\" ? [{name = \"m.k\", value = 1}] : []": false,
	} {
		found := Compare(specOf(t, body, ""), stored(t, "m: {a: 1, k: 1}")).Differences
		if len(found) != 1 || !found[0].WantAbsent || found[0].Provenance.Certain() != certain {
			t.Errorf("%s: got %+v", body, found)
		}
	}
}

func TestIgnoreChanges(t *testing.T) {
	const body = "values = [\"a: 1\"]\nset = [{name = \"b\", value = 1}]\nlifecycle { ignore_changes = [values] }"
	found := Compare(specOf(t, body, ""), stored(t, "a: 2\nb: 2")).Differences
	if len(found) != 2 || !found[0].Ignored || found[1].Ignored {
		t.Errorf("got %+v", found)
	}
}

func TestCompareTwoCommits(t *testing.T) {
	for _, c := range []struct {
		before, after, differs string
		changed                bool
	}{
		{"a: 1\npw: ${u}", "# note\npw: ${ u }\na: 1", "", false},
		{"a: 1\npw: ${u}", "a: 2\npw: ${u}", "a", false},
		{"pw: ${u}", "pw: ${upper(u)}", "", true},
		{"pw: x", "pw: ${u}", "", true},
		{"a: 1\n${u}\n", "a: 2\n${u}\n", "", true},
		{"%{ if b }a: 1%{ endif }", "%{ if b }a: 2%{ endif }", "", true},
	} {
		comparison := Compare(specOf(t, fromFile, c.after), specOf(t, fromFile, c.before))
		changed := false
		for _, omission := range comparison.LeftOut {
			changed = changed || omission.Changed
		}
		if got := differences(comparison); got != c.differs || changed != c.changed {
			t.Errorf("%q to %q differs at %q, and changed is %v", c.before, c.after, got, changed)
		}
	}
}

func TestValuesThatTheProviderWouldRefuse(t *testing.T) {
	for _, body := range []string{`values = ["canary: ["]`, `set = [{name = "a", value = "x,canary"}]`} {
		spec := specOf(t, body, "")
		if spec.Problem == nil || strings.Contains(spec.Problem.Error(), "canary") || len(spec.Unknown) != 1 {
			t.Errorf("%s: got %v and %+v", body, spec.Problem, spec.Unknown)
		}
	}
}

// FuzzHoles checks soundness: a template with a hole never differs from itself with the hole filled.
func FuzzHoles(f *testing.F) {
	f.Add("a: 1\nm:\n  pw: ${u}\n  l: [x, \"${u}\"]\n", true)
	f.Add("a: &x {b: 1}\nc: *x\n%{ if b }d: ${u}\n%{ endif }f: |\n  ${u}\n", false)
	f.Fuzz(func(t *testing.T, template string, b bool) {
		partial := specOf(t, fromFile, template)
		filled := specOf(t, fmt.Sprintf(`values = [templatefile("values.yaml", {u = "word", b = %v})]`, b), template)
		if filled.Problem == nil && len(filled.Unknown) == 0 {
			if got := Compare(partial, filled); len(got.Differences) > 0 {
				t.Errorf("it differs from itself: %+v", got.Differences)
			}
		}
	})
}
