package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

const (
	previewStatus = "rollcall/preview/prod"
	previewing    = prod + "  preview: true\n"
)

// beforeTheIncident has a release deployed with a toleration, which removeToleration fails to take away.
func beforeTheIncident(t *testing.T) *deployment {
	t.Parallel()
	d := deployedFrom(t, "incident-1-tolerated")
	d.Restore("incident-preview")
	d.Proxies["kube"].Serve(d.watches)
	d.watches.Next = d.Tape
	delete(d.Env, "ROLLCALL_WORKSPACE")
	return d
}

func (d *deployment) propose(files lab.Files) *standin.Pull {
	defer d.Withdraw()
	return d.Propose(files)
}

func (d *deployment) removeToleration() *standin.Pull {
	return d.propose(lab.Files{"infra/main.tf": lab.Testdata(d, "roots/incident/2-removed.tf")})
}

func previewsOf(s *lab.Service, pull *standin.Pull) int {
	return strings.Count(s.Log.String(), fmt.Sprintf(`"pullRequest":%d,`, pull.Number))
}

// awaitRound opens a pull request and waits for its preview. Older pull requests come first, so any preview that was due is done.
func (d *deployment) awaitRound(s *lab.Service) {
	d.Helper()
	last := d.propose(lab.Files{"README.md": strconv.Itoa(len(d.GitHub.Pulls))})
	s.Until("a preview", func() bool { return previewsOf(s, last) > 0 })
}

func TestServePreviewsEachHeadAndBaseOnceAsTheCommandDoes(t *testing.T) {
	d := beforeTheIncident(t)
	pull := d.removeToleration()
	s, stop := d.serve(quickly + previewing)
	d.awaitRound(s)
	d.awaitRound(s)
	stop()
	status, comments := d.GitHub.Status(pull.Head, previewStatus), d.GitHub.CommentsOn(pull.Number)
	if previewsOf(s, pull) != 1 || status.State != "failure" || len(comments) != 1 || !strings.Contains(comments[0].Body, "reset_values = true") {
		t.Fatalf("got %+v and %+v\n%s", status, comments, &s.Log)
	}

	// The command finds its own status and comment there already.
	d.Preview("--github", "--name", "prod", "--workspace", standin.Workspace, "--pr", strconv.Itoa(pull.Number)).Is(1, "values-carried-over")
	s, _ = d.serve(quickly + previewing)
	d.awaitRound(s)
	history, comments := d.GitHub.History(pull.Head, previewStatus), d.GitHub.CommentsOn(pull.Number)
	if previewsOf(s, pull) != 0 || len(history) != 1 || len(comments) != 1 || comments[0].Edits != 0 {
		t.Fatalf("after the command and a restart, got %+v and %+v\n%s", history, comments, &s.Log)
	}

	base := d.deploy(lab.Files{"docs.md": "More.\n"})
	s.Until("a preview against the new base", func() bool { return strings.Contains(d.GitHub.Status(pull.Head, previewStatus).URL, base) })
	head := d.Commit("Think again", lab.Files{"README.md": "Nothing.\n"})
	d.Push(fmt.Sprintf("HEAD:refs/pull/%d/head", pull.Number))
	d.GitHub.Update(func() { pull.Head = head })
	s.Until("a preview of the new head", func() bool { return previewsOf(s, pull) == 2 })
	if comments := d.GitHub.CommentsOn(pull.Number); len(comments) != 1 || !strings.Contains(comments[0].Body, head) {
		t.Errorf("got %+v", comments)
	}
}

func TestOnlyTheOperatorLetsForksIn(t *testing.T) {
	d := beforeTheIncident(t)
	fork := d.propose(lab.Files{"README.md": "From a fork.\n"})
	d.GitHub.Update(func() { fork.Fork = true })
	s, stop := d.serve(quickly + previewing)
	d.awaitRound(s)
	stop()
	if status := d.GitHub.Status(fork.Head, previewStatus); status.State != "" {
		t.Errorf("got %+v", status)
	}
	s, _ = d.serve(quickly + previewing + "  previewForks: true")
	d.awaitStatus(s, fork.Head, previewStatus, "success", "Previewed")

	options, err := load(t, "targets:"+prod)
	lab.Must(t, err)
	for _, key := range []string{"preview", "previewForks"} {
		if _, err := options.Targets[0].Configure("file", []byte(key+": true")); err == nil || options.Targets[0].Preview {
			t.Errorf("a repository's %s gave %v", key, err)
		}
	}
}

func TestAListOfTargetsHasOnePreview(t *testing.T) {
	d := beforeTheIncident(t)
	d.list()
	d.deploy(lab.Files{".rollcall.yaml": listedTargets + "- {name: other, dir: other}\n", "other/main.tf": "# empty\n"})
	pull := d.removeToleration()
	own := "\n- {name: other, repo: $REPO, dir: other, config: .rollcall.yaml, state: empty.tfstate, githubRepository: acme/infra}"
	d.File("empty.tfstate", `{"version": 4, "serial": 1, "lineage": "a", "resources": []}`)
	s, _ := d.serve(quickly + strings.Replace(listing, "}", ", preview: true}", 1) + own)
	d.awaitStatus(s, pull.Head, "rollcall/preview", "failure", "Will fail: prod: ")
	d.awaitRound(s)
	if comments := d.GitHub.CommentsOn(pull.Number); len(comments) != 1 || len(d.GitHub.History(pull.Head, previewStatus)) > 0 {
		t.Errorf("got %+v", comments)
	}
}

func TestAPreviewedCommitCannotReachAPrivateHostOrLoosenTheRules(t *testing.T) {
	d := beforeTheIncident(t)
	private := d.Serve("private", http.NotFoundHandler())
	module := d.propose(lab.Files{"infra/more.tf": `module "m" { source = "` + private + `/m.zip" }`})
	loose := d.propose(lab.Files{"infra/main.tf": lab.Testdata(d, "roots/incident/2-removed.tf"), "infra/.rollcall.yaml": "reportOnly: true\n"})
	s, _ := d.serve(quickly + previewing)
	d.awaitStatus(s, loose.Head, previewStatus, "failure", "Will fail")
	d.awaitStatus(s, module.Head, previewStatus, "error", "")
	if requests, _ := d.Proxies["private"].Counts(); requests > 0 {
		t.Errorf("the commit's host got %d requests", requests)
	}
}

func TestAPreviewThatHangsDelaysNoVerification(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	d.Env["ROLLCALL_REQUEST_TIMEOUT"] = "1h"
	pull := d.propose(lab.Files{"infra/more.tf": "# more\n"})
	d.Proxies["github"].InjectAt("hung", func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, fmt.Sprint("/pulls/", pull.Number)) })
	s, _ := d.serve(quickly + previewing)
	s.Until("the preview to hang", d.hasMetFault("github"))
	d.setPort(s, "8080", "9090")
	d.awaitStatus(s, pull.Head, gateStatus, "failure", "Drift")
}

func TestPreviewsLeaveTheLastRequestsToTheGates(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	d.GitHub.Used = d.GitHub.Hourly - 400
	pull := d.propose(lab.Files{"README.md": "Words.\n"})
	s, _ := d.serve(quickly+previewing, "--verbose")
	d.awaitStatus(s, pull.Head, gateStatus, "success", "Not affected")
	s.Until("previews to wait", func() bool { return strings.Contains(s.Log.String(), "previews are waiting") })
	if status := d.GitHub.Status(pull.Head, previewStatus); status.State != "" {
		t.Errorf("got %+v", status)
	}
	d.GitHub.Update(func() { d.GitHub.Used = 0 })
	d.awaitStatus(s, pull.Head, previewStatus, "success", "Previewed")
}

func TestABlipDuringAPreviewIsNotPosted(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	d.Env["ROLLCALL_REQUEST_TIMEOUT"] = "10s"
	s, _ := d.serve(quickly + previewing)
	s.Await("prod", verify.Pass)
	// The first attempt's request fails each time that it is sent.
	failures := 0
	d.Proxies["github"].InjectAt("503", func(r *http.Request) bool {
		isPull := strings.HasSuffix(r.URL.Path, "/pulls/2")
		if isPull {
			failures++
		}
		return isPull && failures <= 6
	})
	pull := d.propose(lab.Files{"infra/more.tf": "# more\n"})
	d.Push(":refs/pull/2/head", pull.Head+":refs/heads/feature")
	s.Until("the preview", func() bool { return previewsOf(s, pull) > 0 })
	if history := d.GitHub.History(pull.Head, previewStatus); len(history) != 1 || history[0].State != "success" {
		t.Errorf("got %+v", history)
	}
}
