package verify_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

var served = verify.Policy{Service: &verify.Service{Keys: map[string]string{"--context": "context"}, KeepsVerifying: true}}

func alarms(report verify.Report) verify.Findings {
	return report.Findings.Where(func(f verify.Finding) bool { return f.Verdict.Worse(verify.Pass) })
}

func TestAdviceForTheServiceKeepsCommandsAndOtherSystemsWords(t *testing.T) {
	w := et.Healthy()
	w.Edit(et.Settings, "kubectl", "data: {level: debug}")
	w.Nodes.ReadStatus = evidence.ReadStatus{Problem: &evidence.Problem{Summary: "No", Detail: "unknown flag --context", Hint: "Check --context."}}
	expect.Match(t, alarms(verify.Judge(w.Evidence, served)), expect.Findings{
		expect.Fail("field-changed").Says("--context prod").Omits("targets file"),
		expect.Unknown("unreadable").Says("unknown flag --context", "Check `context`.", "in the targets file"),
	})

	w = et.Healthy()
	w.SetRuns(et.Run("run-2", "policy_override", et.Commit), et.Run("run-1", "applied", et.Earlier))
	expect.Match(t, alarms(verify.Judge(w.Evidence, served)), expect.Findings{expect.Pending("run-needs-approval").Omits("--run", "timeout")})
}

func TestTheRunOfAReportIsTheOneThatItsVerdictIsAbout(t *testing.T) {
	for _, status := range []string{"applied", "planning", "policy_override", "errored", "discarded", ""} {
		w, want := et.Healthy(), ""
		w.SetRuns(et.Run("run-1", "applied", et.Earlier))
		if status != "" {
			w.SetRuns(et.Run("run-2", status, et.Commit), w.Run.Runs[0])
			want = w.Run.Runs[0].URL
		}
		if got := verify.Judge(w.Evidence, verify.Policy{}).RunURL; got != want {
			t.Errorf("%q: got %q, want %q", status, got, want)
		}
	}
}

func TestASupersededPassSaysNothingOfTheEarlierCommit(t *testing.T) {
	w := et.Healthy()
	w.Branch.Title = "Earlier"
	report := verify.Judge(w.Evidence, served).Superseded(et.Later)
	expect.Match(t, report.Findings, expect.Findings{expect.Pending("commit-not-verified")})
	if report.Verdict != verify.Pending || report.Commit != et.Later || report.CommitTitle+report.RunURL != "" || len(report.Releases) != 1 {
		t.Errorf("got %+v", report)
	}
}

func TestReleasesSayWhatRunsAndLeakNothing(t *testing.T) {
	secretIn := func(container string) func(*et.World) {
		return func(w *et.World) {
			values := et.YAML("key: " + et.Password)
			w.Upgrade(w.App, et.With(et.WebYAML, et.Container(container))).Values = values
			w.App.InState.Values, w.App.InState.Sensitive = values, values
			w.Branch.Title = "Set the key to " + et.Password
		}
	}
	for _, row := range []struct {
		name, want string
		given      func(*et.World)
		hideValues bool
	}{
		{name: "healthy", want: "pass [web@sha256:1] false", given: func(*et.World) {}},
		{name: "hidden values", want: "pass [] true", given: func(*et.World) {}, hideValues: true},
		{name: "admission gave a pod another image", want: "pass [web:2 web@sha256:1] false", given: func(w *et.World) {
			w.Pod(et.Web, 0).Spec.Containers[0].Image = "web:2"
		}},
		{name: "unreadable", want: "unknown [] false", given: func(w *et.World) {
			w.App.Problem, w.App.Revisions = et.Forbidden("secrets"), nil
		}},
		{name: "a secret in the image", want: "pass [] true", given: secretIn("image: 'web:" + et.Password + "'")},
		{name: "a secret beside it", want: "pass [web@sha256:1] false", given: secretIn("args: [" + et.Password + "]")},
	} {
		t.Run(row.name, func(t *testing.T) {
			w, policy := et.Healthy(), served
			row.given(w)
			policy.HideValues = row.hideValues
			report := verify.Judge(w.Evidence, policy)
			release := report.Releases[0]
			encoded, err := json.Marshal(report)
			got := fmt.Sprint(release.Verdict, " ", release.Images, " ", release.ImagesRedacted)
			if got != row.want || err != nil || strings.Contains(string(encoded), et.Password) {
				t.Errorf("got %s, want %s, in %s", got, row.want, encoded)
			}
			if stale := report.Interrupted("Late").Releases[0]; !stale.Verdict.Blocks() || report.Releases[0].Verdict != release.Verdict {
				t.Errorf("in an interrupted report the release is %s", stale.Verdict)
			}
		})
	}
}

func TestImagesAreTracedAgainOnlyIfTheyMayHaveBecomeSecret(t *testing.T) {
	withSecret := func() *et.World {
		w, values := et.Healthy(), et.YAML("key: "+et.Password)
		w.Upgrade(w.App, et.With(et.WebYAML, et.Container("args: ["+et.Password+"]"))).Values = values
		w.App.InState.Values, w.App.InState.Sensitive = values, values
		return w
	}
	first := verify.Judge(withSecret().Evidence, served)
	if len(first.Untraced().Units) != 1 {
		t.Fatal("the first verification asks for no masked render")
	}
	policy := served
	policy.Service = served.Service.After(first)
	next := verify.Judge(withSecret().Evidence, policy)
	if len(next.Untraced().Units) > 0 || fmt.Sprint(next.Releases[0].Images) != "[web@sha256:1]" {
		t.Errorf("got %v, and masked renders of %v", next.Releases[0].Images, next.Untraced().Units)
	}
	for name, change := range map[string]func(*et.World){
		"another commit":   func(w *et.World) { w.Branch.Commit = et.Later },
		"another revision": func(w *et.World) { w.App.Newest().Number++ },
		"another image":    func(w *et.World) { w.Pod(et.Web, 0).Spec.Containers[0].Image = "web:2" },
		"another secret":   func(w *et.World) { w.State.Secrets = append(w.State.Secrets, "another-secret") },
	} {
		w := withSecret()
		change(w)
		if len(verify.Judge(w.Evidence, policy).Untraced().Units) != 1 {
			t.Errorf("with %s, the images are not judged again", name)
		}
	}
	policy.HideValues = true
	if images := verify.Judge(withSecret().Evidence, policy).Releases[0].Images; len(images) > 0 {
		t.Errorf("got %v although values are now hidden", images)
	}
}

func TestTheServiceDoesNotAdviseAKeyThatItIgnoresInTheRepository(t *testing.T) {
	for advice, want := range map[string]string{
		"Name it in .rollcall.yaml: contexts: {east: KUBE_CONTEXT}.": "Name it in the targets file: contexts: {east: KUBE_CONTEXT}.",
		"Map those under contexts in .rollcall.yaml.":                "Map those under contexts in the targets file.",
		"Add this to .rollcall.yaml:":                                "Add this to .rollcall.yaml:",
	} {
		if got := served.Service.Reword(advice); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
