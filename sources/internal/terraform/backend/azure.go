package backend

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"

	"github.com/rollcall/rollcall/internal/evidence"
)

// azureCloud holds the endpoints of one Azure cloud. The backend's environment argument selects it.
type azureCloud struct {
	login                          cloud.Configuration
	storageSuffix, resourceManager string
}

var azureClouds = map[string]azureCloud{
	"public":       {cloud.AzurePublic, "core.windows.net", "https://management.azure.com"},
	"usgovernment": {cloud.AzureGovernment, "core.usgovcloudapi.net", "https://management.usgovcloudapi.net"},
	"china":        {cloud.AzureChina, "core.chinacloudapi.cn", "https://management.chinacloudapi.cn"},
}

// storageAccount matches a valid account name. The name becomes part of a host name, so any other text could redirect
// the request to another host.
var storageAccount = regexp.MustCompile(`^[a-z0-9]{3,24}$`)

// blobAPI is a version of the Blob service's API that accepts Entra ID tokens.
const blobAPI = "2021-08-06"

// azureStore reads the state of an azurerm backend from Blob Storage.
type azureStore struct {
	cloudObject
	settings settings
	access   Access
	cloud    azureCloud
	account  string

	mutex      sync.Mutex
	credential azcore.TokenCredential
	// accountKey is the configured access key, or a key that listKey obtained.
	accountKey string
}

func newAzure(b *Backend, s settings, access Access) (store, error) {
	for _, name := range []string{"storage_account_name", "container_name", "key"} {
		if s.text(name) == "" {
			return nil, missingArgument("azurerm", name)
		}
	}
	a := &azureStore{settings: s, access: access, account: s.text("storage_account_name")}
	blob := s.text("key")
	if b.Workspace != defaultWorkspace {
		blob += "env:" + b.Workspace
	}
	var known bool
	a.cloud, known = azureClouds[cmp.Or(a.setting("environment"), "public")]
	if !known || a.setting("metadata_host") != "" {
		return nil, &evidence.Problem{
			Summary: "The azurerm backend names a cloud other than public, usgovernment or china",
			Hint:    pullRemedy,
		}
	}
	if !storageAccount.MatchString(a.account) {
		return nil, &evidence.Problem{
			Summary: "The azurerm backend's storage_account_name is not the name of an account",
			Hint:    "Give the name alone.",
		}
	}
	address := &url.URL{
		Scheme: "https", Host: a.account + ".blob." + a.cloud.storageSuffix, Path: "/" + s.text("container_name") + "/" + blob,
	}
	b.Name, a.accountKey = Display(address.String()), a.setting("access_key")
	a.cloudObject = cloudObject{
		backend: b, address: address, network: access.Network,
		denied:  "Give the identity that runs rollcall the role Storage Blob Data Reader on the container, or set ARM_SAS_TOKEN.",
		missing: "Check the key and the workspace, which TF_WORKSPACE selects, and that Terraform has applied.",
	}
	return a, nil
}

// untrustedAzureArguments matches the only sign-in arguments that an untrusted block may set. The others could choose
// among the operator's credentials, or name a file or a host.
var untrustedAzureArguments = regexp.MustCompile(
	`^(environment|metadata_host|access_key|sas_token|use_azuread_auth|subscription_id|resource_group_name)$`)

// setting returns an argument of the block, or else the matching ARM_ environment variable.
func (a *azureStore) setting(name string) string {
	variable := a.access.Root.Vars["ARM_"+strings.ToUpper(strings.TrimSuffix(name, "_auth"))]
	if a.access.Root.Untrusted && !untrustedAzureArguments.MatchString(name) {
		return variable
	}
	return cmp.Or(a.settings.text(name), variable)
}

func (a *azureStore) isOn(name string) bool { return settings{name: a.setting(name)}.flag(name) }

// get signs in as Terraform does, with one exception. Without a key or a SAS token, Terraform lists the account's keys
// unless it is told to use Entra ID. Such a key also allows writing, so rollcall tries Entra ID first and lists the
// keys only if that is denied.
func (a *azureStore) get(ctx context.Context, known stamp, consume func(io.Reader)) (stamp, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	sign, err := a.signer(ctx)
	if err != nil {
		return stamp{}, err
	}
	found, err := a.download(ctx, sign, known, consume)
	if !errors.Is(err, errDenied) || a.credential == nil || a.accountKey != "" || a.isOn("use_azuread_auth") {
		return found, err
	}
	// If the keys cannot be listed either, report the first error, whose remedy is more useful.
	a.accountKey, _ = a.listKey(ctx)
	if a.accountKey == "" {
		return found, err
	}
	if sign, err = a.signer(ctx); err != nil {
		return stamp{}, err
	}
	return a.download(ctx, sign, known, consume)
}

// signer returns a signer that uses the first available of the account key, a SAS token and an Entra ID token.
func (a *azureStore) signer(ctx context.Context) (signer, error) {
	var authorize signer
	sas := strings.TrimPrefix(a.setting("sas_token"), "?")
	switch {
	case a.accountKey != "":
		a.backend.addSecrets(a.accountKey)
		key, err := base64.StdEncoding.DecodeString(a.accountKey)
		if err != nil {
			return nil, &evidence.Problem{
				Summary: "The storage account's key is not in base64",
				Hint:    "Correct access_key or ARM_ACCESS_KEY.",
			}
		}
		authorize = func(req *http.Request) { req.Header.Set("Authorization", sharedKey(a.account, key, req)) }
	case sas != "":
		parameters, _ := url.ParseQuery(sas) // Azure refuses a token that is malformed
		a.backend.addSecrets(sas, parameters.Get("sig"))
		authorize = func(req *http.Request) { req.URL.RawQuery = sas }
	default:
		token, err := a.token(ctx, "https://storage.azure.com")
		if err != nil {
			const remedy = "Give rollcall the ARM_ variables that Terraform has, or run `az login`."
			return nil, noCredentials("Azure", a.backend.Name, remedy, err)
		}
		authorize = func(req *http.Request) { req.Header.Set("Authorization", "Bearer "+token) }
	}
	return func(req *http.Request) {
		req.Header.Set("X-Ms-Date", time.Now().UTC().Format(http.TimeFormat))
		req.Header.Set("X-Ms-Version", blobAPI)
		authorize(req)
	}, nil
}

// sharedKey returns the Authorization header for a GET request without a query. The Blob service defines the lines to
// sign. The empty lines are for headers that such a request does not have.
func sharedKey(account string, key []byte, req *http.Request) string {
	header := req.Header
	lines := []string{
		req.Method, "", "", "", "", "", "", header.Get("If-Modified-Since"), "", header.Get("If-None-Match"), "", "",
		"x-ms-date:" + header.Get("X-Ms-Date"), "x-ms-version:" + header.Get("X-Ms-Version"),
		"/" + account + req.URL.EscapedPath(),
	}
	signature := hmac.New(sha256.New, key)
	signature.Write([]byte(strings.Join(lines, "\n")))
	return "SharedKey " + account + ":" + base64.StdEncoding.EncodeToString(signature.Sum(nil))
}

// listKey asks Azure Resource Manager for one of the account's keys. The request is a POST, but it changes nothing.
func (a *azureStore) listKey(ctx context.Context) (string, error) {
	subscription, group := a.setting("subscription_id"), a.setting("resource_group_name")
	if subscription == "" || group == "" {
		return "", errors.New("the subscription or the resource group is not known")
	}
	token, err := a.token(ctx, a.cloud.resourceManager)
	if err != nil {
		return "", err
	}
	address := fmt.Sprintf(
		"%s/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Storage/storageAccounts/%s/listKeys?api-version=2023-01-01",
		a.cloud.resourceManager, url.PathEscape(subscription), url.PathEscape(group), a.account)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	var answer struct{ Keys []struct{ Value string } }
	if err := askForJSON(&http.Client{Transport: a.network.Transport()}, req, &answer); err != nil || len(answer.Keys) == 0 {
		return "", err
	}
	return answer.Keys[0].Value, nil
}
