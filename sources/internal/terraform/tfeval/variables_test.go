package tfeval

import (
	"testing"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

func TestEachSourceOfAVariableBeatsThoseBeforeIt(t *testing.T) {
	files := tree.Memory{"infra/main.tf": `variable "x" { default = "default" }` + release("var.x")}
	in := Input{Files: files, Dir: "infra"}
	workspace := func(v WorkspaceVariable) func() {
		v.Key = "x"
		return func() { in.WorkspaceVariables = append([]WorkspaceVariable{v}, in.WorkspaceVariables...) }
	}
	for _, step := range []struct {
		want   string
		origin value.Origin
		add    func()
	}{
		{"default", value.Default, func() {}},
		{"env", value.Environment, func() { in.Environment = map[string]string{"x": "env"} }},
		{"tfvars", value.AutoFile, func() { files["infra/terraform.tfvars"] = `x = "tfvars"` }},
		{"json", value.AutoFile, func() { files["infra/terraform.tfvars.json"] = `{"x": "json"}` }},
		{"a", value.AutoFile, func() { files["infra/a.auto.tfvars.json"] = `{"x": "a"}` }},
		{"b", value.AutoFile, func() { files["infra/b.auto.tfvars"] = `x = "b"` }},
		{"global", value.Workspace, workspace(WorkspaceVariable{Value: "global", Scope: GlobalSet})},
		{"set-b", value.Workspace, workspace(WorkspaceVariable{Value: "set-b", Scope: WorkspaceSet, Set: "b"})},
		{"set-a", value.Workspace, workspace(WorkspaceVariable{Value: "set-a", Scope: WorkspaceSet, Set: "a"})},
		{"project's", value.Workspace, workspace(WorkspaceVariable{Value: "project's", Scope: ProjectsProjectSet})},
		{"own", value.Workspace, workspace(WorkspaceVariable{Value: `"own"`, HCL: true})},
		{"named", value.VarFile, func() {
			files["named.tfvars"], in.VarFiles = `x = "named"`, []VarFile{{Name: "../named.tfvars"}}
		}},
		{"bytes", value.VarFile, func() {
			in.VarFiles = append(in.VarFiles, VarFile{Name: "/f", Data: []byte(`x = "bytes"`)})
		}},
		{"a=b", value.Flag, func() { in.Vars = []string{"x=a=b"} }},
		{"priority", value.Workspace, workspace(WorkspaceVariable{Value: "priority", Scope: ProjectSet, Priority: true})},
	} {
		step.add()
		v := valueOf(t, in)
		if got, _ := v.Text(); got != step.want || v.Provenance().Variables()[0].Origin != step.origin {
			t.Errorf("got %s from %v, want %s", got, v.Provenance().Variables(), step.want)
		}
		if v.Provenance().Certain() != step.origin.IsExplicit() {
			t.Errorf("%s: only an explicit value is certain", step.want)
		}
	}
}

func TestTheEnvironmentBeatsTheWorkspace(t *testing.T) {
	in := oneFile(`variable "x" {}` + release("var.x"))
	in.Environment, in.WorkspaceVariables = map[string]string{"x": "env"}, []WorkspaceVariable{{Key: "x", Value: "own"}}
	if got, _ := valueOf(t, in).Text(); got != "env" {
		t.Errorf("got %s", got)
	}
}

func TestVariableTypes(t *testing.T) {
	for _, c := range []struct{ body, given, want string }{
		{``, `[1]`, `"[1]"`},
		{`type = any`, `[1]`, `[1]`},
		{`type = number`, `07`, `7`},
		{`type = number`, `x`, `?`},
		{`type = set(string)`, `["b", 1, "b"]`, `["1","b"]`},
		{`type = map(object({a = optional(number, 2), b = optional(string)}))`, `{k = {c = 1}}`, `{k:{a:2,b:null}}`},
		{"type = list(string)\nnullable = false\ndefault = [\"d\"]", `null`, `["d"]`},
		{"type = list(string)\ndefault = [\"d\"]", `null`, `null`},
	} {
		in := oneFile("variable \"x\" {\n" + c.body + "\n}" + release("var.x"))
		in.Vars = []string{"x=" + c.given}
		if got := show(valueOf(t, in)); got != c.want {
			t.Errorf("%s given %s is %s, want %s", c.body, c.given, got, c.want)
		}
	}
}

func TestUnreadableWorkspaceVariable(t *testing.T) {
	in := oneFile(`variable "x" { default = "d" }` + release("var.x"))
	in.WorkspaceVariables = []WorkspaceVariable{{Key: "TF_VAR_x", Environment: true, Sensitive: true}}
	if v := valueOf(t, in); v.Known() || !v.Provenance().Sensitive() {
		t.Errorf("got %s", show(v))
	}
}

func TestReferencesToState(t *testing.T) {
	state := stateOf(t, `
	{"mode": "managed", "type": "role", "name": "a", "instances": [{
	  "attributes": {"name": "n", "arn": "arn:n", "key": "k", "port": 80, "ids": ["a", "b"],
	    "any": {"value": {"k": 1}, "type": ["object", {"k": "number"}]}, "metadata": [{"name": "ns", "uid": "u"}]},
	  "sensitive_attributes": [[{"type": "get_attr", "value": "key"}]]}]},
	{"mode": "data", "type": "region", "name": "a", "instances": [{"attributes": {"id": "eu"}}]}`)
	role := func(body string) string { return "resource \"role\" \"a\" {\n" + body + "\n}" }
	for _, c := range []struct{ config, expression, want string }{
		{role(`name = "n"`), `role.a.arn`, `"arn:n"`},
		{role(`name = "new"`), `[role.a.name, role.a.arn]`, `["new",?]`},
		{role("name = \"new\"\nlifecycle { ignore_changes = [name] }"), `[role.a.name, role.a.arn]`, `["n","arn:n"]`},
		{role(`port = "80"`), `role.a.port`, `80`},
		{role(`count = 1`), `one(role.a[*].arn)`, `"arn:n"`},
		{role(`count = 0`), `try(role.a[0].arn, "none")`, `"none"`},
		{role(`count = 2`), `try(role.a[1].arn, "none")`, `?`},
		{role(``), `role.a.any.k`, `1`},
		{role(``), `role.a.ids == ["a", "b"]`, `?`},
		{role(`metadata { name = "ns" }`), `role.a.metadata[0].uid`, `"u"`},
		{role(`metadata { name = "new" }`), `role.a.metadata[0].name`, `"new"`},
		{"resource \"role\" \"b\" {\nmetadata { name = \"x\" }\n}", `[role.b.metadata.0.name, role.b.id]`, `["x",?]`},
		{"resource \"role\" \"b\" {}\nmoved {\nfrom = role.a\nto = role.b\n}", `role.b.arn`, `"arn:n"`},
		{`data "region" "a" {}`, `data.region.a.id`, `"eu"`},
	} {
		in := oneFile(c.config + release(c.expression))
		in.State = state
		if got := show(valueOf(t, in)); got != c.want {
			t.Errorf("%s with %s is %s, want %s", c.expression, c.config, got, c.want)
		}
	}
	in := oneFile(role(`name = "n"`) + release(`[role.a.name, role.a.arn, role.a.key]`))
	in.State = state
	items := valueOf(t, in).Items()
	name, arn, key := items[0].Provenance(), items[1].Provenance(), items[2].Provenance()
	if !name.Certain() || !arn.State() || arn.Sensitive() || !key.Sensitive() {
		t.Errorf("got the provenances %+v, %+v and %+v", name, arn, key)
	}
}
