package kube

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/httpx"
)

func TestAKubeconfigWithNoServerSaysWhy(t *testing.T) {
	const context = "contexts: [{name: prod, context: {cluster: gone}}]\n"
	for content, want := range map[string]string{
		"":                                "No kubeconfig was found",
		context:                           "The kubeconfig has no current context",
		context + "current-context: prod": "Context prod names the cluster gone, which the kubeconfig lacks",
		"{current-context: a, contexts: [{name: a, context: {user: u}}]}": "The kubeconfig's context a names no cluster",
	} {
		file := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		problem := Open("", "", httpx.Network{}, env.Vars{"KUBECONFIG": file}).Identity.Problem
		if problem == nil || problem.Summary != want {
			t.Errorf("%q: got %v, want %q", content, problem, want)
		}
	}
}
