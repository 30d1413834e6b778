package modules

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcli"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/test/lab"
)

// privateDNS says that the hosts whose names begin with "private" have private addresses. Nothing dials
// its answers, since every request goes to the world's proxy.
type privateDNS struct{}

func (privateDNS) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if strings.HasPrefix(host, "private") || httpx.Loopback(host) {
		return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
	}
	return []netip.Addr{netip.MustParseAddr("203.0.113.7")}, nil
}

// newLoader returns a loader on the world's Internet, with the world's variables as they are now.
func newLoader(w *lab.World, cacheDir string) *Loader {
	network := httpx.Network{Base: w.Internet.Transport(), Resolver: privateDNS{}, IdleTimeout: 5 * time.Second}
	downloads := &git.Downloads{Own: w.Remote}
	w.Cleanup(downloads.Close)
	return &Loader{Access: Access{
		Client: fetch.New(network, w.Env, cacheDir, func(string) {}), Git: downloads, CLI: tfcli.Load(w.Env),
		LoadAWS: func(context.Context, ...func(*config.LoadOptions) error) (aws.Config, error) {
			return aws.Config{Credentials: credentials.NewStaticCredentialsProvider("machine", "canary-aws", "")}, nil
		},
	}}
}

// outcome is the content of a module's main.tf, with " (pinned)" if it is, or else the error.
func outcome(t *testing.T, l *Loader, address, constraint string) string {
	t.Helper()
	module, err := l.Load(t.Context(), tfconfig.RemoteSource{Address: address, Constraint: constraint}, "")
	if err != nil {
		if strings.Contains(err.Error(), "canary") {
			t.Errorf("this error has a secret: %v", err)
		}
		return err.Error()
	}
	data, err := module.Files.Read(path.Join(module.Dir, "main.tf"))
	if err != nil {
		return err.Error()
	} else if module.Pinned {
		return string(data) + " (pinned)"
	}
	return string(data)
}

func zipOf(t *testing.T, files lab.Files) string {
	var archive bytes.Buffer
	entries := zip.NewWriter(&archive)
	for name, content := range files {
		file, err := entries.Create(name)
		lab.Must(t, err)
		_, err = file.Write([]byte(content))
		lab.Must(t, err)
	}
	lab.Must(t, entries.Close())
	return archive.String()
}

// listen hands each connection to a loopback port to serve, and returns the address.
func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go func() {
				defer func() { _ = connection.Close() }()
				serve(connection)
			}()
		}
	}()
	return listener.Addr().String()
}

// serveGitDaemon serves the repositories under root with the real git daemon.
func serveGitDaemon(t *testing.T, w *lab.World, root string) string {
	daemon := w.Command("git", "daemon", "--inetd", "--export-all", "--log-destination=none", "--base-path="+root)
	return listen(t, func(connection net.Conn) {
		socket, err := connection.(*net.TCPConn).File()
		if err != nil {
			return
		}
		defer func() { _ = socket.Close() }()
		command := exec.CommandContext(t.Context(), daemon.Path, daemon.Args[1:]...)
		command.Env, command.Stdin, command.Stdout = daemon.Env, socket, socket
		_ = command.Run() // the client reports a failure
	})
}

// serveSSH serves the repositories under root to one key, which it returns in PEM. The world's
// GIT_SSH_COMMAND then knows the server's own key.
func serveSSH(t *testing.T, w *lab.World, root string) (address, key string) {
	_, private, err := ed25519.GenerateKey(nil)
	lab.Must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	lab.Must(t, err)
	settings := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(offered.Marshal(), signer.PublicKey().Marshal()) {
			return nil, errors.New("it is another key")
		}
		return &ssh.Permissions{}, nil
	}}
	settings.AddHostKey(signer)
	address = listen(t, func(connection net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(connection, settings)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for opening := range channels {
			if channel, requests, err := opening.Accept(); err == nil {
				uploadPack(t.Context(), root, channel, <-requests)
			}
		}
	})
	w.Env["GIT_SSH_COMMAND"] = "ssh -o UserKnownHostsFile=" + w.File("known_hosts", knownhosts.Line([]string{address}, signer.PublicKey())+"\n")
	block, err := ssh.MarshalPrivateKey(private, "")
	lab.Must(t, err)
	return address, string(pem.EncodeToMemory(block))
}

// uploadPack answers a request to run git-upload-pack 'PATH'. The client reports any failure.
func uploadPack(ctx context.Context, root string, channel ssh.Channel, request *ssh.Request) {
	defer func() { _ = channel.Close() }()
	var asked struct{ Command string }
	if request == nil || ssh.Unmarshal(request.Payload, &asked) != nil {
		return
	}
	_ = request.Reply(true, nil)
	_, repository, _ := strings.Cut(asked.Command, " ")
	command := exec.CommandContext(ctx, "git", "upload-pack", path.Join(root, strings.Trim(repository, "'")))
	command.Stdout = channel
	input, _ := command.StdinPipe()
	go func() {
		_, _ = io.Copy(input, channel)
		_ = input.Close()
	}()
	_ = command.Run()
	_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
}
