package backend

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

const (
	gcsEndpoint   = "https://storage.googleapis.com/storage/v1/"
	gcsReadScope  = "https://www.googleapis.com/auth/devstorage.read_only"
	gcpWholeScope = "https://www.googleapis.com/auth/cloud-platform"
	gcpSignIn     = "Give rollcall Google credentials as you give them to Terraform, such as with GOOGLE_APPLICATION_CREDENTIALS."
)

// gcsStore reads the state of a gcs backend from Google Cloud Storage.
type gcsStore struct {
	cloudObject
	settings settings
	access   Access
	// encryption holds the headers for a customer-supplied key.
	encryption http.Header

	mutex sync.Mutex
	token *oauth2.Token
}

func newGCS(b *Backend, s settings, access Access) (store, error) {
	bucket, vars := s.text("bucket"), access.Root.Vars
	if bucket == "" {
		return nil, missingArgument("gcs", "bucket")
	}
	object := path.Join(strings.TrimLeft(s.text("prefix"), "/"), b.Workspace+".tfstate")
	b.Name = "gs://" + bucket + "/" + object
	named := cmp.Or(vars["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT"], vars["GOOGLE_STORAGE_CUSTOM_ENDPOINT"])
	endpoint, err := httpx.ParseService(cmp.Or(s.text("storage_custom_endpoint"), named, gcsEndpoint))
	switch {
	case err != nil:
		return nil, &evidence.Problem{Summary: "The gcs backend's storage_custom_endpoint cannot be used: " + err.Error()}
	case !access.Root.MaySendCredentials(endpoint, named, gcsEndpoint):
		return nil, hostNotNamed(endpoint)
	case access.Root.Untrusted:
		// A credentials file can name a program to run, or a local file to send to any host. So an untrusted block may
		// not supply one.
		s = maps.Clone(s)
		delete(s, "credentials")
	}
	// The endpoint is documented both with and without a trailing /b.
	address := *endpoint
	address.Path = strings.TrimSuffix(cmp.Or(address.Path, "/storage/v1"), "/b")
	address.RawPath = address.Path + "/b/" + url.PathEscape(bucket) + "/o/" + url.PathEscape(object)
	address.Path, address.RawQuery = address.Path+"/b/"+bucket+"/o/"+object, "alt=media"
	store := &gcsStore{settings: s, access: access, cloudObject: cloudObject{
		backend: b, address: &address, network: access.Network,
		denied:  "Give the account that runs rollcall storage.objects.get on the object, as roles/storage.objectViewer does.",
		missing: "Check the prefix and the workspace, which TF_WORKSPACE selects, and that Terraform has applied.",
	}}
	store.encryption, err = gcsEncryption(b, store.pathOrContents(cmp.Or(s.text("encryption_key"), vars["GOOGLE_ENCRYPTION_KEY"])))
	return store, err
}

// gcsEncryption returns the request headers for a customer-supplied encryption key, which may be empty.
func gcsEncryption(b *Backend, encoded string) (http.Header, error) {
	const keyBytes = 32
	encoded = strings.TrimSpace(encoded)
	if encoded == "" {
		return http.Header{}, nil
	}
	b.addSecrets(encoded)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(key) != keyBytes {
		return nil, &evidence.Problem{
			Summary: "The state's encryption key is not 32 bytes in base64",
			Hint:    "Give encryption_key or GOOGLE_ENCRYPTION_KEY the value that Terraform has.",
		}
	}
	sum := sha256.Sum256(key)
	return http.Header{
		"X-Goog-Encryption-Algorithm":  {"AES256"},
		"X-Goog-Encryption-Key":        {encoded},
		"X-Goog-Encryption-Key-Sha256": {base64.StdEncoding.EncodeToString(sum[:])},
	}, nil
}

// pathOrContents resolves a setting that Terraform accepts either as a file name or as the content itself. An untrusted
// block's setting is never treated as a file name.
func (g *gcsStore) pathOrContents(setting string) string {
	if g.access.Root.Untrusted && setting == g.settings.text("encryption_key") {
		return setting
	}
	if data, err := tree.Disk("").Read(onDisk(g.access.Root, setting)); err == nil {
		return string(data)
	}
	return setting
}

func (g *gcsStore) get(ctx context.Context, known stamp, consume func(io.Reader)) (stamp, error) {
	token, err := g.accessToken(ctx)
	if err != nil {
		return stamp{}, noCredentials("Google", g.backend.Name, gcpSignIn, err)
	}
	return g.download(ctx, func(req *http.Request) {
		maps.Copy(req.Header, g.encryption)
		token.SetAuthHeader(req)
	}, known, consume)
}

// accessToken returns the cached token. It signs in if there is none, or if the token is about to expire.
func (g *gcsStore) accessToken(ctx context.Context) (*oauth2.Token, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.token.Valid() {
		return g.token, nil
	}
	ctx, cancel := context.WithTimeout(ctx, signInLimit(g.network))
	defer cancel()
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: g.network.Transport()})
	vars := g.access.Root.Vars
	account := cmp.Or(g.settings.text("impersonate_service_account"),
		vars["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT"], vars["GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"])
	scope := gcsReadScope
	if account != "" {
		scope = gcpWholeScope
	}
	source, err := g.tokenSource(ctx, scope)
	if err == nil && account != "" {
		g.token, err = impersonate(ctx, source, account, g.settings.list("impersonate_service_account_delegates"))
	} else if err == nil {
		g.token, err = source.Token()
	}
	if err == nil {
		g.backend.addSecrets(g.token.AccessToken)
	}
	return g.token, err
}

// tokenSource finds credentials, with the same precedence as Terraform.
func (g *gcsStore) tokenSource(ctx context.Context, scope string) (oauth2.TokenSource, error) {
	vars := g.access.Root.Vars
	if token := cmp.Or(g.settings.text("access_token"), vars["GOOGLE_OAUTH_ACCESS_TOKEN"]); token != "" {
		g.backend.addSecrets(token)
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}), nil
	}
	named := cmp.Or(g.settings.text("credentials"),
		vars["GOOGLE_BACKEND_CREDENTIALS"], vars["GOOGLE_CREDENTIALS"], vars["GOOGLE_APPLICATION_CREDENTIALS"])
	if named == "" {
		return google.DefaultTokenSource(ctx, scope)
	}
	data := []byte(g.pathOrContents(named))
	var file struct{ Type google.CredentialsType }
	if json.Unmarshal(data, &file) != nil {
		return nil, errors.New("the credentials are neither JSON nor the name of a file with JSON")
	}
	credentials, err := google.CredentialsFromJSONWithType(ctx, data, file.Type, scope)
	if err != nil {
		return nil, err
	}
	return credentials.TokenSource, nil
}

// impersonate obtains a token for a service account. The token's scope allows only reading storage.
func impersonate(ctx context.Context, source oauth2.TokenSource, account string, delegates []string) (*oauth2.Token, error) {
	const accounts = "projects/-/serviceAccounts/"
	for i, delegate := range delegates {
		delegates[i] = accounts + strings.TrimPrefix(delegate, accounts)
	}
	body, _ := json.Marshal(map[string][]string{"scope": {gcsReadScope}, "delegates": delegates}) // strings always encode
	address := "https://iamcredentials.googleapis.com/v1/" + accounts + url.PathEscape(account) + ":generateAccessToken"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	var answer struct {
		AccessToken string
		ExpireTime  time.Time
	}
	if err := askForJSON(oauth2.NewClient(ctx, source), req, &answer); err != nil {
		return nil, fmt.Errorf("the account %s could not be impersonated: %w", account, err)
	}
	return &oauth2.Token{AccessToken: answer.AccessToken, Expiry: answer.ExpireTime}, nil
}
