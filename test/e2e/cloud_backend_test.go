//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// followsTheState applies a root with a backend block in the workspace blue, and then merges a change.
func followsTheState(s *lab.Scenario, backend lab.Files, more string) {
	s.Helper()
	release := func(replicas int) lab.Files {
		return lab.Release(fmt.Sprintf(`values = ["{replicas: %d, env: {WORKSPACE: ${terraform.workspace}}}"]`, replicas))
	}
	s.Land(with(with(release(1), backend), lab.Files{"infra/more.tf": more + "\n"}))
	s.Init()
	s.Terraform("workspace", "new", "blue")
	s.Terraform("apply")
	s.Settle()
	inWorkspace := func(name string) (result lab.Result) {
		withEnv(s, map[string]string{"TF_WORKSPACE": name}, func() { result = verifyAfresh(s).Omits("canary") })
		return result
	}
	inWorkspace("blue").Is(0).Says("state holds what").Omits("could not be compared")
	inWorkspace("green").Is(2, "unreadable").Says("green", "that Terraform has applied")
	s.Land(release(2))
	inWorkspace("blue").Is(1, "commit-not-applied").At("commit-not-applied", "replicas")
	s.Terraform("apply")
	s.Settle()
	inWorkspace("blue").Is(0)
}

func TestStateInSecretsOfSeveralParts(t *testing.T) {
	s := scenario(t)
	incompressible := make([]byte, 700<<10)
	_, _ = rand.Read(incompressible) // it never fails
	large := s.File("large.txt", base64.StdEncoding.EncodeToString(incompressible))
	followsTheState(s, stateInCluster(), fmt.Sprintf(`resource "terraform_data" "large" { input = file(%q) }`, large))
	if secrets := s.Kubectl("get", "secrets", "-o", "name"); !strings.Contains(secrets, "tfstate-blue-root-part-1") {
		t.Fatalf("the state fitted in one Secret:\n%s", secrets)
	}
	s.Kubectl("delete", "secret", "tfstate-blue-root-part-1")
	fromBackend(s, "--timeout", "0").Is(2, "unreadable").Says("its parts do not make up one compressed state")
}

func TestStateInGoogleCloudStorage(t *testing.T) {
	s := scenario(t)
	lab.StartGCS(s.World, "states")
	s.Env["GOOGLE_OAUTH_ACCESS_TOKEN"] = "canary-google-token"
	followsTheState(s, backendBlock("gcs", "bucket = \"states\"\nprefix = \"/teams/platform\""), "")
}

func TestStateInAzureStorage(t *testing.T) {
	s := scenario(t)
	lab.StartAzurite(s.World, "states")
	s.Env["ARM_ACCESS_KEY"] = lab.AzureKey
	followsTheState(s, backendBlock("azurerm", fmt.Sprintf(
		"storage_account_name = %q\ncontainer_name = \"states\"\nkey = \"teams/platform.tfstate\"", lab.AzureAccount)), "")
	withEnv(s, map[string]string{"ARM_ACCESS_KEY": base64.StdEncoding.EncodeToString([]byte("another key"))}, func() {
		fromBackend(s, "--timeout", "0").Is(2, "unreadable").Says("403 Forbidden", "Storage Blob Data Reader")
	})
	withEnv(s, map[string]string{"ARM_ACCESS_KEY": "", "ARM_SAS_TOKEN": "?" + lab.AzureSAS("r")}, func() { fromBackend(s).Is(0) })
}
