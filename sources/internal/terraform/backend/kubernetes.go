package backend

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// secretStore reads the state of a kubernetes backend from Secrets. Terraform compresses the state, and puts what does
// not fit in the first Secret into NAME-part-1, NAME-part-2 and so on.
type secretStore struct {
	backend         *Backend
	namespace, name string
	retry           httpx.Retry
	connection      func() *kube.Connection
}

func newKubernetes(b *Backend, s settings, access Access) (store, error) {
	if s.text("secret_suffix") == "" {
		return nil, missingArgument("kubernetes", "secret_suffix")
	}
	store := &secretStore{
		backend: b, retry: access.Network.Retry(),
		namespace:  cmp.Or(s.text("namespace"), access.Root.Vars["KUBE_NAMESPACE"], "default"),
		name:       "tfstate-" + b.Workspace + "-" + s.text("secret_suffix"),
		connection: sync.OnceValue(func() *kube.Connection { return connectToStateCluster(s, access) }),
	}
	b.Name = "in the Secret " + store.namespace + "/" + store.name
	return store, nil
}

// connectToStateCluster connects to the cluster that the block describes. If the block names no server and no
// kubeconfig that exists on this machine, it uses rollcall's own kubeconfig. The connection settings of an untrusted
// block are ignored, because a kubeconfig or an exec block can name a program to run.
func connectToStateCluster(s settings, access Access) *kube.Connection {
	vars := access.Root.Vars
	if access.Root.Untrusted {
		s = nil
	}
	if config := restConfig(s, vars); config != nil {
		return kube.New("of the state", config, access.Network)
	}
	files := slices.Concat([]string{cmp.Or(s.text("config_path"), vars["KUBE_CONFIG_PATH"])}, s.list("config_paths"))
	if len(s.list("config_paths")) == 0 {
		files = append(files, filepath.SplitList(vars["KUBE_CONFIG_PATHS"])...)
	}
	var present []string
	for _, file := range files {
		if _, err := os.Stat(onDisk(access.Root, file)); err == nil {
			present = append(present, onDisk(access.Root, file))
		}
	}
	context := cmp.Or(s.text("config_context"), vars["KUBE_CTX"])
	if len(present) == 0 {
		return kube.Open(access.Kubeconfig, cmp.Or(context, access.Context), access.Network, vars)
	}
	vars = maps.Clone(vars)
	vars["KUBECONFIG"] = strings.Join(present, string(filepath.ListSeparator))
	return kube.Open("", context, access.Network, vars)
}

// restConfig builds a client configuration from the block and the KUBE_ variables. It returns nil if they name no host.
func restConfig(s settings, vars map[string]string) *rest.Config {
	setting := func(name, variable string) string { return cmp.Or(s.text(name), vars[variable]) }
	if setting("host", "KUBE_HOST") == "" {
		return nil
	}
	config := &rest.Config{
		Host: setting("host", "KUBE_HOST"), BearerToken: setting("token", "KUBE_TOKEN"),
		Username: setting("username", "KUBE_USER"), Password: setting("password", "KUBE_PASSWORD"),
		TLSClientConfig: rest.TLSClientConfig{
			Insecure: setting("insecure", "KUBE_INSECURE") == "true",
			CAData:   []byte(setting("cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA")),
			CertData: []byte(setting("client_certificate", "KUBE_CLIENT_CERT_DATA")),
			KeyData:  []byte(setting("client_key", "KUBE_CLIENT_KEY_DATA")),
		},
	}
	if exec := s.block("exec"); exec != nil {
		config.ExecProvider = &clientcmdapi.ExecConfig{
			APIVersion: exec.text("api_version"), Command: exec.text("command"), Args: exec.list("args"),
			InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}
		for name := range exec.object("env") {
			variable := clientcmdapi.ExecEnvVar{Name: name, Value: exec.object("env").text(name)}
			config.ExecProvider.Env = append(config.ExecProvider.Env, variable)
		}
	}
	return config
}

// errInconsistentParts means that the Secrets do not decompress as one state.
var errInconsistentParts = errors.New("its parts do not make up one compressed state")

func (k *secretStore) get(ctx context.Context, known stamp, consume func(io.Reader)) (stamp, error) {
	connection := k.connection()
	if connection.Identity.Problem != nil {
		return stamp{}, connection.Identity.Problem
	}
	k.backend.addSecrets(connection.Secrets()...)
	client := &kube.Client{Connection: connection}
	if known.tag != "" {
		query := kube.Query{Resource: kube.Secrets, Namespace: k.namespace, MetadataOnly: true}
		if first, err := kube.Get[metav1.PartialObjectMetadata](ctx, client, query, k.name); err != nil {
			return stamp{}, err
		} else if first != nil && first.ResourceVersion == known.tag {
			return known, nil
		}
	}
	// Terraform writes the parts one by one, so a read during an apply can mix the parts of two states. Retry if so.
	var found stamp
	var readErr error
	partsErr := k.retry.Do(ctx, func() error {
		found, readErr = k.read(ctx, client, consume)
		if errors.Is(readErr, errInconsistentParts) {
			return readErr
		}
		return nil // any other error has been retried already
	})
	if partsErr != nil {
		return stamp{}, &evidence.Problem{
			Summary: fmt.Sprintf("The state %s cannot be read: %v", k.backend.Name, partsErr),
			Hint:    "If an apply is under way, verify again once it has ended.",
		}
	}
	return found, readErr
}

// read streams the state to consume, after checking that it decompresses. It gets the next Secret only when the
// compressed stream needs more data, so it needs no permission to list Secrets.
func (k *secretStore) read(ctx context.Context, client *kube.Client, consume func(io.Reader)) (stamp, error) {
	parts := &secretParts{get: func(number int) (*corev1.Secret, error) {
		name := k.name
		if number > 0 {
			name += fmt.Sprint("-part-", number)
		}
		return kube.Get[corev1.Secret](ctx, client, kube.Query{Resource: kube.Secrets, Namespace: k.namespace}, name)
	}}
	var whole bytes.Buffer
	unpacked, err := gzip.NewReader(io.TeeReader(parts, &whole))
	if err == nil {
		unpacked.Multistream(false)
		_, err = io.Copy(io.Discard, textfile.Limit(unpacked, tfstate.MaxSize))
	}
	switch {
	case parts.err != nil:
		return stamp{}, parts.err
	case whole.Len() == 0:
		return stamp{}, &evidence.Problem{
			Summary: fmt.Sprintf("Cluster %s has no state %s", client.Identity.Name, k.backend.Name),
			Hint:    "Check the namespace, the workspace, which TF_WORKSPACE selects, and that Terraform has applied.",
		}
	case err != nil && !errors.As(err, new(*http.MaxBytesError)):
		return stamp{}, errInconsistentParts
	}
	if err := unpacked.Reset(&whole); err != nil {
		return stamp{}, errInconsistentParts
	}
	unpacked.Multistream(false)
	consume(unpacked)
	return stamp{tag: parts.firstVersion}, nil
}

// secretParts reads the parts of a state as one stream, which ends at the first part that is missing.
type secretParts struct {
	get          func(number int) (*corev1.Secret, error)
	next         int
	rest         []byte
	firstVersion string
	err          error
}

func (p *secretParts) Read(into []byte) (int, error) {
	if len(p.rest) == 0 {
		var secret *corev1.Secret
		secret, p.err = p.get(p.next)
		if secret == nil || len(secret.Data["tfstate"]) == 0 {
			return 0, io.EOF
		}
		p.next, p.rest, p.firstVersion = p.next+1, secret.Data["tfstate"], cmp.Or(p.firstVersion, secret.ResourceVersion)
	}
	n := copy(into, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}
