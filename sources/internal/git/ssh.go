package git

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/forge/github"

	"github.com/go-git/go-git/v5/plumbing/transport"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"github.com/mattn/go-shellwords"
	"golang.org/x/crypto/ssh"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

const sshPort = 22

// sshFiles holds the key files and known_hosts files that are named in git's SSH command. actions/checkout sets such a
// command for its ssh-key input.
type sshFiles struct{ keys, knownHosts []string }

// sshCommand parses GIT_SSH_COMMAND or core.sshCommand. The command is never run.
func (r *Repo) sshCommand() sshFiles {
	command := cmp.Or(r.vars["GIT_SSH_COMMAND"], r.config.last("core", "sshcommand"))
	parser := shellwords.Parser{ParseEnv: true, Getenv: func(name string) string { return r.vars[name] }}
	words, _ := parser.Parse(command) // if it does not parse, the default keys are used
	var files sshFiles
	for i := 1; i < len(words); i++ {
		value := words[i]
		switch words[i-1] {
		case "-i":
			files.keys = append(files.keys, value)
		case "-o":
			name, file, _ := strings.Cut(value, "=")
			if strings.EqualFold(name, "UserKnownHostsFile") {
				files.knownHosts = append(files.knownHosts, file)
			}
		}
	}
	return files
}

// defaultKeys are the key files in ~/.ssh that OpenSSH tries by default.
var defaultKeys = []string{"id_ed25519", "id_ecdsa", "id_rsa"}

// sshAuth offers the same keys as ssh would, except those that need a passphrase. In order, they are the key that came
// with the module's address, the keys named in git's SSH command and in ~/.ssh/config, the SSH agent's keys, and the
// default keys.
func (r *Repo) sshAuth(endpoint *transport.Endpoint, command sshFiles) (transport.AuthMethod, error) {
	user, home := cmp.Or(endpoint.User, gitssh.DefaultUsername), r.vars.Home()
	var signers []ssh.Signer
	addKey := func(pem []byte) {
		if signer, err := ssh.ParsePrivateKey(pem); err == nil {
			signers = append(signers, signer)
		}
	}
	addFile := func(name string) {
		pem, _ := os.ReadFile(tree.ExpandHome(name, home)) // most of them do not exist
		addKey(pem)
	}
	addKey([]byte(r.sshKey))
	for _, name := range append(command.keys, gitssh.DefaultSSHConfig.Get(endpoint.Host, "IdentityFile")) {
		addFile(name)
	}
	if agent, err := gitssh.NewSSHAgentAuth(user); err == nil {
		agentKeys, _ := agent.Callback() // an agent that does not answer has no keys
		signers = append(signers, agentKeys...)
	}
	for _, name := range defaultKeys {
		addFile(filepath.Join(home, ".ssh", name))
	}
	if len(signers) == 0 {
		return nil, errors.New("no SSH key was found")
	}
	hosts, err := gitssh.NewKnownHostsDb(command.knownHosts...)
	if err != nil {
		return nil, fmt.Errorf("read the known hosts: %w", err)
	}
	host := cmp.Or(gitssh.DefaultSSHConfig.Get(endpoint.Host, "Hostname"), endpoint.Host)
	auth := &gitssh.PublicKeysCallback{User: user, Callback: func() ([]ssh.Signer, error) { return signers, nil }}
	auth.HostKeyCallback = hosts.HostKeyCallback()
	auth.HostKeyAlgorithms = hosts.HostKeyAlgorithms(net.JoinHostPort(host, strconv.Itoa(cmp.Or(endpoint.Port, sshPort))))
	return auth, nil
}

// withoutSSH returns the HTTPS address to use instead of an SSH address, if the repository is on the CI job's code host
// and the job has a token but no SSH agent. Otherwise it returns nil.
func withoutSSH(endpoint *transport.Endpoint, vars env.Vars) *url.URL {
	host := github.GitHost(vars)
	hasOnlyToken := host.Token != "" && vars["SSH_AUTH_SOCK"] == ""
	if !host.IsExplicit || !hasOnlyToken || !strings.EqualFold(host.Address.Hostname(), endpoint.Host) {
		return nil
	}
	return host.Address.JoinPath(endpoint.Path)
}
