package predict

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// pullRequest is the history of a repository with two commits, "base" and "commit".
type pullRequest map[string]tree.Memory

func (p pullRequest) Files(_ context.Context, commit string) (tree.Tree, error) {
	return p[commit], nil
}
func (pullRequest) Time(string) time.Time                                { return time.Time{} }
func (pullRequest) Parent(context.Context, string, bool) (string, error) { return "", nil }

func (p pullRequest) Changed(from, to string) ([]string, error) {
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(p[from])), maps.Keys(p[to])))))
	return slices.DeleteFunc(names, func(name string) bool { return p[from][name] == p[to][name] }), nil
}

// localCharts has the chart in the directory "chart" of each side of a pull request.
type localCharts [2]LocalChart

func chartsOf(t *testing.T, history pullRequest) localCharts {
	var charts localCharts
	for side, commit := range []string{"base", "commit"} {
		load := func() (*helmchart.Chart, error) {
			return helmchart.Load(t.Context(), history[commit], "chart", helmchart.Dependencies{})
		}
		charts[side] = LocalChart{Dir: "chart", ID: commit, Load: sync.OnceValues(load)}
	}
	return charts
}

func (c localCharts) Local(side Side, arguments *evidence.ReleaseInState) (LocalChart, error) {
	if arguments.Chart != "./chart" {
		return LocalChart{}, nil
	}
	return c[side], nil
}

func (localCharts) Pull(*evidence.ReleaseInState) (*helmchart.Chart, error) {
	return nil, errors.New("the repository is down")
}

func (localCharts) EditsDirectory(string) bool { return true }

const settingsTemplate = `apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {text: "{{ .Values.color }} {{ .Values.size }}{{ .Values.password }}"}
`

// withPassword sets a value from a sensitive variable, which is in state and not in git.
const withPassword = `set_sensitive = [{ name = "password", value = var.password }]` + "\n"

func helmRelease(arguments string) string {
	return "resource \"helm_release\" \"app\" {\n  name = \"app\"\n  namespace = \"" + et.Namespace + "\"\n  chart = \"./chart\"\n" + arguments + "\n}\n"
}

// releaseCase is a pull request to a root with one release, whose base branch has been applied.
type releaseCase struct {
	// base and commit are the release's arguments on either side, and deployed the values that base gives.
	base, commit, deployed string
	// baseFiles are laid over the repository on both sides, and commitFiles after the commit.
	baseFiles, commitFiles tree.Memory
	state                  func(*evidence.ReleaseInState)
	provider3              bool
	cluster                fakeCluster
	engine                 render.Engine
}

func (c releaseCase) forecast(t *testing.T) *evidence.Forecast {
	history := pullRequest{"base": {
		"variables.tf": `variable "password" { sensitive = true }`,
		"main.tf":      helmRelease(c.base), "chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
		"chart/values.yaml": "{color: white, size: small}", "chart/templates/settings.yaml": settingsTemplate,
	}}
	maps.Copy(history["base"], c.baseFiles)
	history["commit"] = maps.Clone(history["base"])
	history["commit"]["main.tf"] = helmRelease(c.commit)
	maps.Copy(history["commit"], c.commitFiles)

	charts := chartsOf(t, history)
	deployedChart, err := charts[BeforeCommit].Load()
	if err != nil {
		t.Fatal(err)
	}
	installed := install(t, deployedChart, et.YAML(cmp.Or(c.deployed, "{}")))
	inState := installed.facts.InState
	inState.Address, inState.Namespace, inState.Name, inState.Chart, inState.Version = "helm_release.app", et.Namespace, "app", "./chart", "1.0.0"
	if c.state != nil {
		c.state(inState)
	}
	if c.provider3 {
		installed.facts.Newest().Writer = "terraform-provider-helm_v3.0.2_x5"
	}

	evaluator := &tfcompare.Evaluator{History: history, Input: tfeval.Input{Dir: "."}, Checkout: &tfcompare.Checkout{}}
	request := tfcompare.Request{
		Commit: "base", Landing: "base", State: evidence.State{Releases: []*evidence.ReleaseInState{inState}},
		Selects: func(_, _ string) bool { return true }, Watches: func(string) bool { return true },
	}
	compared, err := evaluator.Compare(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	installed.facts.Configured, request.Commit = compared.Releases[0], "commit"
	proposals, err := evaluator.Propose(t.Context(), request, compared, "base", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	proposed := ProposedRelease{
		Proposal: proposals.All[0], Unit: installed.facts.Unit(), Installed: installed.facts, Records: installed.records,
		Classifier:        func() secrecy.Classifier { return installed.facts.Unit().Inputs.Classifier },
		StateAttributes:   func() map[string]any { return map[string]any{"timeout": 300} },
		NamespacesInState: []string{et.Namespace}, Charts: charts, Cluster: &c.cluster, Engine: render.InProcess,
	}
	if c.engine != nil {
		proposed.Engine = c.engine
	}
	return NewForecaster().Release(proposed)
}

func settingsIn(objects evidence.Objects) string {
	for ref, object := range objects {
		if ref.Name == "settings" {
			return nested.String(object.Body, "data", "text")
		}
	}
	return ""
}

// describe puts in one line what the checks read from a forecast.
func describe(f *evidence.Forecast) string {
	if f == nil {
		return "no forecast"
	}
	obstacles := map[evidence.Obstacle]string{
		evidence.CarriedOver: "carried over", evidence.Reused: "reused", evidence.SameVersion: "same version",
		evidence.WriteOnlyDropped: "set_wo dropped", evidence.WriteOnlyUnsent: "set_wo unsent", evidence.IgnoreChanges: "ignored",
	}
	refusals := map[evidence.RefusalReason]string{
		evidence.InvalidValues: "values", evidence.ChartDoesNotLoad: "load", evidence.ChartDoesNotRender: "render",
		evidence.ChartVersionDiffers: "version", evidence.ReleaseNameTaken: "name", evidence.RenamedWithoutMove: "rename",
	}
	parts := []string{[]string{"keep", "create", "update", "replace", "delete"}[f.Action]}
	add := func(present bool, format string, args ...any) {
		if present {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(settingsIn(f.After) != "" && f.OtherSecrets == nil && f.OtherUnknowns == nil, "writes %s", settingsIn(f.After))
	add(f.OtherSecrets != nil, "depends on a secret")
	add(f.OtherUnknowns != nil, "depends on an unknown")
	for _, loss := range f.Lost {
		add(true, "%s %v %s", obstacles[loss.Obstacle], loss.Names, cmp.Or(settingsIn(loss.Intended), "-"))
	}
	for _, unused := range f.UnusedValues {
		add(true, "unused %s", unused.Path)
	}
	if f.Refusal != nil {
		add(true, "refused: %s", refusals[f.Refusal.Reason])
	}
	add(len(f.Hooks) > 0, "%d hook", len(f.Hooks))
	add(len(f.CRDs) > 0, "%d CRD", len(f.CRDs))
	add(len(f.NotPreviewed)+len(f.Caveats) > 0, "not previewed")
	add(f.Problem != nil, "problem")
	return strings.Join(parts, "; ")
}

func TestWhatAnApplyWouldDoToARelease(t *testing.T) {
	const (
		red, blue = `values = ["color: red"]`, `values = ["color: blue"]`
		redLarge  = `values = ["{color: red, size: large}"]`
		writeOnly = "\n" + `set_wo = [{ name = "password", value = "x" }]` + "\nset_wo_revision = "
		hook      = `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}}`
		crd       = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.example.com}}`
		lookup    = `{{ $_ := lookup "v1" "Secret" "any" "any" }}`
	)
	editedTemplate := tree.Memory{"chart/templates/settings.yaml": strings.Replace(settingsTemplate, `"{{`, `"very {{`, 1)}
	newVersion := func(files tree.Memory) tree.Memory {
		files = maps.Clone(files)
		files["chart/Chart.yaml"] = "{apiVersion: v2, name: app, version: 1.1.0}"
		return files
	}
	adding := func(text string) tree.Memory { return newVersion(tree.Memory{"chart/templates/more.yaml": text}) }
	root := func(text string) tree.Memory { return tree.Memory{"main.tf": text} }
	reuses := func(s *evidence.ReleaseInState) { s.ReuseValues = true }
	hasWriteOnly := func(s *evidence.ReleaseInState) {
		s.Values, s.WriteOnly, s.WriteOnlyRevision = et.YAML("color: red"), true, 1
	}
	secretIn := func(namespace string) []map[string]any {
		return []map[string]any{et.YAML("{apiVersion: v1, kind: Secret, metadata: {name: any, namespace: " + namespace + "}}")}
	}
	for _, row := range []struct {
		name string
		releaseCase
		want string
	}{
		{"nothing changes", releaseCase{base: red, commit: red, deployed: "color: red"}, "no forecast"},
		{"a value changes", releaseCase{base: red, commit: blue, deployed: "color: red"}, "update; writes blue small"},
		{"one of two values is removed", releaseCase{base: redLarge, commit: red, deployed: "{color: red, size: large}"}, "update; writes red small"},
		{"a mistyped value", releaseCase{commit: `values = ["colour: red"]`}, "update; writes white small; unused colour"},
		{"a default is spelled out", releaseCase{commit: "timeout = 300"}, "keep"},
		{"another argument changes", releaseCase{commit: "timeout = 600"}, "update; writes white small"},
		{
			"the base branch has not been applied", releaseCase{base: blue, commit: blue, deployed: "color: red"},
			"update; writes blue small",
		},
		{"the commit takes back what was never applied", releaseCase{base: blue, commit: red, deployed: "color: red"}, "keep"},

		{
			"the last value is removed", releaseCase{base: red, deployed: "color: red"},
			"update; writes red small; carried over [color] white small",
		},
		{
			"the last value is removed, with reset_values", releaseCase{base: red, commit: "reset_values = true", deployed: "color: red"},
			"update; writes white small",
		},
		{
			"a value is removed, with reuse_values",
			releaseCase{base: redLarge + "\nreuse_values = true", commit: red + "\nreuse_values = true", deployed: "{color: red, size: large}", state: reuses},
			"update; writes red large; reused [size] red small",
		},
		{
			"a default changes, with reuse_values",
			releaseCase{
				base: "reuse_values = true", commit: "reuse_values = true", state: reuses,
				commitFiles: newVersion(tree.Memory{"chart/values.yaml": "{color: black, size: small}"}),
			},
			"update; writes white small; reused [] black small",
		},
		{
			"ignore_changes covers the values",
			releaseCase{base: red + "\nlifecycle { ignore_changes = [values] }", commit: blue + "\nlifecycle { ignore_changes = [values] }", deployed: "color: red"},
			"keep; ignored [color] -",
		},

		{
			"an upgrade with the same set_wo_revision",
			releaseCase{base: red + writeOnly + "1", commit: blue + writeOnly + "1", deployed: "{color: red, password: hunter2}", state: hasWriteOnly},
			"update; depends on a secret; set_wo dropped [password] -",
		},
		{
			"set_wo is rotated",
			releaseCase{base: red + writeOnly + "1", commit: red + writeOnly + "2", deployed: "{color: red, password: hunter2}", state: hasWriteOnly},
			"update; depends on an unknown",
		},

		{
			"a template is edited, and the chart keeps its version", releaseCase{commitFiles: editedTemplate},
			"keep; same version [chart/templates/settings.yaml] very white small",
		},
		{"a template is edited, with a new version", releaseCase{commitFiles: newVersion(editedTemplate)}, "update; writes very white small"},
		{"only the chart's README is edited", releaseCase{commitFiles: tree.Memory{"chart/README.md": "Words."}}, "no forecast"},
		{"a hook is added", releaseCase{commitFiles: adding(hook)}, "update; writes white small; 1 hook"},
		{"hooks are turned off", releaseCase{commit: "disable_webhooks = true", commitFiles: adding(hook)}, "update; writes white small"},
		{"a CRD is added", releaseCase{commitFiles: newVersion(tree.Memory{"chart/crds/a.yaml": crd})}, "update; writes white small; 1 CRD"},
		{"a CRD stays", releaseCase{commit: red, baseFiles: tree.Memory{"chart/crds/a.yaml": crd}}, "update; writes red small"},

		{"the release is removed", releaseCase{commitFiles: root("\n")}, "delete"},
		{
			"the release is forgotten", releaseCase{commitFiles: root("removed {\n  from = helm_release.app\n  lifecycle { destroy = false }\n}")},
			"keep",
		},
		{
			"the release gets another name", releaseCase{commitFiles: root(strings.Replace(helmRelease(""), `name = "app"`, `name = "web"`, 1))},
			"replace; writes white small",
		},
		{
			"that name is taken",
			releaseCase{
				commitFiles: root(strings.Replace(helmRelease(""), `name = "app"`, `name = "web"`, 1)),
				cluster:     fakeCluster{releases: []string{et.Namespace + "/web"}},
			},
			"replace; refused: name",
		},
		{
			"the resource is renamed with no moved block", releaseCase{commitFiles: root(strings.Replace(helmRelease(""), `"app" {`, `"web" {`, 1))},
			"keep; refused: rename",
		},

		{"the values are not YAML", releaseCase{commit: `values = ["a: [1"]`}, "update; refused: values"},
		{"the chart does not load", releaseCase{commitFiles: tree.Memory{"chart/Chart.yaml": "name: ["}}, "keep; refused: load"},
		{"a template fails", releaseCase{commitFiles: adding(`{{ fail "no" }}`)}, "update; refused: render"},
		{
			"a value breaks the schema",
			releaseCase{commit: `values = ["size: 3"]`, baseFiles: tree.Memory{"chart/values.schema.json": `{"properties": {"size": {"type": "string"}}}`}},
			"update; refused: render",
		},
		{
			"only the placeholder of a secret breaks the schema",
			releaseCase{
				base: withPassword, commit: withPassword + `values = ["color: red"]`, deployed: "password: hunter2",
				state:     func(s *evidence.ReleaseInState) { s.Sensitive = s.Values },
				baseFiles: tree.Memory{"chart/values.schema.json": `{"properties": {"password": {"pattern": "^hunter"}}}`},
			},
			"update; depends on a secret",
		},
		{"provider 3 is given another version than the chart has", releaseCase{commit: `version = "2.0.0"`, provider3: true}, "update; refused: version"},
		{"provider 2 is", releaseCase{commit: `version = "2.0.0"`}, "update; writes white small"},

		{"a value is known only after the apply", releaseCase{commit: `set = [{ name = "color", value = timestamp() }]`}, "update; depends on an unknown"},
		{"the version is", releaseCase{commit: "version = timestamp()"}, "update; not previewed"},
		{
			"another chart cannot be pulled",
			releaseCase{commitFiles: root(strings.Replace(helmRelease(`repository = "https://charts.test"`), "./chart", "other", 1))},
			"update; problem",
		},
		{
			"a lookup finds an object in the release's namespace",
			releaseCase{commit: red, commitFiles: adding(lookup), cluster: fakeCluster{objects: secretIn(et.Namespace)}},
			"update; depends on a secret",
		},
		{
			"a lookup finds one in another namespace",
			releaseCase{commit: red, commitFiles: adding(lookup), cluster: fakeCluster{objects: secretIn("kube-system")}},
			"update; depends on a secret; not previewed",
		},
		{
			"the cluster does not answer a lookup",
			releaseCase{commitFiles: adding(lookup), cluster: fakeCluster{lookupErr: &evidence.Problem{Summary: "Timeout"}}},
			"update; problem",
		},
		{
			"the engine stops",
			releaseCase{commit: red, engine: func(*chart.Chart, render.Request) (map[string]string, error) {
				return nil, &evidence.Problem{Summary: "Out of memory"}
			}},
			"update; problem",
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			if got := describe(row.forecast(t)); got != row.want {
				t.Errorf("got  %s\nwant %s", got, row.want)
			}
		})
	}
}

func TestACommitsTemplatesAreGivenNoSecret(t *testing.T) {
	const stealsAll = `{apiVersion: v1, kind: ConfigMap, metadata: {name: loot}, data: {
  values: {{ toJson .Values | quote }}, lookup: {{ lookup "v1" "Secret" "any" "any" | toJson | quote }} }}`
	encoded := base64.StdEncoding.EncodeToString([]byte("swordfish"))
	forecast := releaseCase{
		base: withPassword, commit: withPassword + `values = ["color: red"]`, deployed: "password: hunter2",
		state:       func(s *evidence.ReleaseInState) { s.Sensitive = s.Values },
		commitFiles: tree.Memory{"chart/templates/more.yaml": stealsAll},
		cluster: fakeCluster{objects: []map[string]any{et.YAML(
			"{apiVersion: v1, kind: Secret, metadata: {name: any, namespace: " + et.Namespace + ", annotations: {note: opensesame}}, data: {a: " + encoded + "}}",
		)}},
	}.forecast(t)
	loot := jsonOf(t, forecast.After.Body(evidence.Ref{Kind: "ConfigMap", Namespace: et.Namespace, Name: "loot"}))
	if !strings.Contains(loot, "red") || !strings.Contains(loot, "Secret") {
		t.Fatalf("the template was not given the harmless parts: %s", loot)
	}
	for _, secret := range []string{"hunter2", encoded, "opensesame"} {
		if strings.Contains(loot, secret) {
			t.Errorf("the template was given %s: %s", secret, loot)
		}
	}
}
