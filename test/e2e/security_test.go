//go:build e2e

package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func TestTheDocumentedRoleIsEnoughInOneNamespace(t *testing.T) {
	s := scenario(t)
	s.RunHelm("install", "app", filepath.Join(lab.Root(), "testdata", "charts", "fleet"))
	lab.Must(t, cluster.GiveAddresses(s.Namespace))
	s.Env["KUBECONFIG"] = s.File("tenant", cluster.Kubeconfig("lab", "token: lab-admin-token, as: tenant, as-groups: [rollcall]"))
	s.Check().Is(2, "unreadable").Says(`does not allow rollcall to list secrets in namespace ` + s.Namespace)
	s.Kubectl("apply", "--server-side", "-f", filepath.Join(lab.Root(), "docs", "examples", "rbac.yaml"))
	// The API server learns of a new binding a moment after it is stored.
	lab.Must(t, lab.Eventually(func() error {
		_, err := s.Try("kubectl", "get", "secrets", "-n", s.Namespace)
		return err
	}))
	once(s)().Is(0)

	s.RunHelm("install", "other", s.ChartOf("{apiVersion: v1, kind: LimitRange, metadata: {name: limits}}\n"+configMap("other", "  a: b")))
	s.Check().Is(2, "unreadable").Says(`{apiGroups: [""], resources: [limitranges], verbs: [get, list]}`, "{kind: User, name: tenant}", s.Namespace+"/app revision 1")
	s.Kubectl("patch", "configmap", "other", "-p", `{"data":{"a":"c"}}`)
	s.Check().Is(1, "field-changed", "unreadable")
}

func TestAnExecPlugin(t *testing.T) {
	s := scenario(t)
	s.Install(configMap("app", "  a: b"))
	plugin := func(script string) string {
		return s.File("exec", cluster.Kubeconfig("lab", "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: sh, args: ["+s.File("plugin.sh", script)+"]}"))
	}
	s.Check("--kubeconfig", plugin(`echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"lab-reader-token"}}'`)).Is(0)
	s.Check("--kubeconfig", plugin("exit 1"), "--timeout", "0").Is(2, "unreadable").Says("executable sh failed")
	// client-go cannot cancel a plugin, so the look is abandoned.
	s.Check("--kubeconfig", plugin("exec sleep 8 2>&-"), "--timeout", "0", "--request-timeout", "250ms").Is(2, "interrupted", "unreadable").Says("Timed out while reading")
}

// secretsRoot plants a canary in each kind of place that must stay secret. Most reach the pod's
// environment under innocent names.
func secretsRoot(generation string) lab.Files {
	return with(lab.Release(strings.ReplaceAll(`set_sensitive = [{ name = "env.A", value = "canary-set-sensitive-GEN" }]
set = [{ name = "env.B", value = sensitive("canary-marked-GEN") }, { name = "env.C", value = terraform_data.elsewhere.output }]
values = [yamlencode({
  secret = { k = "canary-secret-data-GEN", file = "user: app\nword: canary-inside-a-file-GEN\n" }
  unused = "canary-only-in-values-GEN"
  config = { "app.ini" = "[db]\nhost = db\npassword = canary-in-config-GEN\n", apiKey = "canary-named-key-GEN" }
  env = {
    D = "canary-secret-data-GEN", E = base64encode("canary-secret-data-GEN"), F = "canary-inside-a-file-GEN", G = "prefix canary-secret-data-GEN suffix"
    DB_PASSWORD = "canary-variable-GEN", H = "postgres://app:canary-url-GEN@db/app", I = "--token=canary-flag-GEN", VISIBLE = "plain-GEN"
  }
})]
`, "GEN", generation)), lab.Files{"infra/other.tf": `resource "terraform_data" "elsewhere" { input = sensitive("canary-other-resource") }`})
}

func TestNoCanaryEscapes(t *testing.T) {
	s := scenario(t)
	files := map[string]string{"GITHUB_STEP_SUMMARY": "summary", "GITHUB_OUTPUT": "outputs"}
	for variable, name := range files {
		s.Env[variable] = filepath.Join(s.Home, "out", name)
	}
	s.Env["GITHUB_ACTIONS"] = "true"
	look := func(says ...string) {
		t.Helper()
		s.HCP.ForgetRequests()
		lab.Write(t, s.Home, lab.Files{"out": ""})
		out := filepath.Dir(s.File("out/.keep", "\n"))
		result := s.Chain("--timeout", "0", "--github", "--verbose", "--output", "markdown="+out+"/md", "--output", "junit="+out+"/xml", "--output", "json="+out+"/json").Says(says...)
		written := result.String()
		names, _ := filepath.Glob(filepath.Join(out, "*"))
		for _, name := range names {
			content, err := os.ReadFile(name)
			lab.Must(t, err)
			written += string(content)
		}
		s.GitHub.Update(func() {
			for _, comment := range s.GitHub.Comments {
				written += comment.Body
			}
			for _, status := range s.GitHub.Statuses {
				written += status.Description
			}
		})
		// Base64 spells a text in three ways, by where it starts.
		for _, form := range []string{"canary", encode("canary"), encode("anary-"), encode("nary-s")} {
			if at := strings.Index(written, form); at >= 0 {
				t.Fatalf("a canary escaped: %s", written[max(at-300, 0):min(at+100, len(written))])
			}
		}
	}
	s.Deploy(secretsRoot("1"))
	s.Deploy(secretsRoot("2"))
	look("PASS")

	s.RunHelm("rollback", "app", "1")
	look("rolled-back", "env.A: (changed; the value is not shown)", "unused: (changed", `"plain-1"`, "env[name=E].value")
	s.RunHelm("rollback", "app", "2")

	for _, name := range strings.Fields("A B C D E F G H I DB_PASSWORD VISIBLE") {
		s.Kubectl("set", "env", "deployment/app", name+"=edited-"+name)
	}
	s.Kubectl("set", "env", "deployment/app", "API_TOKEN=canary-by-hand", "OURS="+standin.GitHubToken, "ALSO="+standin.HCPToken, "URL=https://u:canary-by-hand-url@h")
	s.Kubectl(patch("deployment/app", `[{"op":"add","path":"/spec/template/spec/containers/0/args","value":["--password","canary-argument"]}]`)...)
	s.Kubectl("patch", "secret/app", "-p", `{"stringData":{"k":"canary-replaced","new":"canary-added"}}`)
	s.Kubectl("patch", "configmap/app", "-p", `{"data":{"app.ini":"[db]\nhost = other\npassword = canary-edited\n","apiKey":null}}`)
	s.Kubectl("apply", "-f", s.File("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {k: canary-applied}}"))
	look("field-changed", "field-added", `"plain-2"`)

	landQuietly(s, lab.Files{"charts/app/templates/leak.yaml": "{{ fail (toJson .Values) }}"})
	look("cannot be rendered")
	landQuietly(s, lab.Files{"charts/app/templates/leak.yaml": "{{ .Values.env.A }}: [{{ .Values.unused }}"})
	look("cannot be rendered")

	s.Land(with(secretsRoot("3"), lab.Files{"charts/app/templates/leak.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: bad, labels: {a: '{{ .Values.env.A }} {{ .Values.secret.k }}!'}}}"}))
	if s.Apply() == nil {
		t.Fatal("the apply succeeded")
	}
	look("is failed", "[redacted]")
	s.HCP.SetState(append(s.State()[:len(s.State())/2], "canary"...))
	look("cannot be read")
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
