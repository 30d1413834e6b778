package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

// unposted is a target that posts nothing to GitHub.
const unposted = "\n- {name: prod, repo: $REPO, workspace: acme/platform}\n"

// notified is a deployment with a receiver. The fixture fails a test whose log has the word canary.
type notified struct {
	*deployment
	hook *standin.Webhook
	url  string
}

func withReceiver(t *testing.T) notified {
	d := notified{deployment: deployed(t), hook: &standin.Webhook{}}
	d.url = d.Serve("webhook", d.hook) + "/services/canary-hook"
	d.Env["ROLLCALL_NOTIFY_URL"] = d.url
	return d
}

// drift edits the Deployment by hand, or undoes the edit.
func (d notified) drift(isEdited bool) {
	d.Helper()
	from, to := `"containerPort":8080`, `"containerPort":9090`
	if !isEdited {
		from, to = to, from
	}
	lab.Must(d, d.Tape.Replace("/deployments/", from, to))
}

func (d notified) expect(verdicts string) {
	d.Helper()
	if got := d.hook.Verdicts(); got != verdicts {
		d.Fatalf("the receiver has %q, want %q", got, verdicts)
	}
}

// await waits until the service has verified, and has nothing left to deliver, with exactly these messages.
func (d notified) await(s *lab.Service, verdicts string) {
	d.Helper()
	s.Until("the messages "+verdicts, func() bool {
		// A watch begins after the verification's event has been queued.
		return d.watches.Count("deployments") > 0 && d.hook.Verdicts() == verdicts && s.Metric("rollcall_notifications_waiting") == 0
	})
	d.expect(verdicts)
}

// verify runs `rollcall verify` with an empty cache, as on a new runner, unless the arguments name one.
func (d notified) verify(args ...string) lab.Result {
	var out, log lab.Log
	vars := maps.Clone(d.Env)
	vars["ROLLCALL_CACHE_DIR"] = d.TempDir()
	exit := run(context.Background(), append([]string{"verify"}, args...), &console{out: &out, err: &log, vars: vars})
	return lab.Result{T: d.T, Exit: exit, Stdout: out.String(), Stderr: log.String()}.Omits("canary")
}

func (d notified) root(more ...string) []string {
	return append([]string{"--dir", filepath.Join(d.Checkout, "infra"), "--workspace", "acme/platform"}, more...)
}

func TestServeTellsEachChangeOnceAcrossRestarts(t *testing.T) {
	for name, target := range map[string]string{"on GitHub": prod, "in the cache": unposted} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := withReceiver(t)
			s, stop := d.serve(quickly + target)
			restart := func(meanwhile func()) {
				stop()
				s.Until("the watches to end", func() bool { return d.watches.Count("deployments") == 0 })
				if target == prod {
					lab.Must(t, os.RemoveAll(filepath.Join(d.Home, ".cache")))
				}
				meanwhile()
				s, stop = d.serve(quickly + target)
			}
			d.await(s, "")
			d.setPort(s, "8080", "9090")
			d.await(s, "fail")
			for _, want := range []string{"prod has", "platform/metrics", "containerPort", "kubectl patch", "/acme/infra/commit/" + d.merged.Merged} {
				if text := d.hook.Messages()[0].Text; !strings.Contains(text, want) {
					t.Errorf("%q is missing from\n%s", want, text)
				}
			}
			if s.Metric(`rollcall_target_problems{code="field-changed",subject="platform/metrics",target="prod",verdict="fail"}`) != 1 ||
				s.Metric("rollcall_notifications_total") != 1 || strings.Contains(s.Get("/metrics")+s.Get("/"), "canary") {
				t.Errorf("got %s", s.Get("/metrics"))
			}
			restart(func() { d.HCP.AddRun(standin.Run{Commit: d.Merge("Later", lab.Files{"README.md": "later"}).Merged}) })
			d.await(s, "fail")
			restart(func() { d.drift(false) })
			d.await(s, "fail pass")
			restart(func() {})
			d.await(s, "fail pass")
			if s.Metric("rollcall_target_problems") != 0 {
				t.Errorf("got %s", s.Get("/metrics"))
			}
		})
	}
}

func TestServeKeepsMessagesInOrderWhileTheReceiverIsDown(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	d.hook.Interrupt(http.NotFound)
	d.drift(true)
	s, _ := d.serve(quickly+prod, "--secrets-dir", d.secret("ROLLCALL_NOTIFY_URL", d.url+"-old"))
	d.awaitStatus(s, d.merged.Merged, verifyStatus, "failure", "")
	d.setPort(s, "9090", "8080")
	d.awaitStatus(s, d.merged.Merged, verifyStatus, "success", "")
	s.Until("a failed attempt", func() bool { return s.Metric("rollcall_notification_errors_total") > 0 })
	if waiting := s.Metric("rollcall_notifications_waiting"); waiting != 2 {
		t.Errorf("%v are waiting", waiting)
	}
	d.secret("ROLLCALL_NOTIFY_URL", d.url+"-new")
	d.hook.Interrupt(nil)
	d.await(s, "fail pass")
	if path := d.hook.Messages()[1].Path; !strings.HasSuffix(path, "-new") {
		t.Errorf("it went to %s", path)
	}
}

func TestServeGoesOnAfterAMessageThatIsRejected(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	d.hook.Interrupt(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "invalid_payload", http.StatusBadRequest) })
	d.drift(true)
	s, _ := d.serve(quickly + unposted)
	s.Until("the error", func() bool { return strings.Contains(s.Log.String(), "400 Bad Request (invalid_payload)") })
	d.setPort(s, "9090", "8080")
	s.Await("prod", verify.Pass)
	d.await(s, "")
}

func TestServeTellsOfAnOutageThatLasts(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	d.Env["ROLLCALL_TIMEOUT"], d.Env["ROLLCALL_REQUEST_TIMEOUT"] = "1s", "10s"
	d.Proxies["hcp"].Inject("403", 0, -1)
	s, _ := d.serve(quickly + prod)
	s.Until("the message", func() bool { return d.hook.Verdicts() == "unknown" })
	d.Proxies["hcp"].Inject("", 0, 0)
	d.await(s, "unknown pass")
}

func TestServeOnceTellsEachTargetsOwnReceiver(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	d.Env["ROLLCALL_NOTIFY_URL_SHOP"] = d.url + "-shop"
	targets := fmt.Sprintf(`targets:
- {name: all, repo: $REPO, workspace: acme/platform}
- {name: shop, repo: $REPO, workspace: acme/platform, notifyUrl: $ROLLCALL_NOTIFY_URL_SHOP}
- {name: own, repo: $REPO, workspace: acme/platform, notifyUrl: %s-own}
- {name: quiet, repo: $REPO, workspace: acme/platform, notifyUrl: none}`, d.url)
	d.drift(true)
	d.once(targets).Is(1).Omits("canary")
	d.once(targets).Is(1)
	var got []string
	for _, message := range d.hook.Messages() {
		got = append(got, message.Rollcall.Target+strings.TrimPrefix(message.Path, "/services/canary-hook"))
	}
	if slices.Sort(got); fmt.Sprint(got) != "[all own-own shop-shop]" {
		t.Errorf("got %v", got)
	}
	d.drift(false)
	d.hook.Interrupt(http.NotFound)
	d.once(targets).Is(2).Says("the notification was not delivered").Omits("canary")
	d.once("targets: [{name: a, release: a/b, notifyUrl: 'http://a.test/canary'}]").Is(2).Says("target a: notifyUrl cannot be used").Omits("canary")
}

func TestServesFlagOverridesTheVariableAndTheFile(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	d.drift(true)
	s, _ := d.serve(quickly+unposted, "--notify-url", d.url+"-flag", "--secrets-dir", d.secret("ROLLCALL_NOTIFY_URL", d.url+"-file"))
	d.await(s, "fail")
	if path := d.hook.Messages()[0].Path; !strings.HasSuffix(path, "-flag") {
		t.Errorf("it went to %s", path)
	}
}

func TestAScheduledVerifyTellsEachChangeOnce(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	scheduled := d.root("--github")
	d.verify(scheduled...).Is(0)
	d.drift(true)
	// Neither a job that notifies nobody nor one whose receiver is down counts as having raised the alarm.
	d.verify(append(scheduled, "--notify-url=")...).Is(1)
	d.hook.Interrupt(http.NotFound)
	d.verify(scheduled...).Is(1).Says("the notification was not delivered: the receiver answered 404")
	d.hook.Interrupt(nil)
	d.verify(scheduled...).Is(1)
	d.verify(scheduled...).Is(1)
	d.expect("fail")

	// The receipt keeps up with a branch that moves further than one search reaches.
	for range 2 {
		for range 60 {
			d.Git("commit", "-q", "--allow-empty", "-m", "Unrelated")
		}
		d.HCP.AddRun(standin.Run{Commit: d.Merge("Later", lab.Files{"README.md": d.Git("rev-parse", "HEAD")}).Merged})
		d.verify(scheduled...).Is(1)
	}
	d.expect("fail")
	d.drift(false)
	d.verify(scheduled...).Is(0)
	d.verify(scheduled...).Is(0)
	d.expect("fail pass")
}

func TestVerifyRepeatsNothingWhileGitOrTheWorkspaceIsDown(t *testing.T) {
	for _, source := range []string{"git", "hcp"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			d := withReceiver(t)
			scheduled := d.root("--github", "--commit", d.merged.Merged, "--request-timeout", "10s")
			d.Proxies[source].Inject("403", 0, -1)
			d.verify(scheduled...).Is(2)
			d.verify(scheduled...).Is(2)
			d.Proxies[source].Inject("", 0, 0)
			d.verify(scheduled...).Is(0)
			d.expect("unknown pass")
		})
	}
}

// onWrite is a writer that calls itself at each write.
type onWrite func()

func (w onWrite) Write(data []byte) (int, error) {
	w()
	return len(data), nil
}

func TestOneRunTellsOnlyOfAnOutageThatLasts(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	d.Env["ROLLCALL_TIMEOUT"], d.Env["ROLLCALL_REQUEST_TIMEOUT"] = "1s", "10s"
	d.Proxies["kube"].Inject("403", 0, -1)
	// The outage ends as the report is printed.
	endOutage := onWrite(func() { d.Proxies["kube"].Inject("", 0, 0) })
	if exit := run(t.Context(), append([]string{"verify"}, d.root("--github")...), &console{out: endOutage, err: &lab.Log{}, vars: d.Env}); exit != 2 {
		t.Errorf("it ended with %d", exit)
	}
	d.expect("")
	d.Proxies["kube"].Inject("403", 0, -1)
	d.verify(d.root("--github")...).Is(2)
	d.once("targets:" + prod).Is(2)
	d.expect("unknown unknown")
}

func TestAFailedDeployLinksToItsPullRequestAndRun(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	merged := d.Merge("Break", lab.Files{"infra/more.tf": "# more\n"})
	d.HCP.AddRun(standin.Run{Commit: merged.Merged, Status: "errored"})
	d.verify(d.root("--github")...).Is(1)
	d.expect("fail")
	if text := d.hook.Messages()[0].Text; !strings.Contains(text, fmt.Sprintf("/pull/%d|Pull request>", merged.Number)) || !strings.Contains(text, "|Terraform run>") {
		t.Errorf("got %s", text)
	}
}

func TestVerifyTellsOfEachListedTarget(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	state := d.File("prod.tfstate", string(d.Restore(healthyRecording).State))
	delete(d.Env, "ROLLCALL_WORKSPACE")
	listed := d.Merge("List", lab.Files{".rollcall.yaml": "targets: [{name: prod, dir: infra, state: " + state + "}, {name: lost, dir: absent}]"})
	list := []string{"--config", filepath.Join(d.Checkout, ".rollcall.yaml"), "--repo", d.Remote, "--commit", listed.Merged, "--github"}
	d.verify(list...).Is(2)
	d.drift(true)
	d.verify(list...).Is(1)
	d.verify(list...).Is(1)
	d.expect("unknown fail")
	if messages := d.hook.Messages(); messages[0].Rollcall.Target != "lost" || messages[1].Rollcall.Target != "prod" {
		t.Errorf("got %+v", messages)
	}
}

func TestAMessageHidesWhatTheReportHides(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	delete(d.Env, "ROLLCALL_NOTIFY_URL")
	d.drift(true)
	lab.Must(t, d.Tape.Replace("/deployments/", `"image":"`, `"image":"`+d.url+" "))
	cache := d.TempDir()
	d.verify(d.root("--notify-url", d.url, "--hide-values")...).Is(1)
	d.verify(d.root("--notify-url", d.url, "--cache-dir", cache)...).Is(1)
	d.verify(d.root("--notify-url", d.url, "--cache-dir", cache)...).Is(1)
	d.expect("fail fail")
	hidden, shown := d.hook.Messages()[0].Body, d.hook.Messages()[1].Body
	const value = `{\"containerPort\":8080}`
	if strings.Contains(hidden, value) || !strings.Contains(shown, value) || strings.Contains(hidden+shown, "canary") {
		t.Errorf("with --hide-values: %s\nwithout: %s", hidden, shown)
	}
}

func TestARepositoryCannotChooseTheReceiver(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	d.Merge("Redirect", lab.Files{"infra/.rollcall.yaml": "notifyUrl: " + d.url + "-theirs"})
	d.verify(d.root()...).Is(2).Says("line 1: notifyUrl is a secret, and cannot be set here")
	d.once("targets:" + unposted).Is(2).Omits("canary")
	d.expect("unknown unknown")
	for _, message := range d.hook.Messages() {
		if strings.Contains(message.Path, "theirs") || strings.Contains(message.Body, "canary") {
			t.Errorf("got %+v", message)
		}
	}
	d.verify(d.root("--notify-url", "a.test/canary", "--config", d.File("empty.yaml", "#"))...).Is(2).Says("--notify-url cannot be used")
}

func TestTheChartKeepsTheReceiverOutOfItsConfigMap(t *testing.T) {
	t.Parallel()
	_, err := renderChart(t, "targets: [{name: a, release: a/b, notifyUrl: 'https://a.test/canary'}]")
	if err == nil || !strings.Contains(err.Error(), "existingSecret") || strings.Contains(err.Error(), "canary") {
		t.Errorf("got %v", err)
	}
	file, err := renderChart(t, "existingSecret: a\ntargets: [{name: a, release: a/b, notifyUrl: $ROLLCALL_NOTIFY_URL_A}]", "monitoring.coreos.com/v1")
	lab.Must(t, err)
	if !strings.Contains(file("configmap.yaml"), "notifyUrl: $ROLLCALL_NOTIFY_URL_A") || !strings.Contains(file("monitoring.yaml"), "rollcall_target_problems") {
		t.Errorf("got %s%s", file("configmap.yaml"), file("monitoring.yaml"))
	}
}
