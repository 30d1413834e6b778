package lab

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rollcall/rollcall/test/standin"
)

// T is the part of testing.TB that the lab needs, so that the demo can use the lab too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Must stops at an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// World is everything around a cluster: a checkout, its remote, and the hosted services. It needs only git.
type World struct {
	T
	// Checkout is a clone of Origin, a bare repository that is served at Remote.
	Checkout, Origin, Remote string
	Home                     string
	// Dir is where commands run; at first, Checkout.
	Dir string
	// Env is the whole environment of every command. Nothing in it leads off this machine.
	Env map[string]string
	// Limit is when a command that has not ended is killed.
	Limit time.Duration

	HCP    *standin.HCP
	GitHub *standin.GitHub
	EKS    *standin.EKS
	// Tape is the recording that plays the cluster, if one does.
	Tape *standin.Tape
	// Proxies stand before each service, by name: git, hcp, github, eks, and kube when it is a recording.
	Proxies map[string]*standin.Proxy
	// Internet answers for every host that has a name.
	Internet  *Internet
	published published
}

// NewWorld makes an empty repository and starts the stand-ins.
func NewWorld(t T) *World {
	t.Helper()
	root := t.TempDir()
	w := &World{
		T: t, Checkout: filepath.Join(root, "checkout"), Origin: filepath.Join(root, "remote", standin.Repository+".git"), Home: filepath.Join(root, "home"),
		HCP: standin.NewHCP(), GitHub: standin.NewGitHub(), EKS: &standin.EKS{}, Proxies: map[string]*standin.Proxy{}, Limit: 10 * time.Minute,
		Internet: NewInternet(t),
	}
	w.GitHub.GitDir = w.Origin
	server := w.Serve("git", gitServer(t, filepath.Join(root, "remote"), w.GitHub))
	w.Remote, w.Dir, w.HCP.Archivist = server+"/"+standin.Repository+".git", w.Checkout, w.Serve("archivist", w.HCP)
	w.Env = map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": w.Home, "TMPDIR": filepath.Join(root, "tmp"), "GIT_CONFIG_NOSYSTEM": "1",
		"ROLLCALL_TIMEOUT": "0", "ROLLCALL_TFC_ADDRESS": w.Serve("hcp", w.HCP), "TFE_TOKEN": standin.HCPToken,
		"GITHUB_SERVER_URL": server, "GITHUB_API_URL": w.Serve("github", w.GitHub), "GITHUB_REPOSITORY": standin.Repository, "GITHUB_TOKEN": standin.GitHubToken,
		"AWS_ENDPOINT_URL": w.Serve("eks", w.EKS), "AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "lab", "AWS_SECRET_ACCESS_KEY": "canary-aws-secret",
		"CHECKPOINT_DISABLE": "1", "ROLLCALL_SETTLE": "0",
		"https_proxy": w.Internet.URL, "http_proxy": w.Internet.URL, "no_proxy": "localhost,127.0.0.0/8,127.0.0.1",
	}
	Write(t, root, Files{
		"home/.gitconfig": "[user]\nname = Lab\nemail = lab@example.test\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n",
		"tmp/.keep":       "\n",
	})
	Must(t, os.Mkdir(w.Checkout, 0o750))
	w.Git("init", "-q", "--bare", "--template=", w.Origin)
	// As GitHub does, the remote serves partial clones and any object that a ref reaches.
	w.Git("--git-dir", w.Origin, "config", "uploadpack.allowFilter", "true")
	w.Git("--git-dir", w.Origin, "config", "uploadpack.allowReachableSHA1InWant", "true")
	w.Git("init", "-q", "--template=")
	w.Git("remote", "add", "origin", w.Remote)
	return w
}

// Serve starts a loopback server behind a fault proxy, and returns its URL.
func (w *World) Serve(name string, handler http.Handler) string {
	w.Proxies[name] = &standin.Proxy{}
	w.Proxies[name].Serve(handler)
	server := httptest.NewServer(w.Proxies[name])
	w.Cleanup(server.Close)
	return server.URL
}

// CertificateOf returns a test server's certificate in PEM.
func CertificateOf(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// File writes a file outside the checkout and returns its path.
func (w *World) File(name, content string) string {
	Write(w, w.Home, Files{name: content})
	return filepath.Join(w.Home, name)
}

// Command prepares a program to run in the world.
func (w *World) Command(program string, args ...string) *exec.Cmd {
	for _, dir := range filepath.SplitList(w.Env["PATH"]) {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && !filepath.IsAbs(program) {
			program = path
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), w.Limit)
	w.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.WaitDelay = time.Second
	command.Dir = w.Dir
	for name, value := range w.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	return command
}

// Try runs a program and returns its output, or an error that holds it.
func (w *World) Try(program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	command := w.Command(program, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil {
		return "", errors.Join(errors.New(strings.Join(command.Args, " ")), err, errors.New(stdout.String()+stderr.String()))
	}
	return strings.TrimSpace(stdout.String()), nil
}

// Exec runs a program that must succeed.
func (w *World) Exec(program string, args ...string) string {
	w.Helper()
	out, err := w.Try(program, args...)
	Must(w, err)
	return out
}

// Use puts programs at the front of the world's PATH.
func (w *World) Use(programs ...Program) {
	for _, program := range programs {
		w.Env["PATH"] = filepath.Dir(w.Path(program)) + string(os.PathListSeparator) + w.Env["PATH"]
	}
}

// Path finds one of the lab's programs.
func (w *World) Path(program Program) string {
	w.Helper()
	path, err := program.Path()
	Must(w, err)
	return path
}
