package backend

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// token returns an Entra ID token for a service. The credential caches the token until it expires.
func (a *azureStore) token(ctx context.Context, service string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, signInLimit(a.network))
	defer cancel()
	if a.credential == nil {
		credential, err := a.newCredential()
		if err != nil {
			return "", err
		}
		a.credential = credential
	}
	token, err := a.credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{service + "/.default"}})
	a.backend.addSecrets(token.Token)
	return token.Token, err
}

// inlineOrFile returns the setting named inline or, if that is empty, the content of the file that the setting named
// file points to.
func (a *azureStore) inlineOrFile(inline, file string) (string, error) {
	if text := a.setting(inline); text != "" || a.setting(file) == "" {
		return text, nil
	}
	data, err := tree.Disk("").Read(onDisk(a.access.Root, a.setting(file)))
	return strings.TrimSpace(string(data)), err
}

// newCredential picks a way to sign in, with the same precedence as Terraform.
func (a *azureStore) newCredential() (azcore.TokenCredential, error) {
	vars := a.access.Root.Vars
	options := azcore.ClientOptions{Cloud: a.cloud.login, Transport: &http.Client{Transport: a.network.Transport()}}
	client, err := a.inlineOrFile("client_id", "client_id_file_path")
	if err != nil {
		return nil, err
	}
	secret, err := a.inlineOrFile("client_secret", "client_secret_file_path")
	a.backend.addSecrets(secret, a.setting("client_certificate_password"))
	tenant := a.setting("tenant_id")
	if a.isOn("use_aks_workload_identity") {
		client, tenant = cmp.Or(client, vars["AZURE_CLIENT_ID"]), cmp.Or(tenant, vars["AZURE_TENANT_ID"])
	}
	switch {
	case err != nil:
		return nil, err
	case a.setting("client_certificate")+a.setting("client_certificate_path") != "":
		return a.certificateCredential(tenant, client, options)
	case secret != "":
		return azidentity.NewClientSecretCredential(tenant, client, secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options})
	case a.isOn("use_oidc") || a.isOn("use_aks_workload_identity"):
		return azidentity.NewClientAssertionCredential(tenant, client, a.assertion,
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: options})
	case a.isOn("use_msi"):
		managed := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
		if client != "" {
			managed.ID = azidentity.ClientID(client)
		}
		return azidentity.NewManagedIdentityCredential(managed)
	}
	return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: tenant})
}

func (a *azureStore) certificateCredential(tenant, client string, options azcore.ClientOptions) (azcore.TokenCredential, error) {
	data, err := base64.StdEncoding.DecodeString(a.setting("client_certificate"))
	if len(data) == 0 && err == nil {
		data, err = tree.Disk("").Read(onDisk(a.access.Root, a.setting("client_certificate_path")))
	}
	if err != nil {
		return nil, err
	}
	certificates, key, err := azidentity.ParseCertificates(data, []byte(a.setting("client_certificate_password")))
	if err != nil {
		return nil, err
	}
	return azidentity.NewClientCertificateCredential(tenant, client, certificates, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: options})
}

// assertion returns the OIDC token that Entra ID accepts in place of a client secret. That is the configured token, or
// else the pod's workload identity token, or else a token from GitHub Actions.
func (a *azureStore) assertion(ctx context.Context) (string, error) {
	vars := a.access.Root.Vars
	token, err := a.inlineOrFile("oidc_token", "oidc_token_file_path")
	if file := vars["AZURE_FEDERATED_TOKEN_FILE"]; token == "" && file != "" && a.isOn("use_aks_workload_identity") {
		var data []byte
		data, err = tree.Disk("").Read(file)
		token = strings.TrimSpace(string(data))
	}
	if token == "" && err == nil {
		token, err = a.jobToken(ctx)
	}
	a.backend.addSecrets(token)
	return token, err
}

// jobToken asks GitHub Actions, or the service at oidc_request_url, for an OIDC token for the running job.
func (a *azureStore) jobToken(ctx context.Context) (string, error) {
	vars := a.access.Root.Vars
	address := cmp.Or(a.setting("oidc_request_url"), vars["ACTIONS_ID_TOKEN_REQUEST_URL"])
	if address == "" {
		return "", errors.New("use_oidc is set, and there is no OIDC token; " +
			"in GitHub Actions, the job needs the permission id-token: write")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	query := req.URL.Query()
	query.Set("audience", "api://AzureADTokenExchange")
	req.URL.RawQuery = query.Encode()
	req.Header.Set("Authorization", "Bearer "+cmp.Or(a.setting("oidc_request_token"), vars["ACTIONS_ID_TOKEN_REQUEST_TOKEN"]))
	var answer struct{ Value string }
	err = askForJSON(&http.Client{Transport: a.network.Transport()}, req, &answer)
	return answer.Value, err
}
