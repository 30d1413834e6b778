package predict

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
	"github.com/rollcall/rollcall/sources/internal/tree"

	"helm.sh/helm/v3/pkg/chartutil"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/verify"
)

// deployment is a release in a world, whose objects Helm's engine made from one template.
type deployment struct {
	*Release
	tb    testing.TB
	world *et.World
	chart *helmchart.Chart
}

func jsonOf(tb testing.TB, value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// deploy installs a template with the first values, and upgrades it with each of the others.
func deploy(tb testing.TB, w *et.World, name, template string, values ...map[string]any) deployment {
	source := chartOf(tb, tree.Memory{"templates/all.yaml": template})
	r := &Release{records: recordsOf(tb, source), cluster: &fakeCluster{}, engine: render.InProcess}
	r.base = render.Request{Capabilities: chartutil.DefaultCapabilities, Release: chartutil.ReleaseOptions{Name: name, Namespace: et.Namespace}}
	for i, each := range values {
		objects, err := r.renderManifest(r.requestFor(apply{chart: source, values: each}))
		if err != nil {
			tb.Fatalf("%v in\n%s", err, template)
		}
		var manifests []string
		for _, object := range objects {
			manifests = append(manifests, jsonOf(tb, object.Body))
		}
		if i == 0 {
			r.facts = w.Install(name, manifests...)
		} else {
			w.Upgrade(r.facts, manifests...)
		}
		r.facts.Newest().Values, r.facts.InState.Values = each, each
	}
	return deployment{Release: r, tb: tb, world: w, chart: source}
}

// renderer returns a Release for the facts as they are now, since tests edit them after deploying.
func (d deployment) renderer() *Release { return NewRelease(d.facts, d.records, d.cluster, d.engine) }

func (d deployment) trace() {
	d.facts.Trace = d.renderer().Trace(d.facts.Unit().Inputs, TracedCharts{})
}

func (d deployment) ref(kind string) evidence.Ref {
	refs := d.facts.Newest().Objects.Refs()
	return refs[slices.IndexFunc(refs, func(ref evidence.Ref) bool { return ref.Kind == kind })]
}

func (d deployment) setData(data map[string]any) {
	d.world.Edit(d.ref("ConfigMap"), "kubectl-edit", jsonOf(d.tb, map[string]any{"data": data}))
}

// dataOf returns an entry of the ConfigMap as a revision has it.
func (d deployment) dataOf(revision *evidence.Revision, key string) string {
	return nested.String(revision.Objects.Body(d.ref("ConfigMap")), "data", key)
}

// textOfReport returns every string in a report, without JSON's escapes.
func textOfReport(tb testing.TB, report verify.Report) string {
	return strings.Join(slices.Collect(nested.Strings(et.YAML(jsonOf(tb, report)))), "\n")
}

// leakyTemplate puts MADE, a pipeline that starts with the secret, under innocent names.
const leakyTemplate = `{{- $made := MADE }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  whole: {{ $made | toJson }}
  neighbour: {{ .Values.neighbour }}
  file: {{ printf "level %s\nmode fast\n%s\nlast line\n" .Values.neighbour (indent 2 $made) | toJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: 2
  template:
    spec:
      containers:
        - name: app
          image: app@sha256:1
          args: [serve, {{ print "--with=" $made | toJson }}]
          env: [{name: A, value: {{ $made | toJson }}}]
`

var transforms = []string{
	"toJson", "toYaml", "urlquery", "b64enc", "b32enc", "quote", "squote", "upper", "lower", "swapcase", "sha256sum", "html",
	"indent 4", "nindent 2", "trunc 17", "trunc -13", "substr 2 19", "repeat 2", "nospace", `replace "a" "@@"`, `printf "%x"`,
	`printf "%q"`, `printf "before %s after"`, `splitList "" | reverse | join ""`, `splitList "\n" | first`,
	`dict "k" | toJson`, `list 1 | toYaml`, `cat "db://app"`, `wrapWith 12 "\n"`,
}

// A route is one way for a secret to be in Helm's values. It is given a release of two revisions,
// and changes what state and the configuration know of their secrets.
var routes = map[string]func(*evidence.Release){
	"set_sensitive": func(r *evidence.Release) { r.InState.Sensitive = map[string]any{"x": r.InState.Values["x"]} },
	"a sensitive variable in a file of values": func(r *evidence.Release) {
		r.InState.Sensitive = r.InState.Values
		cleared := secrecy.Clearances{secrecy.NewLeaf([]string{"neighbour"}, r.InState.Values["neighbour"]): secrecy.KnownHarmless}
		r.Configured = &evidence.ConfiguredResource{Inputs: evidence.Inputs{Classifier: secrecy.Classifier{Clearances: cleared}}}
	},
	"set_wo": func(r *evidence.Release) {
		forget(r)
		r.InState.WriteOnly, r.WriteOnly = true, evidence.Found([]string{"x"})
	},
	"carried over, or set by hand": forget,
	"added by an apply that failed": func(r *evidence.Release) {
		forget(r)
		r.Configured = &evidence.ConfiguredResource{Inputs: evidence.Inputs{Classifier: secrecy.Classifier{Sensitive: map[string]any{"x": true}}}}
	},
}

func forget(r *evidence.Release) {
	r.InState.Values = maps.Clone(r.InState.Values)
	delete(r.InState.Values, "x")
}

func randomSecret(random *rand.Rand) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	joints := []string{"\n", "&", " ", `"`, `\`, "<", "é", ": ", "/", "'", "=", "#"}
	var secret strings.Builder
	for part := range 2 + random.IntN(3) {
		if part > 0 {
			secret.WriteString(joints[random.IntN(len(joints))])
		}
		for range 12 + random.IntN(8) {
			secret.WriteByte(letters[random.IntN(len(letters))])
		}
	}
	return secret.String()
}

var longWord = regexp.MustCompile(`[A-Za-z0-9]{8,}`)

func TestNoSecretAppearsAndItsNeighbourDoes(t *testing.T) {
	names := slices.Sorted(maps.Keys(routes))
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 14))
		pipeline, route := ".Values.x", names[int(seed)%len(names)]
		for range random.IntN(4) {
			pipeline += " | " + transforms[random.IntN(len(transforms))]
		}
		neighbour, w := fmt.Sprintf("harmless%d", seed), et.Healthy()
		secrets := []string{randomSecret(random), randomSecret(random)}
		d := deploy(t, w, "shop", strings.Replace(leakyTemplate, "MADE", pipeline, 1),
			map[string]any{"x": secrets[0], "neighbour": neighbour}, map[string]any{"x": secrets[1], "neighbour": neighbour})
		facts := d.facts
		routes[route](facts)
		made, madeBefore := d.dataOf(facts.Newest(), "whole"), d.dataOf(facts.Revisions[1], "whole")

		d.setData(map[string]any{
			"whole": []any{"other", made + "!", madeBefore, nil}[random.IntN(4)], "neighbour": "edited", "copy": madeBefore,
			"file": strings.Replace(d.dataOf(facts.Newest(), "file"), "mode fast", "mode slow", 1),
		})
		w.Edit(d.ref("Deployment"), "kubectl-set", et.Container("args: [serve], env: [{name: A, value: other}]"))
		w.SetEvents(d.ref("Deployment"), corev1.Event{Reason: "Failed", Message: "cannot use " + made})
		failed := random.IntN(3) == 0
		if failed {
			facts.Newest().Status = "failed"
			facts.Newest().Description = "Invalid value: " + strconv.Quote(made) + ", which is not " + neighbour
		}

		check := func(stage string, shown ...string) verify.Report {
			report := verify.Judge(w.Evidence, verify.Policy{})
			text := "\n" + textOfReport(t, report) + "\n"
			for _, word := range longWord.FindAllString(strings.Join(append(secrets, made, madeBefore), " "), -1) {
				if strings.Contains(text, word) {
					t.Fatalf("seed %d, %s, %s, %s: %q appears in\n%s", seed, route, pipeline, stage, word, text)
				}
			}
			for _, harmless := range shown {
				if !strings.Contains(text, harmless) {
					t.Fatalf("seed %d, %s, %s, %s: %q is missing from\n%s", seed, route, pipeline, stage, harmless, text)
				}
			}
			return report
		}
		if !check("untraced").Untraced().HasUnit(facts.ID()) {
			t.Fatalf("seed %d: the report does not ask for a trace", seed)
		}
		if d.trace(); failed {
			check("traced", "which is not "+neighbour)
		} else {
			check("traced", "\n"+neighbour+"\n", "level "+neighbour+"\nmode fast\n", "mode slow")
		}
	}
}

const fileTemplate = `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {file: {{ %s | toJson }}}}`

// changeTo deploys a file that a pipeline makes of a sensitive value, edits it, and returns the finding.
func changeTo(t *testing.T, pipeline string, secret any, edit *strings.Replacer) verify.Finding {
	w := et.Healthy()
	d := deploy(t, w, "shop", fmt.Sprintf(fileTemplate, pipeline), map[string]any{"x": secret})
	routes["set_sensitive"](d.facts)
	d.setData(map[string]any{"file": edit.Replace(d.dataOf(d.facts.Newest(), "file"))})
	d.trace()
	found := verify.Judge(w.Evidence, verify.Policy{}).Findings.Where(func(f verify.Finding) bool { return f.Code == "field-changed" })
	if len(found) != 1 {
		t.Fatalf("got %+v", found)
	}
	return found[0]
}

func TestOnlyTheLinesThatASecretReachesAreMasked(t *testing.T) {
	const indented = `printf "a 1\n%s\nb 2\nc 3" (indent 2 .Values.x)`
	for name, row := range map[string]struct {
		pipeline string
		secret   any
		old, new string
		// got is nil if the whole field must be hidden.
		got any
	}{
		"another line":               {indented, "k1\nk2", "c 3", "c 4", "a 1\n  [redacted]\nb 2\nc 4"},
		"the line next to it":        {indented, "k1\nk2", "b 2", "b 5", "a 1\n  [redacted]\nb 5\nc 3"},
		"a line added further on":    {indented, "k1\nk2", "c 3", "c 3\nd 4", "a 1\n  [redacted]\nb 2\nc 3\nd 4"},
		"the secret":                 {indented, "k1\nk2", "k2", "k9", nil},
		"a line added to it":         {indented, "k1\nk2", "k2", "k2\n  k3", nil},
		"a credential elsewhere":     {indented, "k1\nk2", "c 3", "password: |\n  one\n  two", nil},
		"a number":                   {`printf "a 1\npin %v" (add .Values.x 1)`, 6.0, "a 1", "a 2", "a 2\n[redacted]"},
		"a chart that checks a form": {`printf "a 1\n%s" (index (splitList ":" .Values.x) 1)`, "u:pw", "a 1", "a 2", "a 2\n[redacted]"},
		"a chart that takes no other secret": {
			`printf "a 1\n%s" (required "no" (get (fromJson .Values.x) "k" | b64enc))`, `{"k": "pw"}`, "a 1", "a 2", nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := changeTo(t, row.pipeline, row.secret, strings.NewReplacer(row.old, row.new))
			if change := f.Changes[0]; change.Got != row.got || change.Redacted != (row.got == nil) {
				t.Errorf("got %+v, want %q", change, row.got)
			}
			if strings.Contains(f.Remedy, "kubectl patch") {
				t.Errorf("the remedy has a patch: %s", f.Remedy)
			}
		})
	}
}

func TestAKeyThatASecretMadeIsMasked(t *testing.T) {
	w := et.Healthy()
	const template = `{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: { {{ upper .Values.x }}: a }}`
	d := deploy(t, w, "shop", template, map[string]any{"x": "swordfish"})
	routes["set_sensitive"](d.facts)
	d.setData(map[string]any{"SWORDFISH": "b"})
	d.trace()
	if text := textOfReport(t, verify.Judge(w.Evidence, verify.Policy{})); strings.Contains(text, "SWORDFISH") || !strings.Contains(text, "data[") {
		t.Errorf("got %s", text)
	}
}

// With reuse_values, Helm stores the values of the revision before as the defaults of the chart.
func TestSecretsThatReuseValuesStoredAsDefaultsStayHidden(t *testing.T) {
	for name, route := range routes {
		for _, pipeline := range []string{".Values.x", ".Values.x | upper"} {
			w, values := et.Healthy(), map[string]any{"x": "Zq81kkTw", "neighbour": "harmless"}
			d := deploy(t, w, "shop", strings.Replace(leakyTemplate, "MADE", pipeline, 1), values, values)
			facts := d.facts
			d.records.(*fakeRecords).chart.Values = values
			route(facts)

			// The commit removes the value, and Helm's copy of the chart renders it all the same.
			effect := d.renderer().renderBothSides(apply{values: values}, apply{values: map[string]any{"neighbour": "harmless"}}, nil)
			if effect.After == nil {
				t.Fatal(effect.WhyNotRendered)
			}
			facts.Configured = cmp.Or(facts.Configured, &evidence.ConfiguredResource{})
			facts.Configured.Effect = &effect

			d.setData(map[string]any{"whole": "other", "neighbour": "edited"})
			d.trace()
			text := textOfReport(t, verify.Judge(w.Evidence, verify.Policy{}))
			if strings.Contains(strings.ToLower(text), "zq81kktw") || !strings.Contains(text, "\nharmless") {
				t.Errorf("%s, %s: got %q", name, pipeline, text)
			}
		}
	}
}

func TestTheErrorOfARenderIsThatOfTheMaskedRender(t *testing.T) {
	for template, want := range map[string]string{
		`{{ fail (print "bad " .Values.x " at " .Values.size) }}`:                    "bad [redacted] at 3",
		`{{ fail (.Values.x | upper | b32enc) }}`:                                    "execution error",
		`{{ if hasPrefix "hunter" .Values.x }}{{ fail (upper .Values.x) }}{{ end }}`: "is not shown",
	} {
		d := deploy(t, et.Healthy(), "shop", et.SettingsYAML, map[string]any{"x": et.Password, "size": 3})
		routes["set_sensitive"](d.facts)
		broken := chartOf(t, tree.Memory{"templates/all.yaml": template})
		_, raw := d.render(d.requestFor(apply{chart: broken, values: d.facts.InState.Values}))
		got := d.renderer().CompareWithChart(broken, func() evidence.Inputs { return d.facts.Unit().Inputs }).Problem.Detail
		if got == raw.Error() || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", template, got, want)
		}
	}
}

func TestAHealthyReleaseNeedsNoTrace(t *testing.T) {
	w := et.Healthy()
	d := deploy(t, w, "shop", strings.Replace(leakyTemplate, "MADE", ".Values.x", 1), map[string]any{"x": et.Password, "neighbour": "a"})
	routes["set_sensitive"](d.facts)
	w.Edit(et.Settings, "kubectl", "data: {level: debug}")
	if untraced := verify.Judge(w.Evidence, verify.Policy{}).Untraced(); len(untraced.Units) > 0 {
		t.Errorf("got %v", untraced.Units)
	}
}

// BenchmarkRedaction judges 100 drifted releases, traces their secrets and judges again, as a run does.
// State has 20,000 sensitive strings: 100 in each release, which all reach its objects, and 10,000 more.
func BenchmarkRedaction(b *testing.B) {
	const template = `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {level: info,
  {{ range $name, $value := .Values.all }}{{ $name }}: {{ urlquery $value | toJson }},{{ end }} }}`
	w, random := et.Healthy(), rand.New(rand.NewPCG(1, 14))
	var all []deployment
	for i := range 100 {
		values := map[string]any{}
		for j := range 100 {
			values[fmt.Sprintf("v%d", j)] = randomSecret(random)
			w.State.Secrets = append(w.State.Secrets, randomSecret(random))
		}
		d := deploy(b, w, fmt.Sprintf("app-%d", i), template, map[string]any{"all": values})
		d.facts.InState.Sensitive = d.facts.InState.Values
		d.setData(map[string]any{"level": "debug", "v1": "other"})
		all = append(all, d)
	}
	for b.Loop() {
		for _, d := range all {
			d.facts.Trace = nil
		}
		untraced := verify.Judge(w.Evidence, verify.Policy{}).Untraced()
		for _, d := range all {
			d.trace()
		}
		drifted := verify.Judge(w.Evidence, verify.Policy{}).Findings.Where(func(f verify.Finding) bool {
			return len(f.Changes) == 2 && f.Changes[0].Got == "debug" && f.Changes[1].Redacted
		})
		if len(untraced.Units) != len(all) || len(drifted) != len(all) {
			b.Fatalf("%d releases were traced, and %d reported", len(untraced.Units), len(drifted))
		}
	}
}

func TestASensitiveCountRendersFewObjects(t *testing.T) {
	const template = `{{ range until (int .Values.x) }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: shop-{{ . }}}}
{{ end }}`
	for _, count := range []int{2, 7} {
		d := deploy(t, et.Healthy(), "shop", template, map[string]any{"x": float64(count)})
		routes["set_sensitive"](d.facts)
		d.trace()
		if got := len(d.facts.Trace.Masked[0].Masked); got == count || got == 0 || got > 10 {
			t.Errorf("with %d objects, the masked render has %d", count, got)
		}
	}
}
