// Package tfcli reads the CLI configuration of Terraform and OpenTofu: the tokens for hosts, and the host
// blocks that take the place of service discovery.
package tfcli

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/textfile"
)

// Config is the user's variables and files. Its hosts are HOST or HOST:PORT.
type Config struct {
	vars env.Vars
	// tokens and registries are by host.
	tokens, registries map[string]string
	// ociLogins is by a registry's host, with any prefix of its repositories.
	ociLogins map[string]OCILogin
	// helper is the command of a credentials helper, or nil.
	helper []string
}

// file is one file of the configuration, which is still in the first version of HCL.
type file struct {
	Credentials map[string]map[string]any `hcl:"credentials"`
	Helpers     map[string]*struct {
		Args []string `hcl:"args"`
	} `hcl:"credentials_helper"`
	Hosts map[string]*struct {
		Services map[string]any `hcl:"services"`
	} `hcl:"host"`
	OCI map[string]*OCILogin `hcl:"oci_credentials"`
}

// OCILogin is one of OpenTofu's oci_credentials blocks.
type OCILogin struct{ Username, Password string }

// Load reads the configuration. Where two files have a setting for one host, the first wins. A file that
// cannot be read is left out, as a missing one is.
func Load(vars env.Vars) *Config {
	c := &Config{vars: vars, tokens: map[string]string{}, registries: map[string]string{}, ociLogins: map[string]OCILogin{}}
	names, dir := filesOf(vars)
	for _, name := range slices.Backward(names) {
		var parsed file
		if data, err := os.ReadFile(name); err != nil || hcl.Unmarshal(textfile.UTF8(data), &parsed) != nil {
			continue
		}
		for host, credentials := range parsed.Credentials {
			if token, _ := credentials["token"].(string); token != "" {
				c.tokens[normal(host)] = token
			}
		}
		for host, block := range parsed.Hosts {
			if block != nil {
				c.registries[normal(host)], _ = block.Services["modules.v1"].(string)
			}
		}
		for prefix, login := range parsed.OCI {
			if login != nil {
				c.ociLogins[prefix] = *login
			}
		}
		for name, block := range parsed.Helpers {
			programs, _ := filepath.Glob(filepath.Join(dir, "plugins", "terraform-credentials-"+name+"*"))
			if len(programs) > 0 && block != nil {
				c.helper = append([]string{programs[0]}, block.Args...)
			}
		}
	}
	return c
}

// filesOf returns the files of the configuration, and the directory that holds Terraform's plugins.
func filesOf(vars env.Vars) (names []string, dir string) {
	home := vars.Home()
	names, dir = []string{filepath.Join(home, ".terraformrc"), filepath.Join(home, ".tofurc")}, filepath.Join(home, ".terraform.d")
	if appData := vars["APPDATA"]; runtime.GOOS == "windows" {
		names, dir = []string{filepath.Join(appData, "terraform.rc"), filepath.Join(appData, "tofu.rc")}, filepath.Join(appData, "terraform.d")
	}
	if named := vars["TF_CLI_CONFIG_FILE"]; named != "" {
		names = []string{named}
	}
	for _, pattern := range []string{"*.tfrc", "*.tfrc.json"} {
		more, _ := filepath.Glob(filepath.Join(dir, pattern))
		names = append(names, more...)
	}
	return names, dir
}

func normal(host string) string { return strings.TrimSuffix(strings.ToLower(host), ":443") }

// Token returns the token for a host in Terraform's order: its variable, the files, and then the
// credentials helper, which may be slow or ask a person.
func (c *Config) Token(ctx context.Context, host string) string {
	variables := tokenVariables(c.vars)
	// A shell cannot put a port in a variable's name, so the bare host serves every port.
	withoutPort := (&url.URL{Host: normal(host)}).Hostname()
	token := cmp.Or(variables[normal(host)], variables[withoutPort], c.tokens[normal(host)])
	if token == "" && c.helper != nil {
		var answer struct{ Token string }
		command := exec.CommandContext(ctx, c.helper[0], slices.Concat(c.helper[1:], []string{"get", host})...)
		command.Env = c.vars.List()
		if out, err := command.Output(); err == nil && json.Unmarshal(out, &answer) == nil {
			token = answer.Token
		}
	}
	return strings.TrimSpace(token)
}

// ModuleRegistry returns the URL that a host block gives for a host's modules, or "".
func (c *Config) ModuleRegistry(host string) string { return c.registries[normal(host)] }

// OCILogin returns the login of the block that names the longest prefix of a repository, which is zero if none does.
func (c *Config) OCILogin(repository *url.URL) OCILogin {
	for prefix := repository.Host + repository.Path; prefix != "." && prefix != "/"; prefix = path.Dir(prefix) {
		if login, found := c.ociLogins[prefix]; found {
			return login
		}
	}
	return OCILogin{}
}

// Hosts returns the hosts and URLs that the configuration names.
func (c *Config) Hosts() []string {
	hosts := slices.AppendSeq(HostsWithVariables(c.vars), maps.Keys(c.tokens))
	hosts = slices.AppendSeq(hosts, maps.Keys(c.ociLogins))
	for host, address := range c.registries {
		hosts = append(hosts, host, address)
	}
	return hosts
}

// HostsWithVariables returns the hosts that have a token in a TF_TOKEN_ variable.
func HostsWithVariables(vars env.Vars) []string {
	return slices.Sorted(maps.Keys(tokenVariables(vars)))
}

// Variable returns the name of the variable that Terraform reads a host's token from.
func Variable(host string) string {
	return "TF_TOKEN_" + strings.NewReplacer("-", "__", ".", "_").Replace((&url.URL{Host: host}).Hostname())
}

func tokenVariables(vars env.Vars) map[string]string {
	spelled, byHost := vars.WithPrefix("TF_TOKEN_"), map[string]string{}
	for _, encoded := range slices.Sorted(maps.Keys(spelled)) {
		host := normal(strings.NewReplacer("__", "-", "_", ".").Replace(encoded))
		byHost[host] = cmp.Or(byHost[host], spelled[encoded])
	}
	return byHost
}
