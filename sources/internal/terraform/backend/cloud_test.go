package backend

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/test/lab"
)

// exchanges is each request's host and the last part of its path, and its bearer token if it has one.
func (w *world) exchanges() string {
	var all []string
	for _, req := range w.requests {
		scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
		if scheme != "Bearer" {
			token = scheme
		}
		if !strings.Contains(req.URL.Path, "openid-configuration") && !strings.Contains(req.URL.Path, "discovery") {
			all = append(all, strings.TrimSpace(req.URL.Host+req.URL.Path[strings.LastIndex(req.URL.Path, "/"):]+" "+token))
		}
	}
	return strings.Join(all, ", ")
}

// signInServers answers as the hosts do that give out tokens. Storage refuses the token "refused".
func signInServers(reply http.ResponseWriter, req *http.Request) {
	const entra = "https://login.microsoftonline.com/tenant"
	_ = req.ParseForm()
	answer := map[string]any{"access_token": "signed-in", "expires_in": 3600}
	switch path := req.URL.Path; {
	case strings.HasSuffix(path, "openid-configuration"):
		answer = map[string]any{"token_endpoint": entra + "/token", "authorization_endpoint": entra + "/authorize", "issuer": entra + "/v2.0"}
	case strings.HasSuffix(path, "/token") && req.Form.Get("client_id") == "no-data-role" && strings.Contains(req.Form.Get("scope"), "storage"):
		answer["access_token"] = "refused"
	case strings.HasSuffix(path, "/token") && req.Form.Get("client_assertion") != "":
		answer["access_token"] = "for-" + req.Form.Get("client_assertion")
	case strings.HasSuffix(path, "/token"), strings.Contains(path, "discovery"):
	case strings.HasSuffix(path, ":generateAccessToken"):
		answer = map[string]any{"accessToken": "impersonated", "expireTime": "2100-01-01T00:00:00Z"}
	case strings.HasSuffix(path, "/listKeys"):
		answer = map[string]any{"keys": []any{map[string]any{"value": lab.AzureKey}}}
	case req.URL.Host == "actions.test":
		answer = map[string]any{"value": "job"}
	case req.Header.Get("Authorization") == "Bearer refused":
		reply.WriteHeader(http.StatusForbidden)
		return
	default:
		_, _ = io.WriteString(reply, "state")
		return
	}
	reply.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(reply).Encode(answer)
}

// No case here leaves a sign-in to a library's defaults, which would ask this machine's metadata service.
func TestSigningInToGoogleAndAzure(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	lab.Must(t, err)
	account, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "ci@example.test", "token_uri": "https://oauth2.test/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	lab.Must(t, err)
	const (
		gcs, azure = "bucket = \"bkt\"\nprefix = \"team\"\n", "storage_account_name = \"acct\"\ncontainer_name = \"c\"\nkey = \"state\"\n"
		inGCS      = "storage.googleapis.com/default.tfstate "
		inAzure    = "acct.blob.core.windows.net/state "
		atEntra    = "login.microsoftonline.com/token, "
	)
	secret := func(client string) env.Vars {
		return env.Vars{"ARM_TENANT_ID": "tenant", "ARM_CLIENT_ID": client, "ARM_CLIENT_SECRET": "canary", "ARM_SUBSCRIPTION_ID": "sub"}
	}
	for name, c := range map[string]struct {
		kind, block string
		vars        env.Vars
		untrusted   bool
		// want is the exchanges, or a part of the problem.
		want string
	}{
		"a service account's key": {kind: "gcs", block: gcs, vars: env.Vars{"GOOGLE_CREDENTIALS": string(account)}, want: "oauth2.test/token, " + inGCS + "signed-in"},
		"impersonation": {
			kind: "gcs", block: gcs + `impersonate_service_account = "state@example.test"`, vars: env.Vars{"GOOGLE_OAUTH_ACCESS_TOKEN": "own"},
			want: "iamcredentials.googleapis.com/state@example.test:generateAccessToken own, " + inGCS + "impersonated",
		},
		"credentials that are not JSON": {kind: "gcs", block: gcs + `credentials = "canary"`, want: "No usable Google credentials"},
		"a short encryption key":        {kind: "gcs", block: gcs + `encryption_key = "canary"`, want: "not 32 bytes in base64"},
		"an untrusted block's credentials": {
			kind: "gcs", block: gcs + fmt.Sprintf("credentials = %q", `{"type": "external_account"}`), untrusted: true,
			vars: env.Vars{"GOOGLE_CREDENTIALS": string(account)}, want: "oauth2.test/token, " + inGCS + "signed-in",
		},
		"an untrusted block's endpoint": {
			kind: "gcs", block: gcs + `storage_custom_endpoint = "https://other.test/storage/v1/"`, untrusted: true, want: "not trusted to choose",
		},
		"a client secret": {kind: "azurerm", block: azure, vars: secret("client"), want: atEntra + inAzure + "signed-in"},
		"a job's OIDC token": {
			kind: "azurerm", block: azure + "use_oidc = true", want: "actions.test/oidc request, " + atEntra + inAzure + "for-job",
			vars: env.Vars{
				"ARM_TENANT_ID": "tenant", "ARM_CLIENT_ID": "client",
				"ACTIONS_ID_TOKEN_REQUEST_URL": "https://actions.test/oidc?v=2", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "request",
			},
		},
		"an identity that may only list keys": {
			kind: "azurerm", block: azure + `resource_group_name = "group"`, vars: secret("no-data-role"),
			want: atEntra + inAzure + "refused, " + atEntra + "management.azure.com/listKeys signed-in, " + inAzure + "SharedKey",
		},
		"no keys are listed with use_azuread_auth": {
			kind: "azurerm", block: azure + "resource_group_name = \"group\"\nuse_azuread_auth = true", vars: secret("no-data-role"), want: "403 Forbidden",
		},
		"an untrusted block's sign-in": {
			kind: "azurerm", block: azure + "client_id = \"no-data-role\"\nclient_secret_file_path = \"/canary\"", vars: secret("client"), untrusted: true,
			want: atEntra + inAzure + "signed-in",
		},
		"an account that names a host": {kind: "azurerm", block: strings.Replace(azure, "acct", "other.test/#", 1), want: "not the name of an account"},
	} {
		w := newWorld(c.kind, c.block)
		w.reply, w.access.Root.Vars, w.access.Root.Untrusted = signInServers, c.vars, c.untrusted
		if outcome := w.outcome(t, w.backend(t)); w.exchanges() != c.want && (strings.Contains(c.want, "/") || !strings.Contains(outcome, c.want)) {
			t.Errorf("%s: got %s, after %s", name, outcome, w.exchanges())
		}
	}
}

func TestACustomerKeyIsSentToGoogleStorage(t *testing.T) {
	key := base64.StdEncoding.EncodeToString(make([]byte, 32))
	w := newWorld("gcs", `bucket = "bkt"`)
	w.access.Root.Vars = env.Vars{"GOOGLE_OAUTH_ACCESS_TOKEN": "own", "GOOGLE_ENCRYPTION_KEY": key}
	w.outcome(t, w.backend(t))
	const hashOfZeros = "Zmh6rfhivXdsj8GLjp+OIAiXFIVu4jOzkCpZHQ1fKSU="
	if header := w.requests[0].Header; header.Get("X-Goog-Encryption-Key") != key || header.Get("X-Goog-Encryption-Key-Sha256") != hashOfZeros {
		t.Errorf("got %v", header)
	}
}
