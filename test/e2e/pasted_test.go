//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// These scenarios paste from the text and the Markdown, as people do, and not from the JSON.

// fenced returns the blocks of one language in a Markdown report.
func fenced(r lab.Result, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)\n```+"+language+"\n(.*?)\n```+\n").FindAllStringSubmatch(r.Stdout, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// indented returns the lines to paste in a text report, with their indentation.
func indented(r lab.Result) string {
	return strings.Join(regexp.MustCompile(`(?m)^ {6}.*$`).FindAllString(r.Stdout, -1), "\n")
}

func TestAPrintedPatchWritesExactlyTheChartsValue(t *testing.T) {
	s := scenario(t)
	data := map[string]string{
		"spaces":   "a\u00a0b\u2003c\u3000d  e\t ",
		"runner":   "###[error]x\n::warning::y\n",
		"hidden":   "\u200b\u202e\ufeff\u00ad\u2028\u0085\x1b\x7f",
		"shell":    `it's "$HOME" $(id) \n \\ !! ` + "`id` ```",
		"scripts":  "é e\u0301 日本 🔥 \U000e0001",
		"markup":   "<a>&amp; #12 :smile: @me *x*",
		"empty":    "",
		"number":   "010",
		"newlines": "a\r\n\n\nb",
	}
	declared, edited := "", map[string]string{"extra": "x"}
	for key, value := range data {
		declared += fmt.Sprintf("  %s: %+q\n", key, value)
		edited[key] = "edited"
	}
	s.Install(configMap("app", declared) + workload("Deployment", "app", "replicas: 0,", ""))
	edit, err := json.Marshal(map[string]any{"data": edited, "metadata": map[string]any{"labels": map[string]string{"by": "hand"}}})
	lab.Must(t, err)
	for _, format := range []string{"text", "markdown"} {
		s.Kubectl("patch", "configmap/app", "-p", string(edit))
		// Each of these findings alone would get a patch that is guarded by the same generation.
		s.Kubectl("set", "image", "deployment/app", "app=other:1")
		s.Kubectl("set", "env", "deployment/app", "ADDED=1")
		s.Settle()
		result := s.Check("--format", format).Is(1, "field-added", "field-changed", "metadata-added")
		pasted := indented(result)
		if format == "markdown" {
			pasted = strings.Join(fenced(result, "sh"), "\n")
		}
		patches := regexp.MustCompile(`(?m)^ *kubectl patch .*$`).FindAllString(pasted, -1)
		if len(patches) != 2 {
			t.Fatalf("want one patch for each of two objects, got %q:\n%s", patches, result)
		}
		s.AsAdmin(func() { s.Exec("sh", "-ec", strings.Join(patches, "\n")) })
		var got struct{ Data map[string]string }
		lab.Must(t, json.Unmarshal([]byte(s.Kubectl("get", "configmap/app", "-o", "json")), &got))
		if !reflect.DeepEqual(got.Data, data) {
			t.Fatalf("the %s patch wrote %+q, want %+q", format, got.Data, data)
		}
	}
	s.Check().Is(0)
}

func TestAHugeValueGetsAShortCommand(t *testing.T) {
	s := scenario(t)
	s.Install(configMap("app", `  file: {{ repeat 90000 "123456789\n" | quote }}`))
	s.Kubectl("patch", "configmap/app", "-p", `{"data":{"file":"short"}}`)
	result := s.Check("--format", "markdown").Is(1, "field-changed")
	if len(result.Stdout) > 3000 {
		t.Fatalf("the comment has %d bytes", len(result.Stdout))
	}
	s.AsAdmin(func() { s.Exec("sh", "-ec", strings.Join(fenced(result, "sh"), "\n")) })
	s.Check().Is(0)
}

// asAccount returns a kubeconfig that holds a service account's own token.
func asAccount(s *lab.Scenario, namespace, name string) string {
	token := strings.TrimSpace(s.Kubectl("create", "token", name, "-n", namespace))
	return s.File(namespace+"-"+name, s.Cluster.Kubeconfig("lab", "token: "+token))
}

// awaitRights waits until an account's rights are no longer as listed, since the API server learns of
// a binding a moment after it is stored.
func awaitRights(s *lab.Scenario, kubeconfig, namespace string, grant func()) {
	s.Helper()
	list := func() string {
		return s.Exec("kubectl", "--kubeconfig", kubeconfig, "auth", "can-i", "--list", "-n", namespace)
	}
	before := list()
	grant()
	lab.Must(s, lab.Eventually(func() error {
		if list() == before {
			return fmt.Errorf("the rights are still\n%s", before)
		}
		return nil
	}))
}

func TestThePrintedRightsWorkForAServiceAccount(t *testing.T) {
	s := scenario(t)
	other := lab.NewScenario(t, cluster)
	s.Install(configMap("app", "  a: b") + workload("Deployment", "app", "", ""))
	other.Install(configMap("app", "  a: b") + "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 1}")
	s.Settle()
	s.Kubectl("create", "serviceaccount", "ci")
	account := asAccount(s, s.Namespace, "ci")
	check := func(format string) lab.Result {
		return s.Check("--release", other.Namespace+"/*", "--kubeconfig", account, "--format", format, "--settle", "0")
	}
	apply := func(result lab.Result, block string) {
		if strings.Count(result.Is(2, "unreadable").Stdout, "kind: List") != 1 {
			t.Fatalf("want one block:\n%s", result)
		}
		awaitRights(s, account, other.Namespace, func() {
			s.AsAdmin(func() { s.Exec("kubectl", "apply", "-f", s.File("rights.yaml", block)) })
		})
	}
	withNoRights := check("text")
	apply(withNoRights, indented(withNoRights))
	// Only Helm's records could show that there is a PriorityClass. Its block must leave the first in force.
	second := check("markdown").Says("resources: [priorityclasses]").Omits("secrets")
	apply(second, fenced(second, "yaml")[0])
	check("text").Is(0).Says("2 releases rolled out")
	if _, err := s.Try("kubectl", "--kubeconfig", account, "get", "secrets", "-n", "default"); err == nil {
		t.Error("the account may read another namespace's Secrets")
	}
}

func TestTheExampleRBACWorksForItsServiceAccounts(t *testing.T) {
	s := scenario(t)
	other := lab.NewScenario(t, cluster)
	s.RunHelm("install", "app", filepath.Join(lab.Root(), "testdata", "charts", "fleet"))
	other.Install("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}")
	lab.Must(t, cluster.GiveAddresses(s.Namespace))
	example := filepath.Join(lab.Root(), "docs", "examples", "rbac.yaml")
	apply := func(namespace string) { s.Kubectl("apply", "--server-side", "-f", example, "-n", namespace) }
	apply("rollcall")
	shared := asAccount(s, "rollcall", "rollcall")
	for _, namespace := range []string{s.Namespace, other.Namespace} {
		awaitRights(s, shared, namespace, func() { apply(namespace) })
	}
	s.Check("--kubeconfig", shared, "--release", other.Namespace+"/*").Is(0).Says("2 releases in sync")
	s.Check("--kubeconfig", asAccount(s, s.Namespace, "rollcall")).Is(0)
	if _, err := s.Try("kubectl", "--kubeconfig", shared, "get", "secrets", "-n", "default"); err == nil {
		t.Error("the account may read Secrets where the file was not applied")
	}
	// An EKS access entry gives an IAM role a group, and no ServiceAccount.
	s.Kubectl("get", "clusterrole", other.Namespace, "--as", "a-role", "--as-group", "rollcall")
}
