package tfcompare

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

func TestHowCertainARefusalIs(t *testing.T) {
	with := func(files tree.Memory, namesAndTexts ...string) tree.Memory {
		files = maps.Clone(files)
		for i := 0; i < len(namesAndTexts); i += 2 {
			files["infra/"+namesAndTexts[i]] = namesAndTexts[i+1]
		}
		return files
	}
	declared := func(name, fallback, banned string) string {
		if fallback != "" {
			fallback = "default = " + fallback
		}
		return fmt.Sprintf("variable %q {\n%s\nvalidation {\ncondition = var.%[1]s != %[3]q\nerror_message = \"No.\"\n}\n}", name, fallback, banned)
	}
	tagged := func(fallback, banned string) tree.Memory { return root("var.tag", declared("tag", fallback, banned)) }
	protected := func(arguments string) tree.Memory {
		return root(`"v1"`, "resource \"terraform_data\" \"db\" {\n"+arguments+"\nlifecycle { prevent_destroy = true }\n}")
	}
	plain, team := root(`"v1"`), root(`"v1"`, `variable "team" {}`)
	environments := with(tagged("", "bad"), "envs/prod.tfvars", `tag = "v1"`, "envs/dev.tfvars", `tag = "v9"`)
	const state = `{"version": 4, "resources": [{"mode": "managed", "type": "terraform_data", "name": "db", "instances": [{"attributes": {"triggers_replace": "a"}}]}]}`
	for _, row := range []struct {
		name         string
		base, commit tree.Memory
		// byPush means that a push starts the run, so that all of its inputs are known.
		byPush bool
		want   string
	}{
		{name: "a default that the commit sets", base: tagged(`"v1"`, "bad"), commit: tagged(`"bad"`, "bad"), want: "tag"},
		{name: "one that state shows to be overridden", base: tagged(`"dev"`, "bad"), commit: tagged(`"bad"`, "bad"), want: "tag unless [tag]"},
		{name: "a new rule for a default that state has", base: tagged(`"v1"`, "bad"), commit: tagged(`"v1"`, "v1"), want: "tag"},
		{
			name: "one for a default that state says nothing of", base: root(`"v1"`, declared("team", `"a"`, "b")),
			commit: root(`"v1"`, declared("team", `"a"`, "a")), want: "team unless [team]",
		},
		{name: "an empty default that must be overridden", base: plain, commit: root(`"v1"`, declared("team", `""`, "")), want: "team unless [team]"},
		{name: "an auto var file", base: tagged(`"v1"`, "bad"), commit: with(plain, "main.tf", tagged(`"v1"`, "bad")["infra/main.tf"], "a.auto.tfvars", `tag = "bad"`), want: "tag"},
		{name: "a required variable", base: plain, commit: team, want: "team unless [team]"},
		{name: "one for a run whose inputs are known", base: plain, commit: team, byPush: true, want: "team"},
		{name: "one that the base needs too", base: team, commit: with(team, "more.tf", "\n")},
		{name: "a mistake that the base has too", base: root("var.gone"), commit: root("var.gone", "\n"), want: "var.gone in base"},
		{name: "the var file that accounts for state", base: environments, commit: with(environments, "envs/prod.tfvars", `tag = "bad"`), want: "tag"},
		{name: "another environment's", base: environments, commit: with(environments, "envs/dev.tfvars", `tag = "bad"`)},
		{
			name: "a variable that every environment sets", base: with(plain, "envs/a.tfvars", "\n", "envs/b.tfvars", "\n"),
			commit: with(team, "envs/a.tfvars", `team = "a"`, "envs/b.tfvars", `team = "b"`),
		},
		{
			name: "one that only some set", base: with(plain, "envs/a.tfvars", "\n", "envs/b.tfvars", "\n"),
			commit: with(team, "envs/a.tfvars", `team = "a"`), want: "team unless [team] if envs/b.tfvars",
		},
		{name: "a protected resource is replaced", base: protected(`triggers_replace = "a"`), commit: protected(`triggers_replace = "b"`), want: "terraform_data.db"},
		{name: "it is updated", base: protected(`input = "a"`), commit: protected(`input = "b"`)},
		{name: "it is switched off", base: protected(""), commit: protected("count = 0"), want: "terraform_data.db"},
	} {
		t.Run(row.name, func(t *testing.T) {
			commits, inState := branchOf(row.base, row.commit), stateWith("v1")
			contents, err := tfstate.Read(strings.NewReader(state))
			if err != nil {
				t.Fatal(err)
			}
			request := Request{Commit: "1", State: inState, Selects: func(_, _ string) bool { return true }, Watches: func(string) bool { return true }}
			evaluator := &Evaluator{History: commits, Input: tfeval.Input{Dir: "infra", State: contents.Instances}, Checkout: &Checkout{}}
			request.AllInputs = row.byPush
			found, err := evaluator.Propose(t.Context(), request, compareAt(t, commits[:1], 0, inState), "0", nil, nil)
			if err != nil {
				t.Fatal(err)
			}
			var got string
			for _, r := range found.Refusals {
				got += r.Address + r.Name
				if len(r.UnlessSet) > 0 {
					got += fmt.Sprint(" unless ", r.UnlessSet)
				}
				if r.IfGiven != "" {
					got += " if " + r.IfGiven
				}
				if r.InBase {
					got += " in base"
				}
			}
			if got != row.want {
				t.Errorf("got %q, want %q", got, row.want)
			}
		})
	}
}
