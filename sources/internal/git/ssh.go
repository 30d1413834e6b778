package git

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"mvdan.cc/sh/v3/shell"

	"github.com/rollcall/rollcall/internal/env"
)

const sshPort = 22

// sshFiles is what git's SSH command names, as actions/checkout sets it for ssh-key. The command is
// read and never run.
type sshFiles struct{ keys, knownHosts []string }

func readSSHCommand(checkout *Checkout, vars env.Vars) sshFiles {
	command := vars["GIT_SSH_COMMAND"]
	if command == "" && checkout != nil {
		command = checkout.config.last("core", "sshcommand")
	}
	words, _ := shell.Fields(command, func(name string) string { return vars[name] }) // if it is not plain, use the agent
	var files sshFiles
	for i := 1; i < len(words); i++ {
		switch value := words[i]; words[i-1] {
		case "-i":
			files.keys = append(files.keys, value)
		case "-o":
			if name, file, _ := strings.Cut(value, "="); strings.EqualFold(name, "UserKnownHostsFile") {
				files.knownHosts = append(files.knownHosts, file)
			}
		}
	}
	return files
}

// sshAuth returns the first key of git's SSH command that needs no passphrase. Nil means the agent.
func sshAuth(endpoint *transport.Endpoint, checkout *Checkout, vars env.Vars) (auth transport.AuthMethod, err error) {
	files := readSSHCommand(checkout, vars)
	for _, file := range files.keys {
		key, err := gitssh.NewPublicKeysFromFile(cmp.Or(endpoint.User, gitssh.DefaultUsername), file, "")
		if err != nil {
			continue
		}
		hosts, err := gitssh.NewKnownHostsDb(files.knownHosts...)
		if err != nil {
			return nil, fmt.Errorf("read the known hosts: %w", err)
		}
		host := net.JoinHostPort(endpoint.Host, strconv.Itoa(cmp.Or(endpoint.Port, sshPort)))
		key.HostKeyCallback, key.HostKeyAlgorithms = hosts.HostKeyCallback(), hosts.HostKeyAlgorithms(host)
		auth = key
		break
	}
	return auth, nil
}

// withoutSSH returns the HTTPS address of a repository on the job's GitHub, for a job that has a
// token and no agent, or else nil.
func withoutSSH(endpoint *transport.Endpoint, vars env.Vars) *url.URL {
	server, err := url.Parse(vars["GITHUB_SERVER_URL"])
	hasOnlyToken := vars["GITHUB_TOKEN"] != "" && vars["SSH_AUTH_SOCK"] == ""
	if err != nil || !hasOnlyToken || !strings.EqualFold(server.Hostname(), endpoint.Host) {
		return nil
	}
	return server.JoinPath(endpoint.Path)
}
