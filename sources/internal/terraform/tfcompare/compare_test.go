package tfcompare

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// line is a branch. A commit is named by its position.
type line []tree.Memory

func branchOf(changes ...tree.Memory) line {
	var commits line
	files := tree.Memory{}
	for _, change := range changes {
		files = maps.Clone(files)
		maps.Copy(files, change)
		maps.DeleteFunc(files, func(_, content string) bool { return content == "" })
		commits = append(commits, files)
	}
	return commits
}

func (l line) at(commit string) tree.Memory {
	position, _ := strconv.Atoi(commit)
	return l[position]
}

func (l line) Files(_ context.Context, commit string) (tree.Tree, error) { return l.at(commit), nil }

func (l line) Changed(from, to string) ([]string, error) {
	a, b := l.at(from), l.at(to)
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
	return slices.DeleteFunc(names, func(name string) bool { return a[name] == b[name] }), nil
}

func (l line) Time(string) time.Time { return time.Time{} }

func (l line) Parent(_ context.Context, commit string, _ bool) (string, error) {
	if position, _ := strconv.Atoi(commit); position > 0 {
		return strconv.Itoa(position - 1), nil
	}
	return "", nil
}

// baselineOf is the baseline where none is known to be proven.
func (l line) baselineOf(commit string) evidence.Baseline {
	parent, _ := l.Parent(context.Background(), commit, true)
	return evidence.Baseline{Commit: parent, Distance: min(len(parent), 1)}
}

func root(tag string, more ...string) tree.Memory {
	return tree.Memory{"infra/main.tf": `resource "helm_release" "app" {
  name      = "app"
  namespace = "apps"
  chart     = "app"
  values    = [yamlencode({ tag = ` + tag + ` })]
}
` + strings.Join(more, "\n")}
}

func variable(value string) string { return `variable "tag" { default = "` + value + `" }` }

func stateWith(tag string) evidence.State {
	return evidence.State{Releases: []*evidence.ReleaseInState{{
		Address: "helm_release.app", Namespace: "apps", Name: "app", Chart: "app", Values: map[string]any{"tag": tag},
	}}}
}

func compareAt(t *testing.T, commits line, position int, state evidence.State) *Result {
	t.Helper()
	commit := strconv.Itoa(position)
	request := Request{Commit: commit, Landing: commit, State: state}
	request.Selects = func(_, _ string) bool { return true }
	request.Watches = func(file string) bool { return strings.HasPrefix(file, "infra/") }
	request.Baseline = commits.baselineOf(commit)
	for later := position + 1; later < len(commits); later++ {
		request.Later = append(request.Later, strconv.Itoa(later))
	}
	input := tfeval.Input{Dir: "infra", InstancesFromState: true, State: []*tfstate.Instance{{Address: state.Releases[0].Address}}}
	result, err := (&Evaluator{History: commits, Input: input, Checkout: &Checkout{}}).Compare(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// facts spells what the checks go by.
func facts(result *Result) string {
	var words []string
	add := func(present bool, format string, args ...any) {
		if present {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	for _, d := range slices.Concat(result.Releases, result.Others) {
		name := cmp.Or(d.Name, d.Address)
		for _, m := range d.Mismatches {
			add(true, "%s:%s/%s", name, m.Field, []string{"certain", "explicit", "overridable"}[m.InputSource])
			add(m.Changed, "changed")
			add(m.Outdated && d.Earlier == "", "outdated")
		}
		for _, each := range d.Unevaluated {
			add(true, "%s:%s/unknown", name, each.Field)
			add(each.Changed, "changed")
			add(each.Added, "added")
		}
		for _, each := range d.Unsent {
			add(true, "%s:%s/unsent", name, each.Argument)
		}
		for _, each := range d.Overridden {
			add(true, "%s:%s/overridden", name, each.Path)
		}
		add(d.Earlier != "", "earlier=%s", d.Earlier)
		add(d.IntroducedBy != "", "asked=%s", d.IntroducedBy)
		add(d.Later != "", "later=%s", d.Later)
		add(d.Reverted, "reverted")
	}
	for _, dropped := range result.Dropped {
		add(true, "dropped=%s@%s", dropped.Name, dropped.By)
	}
	for _, gap := range result.Gaps {
		add(gap.Changed, "gap=%s", gap.Address)
		add(gap.Added, "added")
	}
	add(result.Unrelated, "unrelated")
	return strings.Join(words, " ")
}

func TestCompare(t *testing.T) {
	readme := tree.Memory{"README.md": "Hello"}
	second := tree.Memory{"infra/web.tf": `resource "helm_release" "web" {
  name      = "web"
  namespace = "apps"
  chart     = "web"
}`}
	rename := func(from, to string) tree.Memory {
		return tree.Memory{"infra/main.tf": strings.ReplaceAll(root(`"1"`)["infra/main.tf"], from, to)}
	}
	environments := func(prod, staging string) tree.Memory {
		return tree.Memory{"envs/prod.tfvars": `tag = "` + prod + `"`, "envs/staging.tfvars": `tag = "` + staging + `"`}
	}
	optional := rename(`[yamlencode({ tag = "1" })]`, `[file("a.yaml")]`+"\n  count = var.on ? 1 : 0")
	optional["infra/a.yaml"], optional["infra/variables.tf"] = `tag: "1"`, `variable "on" { default = false }`
	required := root("var.tag", `variable "tag" {}`)
	for _, c := range []struct {
		name    string
		commits line
		at      int
		state   string
		want    string
	}{
		{"applied", branchOf(root(`"1"`), root(`"2"`)), 1, "2", ""},
		{"not applied", branchOf(root(`"1"`), root(`"2"`)), 1, "1", "app:tag/certain changed earlier=0 asked=1"},
		{"not applied, some commits ago", branchOf(root(`"1"`), root(`"2"`), readme), 2, "1", "app:tag/certain earlier=0 asked=1"},
		{"applied from elsewhere", branchOf(root(`"1"`)), 0, "9", "app:tag/certain changed"},
		{"a later commit was applied", branchOf(root(`"1"`), readme, root(`"2"`), root(`"3"`)), 0, "2", "later=2"},
		{"reverted", branchOf(root(`"1"`), root(`"2"`), root(`"1"`)), 1, "1", "later=2 reverted"},
		{
			"a later commit hides the difference", branchOf(root(`"1"`), root(`"2"`), root("timestamp()")), 1, "1",
			"app:tag/unknown changed later=2",
		},
		{
			"an earlier unknown is no match", branchOf(root("timestamp()", variable("1")), root("var.tag", variable("2"))), 1, "1",
			"app:tag/overridable changed",
		},
		{
			"a default was not applied", branchOf(root("var.tag", variable("1")), root("var.tag", variable("2"))), 1, "1",
			"app:tag/overridable changed earlier=0 asked=1",
		},
		{"a default was overridden", branchOf(root("var.tag", variable("1")), readme), 1, "9", "app:tag/overridable"},
		{"an unknown that did not change", branchOf(root("timestamp()"), root("timestamp()", "# Now.")), 1, "9", "app:tag/unknown"},
		{"a new release", branchOf(root(`"1"`), second), 1, "1", "web:/certain changed earlier=0 asked=1"},
		{"a dropped release", branchOf(root(`"1"`), second, tree.Memory{"infra/web.tf": ""}, readme), 3, "1", "dropped=web@2"},
		{"renamed in Terraform alone", branchOf(root(`"1"`), rename(`"helm_release" "app"`, `"helm_release" "main"`)), 1, "1", ""},
		{
			"a write-only value", branchOf(root(`"1"`), rename("  chart", "  set_wo_revision = 2\n  chart")), 1, "1",
			"app:set_wo_revision/certain changed earlier=0 asked=1",
		},
		{
			"a post-renderer", branchOf(root(`"1"`), rename("  chart", "  postrender = { binary_path = \"a\", args = [1] }\n  chart")), 1, "1",
			"app:postrender/certain changed earlier=0 asked=1",
		},
		{
			"an unknown that changed some commits ago", branchOf(root("timestamp()"), root("uuid()"), second, readme), 3, "9",
			"app:tag/unknown web:/certain earlier=1 asked=2",
		},
		{
			"a var file that was not named turns the release on",
			branchOf(optional, tree.Memory{"envs/prod.tfvars": "on = true"}, tree.Memory{"infra/a.yaml": `tag: "2"`}), 2, "1",
			"app:/overridable helm_release.app:tag/certain changed outdated asked=2",
		},
		{"a -var turns the release on", branchOf(optional, tree.Memory{"infra/a.yaml": `tag: "2"`}), 1, "1", "app:/overridable helm_release.app:tag/certain changed outdated asked=1"},
		{
			"a variable picks the file",
			branchOf(root(`file("${var.tag}.txt")`, variable("dev")), tree.Memory{"infra/dev.txt": "5"}, tree.Memory{"infra/prod.txt": "2"}),
			2, "1", "app:tag/overridable helm_release.app:tag/unknown changed",
		},
		{
			"an auto var file beside an override",
			branchOf(root(`var.tag, other = var.other`, variable("1"), `variable "other" { default = 1 }`),
				tree.Memory{"infra/terraform.tfvars": `tag = "2"`}), 1, "1",
			"app:other/overridable app:tag/overridable changed outdated asked=1",
		},
		{
			"a file that the pipeline writes",
			branchOf(root(`fileexists("tag.gen") ? file("tag.gen") : "none"`), tree.Memory{".gitignore": "*.gen"}), 1, "1", "app:tag/unknown",
		},
		{"another provider", branchOf(root(`"1"`), rename("  chart", "  provider = helm.west\n  chart")), 1, "1", "app:provider/unknown changed"},
		{"another root", branchOf(rename(`"app"`, `"other"`)), 0, "1", "unrelated"},
		{"a var file that was not named", branchOf(required, environments("1", "5"), environments("2", "5")), 2, "1", "app:tag/unknown gap=../envs/prod.tfvars"},
		{"such a file, which state has", branchOf(required, environments("1", "5"), environments("2", "5")), 2, "2", "app:tag/unknown"},
		{"another environment's", branchOf(required, environments("1", "5"), environments("1", "6")), 2, "1", "app:tag/unknown"},
		{
			"such a file, of which state has an older version", branchOf(required, environments("1", "5"), environments("2", "5"), environments("3", "5")),
			3, "1", "app:tag/unknown gap=../envs/prod.tfvars",
		},
		{"a comment in such a file", branchOf(required, environments("1", "5"), environments(`1" # "`, "5")), 2, "1", "app:tag/unknown"},
		{
			"another root's var file",
			branchOf(required, tree.Memory{"other/main.tf": `module "m" { source = "./m" }`, "other/envs/a.tfvars": `tag = "1"`}, tree.Memory{"other/envs/a.tfvars": `tag = "2"`}),
			2, "1", "app:tag/unknown",
		},
		{
			"the text around an unknown", branchOf(root(`"${var.tag}-r1"`, `variable "tag" {}`), root(`"${var.tag}-r2"`, `variable "tag" {}`)), 1, "prod-r1",
			"app:tag/certain changed earlier=0 asked=1",
		},
	} {
		if got := facts(compareAt(t, c.commits, c.at, stateWith(c.state))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestWatchedFiles(t *testing.T) {
	commits := branchOf(tree.Memory{
		"infra/main.tf": `variable "chart" { default = "charts/app" }
resource "helm_release" "app" {
  name   = "app"
  chart  = "${path.module}/../${var.chart}"
  values = [yamlencode({ motd = file("motd.md") })]
}`,
		"infra/motd.md": "Hello", "envs/prod.tfvars": "\n", "charts/app/Chart.yaml": "name: app", "charts/other/Chart.yaml": "name: other",
	})
	evaluator := &Evaluator{History: commits, Input: tfeval.Input{Dir: "infra"}, VarFiles: []VarFile{{Name: "../envs/prod.tfvars"}}}
	version, err := evaluator.At(t.Context(), "0")
	if err != nil {
		t.Fatal(err)
	}
	watched := version.Watched(evidence.Paths{"infra"}, true)
	for file, want := range map[string]bool{
		"infra/new.tf": true, "infra/script.sh": true, "infra/motd.md": true, "infra/new.auto.tfvars": true,
		"envs/prod.tfvars": true, "charts/app/files/page.md": true,
		"infra/README.md": false, "infra/docs/layout.png": false, "infra/staging.tfvars": false,
		"envs/staging.tfvars": false, "charts/other/values.yaml": false,
	} {
		if got := watched.Has(file); got != want {
			t.Errorf("%s: watched is %t, want %t, in %q", file, got, want, watched)
		}
	}
}

func TestAnyChartIsPossibleIfAPathIsNotKnown(t *testing.T) {
	for arguments, want := range map[string]struct{ possible, fromVariable bool }{
		`chart = var.unset`:                     {possible: true, fromVariable: true},
		`chart = "${var.unset}/charts/app"`:     {possible: true, fromVariable: true},
		`chart = "${path.module}/${var.unset}"`: {possible: true, fromVariable: true},
		"chart = var.unset\nrepository = \"\"":  {possible: true, fromVariable: true},
		// The repository's own copy is more likely the source of a published chart, and an edit to that needs no apply.
		"chart = \"app\"\nrepository = var.unset": {possible: true},

		`chart = "../charts/other"`:                                       {},
		`chart = "oci://${var.unset}/app"`:                                {},
		"chart = var.unset\nrepository = \"https://charts.example.test\"": {},
	} {
		commits := branchOf(tree.Memory{
			"infra/main.tf":         "variable \"unset\" {}\nresource \"helm_release\" \"app\" {\nname = \"app\"\n" + arguments + "\n}",
			"charts/app/Chart.yaml": "name: app", "charts/other/Chart.yaml": "name: other", "README.md": "Words.",
		})
		version, err := (&Evaluator{History: commits, Input: tfeval.Input{Dir: "infra"}}).At(t.Context(), "0")
		if err != nil {
			t.Fatal(err)
		}
		charts := version.PossibleCharts()
		if charts.Has("charts/app/values.yaml") != want.possible || charts.Has("packed/app-1.0.0.tgz") != want.possible || charts.Has("README.md") {
			t.Errorf("with %s, the possible charts are %q", arguments, charts)
		}
		if version.Used.HasChartFromVariable != want.fromVariable {
			t.Errorf("with %s, HasChartFromVariable is %t", arguments, !want.fromVariable)
		}
	}
}
