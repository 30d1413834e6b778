//go:build e2e

package oracle

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
	"github.com/rollcall/rollcall/test/lab"
)

func object(apiVersion, kind, metadata string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {%s}\n", apiVersion, kind, metadata)
}

var kubectlFiles = lab.Files{
	"k8s/a.yaml": "---\n# a comment\n" + object("v1", "ConfigMap", "name: a, namespace: ${ns}") +
		"data:\n  on: yes\n  count: '${count + 1}'\n  token: ${base64encode(token)}\n  text: |\n    --- indented\n    last\n" +
		"--- # a remark\n\n---\n# only a comment\n---\n---\n" + object("networking.k8s.io/v1", "Ingress", "name: a") + "---",
	"k8s/b.yaml": "%{ for n in split(\",\", names) ~}\n---\n" + object("networking.k8s.io/v1", "NetworkPolicy", "name: ${n}") +
		"%{ endfor ~}\n%{ if tls == \"true\" }\n---\n" + object("v1", "Secret", "name: tls") + "%{ endif }",
	"k8s/empty.yaml":    "\n",
	"k8s/{x}.yml":       object("v1", "Endpoints", "generateName: x-"),
	"k8s/deep/c.yaml":   "kind: Secret\r\napiVersion: v1\r\nmetadata: {name: c}\r\n---\r\n" + object("v1", "Pod", "name: '${raw}'"),
	"k8s/deep-2/d.yaml": object("v1", "Pod", "name: d, selfLink: /own") + "---\n" + object("v1", "Pod", "name: lost") + "--- # end",
	"k8s/deep/x/e.yaml": object("v1", "Pod", "name: e"),
}

// Each data source must give what the provider gives, with no state to take it from.
func TestKubectlSourcesAgainstTheProvider(t *testing.T) {
	t.Parallel()
	configuration := `provider "kubectl" {
  load_config_file = false
  host             = "http://127.0.0.1:1"
}
`
	cases := []struct{ kind, arguments string }{
		{"path_documents", `pattern = "${path.module}/k8s/*.yaml"
vars = {ns = "web", count = 2, names = "x,y", tls = true, token = "none"}
sensitive_vars = {token = "hunter2"}`},
		{"path_documents", "pattern = \"k8s/**/*.yaml\"\ndisable_template = true"},
		{"path_documents", `pattern = "${path.cwd}/k8s/{x}.y?l"`},
		{"path_documents", `pattern = "k8s/*.{yaml,yml}"`},
		{"file_documents", `content = file("k8s/deep/c.yaml")`},
		{"file_documents", `content = join("---\n", [for n in ["a", "b"] : yamlencode({apiVersion = "v1", kind = "Pod", metadata = {name = n}})])`},
		{"filename_list", `pattern = "./k8s/*"`},
		{"filename_list", `pattern = "./k8s/deep/../[a-b].yaml"`},
		{"filename_list", `pattern = "./k8s/a.yaml"`},
		{"filename_list", `pattern = "*/de*/?.yaml"`},
		{"filename_list", `pattern = "none/*"`},
	}
	for n, c := range cases {
		attributes := "{documents = %[1]s.documents, manifests = %[1]s.manifests}"
		if c.kind == "filename_list" {
			attributes = "{matches = %[1]s.matches, basenames = %[1]s.basenames}"
		}
		configuration += fmt.Sprintf("data \"kubectl_%s\" \"d%02d\" {\n%s\n}\nresource \"terraform_data\" \"d%02[2]d\" {\ninput = %[4]s\n}\n",
			c.kind, n, c.arguments, fmt.Sprintf(attributes, fmt.Sprintf("data.kubectl_%s.d%02d", c.kind, n)))
	}
	mirror, err := lab.KubectlProvider.Path()
	lab.Must(t, err)
	files := lab.Files{"main.tf": configuration, ".terraformrc": fmt.Sprintf("provider_installation {\nfilesystem_mirror { path = %q }\n}\n", mirror)}
	for name, content := range kubectlFiles {
		files[name] = content
	}
	r := newRoot(t, lab.Terraform, files)
	ours, err := tfeval.Evaluate(t.Context(), tfeval.Input{Files: tree.Disk(r.dir), Wanted: isData})
	lab.Must(t, err)
	theirs := r.plan()
	if len(ours.Resources) != len(cases) || len(theirs.Resources) != len(cases) {
		t.Fatalf("we have %d resources, and Terraform %d", len(ours.Resources), len(theirs.Resources))
	}
	for n, c := range cases {
		got, want := ours.Resources[n].Arguments["input"].Value, theirs.Resources[n].Arguments["input"].Value
		if !got.Known() {
			t.Errorf("%s: unknown, since %v", c.arguments, got.Unknown().Reasons)
		} else if a, b := parseManifests(t, got.Go()), parseManifests(t, want.Go()); !reflect.DeepEqual(a, b) {
			t.Errorf("%s:\nwe have  %q\nit gives %q", c.arguments, a, b)
		}
	}
}

// parseManifests replaces each manifest with its content. All else must agree to the byte.
func parseManifests(t *testing.T, attributes any) any {
	manifests, _ := attributes.(map[string]any)["manifests"].(map[string]any)
	for key, text := range manifests {
		content, err := yaml.YAMLToJSON([]byte(text.(string)))
		lab.Must(t, err)
		manifests[key] = json.RawMessage(content)
	}
	return attributes
}
