package offline

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/lab"
)

func TestAPublicRepositoryGetsNoValues(t *testing.T) {
	const value = "CriticalAddonsOnly"
	for name, test := range map[string]struct {
		public  bool
		payload object
		args    []string
		shown   bool
	}{
		"private, by the API":         {args: []string{"--github"}, shown: true},
		"public, by the API":          {public: true, args: []string{"--github"}},
		"private, by the event":       {payload: object{"repository": object{"private": true}}, shown: true},
		"public, by the event":        {payload: object{"repository": object{"private": false}}},
		"public, and told to show":    {public: true, args: []string{"--github", "--hide-values=false"}, shown: true},
		"public, in a terminal alone": {public: true, shown: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := beforeTheIncident(t)
			w.GitHub.Update(func() { w.GitHub.Public = test.public })
			pull := w.Propose(lab.Files{"infra/main.tf": lab.Testdata(t, "roots/incident/2-removed.tf")})
			if test.payload != nil {
				event(w, pull.Head, test.payload)
			}
			written := w.Preview(append(test.args, "--pr", strconv.Itoa(pull.Number))...).Is(1, "values-carried-over").String()
			for _, comment := range w.GitHub.CommentsOn(pull.Number) {
				written += comment.Body
			}
			if strings.Contains(written, value) != test.shown {
				t.Errorf("the value should be shown: %t\n%s", test.shown, written)
			}
		})
	}
}

func TestASensitiveInputIsNeverQuoted(t *testing.T) {
	const secret = "canaryword"
	release := func(arguments string) string {
		return "resource \"helm_release\" \"metrics\" {\n name = \"metrics\"\n namespace = \"platform\"\n" + arguments + "\n}\n"
	}
	const local = "chart = \"../charts/app\"\n"
	for name, test := range map[string]struct{ kind, given, uses string }{
		"a value that has lost its quotes":  {"map(string)", "{password=" + secret + "}", local + "values = [yamlencode(var.db)]"},
		"a host":                            {"string", secret, "chart = \"app\"\nversion = \"1.0.0\"\nrepository = \"ftp://${var.db}.test\""},
		"a value that reads as a call":      {"map(string)", "{password=" + secret + "(1)}", local + "values = [yamlencode(var.db)]"},
		"a value that reads as a reference": {"map(string)", "{password=" + secret + ".a}", local + "values = [yamlencode(var.db)]"},
		"a repository":                      {"string", secret, "chart = \"app\"\nversion = \"1.0.0\"\nrepository = \"http://127.0.0.1:1/${var.db}/charts\""},
		"a chart":                           {"string", secret, "chart = \"http://127.0.0.1:1/app-1.0.0.tgz?key=${var.db}\""},
		"a version":                         {"string", secret, "chart = \"app\"\nversion = var.db\nrepository = \"http://127.0.0.1:1/charts\""},
		"a description":                     {"string", secret, local + "description = var.db"},
		"a path":                            {"string", secret, local + "values = [file(\"${var.db}.yaml\")]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := beforeTheIncident(t)
			w.Env["TF_VAR_db"] = test.given
			w.Env["ROLLCALL_STATE"] = w.File("state", string(w.Restore("incident-preview").State))
			delete(w.Env, "ROLLCALL_WORKSPACE")
			w.Merge("db", lab.Files{"infra/db.tf": "variable \"db\" {\n type = " + test.kind + "\n sensitive = true\n}\n"})
			files := lab.Files{"infra/main.tf": release(test.uses)}
			w.Propose(files)
			written := w.Preview("--dir", "infra", "--verbose").String()
			w.Withdraw()
			w.Merge("more", files)
			written += w.Verify("--dir", "infra", "--verbose").String()
			if !strings.Contains(written, "metrics") || strings.Contains(written, secret) {
				t.Errorf("the report must name the release, and not the secret:\n%s", written)
			}
		})
	}
}

func TestAnAddressThatStateMarksSensitiveIsNeverQuoted(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	for _, repository := range []string{"http://" + host + "/canaryword/charts/", "oci://" + host + "/canaryword", "s3://canaryword/charts"} {
		t.Run(repository[:2], func(t *testing.T) {
			w := beforeTheIncident(t)
			state := string(w.Restore("incident-preview").State)
			for old, marked := range map[string]string{
				`"chart":"../charts/app"`: `"chart":"app"`, `"repository":null`: `"repository":"` + repository + `"`, `"value":"repository_password"`: `"value":"repository"`,
			} {
				if !strings.Contains(state, old) {
					t.Fatalf("the recorded state lacks %s", old)
				}
				state = strings.Replace(state, old, marked, 1)
			}
			w.Env["ROLLCALL_STATE"], w.Env["TF_VAR_repository"] = w.File("state", state), repository
			delete(w.Env, "ROLLCALL_WORKSPACE")
			root := strings.Replace(lab.Testdata(t, "roots/incident/1-tolerated.tf"), `"../charts/app"`, "\"app\"\nrepository = var.repository", 1) +
				`variable "repository" { sensitive = true }`
			w.Merge("repository", lab.Files{"infra/main.tf": root})
			written := w.Verify("--dir", "infra", "--verbose").Says("could not be pulled").String()
			w.Propose(lab.Files{"infra/main.tf": strings.Replace(root, "Exists", "Equal", 1)})
			written += w.Preview("--dir", "infra", "--verbose").Says("platform/metrics").String()
			if strings.Contains(written, "canaryword") || strings.Contains(written, host) {
				t.Errorf("a part of the address is shown:\n%s", written)
			}
		})
	}
}
