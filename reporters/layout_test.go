package reporters

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
)

// install adds a release of one Deployment, which runs a tag.
func install(w *et.World, name string) (*evidence.Release, evidence.Ref) {
	manifest := et.With(et.With(et.WebYAML, "metadata: {name: "+name+"}"), et.Container("image: 'shop:1.4'"))
	release := w.Install(name, manifest)
	release.Render.Origin = evidence.FromRecord
	return release, et.RefOf(manifest)
}

func createResources(w *et.World, n int) (refs []evidence.Ref) {
	for i := range n {
		manifest := et.With(et.SettingsYAML, fmt.Sprintf("metadata: {name: tenant%d}", i))
		w.Create(fmt.Sprintf(`kubectl_manifest.tenant["%d"]`, i), manifest)
		refs = append(refs, et.RefOf(manifest))
	}
	return refs
}

func passingWorld() *et.World {
	w := et.Healthy()
	w.App.Render.Origin, w.App.Render.Where, w.App.Render.Commit = evidence.FromGit, "charts/web", et.Commit
	install(w, "api")
	createResources(w, 500)
	return w
}

// thirtyFailures has a script's edit in twenty releases, and four other faults in ten more.
func thirtyFailures() *et.World {
	w := passingWorld()
	for i := range 40 {
		release, ref := install(w, fmt.Sprintf("svc%02d", i))
		switch {
		case i < 20:
			w.Edit(ref, "kubectl-set", et.Container("env: [{name: MODE, value: debug}]"))
		case i < 25:
			et.CrashLoop(w.Pod(ref, 0))
		case i < 27:
			w.Delete(ref)
		case i < 30:
			release.InState.Values = et.YAML(fmt.Sprintf("replicas: %d", i))
		}
	}
	return w
}

func judged(w *et.World) verify.Report { return verify.Judge(w.Evidence, verify.Policy{Name: "prod"}) }

func textOf(t *testing.T, report verify.Report, style Style) string {
	var out strings.Builder
	if err := Text(&out, report, style); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// occurs requires how often each text is in a report, wherever its lines were wrapped or padded.
func occurs(t *testing.T, report string, want map[string]int) {
	t.Helper()
	for text, times := range want {
		if got := strings.Count(strings.Join(strings.Fields(report), " "), text); got != times {
			t.Errorf("%q is there %d times, want %d:\n%s", text, got, times, report)
		}
	}
}

// These are the reports to read after any change to the layout.
func TestAPassOneFailureAndThirty(t *testing.T) {
	one := passingWorld()
	one.Edit(et.Settings, "kubectl-edit", "data: {level: debug}")
	for name, w := range map[string]*et.World{"pass": passingWorld(), "one": one, "thirty": thirtyFailures()} {
		report := judged(w)
		for file, got := range map[string]string{
			name + ".txt": textOf(t, report, Style{}), name + ".md": markdown(report, Links{}, 65000),
		} {
			if os.Getenv("UPDATE") != "" {
				_ = os.WriteFile(golden(file), []byte(got), 0o600)
			}
			if want, _ := os.ReadFile(golden(file)); got != string(want) {
				t.Errorf("%s differs; UPDATE=1 rewrites it:\n%s", file, got)
			}
		}
	}
}

func TestVerboseAndJSONKeepWhatIsLeftOut(t *testing.T) {
	report := judged(passingWorld())
	leftOut := []string{"rancher", "holds no node group", "what a tag points to", "499"}
	var page strings.Builder
	if err := Markdown(&page, report, Links{}, Style{Verbose: true}); err != nil {
		t.Fatal(err)
	}
	for _, text := range leftOut {
		occurs(t, textOf(t, report, Style{})+markdown(report, Links{}, maxSummary), map[string]int{text: 0})
		for _, whole := range []string{textOf(t, report, Style{Verbose: true}), page.String(), write(t, "report.json", report)} {
			if !strings.Contains(whole, text) {
				t.Errorf("%q is missing from %.500s", text, whole)
			}
		}
	}
}

func TestEachSubjectHasItsOwnFirstBrokenLink(t *testing.T) {
	w := et.Healthy()
	w.Edit(et.Settings, "kubectl-edit", "data: {level: debug}")
	et.CrashLoop(w.Pod(et.Web, 0))
	_, api := install(w, "api")
	et.CrashLoop(w.Pod(api, 0))
	w.Delete(createResources(w, 1)[0])
	occurs(t, textOf(t, judged(w), Style{}), map[string]int{
		"live apps/web: field-changed ← first":                      1,
		`live kubectl_manifest.tenant["0"]: object-missing ← first`: 1,
		"rollout apps/api: crash-loop ← first":                      1,
		"rollout apps/web: crash-loop":                              1,
		"← first":                                                   3,
	})

	// All chains share the branch.
	w.Branch.OnBranch = false
	occurs(t, textOf(t, judged(w), Style{}), map[string]int{"not-pushed ← first": 1, "← first": 1})
}

func TestWhatIsPendingBesideAFailureIsNotTheBrokenLink(t *testing.T) {
	w := et.Healthy()
	_, other := install(w, "worker")
	et.Unready(w.Pod(et.Web, 0))
	et.CrashLoop(w.Pod(other, 0))
	report := textOf(t, judged(w), Style{})
	occurs(t, report, map[string]int{"first broken link": 1, "crash-loop ← first broken link": 1})
	if strings.Index(report, "crash-loop") > strings.Index(report, "rollout-in-progress") {
		t.Errorf("the failure does not come first:\n%s", report)
	}
}

func TestOnlyWhatIsAlikeFolds(t *testing.T) {
	w := et.Healthy()
	for i, ref := range createResources(w, 500) {
		level := "debug"
		if i == 250 {
			level = "trace"
		}
		w.Edit(ref, "kubectl-edit", "data: {level: "+level+"}")
	}
	report := judged(w)
	occurs(t, textOf(t, report, Style{}), map[string]int{
		`+ data.level: "debug"`: 1, `+ data.level: "trace"`: 1, "live 499 resources field-changed": 1,
		`This example is from kubectl_manifest.tenant["0"]. The same applies to kubectl_manifest.tenant["1"],`: 1,
		"kubectl patch": 2 + shownCommands, "and 494 more; --verbose": 1,
	})
	occurs(t, textOf(t, report, Style{Verbose: true}), map[string]int{"kubectl patch": 500})
	occurs(t, markdown(report, Links{}, maxSummary), map[string]int{`+ data.level: "debug"`: 1, "kubectl patch": 500})
	occurs(t, markdown(report, Links{}, 30_000), map[string]int{"kubectl patch": 2, "did not fit": 1})
	occurs(t, annotations(report), map[string]int{"::error": 2})
}

func TestFoldedCommandsKeepTheirOrder(t *testing.T) {
	var report verify.Report
	for _, name := range []string{"one", "two"} {
		report.Findings = append(report.Findings, verify.Finding{
			Check: "release", Code: "release-stuck", Verdict: verify.Fail, Subject: "apps/" + name, Summary: "Stuck",
			Remedy: "Install it again:\n  helm uninstall " + name + "\n  terraform apply",
		})
	}
	for _, text := range []string{textOf(t, report, Style{}), markdown(report, Links{}, maxSummary)} {
		occurs(t, text, map[string]int{"helm uninstall": 2, "terraform apply": 1})
		if strings.Index(text, "terraform apply") < strings.Index(text, "helm uninstall two") {
			t.Errorf("a release is uninstalled after the apply:\n%s", text)
		}
	}
}

func TestAnEffectIsShownUnderItsOwnCause(t *testing.T) {
	failed := func(subject string) verify.Finding {
		return verify.Finding{Check: "release", Code: "release-failed", Verdict: verify.Fail, Subject: subject}
	}
	child := verify.Finding{
		Check: "live", Code: "object-missing", Verdict: verify.Fail, Subject: "a/child",
		CausedBy: "release-failed", CausedBySubject: "a/second",
	}
	problems := problemsOf(verify.Findings{failed("a/first"), failed("a/second"), child})
	if len(problems) != 2 || len(problems[0].consequences) != 0 || len(problems[1].consequences) != 1 {
		t.Errorf("got %+v", problems)
	}
}

func TestOneNoteStandsForMany(t *testing.T) {
	w := et.Healthy()
	for i := range 12 {
		release, _ := install(w, fmt.Sprint("svc", i))
		release.InState.WriteOnly = true
	}
	occurs(t, textOf(t, judged(w), Style{}), map[string]int{"set_wo": 1, "note: 12 releases: Values from set_wo": 1})
}

func TestMissingRightsAreOneBlockOfYAML(t *testing.T) {
	w := et.Healthy()
	for i := range 30 {
		release, ref := install(w, fmt.Sprint("svc", i))
		right := &evidence.Permission{Cluster: "prod", Namespace: fmt.Sprint("team", i%3), Group: "apps", Resource: "deployments", User: "ci"}
		release.Live[ref].Body = nil
		release.Live[ref].Problem = &evidence.Problem{Summary: "No in " + right.Namespace, Hint: "Add this rule", Denied: right}
	}
	report := judged(w)
	for _, shown := range []string{textOf(t, report, Style{}), markdown(report, Links{}, maxSummary)} {
		occurs(t, shown, map[string]int{"kind: List": 1, "deployments, replicasets]": 1, "kind: RoleBinding": 3, "Add this rule": 0})
	}
	occurs(t, markdown(report, Links{}, maxSummary), map[string]int{"```yaml": 1, "```sh": 0})

	// The comment is rewritten when another right is the one that is missing.
	before := Digest(report)
	for _, f := range report.Findings.Where(func(f verify.Finding) bool { return f.Denied != nil }) {
		f.Denied.Resource = "pods"
	}
	if Digest(report) == before {
		t.Error("the digest is the same")
	}
}

func TestAResourceThatWasNotReadIsNotCountedAsPassing(t *testing.T) {
	w := et.Healthy()
	for _, ref := range createResources(w, 10)[:3] {
		right := &evidence.Permission{Cluster: "prod", Namespace: ref.Namespace, Resource: "configmaps", User: "ci"}
		w.Live(ref).Body, w.Live(ref).Problem = nil, &evidence.Problem{Summary: "Refused", Denied: right}
	}
	occurs(t, textOf(t, judged(w), Style{}), map[string]int{
		"live 3 resources: right-missing": 1, "7 resources rolled out": 2, "10 resources": 0, "kind: List": 1,
	})
}

func TestRulesToPasteAreYAML(t *testing.T) {
	w := et.Healthy()
	w.Edit(et.Settings, "some-operator", "data: {level: debug}")
	occurs(t, markdown(judged(w), Links{}, maxSummary), map[string]int{"```yaml ignore: - {object: ConfigMap": 1, "```sh": 0})
}

func TestReferencesAndEmojiStayText(t *testing.T) {
	live := regexp.MustCompile(`(?i)#\d|GH-\d|:(smile|\+1|100|x):`)
	for _, text := range []string{"#12", "see acme/infra#12", "gh-12", ":smile:", "a:smile:x:+1:100:x:"} {
		for _, escaped := range []string{escapeMarkdown(text), escapeHTML(text)} {
			if found := live.FindString(strings.ReplaceAll(escaped, zeroWidth, "|")); found != "" {
				t.Errorf("%q leaves %q", escaped, found)
			}
		}
	}
	if plain := "at 18:30:00 on host:443"; escapeMarkdown(plain) != plain {
		t.Errorf("got %q", escapeMarkdown(plain))
	}
}

func TestACommandIsWholeOrAbsent(t *testing.T) {
	command := "kubectl patch " + strings.Repeat("x", 6000) + " end"
	report := verify.Report{Verdict: verify.Fail, Findings: verify.Findings{{
		Check: "live", Code: "field-changed", Verdict: verify.Fail, Summary: "It differs", Remedy: "Undo:\n  " + command,
	}}}
	occurs(t, markdown(report, Links{}, 65000), map[string]int{command: 1})
	occurs(t, markdown(report, Links{}, 5000)+annotations(report), map[string]int{"kubectl": 0})
}
