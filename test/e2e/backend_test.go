//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func backendBlock(kind, arguments string) lab.Files {
	return lab.Files{"infra/backend.tf": fmt.Sprintf("terraform {\n  backend %q {\n%s\n  }\n}\n", kind, arguments)}
}

// fromBackend verifies with nothing but the root.
func fromBackend(s *lab.Scenario, args ...string) lab.Result {
	s.Helper()
	return s.Verify(append([]string{"--dir", "infra", "--timeout", "60s"}, args...)...)
}

// withEnv runs work with some variables changed.
func withEnv(s *lab.Scenario, changed map[string]string, work func()) {
	defer func(previous map[string]string) { s.Env = previous }(maps.Clone(s.Env))
	maps.Copy(s.Env, changed)
	work()
}

func TestStateInS3(t *testing.T) {
	s := scenario(t)
	server, err := url.Parse(lab.StartS3(s.World, "states"))
	lab.Must(t, err)
	var downloads, unchanged, writes atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.ModifyResponse = func(resp *http.Response) error {
		switch isSTS := resp.Request.URL.Path == "/"; {
		case resp.Request.Method != http.MethodGet && !isSTS:
			writes.Add(1)
		case resp.StatusCode == http.StatusNotModified:
			unchanged.Add(1)
		case resp.StatusCode == http.StatusOK && !isSTS:
			downloads.Add(1)
		}
		return nil
	}
	// With a name, and not an address, the SDK needs to be told of path style.
	endpoint := strings.Replace(s.Serve("s3", proxy), "127.0.0.1", "localhost", 1)
	s.Env["AWS_SHARED_CREDENTIALS_FILE"] = s.File("aws-credentials",
		fmt.Sprintf("[states]\naws_access_key_id = %s\naws_secret_access_key = %s\n", lab.S3AccessKey, lab.S3SecretKey))
	block := func(more string) lab.Files {
		return backendBlock("s3", fmt.Sprintf(`
    key                  = "replaced-at-init"
    workspace_key_prefix = "spaces"
    region               = "eu-west-1"
    profile              = "states"
    endpoints            = { s3 = %[1]q, sts = %[1]q }
    use_path_style       = true
    use_lockfile         = true

    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
`, endpoint)+more)
	}
	const role = `assume_role = { role_arn = "arn:aws:iam::123456789012:role/state"%s }`
	s.Land(with(lab.Release(`values = ["podAnnotations: {workspace: ${terraform.workspace}}"]`), block(fmt.Sprintf(role, ""))))
	fromBackend(s, "--timeout", "0").Is(2, "unreadable").Says("has no bucket", "terraform init")

	s.Init("-backend-config=bucket=states", "-backend-config=key=app/state")
	fromBackend(s, "--timeout", "0").Is(2, "unreadable").Says("no state at s3://states/app/state")
	s.Terraform("workspace", "new", "blue")
	s.Terraform("apply")
	s.Settle()

	downloads.Store(0)
	writes.Store(0)
	fromBackend(s).Is(0).Omits(lab.S3SecretKey)
	if downloads.Load() != 1 || unchanged.Load() == 0 || writes.Load() != 0 {
		t.Errorf("there were %d downloads, %d confirmations and %d writes", downloads.Load(), unchanged.Load(), writes.Load())
	}
	withEnv(s, map[string]string{"TF_WORKSPACE": "green"}, func() {
		fromBackend(s, "--timeout", "0").Is(2, "unreadable").Says("no state at s3://states/spaces/green/app/state")
	})
	withEnv(s, map[string]string{"AWS_ENDPOINT_URL_S3": endpoint, "AWS_ACCESS_KEY_ID": lab.S3AccessKey, "TF_WORKSPACE": "blue"}, func() {
		const state = "s3://states/spaces/blue/app/state"
		fromBackend(s, "--state", state, "--timeout", "0").Is(2, "unreadable").Says("rejected the credentials")
		s.Env["AWS_SECRET_ACCESS_KEY"] = lab.S3SecretKey
		fromBackend(s, "--state", state).Is(0)
		fromBackend(s, "--state", "s3://other/state", "--timeout", "0").Is(2, "unreadable").Says("no bucket other")
	})

	// The selected workspace is terraform.workspace, so the comparison is exact.
	s.Land(lab.Release(`values = ["podAnnotations: {workspace: new-${terraform.workspace}}"]`))
	fromBackend(s, "--timeout", "0").Is(1, "commit-not-applied").Says("new-blue")

	// The role's session may only list, which shows that rollcall reads with the role.
	const onlyList = `, policy = "{\"Version\": \"2012-10-17\", \"Statement\": [` +
		`{\"Effect\": \"Allow\", \"Action\": \"s3:ListBucket\", \"Resource\": \"arn:aws:s3:::states\"}]}"`
	s.Land(block(`bucket = "states"` + "\n" + fmt.Sprintf(role, onlyList)))
	fromBackend(s, "--timeout", "0").Is(2, "unreadable").Says("changed since `terraform init`")
	s.Env["TF_DATA_DIR"] = filepath.Join(s.Home, "never-initialised")
	fromBackend(s, "--timeout", "0").Is(2, "unreadable").Says("S3 denied s3:GetObject")
}

func TestStateOverHTTP(t *testing.T) {
	s := scenario(t)
	server := &standin.StateServer{}
	address := s.Serve("state", server) + "/state/app"
	s.Land(with(lab.Release(""), backendBlock("http", fmt.Sprintf("lock_address = %[1]q\nunlock_address = %[1]q", address))))
	s.Env["TF_HTTP_USERNAME"], s.Env["TF_HTTP_PASSWORD"] = standin.StateUser, standin.StatePassword
	s.Init("-backend-config=address=" + address)
	s.Terraform("apply")
	s.Settle()

	s.Proxies["state"].InjectAt("", func(r *http.Request) bool { return r.Method != http.MethodGet })
	fromBackend(s).Is(0)
	fromBackend(s, "--state", address).Is(0)
	if writes, _ := s.Proxies["state"].Counts(); writes > 0 {
		t.Errorf("%d requests were not reads", writes)
	}

	// An apply that ends during the wait is what the verdict is about.
	s.Land(lab.Release(`values = ["replicas: 2"]`))
	fromBackend(s, "--timeout", "0").Is(1, "commit-not-applied")
	applied := make(chan struct{})
	var first atomic.Bool
	s.Proxies["state"].Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-None-Match") != "" && !first.Swap(true) {
			<-applied
		}
		server.ServeHTTP(w, r)
	}))
	running := s.Start("verify", "--dir", "infra", "--timeout", "60s", "--request-timeout", "2m")
	for deadline := time.Now().Add(time.Minute); !first.Load() && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	func() {
		defer close(applied)
		s.Terraform("apply")
	}()
	running.Result().Is(0)
}

func TestStateInALocalBackend(t *testing.T) {
	s := scenario(t)
	s.Land(with(lab.Release(""), backendBlock("local", `path = "../app.tfstate"`)))
	s.Init()
	s.Terraform("apply")
	s.Settle()
	fromBackend(s).Is(0)
	s.Kubectl("scale", "deployment/app", "--replicas", "5")
	fromBackend(s).Is(1, "field-changed")
	s.Terraform("workspace", "new", "blue")
	fromBackend(s, "--timeout", "0").Is(2, "unreadable").Says("no state in terraform.tfstate.d/blue/terraform.tfstate")
}
