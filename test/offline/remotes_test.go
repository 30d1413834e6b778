package offline

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func TestACheckoutMadeWithAnSSHKey(t *testing.T) {
	w, _ := healthy(t)
	_, private, err := ed25519.GenerateKey(nil)
	lab.Must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	lab.Must(t, err)
	encoded, err := ssh.MarshalPrivateKey(private, "")
	lab.Must(t, err)
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), signer.PublicKey().Marshal()) {
			return nil, fs.ErrPermission
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(signer)
	address := serve(t, "tcp", "127.0.0.1:0", func(c net.Conn) { uploadPackOverSSH(w, c, config) })
	w.Git("remote", "set-url", "origin", "ssh://git@"+address+"/acme/infra.git")

	// With persist-credentials off, the job's token is all that is left.
	w.Verify().Is(0).Says("is the tip of main")

	delete(w.Env, "GITHUB_TOKEN")
	w.Env["RUNNER_TEMP"] = w.Home + "/runner temp"
	w.File("runner temp/key", string(pem.EncodeToMemory(encoded)))
	w.File("runner temp/hosts", "\n")
	w.Git("config", "core.sshCommand",
		`"/usr/bin/ssh" -i "$RUNNER_TEMP/key" -o StrictHostKeyChecking=yes -o "UserKnownHostsFile=$RUNNER_TEMP/hosts"`)
	w.Verify().Is(2, "unreadable").Says("key is unknown")
	w.File("runner temp/hosts", knownhosts.Line([]string{address}, signer.PublicKey())+"\n")
	ours := deploy(w, "ours").Merged
	w.Git("reset", "--hard", "HEAD~")
	w.Verify("--commit", ours).Is(0).Says("is the tip of main")
}

// Azure DevOps refuses a fetch without multi_ack, and puts the organisation in its URLs as a user name.
func TestAnAzureDevOpsRemote(t *testing.T) {
	w, _ := healthy(t)
	origin, err := url.Parse(w.Env["GITHUB_SERVER_URL"])
	lab.Must(t, err)
	var negotiated atomic.Bool
	server := w.Serve("azure", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost && !bytes.Contains(body, []byte("multi_ack")) {
			http.Error(rw, "TF401041: Clients must support multi-ack.", http.StatusBadRequest)
			return
		}
		if bytes.Contains(body, []byte("have ")) {
			negotiated.Store(true)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		httputil.NewSingleHostReverseProxy(origin).ServeHTTP(rw, r)
	}))
	w.Git("remote", "set-url", "origin", strings.Replace(server, "://", "://acme@", 1)+"/acme/infra.git")
	w.Env["ROLLCALL_GIT_TOKEN"] = standin.GitHubToken
	ours := deploy(w, "ours").Merged
	w.Git("reset", "--hard", "HEAD~")
	w.Git("reflog", "expire", "--expire=now", "--all")
	w.Git("gc", "-q", "--prune=now")
	w.Verify("--commit", ours).Is(0).Says("is the tip of main")
	if !negotiated.Load() {
		t.Error("nothing was fetched on top of what the checkout has")
	}
}
