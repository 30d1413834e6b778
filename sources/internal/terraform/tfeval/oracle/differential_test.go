//go:build e2e

package oracle

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/test/lab"
)

var told = []tfeval.VarFile{{Name: "hidden.tfvars"}}

const (
	batches, batchSize = 60, 100
	// refused replaces the value of an expression that Terraform refuses.
	refused = "refused by Terraform"
)

// batched writes the expressions as the inputs of a few resources, each through a format.
func batched(expressions []string, format string) string {
	var text strings.Builder
	for batch := range batches {
		fmt.Fprintf(&text, "resource \"terraform_data\" \"b%d\" {\ninput = [\n", batch)
		for _, expression := range expressions[batch*batchSize:][:batchSize] {
			fmt.Fprintf(&text, format+",\n", expression)
		}
		text.WriteString("]\n}\n")
	}
	return text.String()
}

func inputs(result *tfeval.Result) (values []value.Value) {
	for batch := range batches {
		values = append(values, result.Resource(fmt.Sprint("terraform_data.b", batch)).Arguments["input"].Value.Items()...)
	}
	return values
}

// Terraform always has every variable. What the evaluator claims with some of them hidden must still be true.
func TestExpressionsAgainstTerraform(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(seed(), 1))
	expressions := make([]string, batches*batchSize)
	for i := range expressions {
		expressions[i] = generate(random, pick(random, []string{"S", "S", "N", "B", "L", "M", "A"}), 1+random.IntN(4))
	}
	r := newRoot(t, lab.Terraform, lab.Files{
		"variables.tf": variables, "hidden.tfvars": hiddenValues, "t.tpl": templateFile,
		"main.tf": batched(expressions, `try(%s, "`+refused+`")`),
	})
	theirs := inputs(r.plan("-var-file=hidden.tfvars").Result)
	check := func(name string, ours []value.Value, leastKnown float64) {
		known, partly, valid := 0, 0, 0
		for i, v := range ours {
			if name == "hidden, without try" && theirs[i].Go() == refused {
				continue
			}
			if problem := contradiction(v, theirs[i]); problem != "" {
				t.Errorf("%s: %s\n%s", name, expressions[i], problem)
			}
			valid++
			if v.Known() {
				known++
			} else if v.Len() > 0 || strings.Join(value.Literals(v.Spans()), "") != "" {
				partly++
			}
		}
		t.Logf("%s: of %d expressions, %d are known and %d partly known", name, valid, known, partly)
		if float64(known+partly) < leastKnown*float64(valid) {
			t.Errorf("%s: too few are known", name)
		}
	}
	check("told", inputs(r.evaluate(tfeval.Input{VarFiles: told})), 0.98)
	check("hidden", inputs(r.evaluate(tfeval.Input{})), 0.5)
	// One error would spoil its whole batch, so each gets a local of its own.
	var locals strings.Builder
	names := make([]string, len(expressions))
	for i, expression := range expressions {
		fmt.Fprintf(&locals, "locals {\ne%d = %s\n}\n", i, expression)
		names[i] = fmt.Sprint("local.e", i)
	}
	lab.Write(t, r.dir, lab.Files{"main.tf": batched(names, "%s"), "locals.tf": locals.String()})
	check("hidden, without try", inputs(r.evaluate(tfeval.Input{})), 0.65)
}

const childModule = `
variable "text" {
  type     = string
  default  = "fallback"
  nullable = false
}
variable "settings" {
  type    = object({ size = optional(number, 1), tags = optional(map(string), { a = 1 }), more = optional(any) })
  default = {}
}
resource "terraform_data" "item" {
  for_each = var.settings.tags
  input    = { text = "${var.text}/${each.key}=${each.value}", settings = var.settings, at = path.module }
}
output "text" { value = "<${var.text}>" }
output "stored" { value = [for item in terraform_data.item : item.output.text] }
`

// configuration generates module calls that use each other's outputs, some of them through state.
// The structure follows from the seed. A second edition changes some values, and moves some calls.
func configuration(edition int) lab.Files {
	random := rand.New(rand.NewPCG(seed(), 2))
	var text, overrides strings.Builder
	earlier := []string{`"first"`}
	for i := range 30 {
		name := fmt.Sprint("m", i)
		if random.IntN(4) == 0 && edition > 0 {
			fmt.Fprintf(&text, "moved {\nfrom = module.%s\nto = module.%s_moved\n}\n", name, name)
			name += "_moved"
		}
		repeat, instance, key := "", "", `"only"`
		switch random.IntN(3) {
		case 0:
			repeat, instance, key = "count = "+pick(random, []string{"1", "var.n", "var.hn"}), "[0]", "count.index"
		case 1:
			repeat, instance, key = `for_each = toset(["a", "q.\"$${x}", var.s])`, `["a"]`, "each.key"
		}
		argument := pick(random, []string{
			"null", key, "var.auto", pick(random, earlier), pick(random, earlier), fmt.Sprint(edition),
			`try(tostring(` + generate(random, "S", 2) + `), null)`,
		})
		settings := pick(random, []string{
			`{}`, `{ size = "5", tags = null }`, `{ tags = { x = ` + key + `, y = var.hs } }`, `{ more = [var.o, var.hn] }`,
		})
		const call = "module %q {\nsource = \"./child\"\n%s\ntext = %s\nsettings = %s\n}\n"
		fmt.Fprintf(&text, call, name, repeat, argument, settings)
		if random.IntN(6) == 0 {
			fmt.Fprintf(&overrides, "module %q {\ntext = \"overridden\"\n}\n", name)
		}
		reference := "module." + name + instance
		earlier = append(earlier, reference+".text", reference+".stored[0]")
	}
	return lab.Files{
		"main.tf": text.String(), "override.tf": overrides.String() + "\n", "child/main.tf": childModule,
		"variables.tf": variables, "hidden.tfvars": hiddenValues, "t.tpl": templateFile,
		"auto.tf.json":     `{"variable": {"auto": {"type": "string", "default": "default"}}}`,
		"terraform.tfvars": `auto = "tfvars"`, "z.auto.tfvars.json": `{"auto": "${auto}"}`,
	}
}

func TestConfigurationsAgainstTerraformAndOpenTofu(t *testing.T) {
	for _, program := range []lab.Program{lab.Terraform, lab.Tofu} {
		t.Run(program.Name, func(t *testing.T) {
			t.Parallel()
			r := newRoot(t, program, configuration(0))
			r.run("apply", "-auto-approve", "-var-file=hidden.tfvars")
			lab.Write(t, r.dir, configuration(1))
			r.run("init")
			planned := r.plan("-var-file=hidden.tfvars")
			if planned.Targeted || planned.Incomplete || planned.Errored || planned.Time.IsZero() {
				t.Errorf("the plan reads as %+v", planned)
			}
			informed := r.evaluate(tfeval.Input{VarFiles: told})
			if len(informed.Resources) != len(planned.Resources) || len(informed.Gaps) > 0 {
				t.Errorf("we have %d instances, the plan has %d", len(informed.Resources), len(planned.Resources))
			}
			for _, move := range planned.Moves {
				if got := informed.AddressAfterMoves(move.From); got != move.To {
					t.Errorf("%s moves to %s, not to %s", move.From, move.To, got)
				}
			}
			compareInstances(t, informed, planned.Result, 0.7)
			compareInstances(t, r.evaluate(tfeval.Input{}), planned.Result, 0.2)
			r.run("apply", "saved.plan")
			if !r.plan("-var-file=hidden.tfvars", "-target="+planned.Resources[0].Address).Targeted {
				t.Error("a targeted plan is not recognised")
			}
		})
	}
}

func compareInstances(t *testing.T, ours, planned *tfeval.Result, leastKnown float64) {
	known := 0
	for _, theirs := range planned.Resources {
		resource := ours.Resource(theirs.Address)
		if resource == nil {
			if ours.GapCovering(theirs.Address) == nil {
				t.Errorf("%s is missing", theirs.Address)
			}
			continue
		}
		input := resource.Arguments["input"].Value
		if problem := contradiction(input, theirs.Arguments["input"].Value); problem != "" {
			t.Errorf("%s: %s", theirs.Address, problem)
		}
		if input.Known() {
			known++
		}
	}
	t.Logf("of %d instances, %d are wholly known", len(planned.Resources), known)
	if float64(known) < leastKnown*float64(len(planned.Resources)) {
		t.Error("too few are known")
	}
}
