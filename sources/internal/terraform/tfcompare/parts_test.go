package tfcompare

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// stored is one instance of a raw state. index is its index_key in JSON, or empty.
func stored(address, index, attributes string) string {
	module, address, inModule := strings.Cut(address, "/")
	if !inModule {
		module, address = "", module
	}
	resourceType, name, _ := strings.Cut(address, ".")
	if index != "" {
		index = `"index_key": ` + index + ", "
	}
	return fmt.Sprintf(`{"module": %q, "mode": "managed", "type": %q, "name": %q, "provider": "provider[\"registry.terraform.io/hashicorp/x\"]",
		"instances": [{%s"attributes": %s}]}`, module, resourceType, name, index, attributes)
}

func releaseAttributes(values string) string {
	return fmt.Sprintf(`{"name": "app", "namespace": "apps", "chart": "app", "values": [%q], "timeout": 300, "wait": true, "set_wo_revision": 1}`, values)
}

func storedRelease(values string) string {
	return stored("helm_release.app", "", releaseAttributes(values))
}

// release is a root whose release has some values, as a template, and further lines in its block.
func release(values, arguments string, more ...string) tree.Memory {
	return tree.Memory{"infra/main.tf": fmt.Sprintf(`variable "secret" {}
variable "other" {}
resource "helm_release" "app" {
  name      = "app"
  namespace = "apps"
  chart     = "app"
  values    = [<<-EOT
%s
EOT
  ]
%s
}
%s`, values, arguments, strings.Join(more, "\n"))}
}

type partsCase struct {
	commits line
	state   []string
	// proven is the position of a proven baseline, counted from 1, or 0 for none.
	proven int
	want   string
}

func checkParts(t *testing.T, cases map[string]partsCase) {
	t.Helper()
	for name, c := range cases {
		state, err := tfstate.Read(strings.NewReader(`{"version": 4, "serial": 1, "lineage": "a", "resources": [` + strings.Join(c.state, ",") + `]}`))
		if err != nil {
			t.Fatal(name, err)
		}
		commit := strconv.Itoa(len(c.commits) - 1)
		request := Request{
			Commit: commit, Landing: commit, State: state.State, Baseline: c.commits.baselineOf(commit),
			Selects: func(_, _ string) bool { return true }, Watches: func(file string) bool { return strings.HasPrefix(file, "infra/") },
		}
		if request.Proven = c.proven > 0; request.Proven {
			request.Baseline = evidence.Baseline{Commit: strconv.Itoa(c.proven - 1), Proven: true, Distance: len(c.commits) - c.proven}
		}
		for _, instance := range state.Instances {
			request.Addresses = append(request.Addresses, instance.Address)
		}
		input := tfeval.Input{Dir: "infra", State: state.Instances, Others: provider.ShapesCluster, InstancesFromState: true}
		input.Wanted = func(resourceType string) bool { return resourceType == provider.HelmRelease }
		result, err := (&Evaluator{History: c.commits, Input: input, Checkout: &Checkout{}}).Compare(t.Context(), request)
		if err != nil {
			t.Fatal(name, err)
		}
		if got := facts(result); got != c.want {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

func readmes(count int) (changes []tree.Memory) {
	for i := range count {
		changes = append(changes, tree.Memory{"README.md": fmt.Sprint("Edit ", i)})
	}
	return changes
}

func TestWhetherWhatCannotBeEvaluatedHasChanged(t *testing.T) {
	plain := func(values string) tree.Memory { return release(values, "") }
	has := func(values string) []string { return []string{storedRelease(values)} }
	const quoted, other = `token: "${var.secret}"`, `token: "${var.other}"`
	remote := func(input string) tree.Memory {
		return release("a: 1", "", "module \"m\" {\n source = \"a/b/c\"\n in = "+input+"\n}")
	}
	inModule := append(has("a: 1"), stored("module.m/aws_vpc.this", "", "{}"))
	checkParts(t, map[string]partsCase{
		"a value beside it": {
			commits: branchOf(plain("a: 1\n"+quoted), plain("a: 2\n"+quoted)), state: has("a: 2\ntoken: x"), want: "app:token/unknown",
		},
		"a value beside one that is not quoted": {
			commits: branchOf(plain("a: 1\ntoken: ${var.secret}"), plain("a: 2\ntoken: ${var.secret}")), state: has("a: 2\ntoken: x"),
			want: "app:values/unknown app:token/unknown",
		},
		"an item before it in a list": {
			commits: branchOf(plain(`env: ["${var.secret}"]`), plain(`env: [a, "${var.secret}"]`)), state: has("env: [a, x]"), want: "app:env[1]/unknown",
		},
		"two unknown items change places": {
			commits: branchOf(plain(`env: ["${var.secret}", "${var.other}"]`), plain(`env: ["${var.other}", "${var.secret}"]`)), state: has("env: [a, x]"),
			want: "app:env[0]/unknown changed app:env[1]/unknown changed",
		},
		"the text around it, which state has": {
			commits: branchOf(plain(`a: "${var.other}-r1"`), plain(`a: "${var.other}-r2"`)), state: has("a: prod-r2"), want: "app:a/unknown",
		},
		"the text around it, which may have been there before": {
			commits: branchOf(plain(`a: "${var.other}"`), plain(`a: "${var.other}-r2"`)), state: has("a: prod-r2"), want: "app:a/unknown changed",
		},
		"a value beneath a whole file that is unknown": {
			commits: branchOf(
				tree.Memory{"infra/main.tf": strings.Replace(plain("a: 1")["infra/main.tf"], "  ]", `, var.other]`+"\n"+`set = [{ name = "b", value = "1" }]`, 1)},
				tree.Memory{"infra/main.tf": strings.Replace(plain("a: 2")["infra/main.tf"], "  ]", `, var.other]`+"\n"+`set = [{ name = "b", value = "x" }]`, 1)},
			), state: has("a: 1\nb: x"), want: "app:values/unknown changed app:a/unknown changed",
		},
		"another variable":      {commits: branchOf(plain(quoted), plain(other)), state: has("token: x"), want: "app:token/unknown changed"},
		"it replaces a literal": {commits: branchOf(plain("token: x"), plain(quoted)), state: has("token: x"), want: "app:token/unknown changed"},
		"it is added":           {commits: branchOf(plain("a: 1"), plain("a: 1\n"+quoted)), state: has("a: 1\ntoken: x"), want: "app:token/unknown changed added"},
		"it is added to a list": {commits: branchOf(plain("env: [a]"), plain(`env: ["${var.secret}", a]`)), state: has("env: [x, a]"), want: "app:env[0]/unknown changed added"},
		"it is added without quotes": {
			commits: branchOf(plain("a: 1"), plain("a: 1\ntoken: ${var.secret}")), state: has("a: 1\ntoken: x"),
			want: "app:values/unknown changed added app:token/unknown changed added",
		},
		"it is added without quotes, and not applied": {
			commits: branchOf(plain("a: 1"), plain("a: 1\ntoken: ${var.secret}")), state: has("a: 1"),
			want: "app:values/unknown changed app:token/unknown changed",
		},
		"it is added and edited again": {
			commits: branchOf(plain("a: 1"), plain("a: 1\n"+quoted), plain("a: 1\n"+other)), state: has("a: 1\ntoken: x"), proven: 1,
			want: "app:token/unknown changed",
		},
		"it changed 300 commits ago": {
			commits: branchOf(append([]tree.Memory{plain(quoted), plain(other)}, readmes(300)...)...), state: has("token: x"), proven: 1,
			want: "app:token/unknown changed",
		},
		"it leaves ignore_changes": {
			commits: branchOf(release(quoted, "lifecycle { ignore_changes = [values] }"), plain(quoted)), state: has("token: x"), want: "app:token/unknown changed",
		},
		"the values are not YAML":  {commits: branchOf(plain("a: 1"), plain("a: [")), state: has("a: 1"), want: "app:values/unknown changed"},
		"a module's input":         {commits: branchOf(remote("1"), remote("2")), state: inModule, want: "gap=module.m"},
		"a module is added":        {commits: branchOf(plain("a: 1"), remote("1")), state: inModule, want: "gap=module.m added"},
		"a module was not applied": {commits: branchOf(plain("a: 1"), remote("1")), state: has("a: 1"), want: "gap=module.m"},
		"a file that a module may read": {
			commits: branchOf(remote(`"values.yaml"`), tree.Memory{"infra/values.yaml": "a: 1"}), state: inModule, want: "gap=module.m",
		},
		"a set overrides the change": {
			commits: branchOf(release("a: 1", `set = [{ name = "a", value = "5" }]`), release("a: 2", `set = [{ name = "a", value = "5" }]`)),
			state:   has("a: 5"), want: "app:a/overridden",
		},
	})
}

func TestInstancesThatOnlyStateLists(t *testing.T) {
	counted := func(a, by string) tree.Memory { return release("a: "+a, `count = `+by+` == "prod" ? 1 : 0`) }
	first := func(values string) []string {
		return []string{stored("helm_release.app", "0", releaseAttributes(values))}
	}
	keyed := func(a string) tree.Memory { return release(`a: "${each.key}-`+a+`"`, "for_each = var.other") }
	called := func(a string) tree.Memory {
		return tree.Memory{
			"infra/main.tf":   "variable \"on\" {}\nmodule \"m\" {\n source = \"./m\"\n count = var.on ? 1 : 0\n secret = 1\n other = 1\n}",
			"infra/m/main.tf": release("a: "+a, "")["infra/main.tf"],
		}
	}
	checkParts(t, map[string]partsCase{
		"not applied": {
			commits: branchOf(counted("1", "var.other"), counted("2", "var.other")), state: first("a: 1"), want: "app:a/certain changed earlier=0 asked=1",
		},
		"applied":               {commits: branchOf(counted("1", "var.other"), counted("2", "var.other")), state: first("a: 2")},
		"the count has changed": {commits: branchOf(counted("1", "var.other"), counted("1", "var.secret")), state: first("a: 1"), want: "gap=helm_release.app"},
		"by key": {
			commits: branchOf(keyed("1"), keyed("2")), state: []string{stored("helm_release.app", `"x"`, releaseAttributes("a: x-1"))},
			want: "app:a/certain changed earlier=0 asked=1",
		},
		"in a module": {
			commits: branchOf(called("1"), called("2")), state: []string{stored("module.m[0]/helm_release.app", "", releaseAttributes("a: 1"))},
			want: "app:a/certain changed earlier=0 asked=1",
		},
	})
}

func TestTheArgumentsOfAnyType(t *testing.T) {
	resource := func(address, arguments string) string {
		resourceType, name, _ := strings.Cut(address, ".")
		return fmt.Sprintf("resource %q %q {\n%s\n}", resourceType, name, arguments)
	}
	password := func(keepers string) tree.Memory {
		return release(`a: "${random_password.p.result}"`, "", resource("random_password.p", "length = 8\nkeepers = {"+keepers+"}"))
	}
	passwordState := func(keepers string) []string {
		return []string{storedRelease("a: x"), stored("random_password.p", "", `{"length": 8, "result": "x", "keepers": {`+keepers+`}}`)}
	}
	beside := func(blocks ...string) tree.Memory { return release("a: 1", "", blocks...) }
	with := func(others ...string) []string { return append(others, storedRelease("a: 1")) }
	group := func(arguments string) tree.Memory { return beside(resource("aws_eks_node_group.g", arguments)) }
	groupState := with(stored("aws_eks_node_group.g", "", `{"cluster_name": "c", "node_group_name": "g", "version": "1.31", "instance_types": ["a", "b"],
		"scaling_config": [{"min_size": 1, "max_size": 3, "desired_size": 2}], "labels": null}`))
	role := func(arguments string) tree.Memory { return beside(resource("aws_iam_role.r", arguments)) }
	roleState := with(stored("aws_iam_role.r", "", `{"name": "one", "path": "/", "policy": "{\"a\":1}"}`))
	writeOnly := func(value, revision string) tree.Memory {
		return release("a: 1", `set_wo = [{ name = "b", value = "`+value+`" }]`+"\nset_wo_revision = "+revision)
	}
	const outdated = "/certain changed outdated asked=1"
	checkParts(t, map[string]partsCase{
		"keepers, not applied": {
			commits: branchOf(password("v = 1"), password("v = 2")), state: passwordState(`"v": "1"`),
			want: "app:a/unknown changed random_password.p:keepers.v" + outdated,
		},
		"keepers, applied": {commits: branchOf(password("v = 1"), password("v = 2")), state: passwordState(`"v": "2"`)},
		"keepers, with an earlier commit applied late": {
			commits: branchOf(password("v = 1"), password("v = 2"), password("v = 3")), state: passwordState(`"v": "2"`), proven: 1,
			want: "app:a/unknown changed random_password.p:keepers.v/certain changed outdated asked=2",
		},
		"keepers, long ago and with no baseline": {
			commits: branchOf(append([]tree.Memory{password("v = 1"), password("v = 2")}, readmes(5)...)...), state: passwordState(`"v": "1"`),
			want: "app:a/unknown random_password.p:keepers.v/certain outdated asked=1",
		},
		"a keeper is removed": {
			commits: branchOf(password("v = 1, w = 1"), password("v = 1")), state: passwordState(`"v": "1", "w": "1"`), want: "random_password.p:keepers.w" + outdated,
		},
		"a keeper is added with the value 0": {
			commits: branchOf(password("v = 1"), password("v = 1, w = 0")), state: passwordState(`"v": "1"`),
			want: "app:a/unknown changed random_password.p:keepers.w" + outdated,
		},
		"a keeper was removed long ago": {
			commits: branchOf(append([]tree.Memory{password("v = 1, w = false"), password("v = 1")}, readmes(2)...)...), state: passwordState(`"v": "1", "w": "false"`),
			want: "random_password.p:keepers.w/certain outdated asked=1",
		},
		"a default that is true replaces false": {
			commits: branchOf(password("}\nupper = false\nlabels = {"), password("}\nlabels = {")),
			state:   []string{storedRelease("a: x"), stored("random_password.p", "", `{"length": 8, "result": "x", "upper": false}`)},
			want:    "random_password.p:upper" + outdated,
		},
		"a default that is not known replaces false": {
			commits: branchOf(group("force_update_version = false"), group("")),
			state:   with(stored("aws_eks_node_group.g", "", `{"force_update_version": false}`)), want: "aws_eks_node_group.g:force_update_version/unknown changed",
		},
		"a keeper that is unknown": {
			commits: branchOf(password("v = var.secret"), password("v = var.other")), state: passwordState(`"v": "1"`),
			want: "random_password.p:keepers.v/unknown changed",
		},
		"a node group's version": {commits: branchOf(group(`version = "1.31"`), group(`version = "1.32"`)), state: groupState, want: "aws_eks_node_group.g:version" + outdated},
		"its bounds": {
			commits: branchOf(group("scaling_config { max_size = 3 }"), group("scaling_config { max_size = 5 }")), state: groupState,
			want: "aws_eks_node_group.g:scaling_config.max_size" + outdated,
		},
		"its first label": {commits: branchOf(group(""), group(`labels = { a = "b" }`)), state: groupState, want: "aws_eks_node_group.g:labels.a" + outdated},
		"a size that is ignored": {
			commits: branchOf(group("scaling_config { desired_size = 2 }"),
				group("scaling_config { desired_size = 4 }\nlifecycle { ignore_changes = [scaling_config[0].desired_size] }")), state: groupState,
		},
		"one type fewer": {
			commits: branchOf(group(`instance_types = ["a", "b"]`), group(`instance_types = ["a"]`)), state: groupState, want: "aws_eks_node_group.g:instance_types" + outdated,
		},
		"neither side":                      {commits: branchOf(group(`version = "1.29"`), group(`version = "1.30"`)), state: groupState, want: "aws_eks_node_group.g:version/unknown changed"},
		"a version that the provider keeps": {commits: branchOf(group(`version = "1.31"`), group("")), state: groupState},
		"a new node group":                  {commits: branchOf(beside(), group("")), state: with(), want: "aws_eks_node_group.g:" + outdated},
		"a removed node group":              {commits: branchOf(group(""), beside()), state: groupState, want: "aws_eks_node_group.g:" + outdated},

		"a role's literal":            {commits: branchOf(role(`name = "one"`), role(`name = "two"`)), state: roleState, want: "aws_iam_role.r:name" + outdated},
		"a role's unknown":            {commits: branchOf(role(`name = "one"`), role("name = var.other")), state: roleState},
		"a role's respelled argument": {commits: branchOf(role(`name = "ONE"`), role(`name = "One"`)), state: roleState},
		"a role's reformatted JSON":   {commits: branchOf(role(`policy = "{\"a\":1}"`), role(`policy = "{ \"a\": 1 }"`)), state: roleState},
		"a role's default":            {commits: branchOf(role(`path = "/"`), role("")), state: roleState},
		"a role that is forgotten": {
			commits: branchOf(role(""), beside("removed {\n from = aws_iam_role.r\n lifecycle { destroy = false }\n}")), state: roleState,
		},
		"a role that is moved": {
			commits: branchOf(role(""), beside(resource("aws_iam_role.new", ""), "moved {\n from = aws_iam_role.r\n to = aws_iam_role.new\n}")), state: roleState,
		},

		"a release's timeout":       {commits: branchOf(beside(), release("a: 1", "timeout = 600")), state: with(), want: "helm_release.app:timeout" + outdated},
		"a restated default goes":   {commits: branchOf(release("a: 1", "wait = true"), beside()), state: with()},
		"a write-only value":        {commits: branchOf(writeOnly("x", "1"), writeOnly("y", "1")), state: with(), want: "helm_release.app:set_wo/unsent"},
		"that, with its revision":   {commits: branchOf(writeOnly("x", "0"), writeOnly("y", "1")), state: with()},
		"that, after its revision":  {commits: branchOf(writeOnly("x", "0"), writeOnly("x", "1"), writeOnly("y", "1")), state: with(), proven: 1, want: "helm_release.app:set_wo/unsent"},
		"that, before its revision": {commits: branchOf(writeOnly("x", "0"), writeOnly("y", "0"), writeOnly("y", "1")), state: with(), proven: 1},
		"the provider's context": {
			commits: branchOf(beside(`provider "helm" { kubernetes = { config_context = "a" } }`), beside(`provider "helm" { kubernetes = { config_context = "b" } }`)),
			state:   with(), want: "provider.helm:kubernetes.config_context/unknown changed",
		},
		"another provider": {commits: branchOf(beside(`provider "aws" { region = "a" }`), beside(`provider "aws" { region = "b" }`)), state: with()},
	})
}
