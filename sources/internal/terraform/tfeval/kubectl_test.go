package tfeval

import (
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

const (
	roleDocument = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r}}"
	mapHeader    = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: m\n"
)

// withManifests is a root whose release takes an attribute of kubectl_path_documents over one file.
func withManifests(arguments, file, attribute string) Input {
	return Input{Dir: "infra", Files: tree.Memory{"infra/k8s/a.yaml": file, "infra/main.tf": `
variable "unset" { type = string }
variable "level" { default = "info" }
data "kubectl_path_documents" "d" {
  pattern = "${path.module}/k8s/*.yaml"
  ` + arguments + "\n}" + release(strings.ReplaceAll(attribute, "$d", "data.kubectl_path_documents.d"))}}
}

func TestKubectlDocumentsWithUnknownParts(t *testing.T) {
	const unset, keys = "vars = {x = var.unset}", "keys($d.manifests)"
	for _, c := range []struct{ name, arguments, file, attribute, want string }{
		{"a value", unset, mapHeader + "data: {a: ${x}}\n---\n" + roleDocument, "$d.documents[0]", mapHeader + "data: {a: ?}"},
		{"a value leaves the keys", unset, mapHeader + "data:\n  a: ${x}\n", keys, `["/api/v1/configmaps/m"]`},
		{"a name", unset, mapHeader + "  namespace: ${x}\n", keys, "?"},
		{"a name leaves the count", unset, mapHeader + "  namespace: ${x}\n", "length($d.documents)", "1"},
		{"indented lines", unset, mapHeader + "data:\n  ${x}\n  b: c", keys, `["/api/v1/configmaps/m"]`},
		{"whole lines", unset, mapHeader + "${x}\n", "length($d.documents)", "?"},
		{"an optional field", unset, mapHeader + "%{ if x == \"\" ~}\ndata: {}\n%{ endif ~}\n", keys, `["/api/v1/configmaps/m"]`},
		{"an optional namespace", unset, mapHeader + "%{ if x == \"\" ~}\n  namespace: a\n%{ endif ~}\n", keys, "?"},
		{"an optional document", unset, mapHeader + "%{ if x == \"\" }\n---\n" + roleDocument + "%{ endif }", "length($d.documents)", "?"},
		{"an optional file", unset, "%{ if x == \"\" }" + roleDocument + "%{ endif }", "length($d.documents)", "?"},
		{"all variables", "vars = jsondecode(var.unset)", mapHeader + "data: {a: ${x}}", keys, `["/api/v1/configmaps/m"]`},
		{"whether to render", `disable_template = var.unset == ""`, roleDocument, keys, "?"},
		{"broken YAML", "", "a: [", "$d.documents", "?"},
		{"a missing variable", "", mapHeader + "data: {a: ${x}}", "$d.documents", "?"},
		{"the same key twice", "", roleDocument + "\n---\n" + roleDocument, keys, "?"},
	} {
		if got := show(valueOf(t, withManifests(c.arguments, c.file, c.attribute))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestKubectlDocumentsIgnoreState(t *testing.T) {
	in := withManifests("", roleDocument, "$d.documents[0]")
	in.State = stateOf(t, `{"mode": "data", "type": "kubectl_path_documents", "name": "d",
		"instances": [{"attributes": {"pattern": "./k8s/*.yaml", "documents": ["kind: Old"]}}]}`)
	got := valueOf(t, in)
	if text, _ := got.Text(); text != roleDocument || !got.Provenance().Certain() {
		t.Errorf("got %q, certain: %t", text, got.Provenance().Certain())
	}
}

func TestKubectlDocumentsKeepProvenance(t *testing.T) {
	file := "# first\n" + roleDocument + "\n---\n\n" + mapHeader + "data:\n  level: ${level}\n  token: ${token}\n"
	const arguments = "vars = {level = var.level, token = \"none\"}\nsensitive_vars = {token = \"hunter2\"}"
	manifests := valueOf(t, withManifests(arguments, file, "$d.manifests"))
	role, _ := manifests.Field("/apis/rbac.authorization.k8s.io/v1/clusterroles/r")
	if p := role.Provenance(); p.Sensitive() || !p.Certain() || !slices.Equal(p.Files(), []string{"infra/k8s/a.yaml"}) {
		t.Errorf("the role depends on %+v, %v", p.Variables(), p.Files())
	}
	configMap, _ := manifests.Field("/api/v1/configmaps/m")
	var secret, uncertain string
	for _, span := range configMap.Spans() {
		if span.Provenance.Sensitive() {
			secret += span.Text
		}
		if !span.Provenance.Certain() {
			uncertain += span.Text
		}
	}
	if at := configMap.Spans()[0].At; secret != "hunter2" || uncertain != "info" || at != (value.Location{File: "infra/k8s/a.yaml", Line: 5}) {
		t.Errorf("got the secret %q and the uncertain %q, at %s", secret, uncertain, at)
	}

	for name, file := range map[string]string{
		"a name":          mapHeader + "  namespace: ${level}",
		"a missing piece": mapHeader + "%{ if level == \"debug\" }\n---\n" + roleDocument + "%{ endif }",
	} {
		if valueOf(t, withManifests(arguments, file, "$d.manifests")).Own().Certain() {
			t.Errorf("%s depends on a default, and the keys are certain", name)
		}
	}
}

func TestKubectlPatternsAreWatched(t *testing.T) {
	for _, attribute := range []string{"$d.documents", `"nothing uses it"`} {
		used := mustEvaluate(t, withManifests("", roleDocument, attribute)).Used
		if !slices.Contains(used.Globs, "infra/k8s/*.yaml") {
			t.Errorf("%s: got the globs %q", attribute, used.Globs)
		}
	}
}

func TestAnEditToAFileThatCannotBeSplitChangesTheFingerprint(t *testing.T) {
	fingerprint := func(file string) string {
		return valueOf(t, withManifests("vars = {x = var.unset}", file+"\n${x}", "$d.manifests")).Fingerprint()
	}
	if fingerprint("a: 1") == fingerprint("a: 2") {
		t.Error("the edit does not show")
	}
}
