package oracle

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// mistakeCase is a root module, and the module in ./m. In both, ";" ends a line.
type mistakeCase struct {
	name, root, module string
	// want is the reason, name, nearest name and detail of the only mistake. It is empty if Terraform accepts the root.
	want string
}

func (c mistakeCase) files() tree.Memory {
	lines := strings.NewReplacer(";", "\n")
	return tree.Memory{"main.tf": lines.Replace(c.root) + "\n", "m/main.tf": lines.Replace(c.module) + "\n", "t.tpl": "${a}"}
}

var reasonNames = map[evidence.RefusalReason]string{
	evidence.InvalidSyntax: "syntax", evidence.ModuleNotFound: "no-module", evidence.UndeclaredInput: "no-input",
	evidence.MissingInput: "unset-input", evidence.MissingVariable: "unset", evidence.WrongType: "type",
	evidence.ValidationFails: "validation", evidence.PreconditionFails: "precondition", evidence.UndeclaredReference: "undeclared",
	evidence.InvalidExpression: "expression", evidence.DestroyPrevented: "protected",
}

func mistakesIn(t *testing.T, in tfeval.Input) string {
	t.Helper()
	checked, err := tfeval.Check(t.Context(), in, func(string) bool { return false })
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, m := range checked.Mistakes {
		if m.At.File == "" || m.At.Line == 0 {
			t.Errorf("%+v has no location", m)
		}
		all = append(all, strings.Join(strings.Fields(fmt.Sprintln(reasonNames[m.Reason], m.Name, strings.Join(m.Nearest, ""), m.Detail)), " "))
	}
	return strings.Join(all, "; ")
}

func calling(arguments string) string { return `module "m" {; source = "./m"; ` + arguments + `;};` }

func using(arguments string) string { return `resource "terraform_data" "a" {; ` + arguments + `;};` }

func validated(declaration, condition, message string) string {
	return `variable "size" {; ` + declaration + `; validation {; condition = ` + condition + `; error_message = "` + message + `";};};`
}

const (
	sized  = `variable "size" { type = number }; output "double" { value = var.size * 2 }`
	tooFew = `precondition {; condition = local.n > 1; error_message = "Too few: ${local.n}.";}`
)

var mistakeCases = []mistakeCase{
	{name: "a syntax error", root: `locals {; a = ;}`, want: "syntax main.tf Invalid expression"},
	{name: "one in a module", root: calling(""), module: `locals {`, want: "syntax m/main.tf Unclosed configuration block"},
	{name: "a local that is declared twice", root: `locals { a = 1 }; locals { a = 2 }`, want: "syntax main.tf local a is declared twice"},
	{name: "a module that is not there", root: `module "m" { source = "./n" }`, want: "no-module n"},
	{name: "an empty module", root: calling("")},

	{name: "a misspelled input", root: calling("sise = 1"), module: sized, want: "no-input sise size"},
	{name: "one of a module without instances", root: calling("count = 0; size = 1; color = 2"), module: sized, want: "no-input color"},
	{name: "a required input", root: calling("count = 0"), module: sized, want: "unset-input size"},
	{name: "meta-arguments", root: using("") + calling(`for_each = {}; size = 1; depends_on = [terraform_data.a]`), module: sized},
	{name: "a required variable that nothing uses", root: `variable "size" {}`, want: "unset size"},

	{name: "an input of the wrong type", root: calling(`size = "big"`), module: sized, want: "type size a number is required"},
	{name: "one that converts", root: calling(`size = "2"`), module: sized},
	{name: "one that is not known", root: using("input = 1") + calling(`size = terraform_data.a.output`), module: sized},
	{
		name: "a missing attribute", root: calling(`o = { a = 1 }`), module: `variable "o" { type = object({ b = string, c = optional(bool) }) }`,
		want: `type o attribute "b" is required`,
	},
	{name: "an optional one", root: calling(`o = { a = 1 }`), module: `variable "o" { type = object({ c = optional(bool, true) }) }`},
	{name: "a default of the wrong type", root: `variable "on" {; type = bool; default = "yes";}`, want: "type on a bool is required"},
	{
		name: "null where it is not allowed", root: calling(`a = null`), module: `variable "a" { nullable = false }`,
		want: "type a it is not nullable, and its value is null",
	},
	{name: "null that gives way to a default", root: calling(`a = null`), module: `variable "a" {; nullable = false; default = 1;}`},

	{name: "a validation", root: validated("default = 9", "var.size < 5", "Not ${var.size}."), want: "validation size Not 9."},
	{name: "one that holds", root: validated("default = 4", "var.size < 5", "No.")},
	{
		name: "one of a secret", root: validated(`default = "canary"; sensitive = true`, `can(regex("^[0-9]+$", var.size))`, "Not ${nonsensitive(length(var.size))} or ${var.size}."),
		want: "validation size Not 6 or ….",
	},
	{
		name: "one in the second instance", root: calling("count = 2; size = count.index * 9"), module: validated("", "var.size < 5", "No."),
		want: "validation size No.",
	},
	{
		name: "one of a literal in a module without instances", root: calling("count = 0; size = 9"), module: validated("", "var.size < 5", "No."),
		want: "validation size No.",
	},
	{
		name: "one of a variable there", root: `variable "n" { default = 9 };` + calling("count = 0; size = var.n"),
		module: validated("", "var.size < 5", "No."),
	},
	{name: "a literal of the wrong type there", root: calling(`count = 0; size = "big"`), module: sized, want: "type size a number is required"},
	{name: "one of what is not known", root: using("") + calling("size = terraform_data.a.id"), module: validated("", `var.size == "a"`, "No.")},
	{
		name: "one that uses another variable", root: `variable "most" { default = 3 };` + validated("default = 4", "var.size < var.most", "No."),
		want: "validation size No.",
	},

	{name: "a precondition", root: `locals { n = 1 };` + using(`lifecycle {;`+tooFew+`;}`), want: "precondition Too few: 1."},
	{name: "one without instances", root: `locals { n = 1 };` + using(`count = 0; lifecycle {;`+tooFew+`;}`)},
	{name: "one of an output", root: calling(""), module: `locals { n = 1 }; output "a" {; value = 1;` + tooFew + `;}`, want: "precondition Too few: 1."},
	{name: "a check block only warns", root: `locals { n = 1 }; check "a" {; assert {; condition = local.n > 1; error_message = "No.";};}`},

	{name: "a variable", root: `variable "size" { default = 1 };` + using("input = var.sise"), want: "undeclared var.sise var.size"},
	{name: "a local, under try", root: using("count = 0; input = try(local.a, 1)"), want: "undeclared local.a"},
	{name: "locals for local", root: `locals { name = 1 };` + using("input = locals.name"), want: "undeclared locals.name local.name"},
	{name: "a resource, in a local that nothing uses", root: `locals { a = terraform_data.b.id }`, want: "undeclared terraform_data.b"},
	{name: "a data source", root: using("input = data.terraform_remote_state.a.outputs"), want: "undeclared data.terraform_remote_state.a"},
	{name: "a module, in depends_on", root: using("depends_on = [module.gone]"), want: "undeclared module.gone"},
	{name: "a word without quotes", root: using("input = blue"), want: "undeclared blue"},
	{name: "in a module without instances", root: calling("count = 0"), module: using("input = var.a"), want: "undeclared var.a"},
	{
		name: "an output", root: calling("size = 1") + using("input = module.m.duble"), module: sized,
		want: "undeclared the output duble of module.m double",
	},
	{name: "an output, under try", root: calling("size = 1") + using("input = try(module.m.duble, 1)"), module: sized},
	{name: "an instance by its key", root: calling("for_each = { a = 1 }; size = 1") + using("input = module.m.a.double"), module: sized},
	{
		name: "what only looks like a reference",
		root: using(`provider = terraform; input = { key = [for a, b in {} : b.c], dir = path.module }; lifecycle { ignore_changes = [input] };` +
			`provisioner "local-exec" {; when = destroy; on_failure = continue; command = "true ${self.id}";}`),
	},

	{name: "a key that a map lacks", root: `locals { a = { b = 1 }["c"] }`, want: "expression an index or attribute is not valid"},
	{name: "one in a branch that is not taken", root: `locals { a = false ? { b = 1 }["c"] : 1 }`},
	{name: "one that a loop never reaches", root: `locals { a = [for k in [] : { b = 1 }["c"]] }`},
	{name: "a function", root: using(`input = tonumber("a")`), want: "expression the call of tonumber is not valid"},
	{name: "a template's variable", root: using(`input = templatefile("t.tpl", { b = 1 })`), want: "expression an index or attribute is not valid"},
	{name: "a file that is not there", root: using(`input = file("values.yaml")`), want: "expression reading the missing file values.yaml is not valid"},
	{name: "a list in for_each", root: using(`for_each = ["a"]`), want: "expression for_each takes a map or a set of strings; toset makes a set from a list"},
	{name: "a bool in count", root: using(`count = true`), want: "expression count takes a whole number that is not negative"},
}

func TestMistakes(t *testing.T) {
	for _, c := range mistakeCases {
		if got := mistakesIn(t, tfeval.Input{Files: c.files()}); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAMistakeTellsNothingOfASecret(t *testing.T) {
	const rules = `variable "size" {; type = string; validation {; condition = var.size == "a"; error_message = "Not ${var.size}.";};};` +
		`variable "count_of" { type = number }`
	in := tfeval.Input{Files: mistakeCase{root: rules}.files(), Environment: map[string]string{"size": "canary", "count_of": "canary"}}
	if got, want := mistakesIn(t, in), "type count_of its type is number; validation size Not …."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	in.Withhold = &tfeval.Withholding{Secret: map[string]bool{"size": true, "count_of": true}}
	if got := mistakesIn(t, in); got != "" {
		t.Errorf("a commit can test its guesses at a secret: %s", got)
	}
}

// terraform_data has no nested blocks, so Terraform cannot be asked about these without a provider.
func TestMistakesInDynamicBlocks(t *testing.T) {
	for elements, want := range map[string]string{"[]": "", "[{ a = 1 }]": "undeclared var.gone", "terraform_data.b.output": ""} {
		root := `resource "terraform_data" "b" {};` + using(`dynamic "env_from" {; for_each = `+elements+`; content {;`+
			`dynamic "inner" {; for_each = env_from.value; iterator = it; content { a = "${it.key}${env_from.key}${var.gone}" };};};}`)
		if got := mistakesIn(t, tfeval.Input{Files: mistakeCase{root: root}.files()}); got != want {
			t.Errorf("%s: got %q, want %q", elements, got, want)
		}
	}
}
