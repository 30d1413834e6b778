package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/textfile"
)

// maxManifest is the size limit that registries put on a manifest.
const maxManifest = 4 * textfile.MiB

// Repository is one repository of an OCI registry.
type Repository struct {
	Client *Client
	// Address is oci://HOST/PATH.
	Address *url.URL
	// Login is tried first. Next is a login from LoginFiles or from Docker's and Podman's files, and last is anonymous
	// access.
	Login      Login
	LoginFiles []string
}

// Tags lists the repository's tags.
func (r Repository) Tags(ctx context.Context) (tags []string, err error) {
	err = r.withEachLogin(ctx, func(repository *remote.Repository) error {
		tags, err = registry.Tags(ctx, repository)
		return err
	})
	return tags, err
}

// Layer downloads an artifact's first layer that has one of the media types. reference is a tag or a digest. The
// layer is cached. A tag's manifest is always read from the registry, because the tag may have been pushed again, but a
// digest that is in the cache needs no request.
func (r Repository) Layer(ctx context.Context, reference string, mediaTypes ...string) (data []byte, err error) {
	isDigest := registry.Reference{Reference: reference}.ValidateReferenceAsDigest() == nil
	// This entry holds the digest of the layer. It is stored only for a reference that is a digest.
	key := fmt.Sprint("layer of ", r.Address.Path, "@", reference, mediaTypes)
	if layerDigest, found := r.Client.Cached(r.Address, key); found {
		if data, found := r.Client.Cached(r.Address, string(layerDigest)); found {
			return data, nil
		}
	}
	err = r.withEachLogin(ctx, func(repository *remote.Repository) error {
		layer, err := findLayer(ctx, repository, reference, mediaTypes)
		if err != nil {
			return err
		}
		if isDigest {
			r.Client.Store(r.Address, key, []byte(layer.Digest))
		}
		defer r.Client.TakeTurn(r.Address, layer.Digest.String())()
		var cached bool
		data, cached = r.Client.Cached(r.Address, layer.Digest.String())
		if cached {
			return nil
		}
		if data, err = content.FetchAll(ctx, repository, layer); err == nil { // this checks the digest
			r.Client.Store(r.Address, layer.Digest.String(), data)
		}
		return err
	})
	return data, err
}

func findLayer(ctx context.Context, repository *remote.Repository, reference string, mediaTypes []string) (ocispec.Descriptor, error) {
	_, body, err := repository.FetchReference(ctx, reference)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	defer func() { _ = body.Close() }()
	var manifest ocispec.Manifest
	if json.NewDecoder(io.LimitReader(body, maxManifest)).Decode(&manifest) != nil {
		return ocispec.Descriptor{}, errors.New("its manifest is not valid")
	}
	at := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return slices.Contains(mediaTypes, layer.MediaType) })
	switch {
	case at < 0:
		return ocispec.Descriptor{}, errors.New("the artifact has no layer of the type " + mediaTypes[0])
	case manifest.Layers[at].Size > httpx.MaxReply:
		return ocispec.Descriptor{}, textfile.TooLargeError{Limit: httpx.MaxReply}
	}
	return manifest.Layers[at], nil
}

// withEachLogin calls request with each login in turn until one is accepted, because a stored login may have expired.
// The last attempt is anonymous: some public registries reject an expired login but serve the same request without one.
func (r Repository) withEachLogin(ctx context.Context, request func(*remote.Repository) error) error {
	repository, err := remote.NewRepository(r.Address.Host + r.Address.Path)
	if err != nil {
		return Failure(r.Address, errors.New("the address does not name a repository"))
	}
	client := &http.Client{Transport: allowingPlainLoopback(r.Client.Transport())}
	try := func(credential auth.Credential) error {
		r.Client.AddSecrets(credential.Password, credential.RefreshToken, credential.AccessToken)
		repository.Client = &auth.Client{
			Client: client, Cache: auth.NewCache(), Credential: auth.StaticCredential(r.Address.Host, credential),
		}
		return r.failure(request(repository))
	}
	if r.Login != (Login{}) {
		if err := try(auth.Credential{Username: r.Login.Username, Password: r.Login.Password}); !isRefusedLogin(err) {
			return err
		}
	}
	credential := r.storedCredential(ctx)
	if credential != auth.EmptyCredential {
		if err := try(credential); !isRefusedLogin(err) {
			return err
		}
	}
	return try(auth.EmptyCredential)
}

// isRefusedLogin reports whether a registry rejected a login. That includes 400, which ECR returns for a token that it
// cannot parse.
func isRefusedLogin(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return MayBeRefusal(err) || ok && failure.Status == http.StatusBadRequest
}

// storedCredential returns this machine's login for the registry, if the registry is trusted. Finding it may run a
// credential helper.
func (r Repository) storedCredential(ctx context.Context) auth.Credential {
	if !r.Client.Trusts(r.Address) {
		return auth.EmptyCredential
	}
	vars := r.Client.Vars
	files := append(slices.Clone(r.LoginFiles),
		vars["REGISTRY_AUTH_FILE"],
		filepath.Join(cmp.Or(vars["DOCKER_CONFIG"], filepath.Join(vars.Home(), ".docker")), "config.json"),
		filepath.Join(cmp.Or(vars["XDG_RUNTIME_DIR"], filepath.Join(vars.Home(), ".config")), "containers", "auth.json"),
	)
	for _, file := range files {
		store, err := credentials.NewStore(file, credentials.StoreOptions{})
		if err != nil {
			continue
		}
		credential, err := credentials.Credential(store)(ctx, registry.Reference{Registry: r.Address.Host}.Host())
		if err == nil && credential != auth.EmptyCredential {
			return credential
		}
	}
	return auth.EmptyCredential
}

// failure converts an error from the registry client to an *Error. It drops the library's own text for an HTTP error,
// which includes the whole address.
func (r Repository) failure(err error) error {
	if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return &Error{Host: r.Address.Host, Status: refusal.StatusCode}
	}
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return &Error{Host: r.Address.Host, Status: http.StatusNotFound}
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return &Error{Host: r.Address.Host, Status: http.StatusUnauthorized}
	}
	return Failure(r.Address, err)
}

// allowingPlainLoopback falls back to plain HTTP for a registry on a loopback address that does not speak TLS, as
// Docker does.
func allowingPlainLoopback(next http.RoundTripper) http.RoundTripper {
	return httpx.Func(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if !httpx.IsPlainHTTP(err) || !httpx.Loopback(req.URL.Hostname()) {
			return resp, err
		}
		plain := req.Clone(req.Context())
		plain.URL.Scheme = "http"
		return next.RoundTrip(plain)
	})
}
