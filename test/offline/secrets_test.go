package offline

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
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

func TestTheIncidentsOwnTolerationIsShownInAFreshClone(t *testing.T) {
	for _, prefix := range []string{"incident", "remote-incident"} {
		t.Run(prefix, func(t *testing.T) {
			t.Parallel()
			w := lab.NewWorld(t)
			w.PublishIncident()
			w.Replay(prefix + "-1-tolerated")
			w.Replay(prefix + "-2-removed")
			for i := range 10 {
				w.Merge("readme", lab.Files{"README.md": strconv.Itoa(i)})
			}
			w.Clone("main", func() { w.Verify().Is(1, "values-carried-over").Says("CriticalAddonsOnly").Omits("not shown") })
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

func TestASecretIsNotShownAsAKey(t *testing.T) {
	const secret = "Xk93canaryQ7"
	for config, c := range map[string]struct{ kind, value string }{
		"var.secret":                            {"map(string)", `{"` + secret + `" = "admin"}`},
		"jsondecode(var.secret)":                {"string", `{"` + secret + `": "admin"}`},
		`{ (split(":", var.secret)[1]) = "a" }`: {"string", "user:" + secret},
	} {
		t.Run(config, func(t *testing.T) {
			w, _ := withStateFile(t)
			w.Env["TF_VAR_secret"] = c.value
			w.Merge("change", lab.Files{"infra/main.tf": "variable \"secret\" {\ntype = " + c.kind + "\nsensitive = true\n}\n" +
				releaseWith("metrics", "metrics", "reset_values = true\nvalues = [yamlencode({ config = "+config+" })]")})
			if written := allThatIsWritten(w, w.Verify, "--github"); strings.Contains(written, secret) || !strings.Contains(written, `data["[redacted]"]`) {
				t.Errorf("with %s, the key is not masked:\n%s", config, written)
			}
		})
	}
}

func TestAVariableThatTheWorkspaceMarksIsHiddenWhoeverSetsIt(t *testing.T) {
	const secret = "Xk93canaryQ7"
	w := beforeTheIncident(t)
	w.HCP.Variables = []object{{"key": "input", "sensitive": true}}
	w.HCP.Update(func() { delete(w.HCP.Settings, "vcs-repo") })
	w.Env["TF_VAR_input"] = secret
	pull := w.Propose(lab.Files{"infra/main.tf": "variable \"input\" {}\n" + releaseWith("metrics", "metrics", "values = [yamlencode({ env = { A = var.input } })]")})
	if shown := w.Preview("--commit", pull.Head).String(); strings.Contains(shown, secret) || !strings.Contains(shown, ".env") {
		t.Errorf("the change should be shown without its value:\n%s", shown)
	}
}
