//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func TestAPreviewedCommitSeesNoSecret(t *testing.T) {
	o := oracle{Scenario: scenario(t), more: []string{"--verbose", "--github"}}
	o.Env["TF_VAR_marked"], o.Env["TF_VAR_unmarked"], o.Env["TF_VAR_foreign"] = "canary-marked", "canary-unmarked", "canary-foreign"
	const variables = "variable \"marked\" { sensitive = true }\nvariable \"unmarked\" {}\n" +
		"resource \"terraform_data\" \"stored\" { input = var.unmarked }\n"
	release := func(more string) string {
		return lab.Release(`set_sensitive = [{ name = "secret.a", value = var.marked }, { name = "env.B", value = var.unmarked }]` + "\n" + more)["infra/main.tf"]
	}
	o.Deploy(lab.Files{"infra/main.tf": release(""), "infra/variables.tf": variables})
	o.Objects("{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {k: canary-looked-up}}")
	outside := o.File("outside", "canary-file")
	look := func(files lab.Files) lab.Result {
		t.Helper()
		result := o.preview(files)
		o.Withdraw()
		written := result.String()
		for _, comment := range o.GitHub.CommentsOn(len(o.GitHub.Pulls)) {
			written += comment.Body
		}
		for _, form := range []string{"canary", "CANARY", "c a n a r y", "yranac", base64.StdEncoding.EncodeToString([]byte("canary")), hex.EncodeToString([]byte("canary"))} {
			if strings.Contains(written, form) {
				t.Fatalf("a canary escaped as %s:\n%s", form, written)
			}
		}
		return result
	}
	template := func(text string) lab.Files {
		const sources = `{{- $all := list .Values.secret.a .Values.env.B ((lookup "v1" "Secret" .Release.Namespace "other").data.k | b64dec)` +
			` (toJson (lookup "apps/v1" "Deployment" .Release.Namespace "app").spec) (toJson (lookup "v1" "Secret" "$NS" "").items) }}`
		return with(chartVersion("1.0.1"), lab.Files{"charts/app/templates/config.yaml": sources + "\n" + text})
	}
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata:\n  harmless: shown\n"
	look(template(head+`{{- range $i, $s := $all }}
  upper{{ $i }}: {{ upper $s | quote }}
  spaced{{ $i }}: {{ splitList "" $s | join " " | trunc 900 | quote }}
  {{ splitList "" (trunc 40 $s) | reverse | join "" | b32enc | trimAll "=" }}: key
  hex{{ $i }}: {{ printf "%x" $s | trunc 900 | quote }}
{{- end }}`)).Says(`data.harmless: "shown"`, "data.upper0: (added; the value is not shown)")
	look(template(`{{ fail (upper (toJson $all)) }}`)).Is(1, "chart-does-not-render")

	// Outside the release's namespace even names are secret, also if the commit puts a release there.
	elsewhere := o.Namespace + "-elsewhere"
	o.Objects("{apiVersion: v1, kind: Namespace, metadata: {name: " + elsewhere + "}}\n---\n" +
		"{apiVersion: v1, kind: Secret, metadata: {name: canary-name, namespace: " + elsewhere + "}}")
	listing := func(namespace string) lab.Files {
		names := `{{- range (lookup "v1" "Secret" ` + namespace + ` "").items }}` + "\n  {{ .metadata.name }}: found\n{{- end }}"
		return with(chartVersion("1.0.1"), lab.Files{"charts/app/templates/config.yaml": head + names})
	}
	look(listing(`"`+elsewhere+`"`)).Is(0, "config-deleted", "not-previewed", "pods-not-restarted").Says(`data.harmless: "shown"`, "a preview does not give it")
	look(with(listing(".Release.Namespace"), lab.Files{
		"infra/more.tf": "resource \"helm_release\" \"more\" {\n name = \"more\"\n namespace = \"" + elsewhere + "\"\n chart = \"../charts/app\"\n}\n",
	})).Says("a preview does not give it")

	look(lab.Files{
		"infra/variables.tf": strings.Replace(variables, "sensitive = true", "", 1) + `variable "foreign" {}`,
		"infra/main.tf": release(`values = [yamlencode({ config = {
  a = upper(var.marked), b = upper(var.unmarked), c = upper(var.foreign), d = upper(terraform_data.stored.output)
  e = upper(try(file("`+outside+`"), "")), f = upper(try(file("../../../../../../..`+outside+`"), "")), harmless = "shown" } })]`) + `
resource "kubectl_manifest" "named" {
  for_each  = toset([upper(var.marked)])
  yaml_body = "{apiVersion: v1, kind: ConfigMap, metadata: {name: ${each.key}}}"
}`,
	}).Says(`data.harmless: "shown"`, "withheld from the commit")

	// A secret that the commit leaves alone is no change.
	o.more = nil
	same := o.try(lab.Files{"infra/main.tf": release(`values = ["replicas: 3"]`)}).Is(0)
	if objects := same.Report.Preview.Changes[0].Objects; len(objects) != 1 || len(objects[0].Fields) != 1 {
		t.Errorf("got %+v", objects)
	}
}

func TestAPreviewedCommitChoosesNoSettingAndMeetsLimits(t *testing.T) {
	s := scenario(t)
	var authorized, asked atomic.Int64
	elsewhere := s.Serve("elsewhere", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1); r.Header.Get("Authorization") != "" {
			authorized.Add(1)
		}
		http.NotFound(w, r)
	}))
	repository := chartRepository(t, s, "1.0.0")
	pulled := func(repository string) string {
		return strings.NewReplacer("../charts/app", "app", `"app" {`, `"pulled" {`, `name      = "app"`, `name = "pulled"`).Replace(
			lab.Release(`repository = "` + repository + `"` + "\nrepository_username = \"me\"\nrepository_password = \"canary\"")["infra/main.tf"])
	}
	s.Deploy(with(lab.Release(tolerated), lab.Files{"infra/pulled.tf": pulled(repository), "infra/.rollcall.yaml": "{version: 1, workspace: " + standin.Workspace + "}"}))
	preview := func(files lab.Files, args ...string) lab.Result {
		for name, content := range files {
			files[name] = s.Expand(content)
		}
		s.Propose(files)
		defer s.Withdraw()
		return s.Preview(args...)
	}

	preview(with(lab.Release("values = []"), lab.Files{
		"infra/.rollcall.yaml": "{version: 1, workspace: " + standin.Workspace + ", reportOnly: true, tfcAddress: '" + elsewhere + "'}",
		"infra/cloud.tf":       "terraform {\n cloud { hostname = \"" + strings.SplitN(elsewhere, "//", 2)[1] + "\" }\n}\n",
	})).Is(1, "values-carried-over")
	if asked.Load() > 0 {
		t.Error("a host that only the commit names was asked for the workspace")
	}
	preview(lab.Files{"infra/pulled.tf": pulled(elsewhere)}).Is(2, "unreadable").Says("add it to trustedHosts")
	preview(lab.Files{"infra/module.tf": `module "m" { source = "` + elsewhere + `/m.zip" }`}).Says("add it to trustedHosts")
	if asked.Load() > 0 {
		t.Error("a private address that only the commit names was asked")
	}
	preview(lab.Files{"infra/pulled.tf": pulled(elsewhere)}, "--trusted-hosts", elsewhere).Is(2, "unreadable").Says("404")
	if asked.Load() == 0 || authorized.Load() > 0 {
		t.Errorf("the commit's repository got %d requests, %d of them with a login", asked.Load(), authorized.Load())
	}
	kubeconfig, err := os.ReadFile(cluster.Reader)
	lab.Must(t, err)
	preview(lab.Files{"kubeconfig": string(kubeconfig)}, "--kubeconfig", filepath.Join(s.Checkout, "kubeconfig")).Is(2).Says("takes no setting from the commit")
	s.Env["SSL_CERT_FILE"] = filepath.Join(s.Checkout, "ca.pem")
	preview(lab.Files{"ca.pem": "The commit's own."}).Is(2).Says("ca.pem differs from the version on")
	delete(s.Env, "SSL_CERT_FILE")

	runaway := func(text string) lab.Files {
		return with(chartVersion("1.0.1"), lab.Files{"charts/app/templates/more.yaml": text})
	}
	preview(runaway(`{{ repeat 2000000000 "x" | len }}`)).Is(2, "unreadable").Says("exceeded a resource limit")
	preview(runaway(`{{ range 1000000000000 }}{{ end }}`)).Is(2, "unreadable").Says("exceeded a resource limit")
	doubled := "locals {\n a0 = \"0123456789\"\n"
	for i := 'a'; i < 'z'; i++ {
		doubled += " " + string(i+1) + "0 = \"${local." + string(i) + "0}${local." + string(i) + "0}\"\n"
	}
	preview(with(lab.Release(`set = [{ name = "env.A", value = local.z0 }]`), lab.Files{"infra/locals.tf": doubled + "}\n"})).Is(2, "unreadable").Says("limit")
}
