package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

const (
	defaultWorkspace = "default"
	pullRemedy       = "Pass the output of `terraform state pull` with --state."
)

// Access holds what is needed to reach a backend.
type Access struct {
	Root    tfconfig.Root
	Network httpx.Network
	// LoadAWS finds AWS credentials and endpoints. It is normally config.LoadDefaultConfig.
	LoadAWS func(context.Context, ...func(*config.LoadOptions) error) (aws.Config, error)
	// Kubeconfig and Context are rollcall's own settings. A kubernetes backend falls back on them if the kubeconfig
	// that it names is not on this machine.
	Kubeconfig, Context string
}

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)

// IsURL reports whether a value of --state names a backend, and not a file.
func IsURL(state string) bool { return urlScheme.MatchString(state) }

// Display returns a value of --state without the parts of a URL that may be credentials.
func Display(state string) string {
	scheme := urlScheme.FindString(state)
	if scheme == "" {
		return state
	}
	address, err := url.Parse(state)
	switch {
	case strings.EqualFold(scheme, "s3://") && !strings.Contains(state, "@"):
		return state // a key may hold any character
	case err != nil:
		return scheme + "…"
	}
	return scheme + address.Host + address.EscapedPath()
}

// FromURL returns the backend that --state names. The URL comes from the operator, so it is trusted.
func FromURL(state string, access Access) *Backend {
	access.Root.Untrusted, access.Root.Previewed = false, false
	b := &Backend{Name: Display(state)}
	var err error
	scheme, rest, _ := strings.Cut(state, "://")
	switch strings.ToLower(scheme) {
	case "http", "https":
		b.store, err = newHTTP(b, settings{"address": state}, access)
	case "s3":
		bucket, key, _ := strings.Cut(rest, "/")
		if !bucketName.MatchString(bucket) || key == "" {
			err = &evidence.Problem{Summary: "--state does not name an object in S3", Hint: "Give it as s3://BUCKET/KEY."}
			break
		}
		// AWS accepts both URL styles, but most other S3 servers accept only the path style.
		b.store, err = newS3(b, settings{"bucket": bucket, "key": key, pathStyleIfCustom: true}, access)
	default:
		err = &evidence.Problem{
			Summary: fmt.Sprintf("--state takes a file, or a URL with s3 or https, and not one with %s", scheme),
			Hint:    pullRemedy,
		}
	}
	return b.failingWith(err)
}

var stores = map[string]func(*Backend, settings, Access) (store, error){
	"s3": newS3, "gcs": newGCS, "azurerm": newAzure, "kubernetes": newKubernetes, "http": newHTTP, "local": newLocal,
}

// Default returns the local backend that Terraform uses for a root without a backend block. It returns nil if the state
// file does not exist.
func Default(access Access) *Backend {
	b := FromBlock(&tfconfig.BackendBlock{Type: "local"}, access)
	_, err := b.store.get(context.Background(), stamp{}, func(io.Reader) {}) // a local store only opens the file
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return b
}

// Unusable returns a backend that reports a problem whenever it is read.
func Unusable(name string, problem error) *Backend {
	return (&Backend{Name: name}).failingWith(problem)
}

// FromBlock returns the backend that a root's backend block describes, or nil if rollcall does not support its type.
func FromBlock(block *tfconfig.BackendBlock, access Access) *Backend {
	newStore := stores[block.Type]
	if newStore == nil {
		return nil
	}
	b := &Backend{Name: "in the " + block.Type + " backend", Workspace: cmp.Or(access.Root.Selected(), defaultWorkspace)}
	if url.PathEscape(b.Workspace) != b.Workspace || strings.Trim(b.Workspace, ".") == "" {
		return b.failingWith(&evidence.Problem{
			Summary: "The selected workspace does not have a name that Terraform allows",
			Hint:    "Set TF_WORKSPACE, or run `terraform workspace select`.",
		})
	}
	found, err := settingsOf(block, access.Root)
	if err == nil {
		b.store, err = newStore(b, found, access)
	}
	return b.failingWith(err)
}

func (b *Backend) failingWith(err error) *Backend {
	if err != nil {
		b.store = unusable{err}
	}
	return b
}

func missingArgument(backend, name string) error {
	return &evidence.Problem{
		Summary: fmt.Sprintf("The %s backend block has no %s, and `terraform init` has recorded none", backend, name),
		Hint:    "Give Terraform's -backend-config with --backend-config, or run `terraform init` with it in this directory first.",
	}
}

func hostNotNamed(address *url.URL) error {
	return &evidence.Problem{
		Summary: "The backend block names a host that the repository is not trusted to choose",
		Detail:  address.Scheme + "://" + address.Host,
		Hint:    "If the state is there, have rollcall's operator name that host in `trustedHosts`, or give the state's URL as `state`.",
	}
}
