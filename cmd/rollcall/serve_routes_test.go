package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

func expectStatus(t *testing.T, s *lab.Service, want int, method, path, body string, headers ...string) {
	t.Helper()
	if got, answer := s.Send(method, path, body, headers...); got != want {
		t.Errorf("%s %s with %q: got %d %.100s, want %d", method, path, headers, got, answer, want)
	}
}

func TestThePageAndTheAPINeedTheToken(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	s, _ := d.serve(quickly+strings.Replace(prod, "prod", "eu/prod", 1), "--secrets-dir", d.secret("UNUSED", "x"))
	s.Await("eu/prod", verify.Pass)
	listed := `^{"targets":\[{"name":"eu/prod","verdict":"pass","commit":"` + d.merged.Merged + `","checkedAt":"20[^"]+Z","since":"20[^"]+Z"}]}\n$`
	if answer := s.Get("/api/v1/targets"); !regexp.MustCompile(listed).MatchString(answer) {
		t.Errorf("got %s", answer)
	}
	lab.Must(t, schemaOf(t, "report.schema.json").Validate(decode(t, s.Get("/api/v1/targets/eu/prod"))))
	expectStatus(t, s, 404, http.MethodGet, "/api/v1/targets/prod", "")
	expectStatus(t, s, 404, http.MethodGet, "/targets/prod", "")

	guarded := []string{"/", "/targets/eu/prod", "/releases", "/api/v1/targets", "/api/v1/targets/eu/prod"}
	for _, path := range guarded {
		expectStatus(t, s, 403, http.MethodGet, path, "", "Host", "rollcall.example.test")
	}
	d.secret("ROLLCALL_API_TOKEN", "open-sesame")
	for _, path := range guarded {
		for authorization, want := range map[string]int{
			"": 401, "Bearer ": 401, "Bearer open": 401, httpx.Basic("open-sesame", ""): 401,
			"Bearer open-sesame": 200, httpx.Basic("anyone", "open-sesame"): 200,
		} {
			expectStatus(t, s, want, http.MethodGet, path, "", "Authorization", authorization, "Host", "rollcall.example.test")
		}
	}
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		expectStatus(t, s, 200, http.MethodGet, path, "")
	}
	s.Until("GitHub's budget", func() bool { return s.Metric(`rollcall_api_budget_remaining{account="token",api="github"}`) > 0 })
	if s.Metric(`rollcall_target_verdict{target="eu/prod",verdict="pass"}`) != 1 || s.Metric("rollcall_target_verdict") != 1 {
		t.Errorf("got %s", s.Get("/metrics"))
	}
	for _, name := range regexp.MustCompile(`rollcall_\w+`).FindAllString(read(t, "docs/serve.md")+read(t, "charts/rollcall/alerts.yaml"), -1) {
		if !strings.Contains(s.Get("/metrics"), "# TYPE "+name+" ") {
			t.Errorf("the manual names %s, which is not served", name)
		}
	}
}

func TestTextFromAClusterStaysTextOnThePage(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	lab.Must(t, d.Tape.Replace("/deployments/", `"image":"`, "\"image\":\"```\\n<script>a</script><img src=a>[a](a)"))
	lab.Must(t, d.Tape.Replace("/pods", `"image":"`, `"image":"<img src=a>`))
	d.HCP.AddRun(standin.Run{Commit: d.Merge("<script>a</script>", lab.Files{"README.md": "a"}).Merged})
	s, _ := d.serve(quickly + prod)
	s.Await("prod", verify.Fail)
	for _, path := range []string{"/", "/targets/prod", "/releases", "/?q=%22%3E%3Cimg+src%3Da%3E"} {
		page := s.Get(path)
		if !strings.Contains(page, "&lt;img src=a&gt;") || regexp.MustCompile(`<script>a|<img|href="a"|\x{200b}|&#8203;`).MatchString(page) {
			t.Errorf("%s: got %s", path, page)
		}
	}
}

func sign(algorithm func() hash.Hash, secret, body string) string {
	mac := hmac.New(algorithm, []byte(secret))
	mac.Write([]byte(body))
	return hex.EncodeToString(mac.Sum(nil))
}

func TestSignedWebhooksHurryATargetAndAreNotBelieved(t *testing.T) {
	t.Parallel()
	const githubHeader, terraformHeader = "X-Hub-Signature-256", "X-TFE-Notification-Signature"
	d := deployed(t)
	s, _ := d.serve("poll: 1h\ninterval: 1h\ntargets:"+prod, "--secrets-dir", d.secret("UNUSED", "x"))
	s.Await("prod", verify.Pass)
	expectStatus(t, s, 404, http.MethodPost, "/hooks/github", "{}", githubHeader, "sha256="+sign(sha256.New, "", "{}"))
	expectStatus(t, s, 404, http.MethodPost, "/hooks/terraform", "{}", terraformHeader, sign(sha512.New, "", "{}"))

	d.secret("ROLLCALL_GITHUB_WEBHOOK_SECRET", "one")
	d.secret("ROLLCALL_TFC_WEBHOOK_SECRET", "two")
	for _, signature := range []string{"", sign(sha256.New, "one", "{}"), "sha256=" + sign(sha256.New, "two", "{}"), "sha256=" + sign(sha256.New, "one", "[]")} {
		expectStatus(t, s, 401, http.MethodPost, "/hooks/github", "{}", githubHeader, signature)
	}
	expectStatus(t, s, 401, http.MethodPost, "/hooks/terraform", "{}", terraformHeader, sign(sha512.New, "one", "{}"))
	large := strings.Repeat(" ", 256<<10+1)
	expectStatus(t, s, 413, http.MethodPost, "/hooks/terraform", large, terraformHeader, sign(sha512.New, "two", large))

	merged := d.Merge("Change", lab.Files{"infra/more.tf": "# more\n"}).Merged
	push := `{"ref": "refs/heads/main", "after": "` + strings.Repeat("f", 40) + `"}`
	expectStatus(t, s, 202, http.MethodPost, "/hooks/github", push, githubHeader, "sha256="+sign(sha256.New, "one", push))
	s.Await("prod", verify.Pending, merged)
	// With a timeout of 0, the wait is posted as verify would post it.
	d.awaitStatus(s, merged, verifyStatus, "pending", "waiting for run")

	d.HCP.AddRun(standin.Run{Commit: merged})
	d.Proxies["hcp"].InjectAt("", func(r *http.Request) bool { return r.URL.Query().Get("include") == "current_run" })
	errored := `{"workspace_name": "platform", "notifications": [{"run_status": "errored"}]}`
	expectStatus(t, s, 202, http.MethodPost, "/hooks/terraform", errored, terraformHeader, sign(sha512.New, "two", errored))
	s.Until("a poll of the workspace", func() bool {
		polls, _ := d.Proxies["hcp"].Counts()
		return polls > 0
	})
	s.Await("prod", verify.Pass, merged)
}

// deliver sends GitHub's webhook, to a service whose secret for it is "one".
func (d *deployment) deliver(s *lab.Service) {
	d.Helper()
	status, answer := s.Send(http.MethodPost, "/hooks/github", "{}", "X-Hub-Signature-256", "sha256="+sign(sha256.New, "one", "{}"))
	if status != http.StatusAccepted {
		d.Fatalf("got %d %s", status, answer)
	}
}
