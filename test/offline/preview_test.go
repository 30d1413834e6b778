package offline

import (
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

const previewContext = "rollcall/preview"

// beforeTheIncident has the release deployed with its toleration.
func beforeTheIncident(t *testing.T) *lab.World {
	t.Parallel()
	w := lab.NewWorld(t)
	w.Replay("incident-1-tolerated")
	w.Restore("incident-preview")
	return w
}

func TestAPreviewKeepsOneCommentOfItsOwn(t *testing.T) {
	w := beforeTheIncident(t)
	pull := w.Propose(lab.Files{"README.md": "Words.\n"})
	push := func(files lab.Files) {
		head := w.Commit("Again", files)
		w.GitHub.Update(func() { pull.Head = head })
	}
	preview := func(args ...string) lab.Result {
		return w.Preview(append(args, "--github", "--pr", strconv.Itoa(pull.Number))...)
	}
	comments := func(want int) []standin.Comment {
		t.Helper()
		found := w.GitHub.CommentsOn(pull.Number)
		if len(found) != want {
			t.Fatalf("got %d comments, want %d: %+v", len(found), want, found)
		}
		return found
	}

	preview().Is(0).Says("changes nothing in the cluster")
	comments(0)
	states(w, pull.Head, previewContext, "success")

	push(lab.Files{"infra/main.tf": lab.Testdata(t, "roots/incident/2-removed.tf")})
	preview().Is(1, "values-carried-over")
	preview().Is(1, "values-carried-over")
	if comment := comments(1)[0]; comment.Edits != 0 || !strings.Contains(comment.Body, "reset_values = true") {
		t.Errorf("got %+v", comment)
	}
	states(w, pull.Head, previewContext, "failure")
	states(w, pull.Head, "rollcall/verify", "")
	preview("--name", "staging", "--report-only").Is(0, "values-carried-over")
	comments(2)
	states(w, pull.Head, previewContext+"/staging", "success")

	failing := pull.Head
	push(lab.Files{"infra/main.tf": lab.Testdata(t, "roots/incident/1-tolerated.tf")})
	preview().Is(0)
	// A slow run of the earlier commit ends last.
	preview("--commit", failing).Is(1, "values-carried-over")
	if body := comments(2)[0].Body; !strings.Contains(body, "changes nothing in the cluster") {
		t.Errorf("the comment is %s", body)
	}
}

// Dependabot's workflows are given no secrets.
func TestAPullRequestThatIsNotAffectedNeedsNoStateAndNoCluster(t *testing.T) {
	w := beforeTheIncident(t)
	delete(w.Env, "TFE_TOKEN")
	w.Env["KUBECONFIG"] = filepath.Join(t.TempDir(), "missing")
	unrelated := w.Propose(lab.Files{"web/package.json": "{}"})
	w.Preview("--github", "--pr", strconv.Itoa(unrelated.Number)).Is(0).Says("changes nothing in the cluster")
	states(w, unrelated.Head, previewContext, "success")
	w.Preview("--pr", strconv.Itoa(w.Propose(change("related")).Number)).Is(2, "unreadable")
}

func TestAPreviewOfACommitThatCannotBeMergedOrRead(t *testing.T) {
	w := beforeTheIncident(t)
	root := lab.Testdata(t, "roots/incident/1-tolerated.tf")
	conflicting := w.Propose(lab.Files{"infra/main.tf": "# Mine\n" + root})
	w.Withdraw()
	w.Merge("Theirs", lab.Files{"infra/main.tf": "# Theirs\n" + root})
	w.Preview("--pr", strconv.Itoa(conflicting.Number)).Is(2, "unreadable").Says("conflicts with main", "infra/main.tf")

	w.Propose(lab.Files{"infra/broken.tf": "resource {"})
	w.Preview().Is(1, "apply-refused").Says("infra/broken.tf:1")
	w.Withdraw()
	lab.Write(t, w.Checkout, lab.Files{"infra/main.tf": root})
	w.Preview().Is(0, "local-changes").Says("infra/main.tf")
}

func TestAPreviewThatCannotReadGitStillReports(t *testing.T) {
	w := beforeTheIncident(t)
	pull := w.Propose(lab.Files{"README.md": "Words.\n"})
	event(w, pull.Head, object{})
	w.Preview("--github").Is(0)
	missing := filepath.Join(t.TempDir(), "missing.git")
	w.Preview("--repo", missing, "--github").Is(2, "unreadable")
	states(w, pull.Head, previewContext, "success error")
	w.Preview("--repo", missing, "--report-only").Is(0, "unreadable")
}

func TestAPreviewReadsTheRefsOnce(t *testing.T) {
	w := beforeTheIncident(t)
	w.Propose(lab.Files{"infra/main.tf": lab.Testdata(t, "roots/incident/2-removed.tf")})
	w.Proxies["git"].InjectAt("", func(r *http.Request) bool { return r.Method == http.MethodGet })
	w.Preview().Is(1, "values-carried-over")
	// The branch could move between two reads, and the settings would then be those of another commit.
	if reads, _ := w.Proxies["git"].Counts(); reads != 1 {
		t.Errorf("it read them %d times", reads)
	}
}

// The first fetch of the chart's files only asks whether the commit changes anything.
func TestAPreviewOutlivesAFetchThatItCanDoWithout(t *testing.T) {
	w := beforeTheIncident(t)
	pull := w.Propose(lab.Files{"charts/app/values.yaml": w.Git("show", "HEAD:charts/app/values.yaml") + "\nunused: 1\n"})
	w.Dir = t.TempDir()
	w.Proxies["git"].Inject("404", 2, 1)
	w.Preview("--pr", strconv.Itoa(pull.Number)).Is(0)
	if _, spoilt := w.Proxies["git"].Counts(); spoilt != 1 {
		t.Errorf("%d requests failed", spoilt)
	}
}

func TestAPreviewFindsTheStateAsTheBaseDoes(t *testing.T) {
	w := beforeTheIncident(t)
	state := w.Restore("incident-preview").State
	delete(w.Env, "ROLLCALL_WORKSPACE")
	backend := func(path string) string { return "terraform {\n backend \"local\" { path = \"" + path + "\" }\n}\n" }
	w.Merge("Name the backend", lab.Files{"infra/backend.tf": backend("real.tfstate")})
	lab.Write(t, w.Checkout, lab.Files{"infra/real.tfstate": string(state)})
	w.Propose(lab.Files{"infra/main.tf": lab.Testdata(t, "roots/incident/2-removed.tf"), "infra/backend.tf": backend("other.tfstate")})
	w.Preview().Is(1, "values-carried-over")
}

func TestAPreviewRefusesTheCommitsKubeconfigInTheEnvironment(t *testing.T) {
	w := beforeTheIncident(t)
	w.Propose(lab.Files{"ci/kubeconfig": "{apiVersion: v1, kind: Config}"})
	w.Env["KUBECONFIG"] += string(filepath.ListSeparator) + filepath.Join(w.Checkout, "ci", "kubeconfig")
	w.Preview().Is(2).Says("takes no setting from the commit")
}

func TestAPreviewInAMergeQueue(t *testing.T) {
	w := beforeTheIncident(t)
	pull := w.Propose(lab.Files{"infra/main.tf": lab.Testdata(t, "roots/incident/2-removed.tf")})
	entry := w.Commit("Queued", nil)
	ref := "refs/heads/gh-readonly-queue/main/pr-" + strconv.Itoa(pull.Number) + "-" + pull.Head
	w.Push("HEAD:" + ref)
	w.Withdraw()
	w.Env["GITHUB_SHA"] = entry
	w.Env["GITHUB_EVENT_PATH"] = w.File("event.json", `{"merge_group": {"head_sha": "`+entry+`", "head_ref": "`+ref+`"}}`)
	w.Preview("--github").Is(1, "values-carried-over")
	states(w, entry, previewContext, "failure")
}
