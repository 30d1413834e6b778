package offline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func requireStatus(w *lab.World, commit, prefix string) {
	w.Helper()
	if got := w.GitHub.Status(commit, verifyContext); !strings.HasPrefix(got.Description, prefix) {
		w.Fatalf("the status is %+v, want %q", got, prefix)
	}
}

func requireNoComment(w *lab.World, pulls ...*standin.Pull) {
	w.Helper()
	for _, pull := range pulls {
		if comments := w.GitHub.CommentsOn(pull.Number); len(comments) > 0 {
			w.Fatalf("#%d has %+v, want no comment", pull.Number, comments)
		}
	}
}

func TestACommitThatTouchesNothingGetsOnlyAStatus(t *testing.T) {
	w, _ := withStateFile(t)
	w.Verify("--github").Is(0)
	readme := w.Merge("readme", lab.Files{"README.md": "x"})
	if w.Verify("--github").Is(0).Report.Touched() {
		t.Error("a README touches the root")
	}
	requireStatus(w, readme.Merged, "Verified: deployed, and "+readme.Merged[:7]+" changes no watched file")
	requireNoComment(w, readme)

	// A change and its revert add up to nothing, but each touches the root.
	w.Merge("add", change("extra"))
	revert := w.Merge("revert", lab.Files{"infra/extra.tf": ""})
	if !w.Verify("--github").Is(0).Report.Touched() {
		t.Error("a revert does not touch the root")
	}
	comment(w, revert.Number, "verdict=pass")
}

func TestAFailureStaysWithTheCommitThatCausedIt(t *testing.T) {
	for name, wasVerified := range map[string]bool{"verified at once": true, "verified only later": false} {
		t.Run(name, func(t *testing.T) {
			w, _ := healthy(t)
			w.Verify("--github").Is(0)
			open := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
			bad := deploy(w, "bad")
			w.Restore(brokenRecording)
			if wasVerified {
				w.Verify("--github").Is(1, "values-carried-over")
			}
			for i := range 35 {
				w.Commit("Reword", lab.Files{"README.md": fmt.Sprint(i)})
			}
			readme := w.Merge("readme", lab.Files{"README.md": "Done."})
			origin := fmt.Sprintf("%s (#%d)", bad.Merged[:7], bad.Number)
			w.Verify("--github").Is(1, "values-carried-over").Says("since " + origin)
			requireStatus(w, readme.Merged, "Failed at release: since "+origin+": Revision")
			requireGate(w, open, "failure", "Deploy failed: "+origin+" on main did not reach the cluster")
			comment(w, bad.Number, "verdict=fail")

			// Another change to the root does not take the blame for the same failure.
			deploy(w, "unrelated")
			w.Verify("--github").Is(1, "values-carried-over")
			requireGate(w, open, "failure", "Deploy failed: "+origin)

			w.Restore(healthyRecording)
			last := w.Merge("readme", lab.Files{"README.md": "Fixed."})
			w.Verify("--github").Is(0)
			comment(w, bad.Number, "verdict=pass")
			requireStatus(w, last.Merged, "Verified: deployed, up to and including the change of ")
			requireNoComment(w, readme, last)
		})
	}
}
