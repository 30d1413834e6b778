package backend

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
	"github.com/rollcall/rollcall/test/lab"
)

// world takes every request in the process, whatever host it is for.
type world struct {
	files  tree.Memory
	access Access
	reply  http.HandlerFunc

	mutex    sync.Mutex
	requests []*http.Request
	loaded   config.LoadOptions
}

func newWorld(kind, arguments string) *world {
	w := &world{files: tree.Memory{"main.tf": fmt.Sprintf("terraform {\nbackend %q {\n%s\n}\n}\n", kind, arguments)}}
	w.reply = func(reply http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(reply, "state") }
	w.access = Access{
		Root:    tfconfig.Root{Files: w.files, Dir: ".", Vars: env.Vars{}},
		Network: httpx.Network{Base: httpx.Func(w.Do)},
		LoadAWS: func(_ context.Context, options ...func(*config.LoadOptions) error) (aws.Config, error) {
			for _, option := range options {
				if err := option(&w.loaded); err != nil {
					return aws.Config{}, err
				}
			}
			return aws.Config{HTTPClient: w, Credentials: credentials.NewStaticCredentialsProvider("id", "canary", "canary-session")}, nil
		},
	}
	return w
}

func (w *world) Do(req *http.Request) (*http.Response, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.requests = append(w.requests, req)
	reply := httptest.NewRecorder()
	w.reply(reply, req)
	return reply.Result(), nil
}

func (w *world) backend(t *testing.T) *Backend {
	t.Helper()
	loaded, err := new(tfconfig.Cache).ReadBackend(w.files, ".")
	lab.Must(t, err)
	return FromBlock(loaded, w.access)
}

// outcome is the URL that gave the state, or the problem's summary.
func (w *world) outcome(t *testing.T, b *Backend) string {
	t.Helper()
	var content []byte
	_, err := b.Read(t.Context(), func(body io.Reader) { content, _ = io.ReadAll(body) })
	if problem, ok := errors.AsType[*evidence.Problem](err); ok {
		if problem.Hint == "" || strings.Contains(problem.Error()+problem.Hint+b.Name, "canary") {
			t.Errorf("this has a secret, or no remedy: %+v", problem)
		}
		return problem.Summary
	}
	if err != nil || string(content) != "state" {
		t.Fatalf("got %q and %v", content, err)
	}
	if len(w.requests) == 0 {
		return "read"
	}
	last := w.requests[len(w.requests)-1].URL
	return last.Scheme + "://" + last.Host + last.Path
}

func recorded(kind, config string) tree.Memory {
	text := fmt.Sprintf(`{"version": 3, "backend": {"type": %q, "config": %s, "hash": 1}}`, kind, config)
	return tree.Memory{".terraform/terraform.tfstate": text}
}

const (
	inS3  = "bucket = \"bkt\"\nkey = \"k/state\"\nregion = \"eu-west-1\"\n"
	atAWS = "https://bkt.s3.eu-west-1.amazonaws.com/"
)

func TestWhereTheStateIsLookedFor(t *testing.T) {
	selected := tree.Memory{".terraform/environment": "blue\r\n"}
	for name, c := range map[string]struct {
		kind, block string
		files       tree.Memory
		vars        env.Vars
		untrusted   bool
		hosts       []string
		want        string
	}{
		"the default workspace": {kind: "s3", block: inS3, want: atAWS + "k/state"},
		"a selected workspace":  {kind: "s3", block: inS3, files: selected, want: atAWS + "env:/blue/k/state"},
		"TF_WORKSPACE, and no prefix": {
			kind: "s3", block: inS3 + `workspace_key_prefix = ""`, files: selected, vars: env.Vars{"TF_WORKSPACE": "red"},
			want: atAWS + "red/k/state",
		},
		"a path for a workspace": {kind: "s3", block: inS3, vars: env.Vars{"TF_WORKSPACE": "../canary"}, want: "name that Terraform allows"},
		"the older arguments": {
			kind: "s3", block: inS3 + "endpoint = \"s3.test\"\nforce_path_style = \"true\"", want: "https://s3.test/bkt/k/state",
		},
		"the older variable": {kind: "s3", block: inS3, vars: env.Vars{"AWS_S3_ENDPOINT": "s3.test"}, want: "https://bkt.s3.test/k/state"},
		"a bad endpoint":     {kind: "s3", block: inS3 + `endpoint = "https://a:canary@s3.test"`, want: "is not a URL"},
		"a bad customer key": {kind: "s3", block: inS3 + `sse_customer_key = "canary"`, want: "not 32 bytes"},
		"an override file": {
			kind: "gcs", files: tree.Memory{"a_override.tf.json": `{"terraform": {"backend": {"http": {"address": "https://a.test/s"}}}}`},
			want: "https://a.test/s",
		},

		"partial":                  {kind: "s3", block: `key = "k"`, want: "has no bucket"},
		"partial, with a record":   {kind: "http", files: recorded("http", `{"address": "https://a.test/s"}`), want: "https://a.test/s"},
		"a record of another type": {kind: "http", files: recorded("s3", `{"address": "https://a.test/s"}`), want: "has no address"},
		"a damaged record":         {kind: "http", files: recorded("http", `canary`), want: "cannot be read"},
		"a variable":               {kind: "http", block: "address = var.a", want: "not a constant"},
		"a variable, with a record": {
			kind: "http", block: "address = var.a", files: recorded("http", `{"address": "https://a.test/s"}`), want: "https://a.test/s",
		},
		"edited since init": {
			kind: "http", block: `address = "https://b.test/s"`, files: recorded("http", `{"address": "https://a.test/s"}`),
			want: "address has changed since",
		},

		"TF_HTTP_ADDRESS":          {kind: "http", vars: env.Vars{"TF_HTTP_ADDRESS": "https://a.test/s"}, want: "https://a.test/s"},
		"not a URL":                {kind: "http", block: `address = "ftp://a:canary@a.test"`, want: "not a URL"},
		"plain http":               {kind: "http", block: `address = "http://a.test/s"`, want: "http://a.test/s"},
		"plain http with password": {kind: "http", block: `address = "http://a:canary@a.test/s"`, want: "loopback only"},
		"http with a workspace":    {kind: "http", block: `address = "https://a.test/s"`, files: selected, want: "has no workspaces"},

		"untrusted, at AWS":        {kind: "s3", block: inS3, untrusted: true, want: atAWS + "k/state"},
		"untrusted endpoint":       {kind: "s3", block: inS3 + `endpoints = { s3 = "https://s3.test" }`, untrusted: true, want: "not trusted"},
		"untrusted older endpoint": {kind: "s3", block: inS3 + `endpoint = "s3.test"`, untrusted: true, want: "not trusted"},
		"untrusted STS": {
			kind: "s3", block: inS3 + `endpoints = { sts = "https://sts.test" }`, untrusted: true, want: "not trusted",
		},
		"untrusted region": {
			kind: "s3", block: strings.Replace(inS3, "eu-west-1", "a.test/", 1), untrusted: true, want: "not one of AWS's",
		},
		"untrusted region, beside a named endpoint": {
			kind: "s3", block: strings.Replace(inS3, "eu-west-1", "a.test/", 1) + `endpoint = "s3.test"`, untrusted: true,
			hosts: []string{"s3.test"}, want: "not one of AWS's",
		},
		"untrusted STS region": {kind: "s3", block: inS3 + `sts_region = "a.test/"`, untrusted: true, want: "not one of AWS's"},
		"untrusted bucket":     {kind: "s3", block: strings.Replace(inS3, "bkt", "a.test/", 1), untrusted: true, want: "not the name"},
		"untrusted record": {
			kind: "http", files: recorded("http", `{"address": "https://a.test/s"}`), untrusted: true, want: "not trusted",
		},
		"a named endpoint, whose subdomains are not named": {
			kind: "s3", block: inS3 + `endpoint = "s3.test"`, untrusted: true, hosts: []string{"S3.test:443"}, want: "https://s3.test/bkt/k/state",
		},
		"a named host, without TLS": {
			kind: "http", block: `address = "http://a.test/s"`, untrusted: true, hosts: []string{"a.test"}, want: "not trusted",
		},
		"a named host, on another port": {
			kind: "http", block: `address = "https://a.test:8443/s"`, untrusted: true, hosts: []string{"a.test"}, want: "not trusted",
		},
		"a host named for another purpose": {
			kind: "http", block: `address = "https://s3.test/s"`, vars: env.Vars{"AWS_ENDPOINT_URL": "https://s3.test"}, untrusted: true,
			want: "not trusted",
		},
	} {
		w := newWorld(c.kind, c.block)
		for file, content := range c.files {
			w.files[file] = content
		}
		w.access.Root.Vars, w.access.Root.Untrusted, w.access.Root.TrustedHosts = c.vars, c.untrusted, c.hosts
		got, refused := w.outcome(t, w.backend(t)), !strings.Contains(c.want, "://")
		if !strings.Contains(got, c.want) || refused && len(w.requests) > 0 {
			t.Errorf("%s: got %q after %d requests, want %q", name, got, len(w.requests), c.want)
		}
	}
}

func TestURLs(t *testing.T) {
	for state, want := range map[string]string{
		"s3://bkt/env:/a b/state":                "https://bkt.s3.us-east-1.amazonaws.com/env:/a b/state",
		"s3://bkt":                               "does not name an object",
		"s3://id:canary@bkt/state":               "does not name an object",
		"gs://bkt/state":                         "not one with gs",
		"https://a:canary@a.test/s?sig=canary":   "https://a.test/s",
		"https://a:x/canary?@a.test/s":           "not a URL",
		"https://a.test/s?by=a@b&sig=canary-sig": "https://a.test/s",
	} {
		w := newWorld("", "")
		b := FromURL(state, w.access)
		if got := w.outcome(t, b); !strings.Contains(got, want) || strings.Contains(Display(state), "canary") {
			t.Errorf("%s: got %q, shown as %s; want %q", state, got, Display(state), want)
		}
	}
}

func TestAnUntrustedBlockChoosesNoProfileOrFile(t *testing.T) {
	for _, untrusted := range []bool{false, true} {
		w := newWorld("s3", inS3+"profile = \"admin\"\nshared_config_files = [\"config\"]\nshared_credentials_file = \"~/keys\"")
		w.access.Root.Untrusted = untrusted
		w.outcome(t, w.backend(t))
		chosen := []bool{w.loaded.SharedConfigProfile != "", w.loaded.SharedConfigFiles != nil, w.loaded.SharedCredentialsFiles != nil}
		if slices.Contains(chosen, untrusted) {
			t.Errorf("untrusted is %t, and the SDK was given %+v", untrusted, w.loaded)
		}
	}
}

func TestS3IsAskedAgainInTheBucketsRegionAndNowhereElse(t *testing.T) {
	key := base64.StdEncoding.EncodeToString(make([]byte, 32))
	w := newWorld("s3", inS3+fmt.Sprintf("sse_customer_key = %q", key))
	region := "us-west-2"
	w.reply = func(reply http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Host, "us-west-2") && r.Header.Get("X-Amz-Server-Side-Encryption-Customer-Key") == key {
			_, _ = io.WriteString(reply, "state")
			return
		}
		reply.Header().Set("X-Amz-Bucket-Region", region)
		http.Redirect(reply, r, "https://elsewhere.test", http.StatusTemporaryRedirect)
	}
	b := w.backend(t)
	if got := w.outcome(t, b); got != "https://bkt.s3.us-west-2.amazonaws.com/k/state" || len(w.requests) != 2 {
		t.Errorf("got %s after %d requests", got, len(w.requests))
	}
	if secrets := b.Secrets(); !slices.Contains(secrets, key) || !slices.Contains(secrets, "canary-session") {
		t.Errorf("the secrets are %q", secrets)
	}
	region, w.requests = "elsewhere.test/", nil
	if got := w.outcome(t, w.backend(t)); !strings.Contains(got, "could not be downloaded") || len(w.requests) != 1 {
		t.Errorf("got %s after %d requests", got, len(w.requests))
	}
}

func TestARoleWithWebIdentity(t *testing.T) {
	w := newWorld("s3", inS3+`assume_role_with_web_identity = { role_arn = "arn:aws:iam::1:role/r", web_identity_token = "canary-jwt" }`)
	allowed := true
	w.reply = func(reply http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Amz-Security-Token") == "of-the-role":
			_, _ = io.WriteString(reply, "state")
		case allowed && r.FormValue("WebIdentityToken") == "canary-jwt":
			_, _ = fmt.Fprintf(reply, "<R><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>a</AccessKeyId>"+
				"<SecretAccessKey>b</SecretAccessKey><SessionToken>of-the-role</SessionToken><Expiration>%s</Expiration>"+
				"</Credentials></AssumeRoleWithWebIdentityResult></R>", time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
		default:
			reply.WriteHeader(http.StatusForbidden)
		}
	}
	if got := w.outcome(t, w.backend(t)); got != atAWS+"k/state" {
		t.Errorf("got %s", got)
	}
	allowed = false
	if got := w.outcome(t, w.backend(t)); !strings.Contains(got, "could not be assumed") {
		t.Errorf("got %s", got)
	}
}

func TestHTTPCredentialsGoOnlyToTheirHost(t *testing.T) {
	w := newWorld("http", "address = \"https://a.test/s?sig=canary\"\nheaders = { X-Key = \"canary\" }")
	w.access.Root.Vars = env.Vars{"TF_HTTP_USERNAME": "user", "TF_HTTP_PASSWORD": "canary"}
	w.reply = func(reply http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Host == "files.a.test" && !strings.Contains(fmt.Sprint(r.Header), "canary") && password == "":
			_, _ = io.WriteString(reply, "state")
		case password == "canary" && r.Header.Get("X-Key") == "canary":
			http.Redirect(reply, r, "https://files.a.test/s", http.StatusFound)
		default:
			http.Error(reply, "canary", http.StatusUnauthorized)
		}
	}
	if got := w.outcome(t, w.backend(t)); got != "https://files.a.test/s" {
		t.Errorf("got %s", got)
	}
	w.access.Root.Vars["TF_HTTP_ADDRESS"] = "https://b.test/s"
	if got := w.outcome(t, w.backend(t)); !strings.Contains(got, "401 Unauthorized") {
		t.Errorf("with the variables of another host, got %s", got)
	}
}

func TestTLSSettings(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(reply, "state")
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	lab.Must(t, err)
	authority, _ := json.Marshal(lab.CertificateOf(server))
	for _, argument := range []string{"skip_cert_verification = true", "client_ca_certificate_pem = " + string(authority)} {
		for untrusted, want := range map[bool]string{false: "read", true: "could not be downloaded"} {
			w := newWorld("http", fmt.Sprintf("address = %q\n%s", server.URL, argument))
			w.access.Root.Untrusted, w.access.Root.Vars = untrusted, env.Vars{
				"TF_HTTP_ADDRESS":                server.URL,
				"TF_HTTP_CLIENT_CERTIFICATE_PEM": lab.CertificateOf(server),
				"TF_HTTP_CLIENT_PRIVATE_KEY_PEM": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
			}
			if got := w.outcome(t, w.backend(t)); !strings.Contains(got, want) {
				t.Errorf("%.25s, untrusted %t: got %s", argument, untrusted, got)
			}
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add(inS3+`assume_role = { tags = { a = 1 }, policy_arns = [] }`, `{"bucket": "other", "assume_role": {"tags": null, "policy_arns": null}}`)
	f.Add("address = var.a\nheaders = {}\nretry_max = 1\nx = null", `{"address": true, "retry_max": 2}`)
	f.Fuzz(func(t *testing.T, arguments, config string) {
		w := newWorld("s3", arguments)
		maps.Copy(w.files, recorded("s3", config))
		block, _ := new(tfconfig.Cache).ReadBackend(w.files, ".")
		if block != nil {
			if found, err := settingsOf(block, w.access.Root); (found == nil) == (err == nil) {
				t.Fatalf("got %v and %v", found, err)
			}
		}
	})
}
