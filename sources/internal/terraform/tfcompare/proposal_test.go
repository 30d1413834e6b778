package tfcompare

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

func TestWhatACommitProposes(t *testing.T) {
	vars := func(name, text string) tree.Memory { return tree.Memory{"infra/envs/" + name + ".tfvars": text} }
	all := func(parts ...tree.Memory) tree.Memory {
		files := tree.Memory{}
		for _, part := range parts {
			maps.Copy(files, part)
		}
		return files
	}
	lifecycle := func(tag, body string, more ...string) tree.Memory {
		text := root(tag, more...)["infra/main.tf"]
		return tree.Memory{"infra/main.tf": strings.Replace(text, "  name ", "lifecycle { "+body+" }\n  name ", 1)}
	}
	triggered := func(input string) tree.Memory {
		return lifecycle(`"v1"`, "replace_triggered_by = [terraform_data.a]", `resource "terraform_data" "a" { input = `+input+` }`)
	}
	switched := func(tag string) tree.Memory {
		text := root(tag, `variable "on" { default = false }`)["infra/main.tf"]
		return tree.Memory{"infra/main.tf": strings.Replace(text, "  name ", "count = var.on ? 1 : 0\n  name ", 1)}
	}
	environments := all(root("var.tag", `variable "tag" {}`), vars("prod", `tag = "v1"`), vars("dev", `tag = "v9"`))
	for _, row := range []struct {
		name         string
		base, commit tree.Memory
		address      string
		want         string
	}{{
		name: "the var file that accounts for state", base: environments, commit: vars("prod", `tag = "v2"`),
		want: "[values] map[tag:v2] []",
	}, {
		name: "another environment's", base: environments, commit: vars("dev", `tag = "v2"`),
		want: "[] map[tag:v1] []",
	}, {
		name: "one of two that account for it", base: all(environments, vars("dev", `tag = "v1"`)), commit: vars("dev", `tag = "v2"`),
		want: "[] map[tag:v1] [envs/dev.tfvars]",
	}, {
		name: "one that state says nothing of", base: all(root("var.tag", variable("v1")), vars("prod", "\n")), commit: vars("prod", `tag = "v2"`),
		want: "[] map[tag:v1] [envs/prod.tfvars]",
	}, {
		name: "an edit to it that reaches no release", base: all(root("var.tag", variable("v1")), vars("prod", "\n")), commit: vars("prod", `size = 2`),
		want: "[] map[tag:v1] []",
	}, {
		name: "a default that the apply goes by", base: root("var.tag", variable("v1")), commit: root("var.tag", variable("v2")),
		want: "[values] map[tag:v2] []",
	}, {
		name: "one that it overrides", base: root("var.tag", variable("dev")), commit: root("var.tag", variable("v2")),
		want: "[values] map[tag:unknown] []",
	}, {
		name: "ignore_changes goes", base: lifecycle(`"v2"`, "ignore_changes = [values]"), commit: root(`"v2"`),
		want: "[ignore_changes] map[tag:v1] []",
	}, {
		name: "one that hid nothing", base: lifecycle(`"v1"`, "ignore_changes = [values]"), commit: root(`"v1"`),
		want: "[] map[tag:v1] []",
	}, {
		name: "a trigger changes", base: triggered("1"), commit: triggered("2"),
		want: "[replace_triggered_by] map[tag:v1] []",
	}, {
		name: "one is added", base: root(`"v1"`), commit: triggered("1"),
		want: "[] map[tag:v1] []",
	}, {
		name: "a block that only the apply's variables switch on", address: "helm_release.app[0]", base: switched(`"v1"`), commit: switched(`"v2"`),
		want: "[] map[] [] may-not-exist",
	}, {
		name: "and a commit that is not to the root", address: "helm_release.app[0]", base: switched(`"v1"`), commit: tree.Memory{"README": "Words."},
		want: "[] map[] []",
	}, {
		name: "a module that is not installed goes", address: "module.far.helm_release.app",
		base: tree.Memory{"infra/main.tf": `module "far" { source = "acme/far/helm" }`}, commit: tree.Memory{"infra/main.tf": "\n"},
		want: "[its module] map[] []",
	}} {
		t.Run(row.name, func(t *testing.T) {
			commits, state := branchOf(row.base, row.commit), stateWith("v1")
			if row.address != "" {
				state.Releases[0].Address = row.address
			}
			request := Request{Commit: "1", State: state, Selects: func(_, _ string) bool { return true }, Watches: func(string) bool { return true }}
			evaluator := &Evaluator{History: commits, Input: tfeval.Input{Dir: "infra"}, Checkout: &Checkout{}}
			found, err := evaluator.Propose(t.Context(), request, compareAt(t, commits[:1], 0, state), "0", nil, nil)
			if err != nil {
				t.Fatal(err)
			}
			p := found.All[0]
			var values map[string]any
			if p.Commit != nil {
				values = p.Commit.RebaseOnto(desired.Rebase{
					Base: p.Base, Current: p.Release.Values, Secret: func(any) any { return "secret" }, Unknown: func(any) any { return "unknown" },
				}).Values
			}
			got := fmt.Sprint(p.Changed, values, found.VarFiles)
			if p.ExistenceUnknown {
				got += " may-not-exist"
			}
			if got != row.want {
				t.Errorf("got %s, want %s", got, row.want)
			}
		})
	}
}

func TestATypedResourceThatStopsIgnoringAFieldIsChanged(t *testing.T) {
	settings := func(ignored string) tree.Memory {
		return tree.Memory{"infra/main.tf": `resource "kubernetes_config_map_v1" "a" {
  metadata { name = "a" }
  lifecycle { ignore_changes = [` + ignored + `] }
}`}
	}
	input := tfeval.Input{Dir: "infra", Wanted: func(string) bool { return true }}
	evaluator := &Evaluator{History: branchOf(settings("data"), settings(""), settings("data, immutable")), Input: input}
	specAt := func(commit string) *desired.Spec {
		version, err := evaluator.At(t.Context(), commit)
		if err != nil {
			t.Fatal(err)
		}
		return version.spec(version.Resources[0])
	}
	for commit, want := range map[string]bool{"1": true, "2": false} {
		p := Proposal{InState: specAt("0"), Base: specAt("0"), Commit: specAt(commit), Comparison: &evidence.ConfiguredResource{}}
		if p.compareDeclarations("kubernetes_config_map_v1.a"); p.Touched() != want {
			t.Errorf("commit %s changes %v", commit, p.Changed)
		}
	}
}
