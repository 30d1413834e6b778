package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

func awaitOnPage(s *lab.Service, path string, texts ...string) {
	s.Helper()
	for _, text := range texts {
		s.Until(text+" on "+path, func() bool { return strings.Contains(s.Get(path), text) })
	}
}

func TestThePageLinksTheCommitItsPullRequestAndItsRunWithoutPosting(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	s, _ := d.serve(quickly + "\n- {name: prod, repo: $REPO, workspace: acme/platform}")
	applied := s.Await("prod", verify.Pass).RunURL
	merged := d.Merge("Add a team\n\nIt needs a namespace.", lab.Files{"infra/team.tf": "# To do\n"})
	waiting := d.HCP.AddRun(standin.Run{Commit: merged.Merged, Status: "policy_override"})
	report := s.Await("prod", verify.Pending, "run-needs-approval")
	if report.RunURL == applied || !strings.HasSuffix(report.RunURL, waiting.ID) {
		t.Errorf("the run is %s", report.RunURL)
	}
	repository := d.Env["GITHUB_SERVER_URL"] + "/" + standin.Repository
	awaitOnPage(s, "/targets/prod", `href="`+repository+"/commit/"+merged.Merged, "</a> Add a team <span", "by Lab",
		fmt.Sprintf(`href="%s/pull/%d"`, repository, merged.Number), `href="`+report.RunURL+`">Terraform run`)
	d.GitHub.Update(func() {
		if len(d.GitHub.Statuses) > 0 {
			t.Errorf("it posted %+v", d.GitHub.Statuses)
		}
	})
}

func TestSinceSurvivesARestart(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	s, stop := d.serve(quickly + prod)
	d.awaitStatus(s, d.merged.Merged, verifyStatus, "success", "Verified")
	d.setPort(s, "8080", "9090")
	d.awaitStatus(s, d.merged.Merged, verifyStatus, "failure", "Failed")
	stop()
	failed := time.Now().Add(-3 * time.Hour)
	d.GitHub.Update(func() {
		for i, status := range d.GitHub.Statuses {
			if d.GitHub.Statuses[i].At = failed; status.State != "failure" {
				d.GitHub.Statuses[i].At = failed.Add(-time.Hour)
			}
		}
	})
	s, _ = d.serve(quickly + prod)
	s.Until("the time of the failure", func() bool {
		var list struct {
			Targets []struct{ Since, CheckedAt time.Time }
		}
		lab.Must(t, json.Unmarshal([]byte(s.Get("/api/v1/targets")), &list))
		return list.Targets[0].Since.Sub(failed).Abs() < time.Minute && time.Since(list.Targets[0].CheckedAt) < time.Hour
	})
}

func TestWithoutGitHubAPassIsDatedByTheCluster(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	s, _ := d.serve(quickly + "\n- {name: prod, release: platform/metrics}")
	deployedAt := s.Await("prod", verify.Pass).Releases[0].Revision.Time
	awaitOnPage(s, "/api/v1/targets", `"since":"`+deployedAt.Format(time.RFC3339))
}

func TestTheServiceAdvisesWithKeysAndPrintsRemedies(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	lab.Must(t, d.Tape.Replace("/deployments/", `"containerPort":8080`, `"containerPort":9090`))
	d.once(fmt.Sprintf("targets: [{name: edited, release: platform/metrics, kubeconfig: %q}]", d.Env["KUBECONFIG"])).
		Is(1).Says("FAIL edited", "kubectl patch", "-n platform --kubeconfig "+d.Env["KUBECONFIG"])

	const advice = "Choose one with `context`"
	d.File("bare.kubeconfig", strings.Replace(lab.Kubeconfig("lab", "server: http://127.0.0.1:1", ""), "current-context", "# ", 1))
	d.once("targets:"+prod+"  kubeconfig: bare.kubeconfig").Is(2).Says(advice, "in the targets file").Omits("--context")
	comment := d.GitHub.CommentsOn(d.merged.Number)[0].Body
	if !strings.Contains(strings.ReplaceAll(comment, `\`, ""), advice) || strings.Contains(comment, "--context") {
		t.Errorf("the comment is:\n%s", comment)
	}
	d.once("targets:" + prod + "  state: a.tfstate").Says("`state` cannot be combined with `workspace`")
}
