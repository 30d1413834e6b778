package tfeval

import (
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

const prelude = `
variable "u" {}
variable "s" { type = string }
variable "b" { type = bool }
variable "known" { default = "k" }
variable "secret" {
  default   = "canary"
  sensitive = true
}
locals {
  holed = "a-${var.s}-z"
  mixed = { known = 1, unknown = var.u }
}
`

var expressions = map[string]string{
	`"x${1 + 2}"`:                     `"x3"`,
	`local.holed`:                     `a-?-z`,
	`"at ${timestamp()}!"`:            `at ?!`,
	`local.mixed`:                     `{known:1,unknown:?}`,
	`merge(local.mixed, {c = 2})`:     `{c:2,known:1,unknown:?}`,
	`merge(var.u, {c = 2}).c`:         `2`,
	`merge({c = 2}, var.u).c`:         `?`,
	`{(var.s) = 1, a = 2}.a`:          `2`,
	`{a = 2, (var.s) = 1}.a`:          `?`,
	`concat([local.holed], ["b"])`:    `[a-?-z,"b"]`,
	`compact([local.holed, ""])`:      `[a-?-z]`,
	`compact([var.s])`:                `?`,
	`flatten([[local.holed], []])`:    `[a-?-z]`,
	`flatten([var.u])`:                `?`,
	`length([var.u, var.u])`:          `2`,
	`length(toset([var.s, "a"]))`:     `?`,
	`lookup(local.mixed, "no", 3)`:    `3`,
	`coalesce("", local.holed)`:       `a-?-z`,
	`coalesce(var.s, "b")`:            `?`,
	`join(",", ["a", var.s])`:         `a,?`,
	`format("%s=%s", "a", var.s)`:     `a=?`,
	`format("%5s", var.s)`:            `?`,
	`indent(2, "a\n${var.s}\nb")`:     "a\n  ?\n  b",
	`trimspace(" a ${var.s} ")`:       `a?`,
	`replace(local.holed, "-", "_")`:  `a_?_z`,
	`replace(local.holed, "a-", "")`:  `?`,
	`upper(local.holed)`:              `?`,
	`jsonencode(local.mixed)`:         `{"known":1,"unknown":?}`,
	`yamlencode(local.mixed)`:         "\"known\": 1\n\"unknown\":?\n",
	`"a%{if var.b}b%{endif}c"`:        `a?c`,
	`"a%{for x in var.u}b%{endfor}c"`: `a?c`,
	`local.holed == ""`:               `false`,
	`local.holed != null`:             `true`,
	`var.s == ""`:                     `?`,
	`var.b && false`:                  `false`,
	`true ? 1 : "a"`:                  `"1"`,
	`[for x in [1, 2] : x if var.b]`:  `?`,
	`[{a = 1}, {a = var.u}][*].a`:     `[1,?]`,

	`try(local.mixed.absent, "d")`:        `"d"`,
	`try(local.mixed, "d")`:               `{known:1,unknown:?}`,
	`try(var.u.a, "d")`:                   `?`,
	`try([var.u.a, 1][1], "d")`:           `?`,
	`try(provider::aws::arn("x").a, "d")`: `?`,
	`try(local.undeclared, "d")`:          `?`,
	`try(file("/etc/hostname"), "d")`:     `?`,
	`try(file("absent"), "d")`:            `"d"`,
	`can(var.u.a)`:                        `?`,
	`can(regex("^x", "y"))`:               `false`,

	`jsonencode({n = true ? 1 : var.u})`: `{"n":?}`,
	`path.module`:                        `"."`,
	`terraform.workspace`:                `?`,
	`abspath("a")`:                       `?/a`,
}

func TestExpressions(t *testing.T) {
	for expression, want := range expressions {
		if got := show(valueOf(t, oneFile(prelude+release(expression)))); got != want {
			t.Errorf("%s is %s, want %s", expression, got, want)
		}
	}
}

func TestUnknownsNameTheirReason(t *testing.T) {
	for expression, want := range map[string]string{
		`upper(var.s)`:           "variable s has no value",
		`"a${uuid()}"`:           "function uuid is not evaluated",
		`file("../../x")`:        "file ../../x cannot be read from the repository",
		`tonumber(var.secret)`:   "the call of tonumber is not valid",
		`file("/${var.secret}")`: "file at a sensitive path cannot be read from the repository",
	} {
		reasons := valueOf(t, oneFile(prelude+release(expression))).Unknown().Reasons
		if len(reasons) != 1 || reasons[0].String() != want {
			t.Errorf("%s is unknown because %v, want %s", expression, reasons, want)
		}
	}
}

func TestProvenance(t *testing.T) {
	for expression, want := range map[string]string{
		`{a = var.secret, b = "x"}.b`:                        "",
		`{a = var.secret, b = "x"}.a`:                        "sensitive secret",
		`merge({a = var.secret}, {b = "x"}).b`:               "",
		`nonsensitive("a${var.secret}")`:                     "secret",
		`sha256(var.secret)`:                                 "sensitive secret",
		`var.known == "k" ? "a" : "b"`:                       "known",
		`try({k = 1}["x${var.known}"], 2)`:                   "known",
		`coalesce(var.known == "k" ? null : "a", "b")`:       "known",
		`[for x in ["a", "k"] : x if x != var.known]`:        "known",
		`length(compact([trimprefix(var.known, "k"), "a"]))`: "known",
		`file("data.txt")`:                                   "data.txt",
	} {
		p := valueOf(t, Input{Files: tree.Memory{"main.tf": prelude + release(expression), "data.txt": "x"}}).Provenance()
		var got []string
		if p.Sensitive() {
			got = append(got, "sensitive")
		}
		for _, variable := range p.Variables() {
			got = append(got, variable.Name)
		}
		if got := strings.Join(append(got, p.Files()...), " "); got != want {
			t.Errorf("%s depends on %q, want %q", expression, got, want)
		}
	}
}

func TestOnlyTheSecretPartOfATextIsSensitive(t *testing.T) {
	for _, expression := range []string{
		`"harmless ${var.secret}"`,
		`indent(2, yamlencode({a = "harmless", b = [var.secret]}))`,
		`jsonencode({a = "harmless", b = var.secret})`,
		`trimspace(join("\n", ["harmless", var.secret]))`,
	} {
		found := 0
		for _, span := range valueOf(t, oneFile(prelude+release(expression))).Spans() {
			secret, harmless := strings.Contains(span.Text, "canary"), strings.Contains(span.Text, "harmless")
			if secret && span.Provenance.Sensitive() || harmless && !span.Provenance.Sensitive() {
				found++
			}
		}
		if found != 2 {
			t.Errorf("%s does not keep the secret apart", expression)
		}
	}
}

func TestFingerprints(t *testing.T) {
	fingerprint := func(text string, files tree.Memory) string {
		all := tree.Memory{"main.tf": prelude + text}
		for name, content := range files {
			all[name] = content
		}
		v := valueOf(t, Input{Files: all})
		if v.Known() {
			t.Fatalf("%s is known", text)
		}
		return v.Unknown().Fingerprint
	}
	const remote = "module \"m\" {\nsource = \"a/b/c\"\nversion = \"1.0.0\"\nx = 1\n}"
	for _, c := range []struct {
		before, after string
		same          bool
	}{
		{release(`upper(local.holed)`), "locals {\n# c\nnew=\"a-${ var.s }-z\"\n}" + release("upper(\nlocal.new\n)"), true},
		{release(`[for x in var.u : x.a]`), release(`[for y in var.u : y["a"]]`), true},
		{release(`[for x in var.u : x.a]`), release(`[for x in var.u : x.b]`), false},
		{release(`upper(var.s)`), release(`lower(var.s)`), false},
		{release(`var.b ? 1 : 2`), release(`var.b ? 1 : 3`), false},
		{release(`try(var.u.a, 1)`), release(`try(var.u.a, 2)`), false},
		{release(`merge({a = 1}, var.u)`), release(`merge({a = 2}, var.u)`), false},
		{remote + release(`module.m.out`), strings.Replace(remote, "1.0.0", "1.1.0", 1) + release(`module.m.out`), false},
		{remote + release(`module.m.out`), strings.Replace(remote, "x = 1", "x = 2", 1) + release(`module.m.out`), false},
		{`resource "a" "b" { x = 1 }` + release(`a.b.id`), `resource "a" "b" { x = 2 }` + release(`a.b.id`), false},
	} {
		if same := fingerprint(c.before, nil) == fingerprint(c.after, nil); same != c.same {
			t.Errorf("the fingerprints of %s and %s: same is %v", c.before, c.after, same)
		}
	}
	computed := release(`file("env/${var.s}.yaml")`)
	base := fingerprint(computed, tree.Memory{"env/a.yaml": "1"})
	if base == fingerprint(computed, tree.Memory{"env/a.yaml": "2"}) ||
		base != fingerprint(computed, tree.Memory{"env/a.yaml": "1", "env/notes.txt": "x"}) {
		t.Error("the fingerprint of a computed path does not follow the files that it may name")
	}
}

func TestLimitsGiveUnknowns(t *testing.T) {
	doubling := "locals {\nl0 = \"0123456789\"\n"
	for i := range 40 {
		previous := "local.l" + strings.Repeat("x", i) + "0"
		doubling += "l" + strings.Repeat("x", i+1) + "0 = [" + previous + ", " + previous + "]\n"
	}
	laughs := `a0: &a0 [x, x, x, x]\n`
	for i := '1'; i <= '9'; i++ {
		laughs += "a" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+", ", 9) + `x]\n`
	}
	for name, text := range map[string]string{
		"cycle":      "locals {\na = local.b\nb = local.a\n}" + release(`try(local.a, 1)`),
		"product":    release(`setproduct(range(1000), range(1000), range(1000))`),
		"width":      release(`format("%999999999d", 1)`),
		"indent":     release(`indent(999999999, "\n")`),
		"exponent":   release(`"${1e999999999}x"`),
		"aliases":    release(`yamldecode("` + laughs + `")`),
		"recursion":  release(`templatefile("self.tpl", {})`),
		"doubling":   doubling + "}" + release("local.l"+strings.Repeat("x", 40)+"0"),
		"deep value": release(`jsondecode("` + strings.Repeat("[", 900) + strings.Repeat("]", 900) + `")`),
	} {
		v := valueOf(t, Input{Files: tree.Memory{"main.tf": text, "self.tpl": `x${templatefile("self.tpl", {})}`}})
		if v.Known() || v.Unknown().Reasons[0].Cause != value.Limit {
			t.Errorf("%s: got %+v", name, v.Unknown())
		}
	}
}
