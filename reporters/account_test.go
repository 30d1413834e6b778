package reporters

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
)

// chartAt returns the manifests of a chart at version 1 or 2. By kind and path, its version labels and minor changes sort
// before its major ones.
func chartAt(version, policies int) []string {
	labels := fmt.Sprintf("{helm.sh/chart: web-%d.0.0, release-of: app-v0.%d}", version, version)
	object := func(apiVersion, kind, name, rest string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, labels: %s}, %s}", apiVersion, kind, name, labels, rest)
	}
	var keys []string
	for i := range 150 {
		keys = append(keys, fmt.Sprintf("key%d: value%d", i, version))
	}
	image := et.Container(fmt.Sprintf("image: 'registry.test:5000/web:0.%d'", version))
	verbs := []string{"[get]", "[get, delete]"}[version-1]
	manifests := []string{
		object("v1", "ConfigMap", "large", "data: {"+strings.Join(keys, ", ")+"}"),
		et.With(et.With(et.WebYAML, "metadata: {labels: "+labels+"}"), image),
		et.With(et.WebYAML, "{metadata: {name: cache}, spec: {template: {metadata: {labels: "+labels+"}}}}"),
		object("rbac.authorization.k8s.io/v1", "Role", "reader", "rules: [{resources: [pods], verbs: "+verbs+"}]"),
	}
	for i := range 60 {
		manifests = append(manifests, object("v1", "ConfigMap", fmt.Sprint("quiet", i), "data: {}"))
	}
	if version == 1 {
		return append(manifests, object("v1", "PersistentVolumeClaim", "uploads", "spec: {}"))
	}
	for i := range policies {
		name := fmt.Sprint("deny-all-traffic-to-component-", i)
		manifests = append(manifests, object("networking.k8s.io/v1", "NetworkPolicy", name, "spec: {}"))
	}
	return manifests
}

func bump() *evidence.ChartChange {
	return &evidence.ChartChange{Name: "web", From: "1.0.0", To: "2.0.0", FromApp: "v0.1", ToApp: "v0.2"}
}

// previewedBump returns the preview of a chart's upgrade, after given has changed its forecast.
func previewedBump(policies int, policy verify.Policy, given func(*et.World, *evidence.Forecast)) verify.Report {
	w := et.Healthy()
	w.Upgrade(w.App, chartAt(1, 0)...)
	f := evidence.NewForecast(w.App.Unit())
	f.Action, f.ChangedByCommit, f.After, f.Chart = evidence.Update, true, et.Objects(chartAt(2, policies)...), bump()
	w.Preview = &evidence.Preview{Commit: et.Later, Base: et.Commit, Forecasts: []*evidence.Forecast{f}}
	if given != nil {
		given(w, f)
	}
	return verify.JudgePreview(w.Evidence, policy)
}

func verifiedBump(policies int) verify.Report {
	w := et.Healthy()
	w.Upgrade(w.App, chartAt(1, 0)...)
	after := w.Upgrade(w.App, chartAt(2, policies)...).Objects
	w.Declare(w.App).Effect = &evidence.Effect{Renders: evidence.Renders{Before: et.Objects(chartAt(1, 0)...), After: after}, Chart: bump()}
	w.Configuration.Reach = evidence.ReachesRoot
	return verify.Judge(w.Evidence, verify.Policy{})
}

// inOrder requires that a text has each of the phrases, one after the other.
func inOrder(t *testing.T, text string, phrases ...string) {
	t.Helper()
	rest := strings.Join(strings.Fields(text), " ")
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("%q is missing or out of order in:\n%.5000s", phrase, text)
		}
	}
}

func TestAChartBumpLeadsWithWhatMatters(t *testing.T) {
	for name, report := range map[string]verify.Report{"preview": previewedBump(6, verify.Policy{}, nil), "verify": verifiedBump(6)} {
		t.Run(name, func(t *testing.T) {
			texts := forPeople(t, report)
			for _, text := range texts {
				inOrder(t, text, "chart 1.0.0 → 2.0.0 (app v0.1 → v0.2)", "PersistentVolumeClaim/apps/uploads removed",
					"deny-all-traffic-to-component-5", "Role/apps/reader", `"delete"`, "web:0.1", "Deployment/apps/cache",
					"only because of a version label", "ConfigMap/apps/large", "60 objects change only in version labels")
				occurs(t, text, map[string]int{"1.0.0 → 2.0.0": 1, "helm.sh/chart": 0, "release-of": 0, "quiet": 0})
			}
			inOrder(t, texts[1], "**6 NetworkPolicies added**", "image `registry.test:5000/web:0.1 → 0.2`")
			// 60 ConfigMaps, the large one, two Deployments and the Role have the label.
			occurs(t, write(t, "report.json", report), map[string]int{"helm.sh/chart": 64, `"omitted": 50`: 1})
			occurs(t, textOf(t, report, Style{Verbose: true}), map[string]int{"quiet59": map[string]int{"preview": 1, "verify": 2}[name]})
			const want = "chart 1.0.0 → 2.0.0, deletes 1 PersistentVolumeClaim, adds 6 NetworkPolicies, changes permissions in 1 Role, " +
				"changes images in 1 Deployment, replaces the pods of 2 workloads"
			if got := Summarize(report, Links{}, 65000).Gist; got != want {
				t.Errorf("the gist is %q", got)
			}
		})
	}
}

func TestMajorChangesThatDoNotFitAreCounted(t *testing.T) {
	links := Links{RunURL: "https://github.test/runs/1", JobSummary: true}
	for name, report := range map[string]verify.Report{"preview": previewedBump(2500, verify.Policy{}, nil), "verify": verifiedBump(2500)} {
		t.Run(name, func(t *testing.T) {
			for _, limit := range []int{130_000, 65_000, 2000} {
				comment := markdown(report, links, limit)
				inOrder(t, comment, "1.0.0 → 2.0.0", "PersistentVolumeClaim", "2500 NetworkPolicies", "Role", "image", "replaces the pods",
					"did not fit here; see [the job's summary](https://github.test/runs/1)")
				if namesAll := strings.Contains(comment, "component-2499"); len(comment) > limit || namesAll != (limit > 65_000) {
					t.Errorf("within %d bytes: %d bytes, and it names every policy: %t", limit, len(comment), namesAll)
				}
			}
			withoutJob := markdown(report, Links{}, 65_000)
			occurs(t, withoutJob, map[string]int{"job's summary": 0, "run rollcall with `--verbose`": 1})

			job := Job{SummaryFile: filepath.Join(t.TempDir(), "summary"), Links: links}
			if err := job.Write(nil, report); err != nil {
				t.Fatal(err)
			}
			summary, _ := os.ReadFile(job.SummaryFile)
			occurs(t, string(summary), map[string]int{"NetworkPolicy/apps/deny-all": 2500, "did not fit": 0})
			occurs(t, textOf(t, report, Style{}), map[string]int{"deny-all-traffic": 2500})
		})
	}
}

func TestMajorChangesOfManyReleasesAreKept(t *testing.T) {
	report := verifiedBump(2)
	first := report.Change.Releases[0]
	first.Parts = slices.DeleteFunc(first.Parts, func(p verify.ChangedPart) bool { return !p.Impact.Major() })
	report.Change.Releases = nil
	for i := range 400 {
		first.Subject = fmt.Sprint("apps/web", i)
		report.Change.Releases = append(report.Change.Releases, first)
	}
	occurs(t, textOf(t, report, Style{}), map[string]int{"uploads removed": 400})
	inOrder(t, markdown(report, Links{}, 130_000), "and 395 more: chart 1.0.0 → 2.0.0, deletes 395",
		"apps/web399", "deletes 1 PersistentVolumeClaim")
	inOrder(t, markdown(report, Links{}, 65_000), "deletes 400 PersistentVolumeClaims, adds 800 NetworkPolicies", "did not fit")
}

func TestAnUnpinnedChartIsNotTheCommits(t *testing.T) {
	for name, given := range map[string]func(*et.World, *evidence.Forecast){
		"objects change":    func(_ *et.World, f *evidence.Forecast) { f.Chart.Unpinned = true },
		"no object changes": func(_ *et.World, f *evidence.Forecast) { f.Chart.Unpinned, f.After = true, f.Before },
	} {
		t.Run(name, func(t *testing.T) {
			report := previewedBump(1, verify.Policy{}, given)
			for _, text := range forPeople(t, report) {
				inOrder(t, text, "chart 1.0.0 → 2.0.0 (app v0.1 → v0.2), which the commit does not ask for", `pin it: version = "1.0.0"`)
				occurs(t, text, map[string]int{"will do what the commit asks": 0, "changes nothing": 0})
			}
			inOrder(t, Summarize(report, Links{}, 65000).Gist, "unpinned chart 1.0.0 → 2.0.0")
		})
	}
}

func TestWhatCouldNotBePreviewedLeads(t *testing.T) {
	const sentence = "The commit's change to aws_eks_addon.dns could not be previewed."
	addOn := func(w *et.World, _ *evidence.Forecast) {
		w.Preview.Forecasts = append(w.Preview.Forecasts, &evidence.Forecast{
			Unit: &evidence.Unit{ID: "aws_eks_addon.dns", Noun: "resource"}, ChangedByCommit: true, NotPreviewed: []string{"It is an add-on."},
		})
	}
	for _, row := range []struct {
		name   string
		policy verify.Policy
		given  func(*et.World, *evidence.Forecast)
		want   []string
	}{{
		name: "before the other changes", given: addOn, want: []string{sentence, "The apply will change"},
	}, {
		name:   "even if a rule ignores the finding",
		policy: verify.Policy{Ignore: []verify.IgnoreRule{{Code: "not-previewed", Reason: "known"}}},
		given:  func(w *et.World, f *evidence.Forecast) { w.Preview.Forecasts = nil; addOn(w, f) },
		want:   []string{sentence},
	}, {
		name: "after a failure",
		given: func(w *et.World, f *evidence.Forecast) {
			addOn(w, f)
			f.Refusal = &evidence.Refusal{Reason: evidence.ChartDoesNotRender, Detail: "a value is missing"}
		},
		want: []string{"apps/web: ", sentence, "a value is missing", "is not previewed"},
	}, {
		name:  "when it is only a part",
		given: func(_ *et.World, f *evidence.Forecast) { f.NotPreviewed = []string{"It has a post-renderer."} },
		want:  []string{"Part of the commit's change to apps/web could not be previewed.", "The apply will change"},
	}} {
		t.Run(row.name, func(t *testing.T) {
			report := previewedBump(1, row.policy, row.given)
			for _, text := range []string{textOf(t, report, Style{}), markdown(report, Links{}, 65000)} {
				inOrder(t, text, row.want...)
				occurs(t, text, map[string]int{"will do what the commit asks": 0, "changes nothing": 0})
			}
			if report.Verdict != verify.Fail {
				inOrder(t, report.Headline(), "change could not be previewed")
			}
		})
	}
}
