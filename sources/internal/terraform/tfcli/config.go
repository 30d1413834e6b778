// Package tfcli reads the CLI configuration of Terraform and OpenTofu, such as ~/.terraformrc: the tokens for hosts,
// and the host blocks that override service discovery. Start at [Load].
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

// Config is the CLI configuration from the user's environment variables and files. A host is written as HOST or
// HOST:PORT.
type Config struct {
	vars env.Vars
	// tokens and registries are keyed by host.
	tokens, registries map[string]string
	// ociLogins is keyed by a registry's host, optionally followed by a repository prefix.
	ociLogins map[string]OCILogin
	// helper is the command of a credentials helper, or nil.
	helper []string
}

// file is one file of the CLI configuration. These files use version 1 of HCL.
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

// Load reads the CLI configuration. If two files have a setting for the same host, the first file wins. A file that
// cannot be read or parsed is skipped.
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
				c.tokens[normalizeHost(host)] = token
			}
		}
		for host, block := range parsed.Hosts {
			if block != nil {
				c.registries[normalizeHost(host)], _ = block.Services["modules.v1"].(string)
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
		names = []string{filepath.Join(appData, "terraform.rc"), filepath.Join(appData, "tofu.rc")}
		dir = filepath.Join(appData, "terraform.d")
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

func normalizeHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ":443") }

// Token returns the token for a host, or "". Like Terraform, it tries the host's TF_TOKEN_ variable, then the files,
// and last the credentials helper, which may be slow or prompt the user.
func (c *Config) Token(ctx context.Context, host string) string {
	variables := tokenVariables(c.vars)
	// A variable's name cannot contain a port in a shell, so a variable for the bare host applies to every port.
	withoutPort := (&url.URL{Host: normalizeHost(host)}).Hostname()
	token := cmp.Or(variables[normalizeHost(host)], variables[withoutPort], c.tokens[normalizeHost(host)])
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
func (c *Config) ModuleRegistry(host string) string { return c.registries[normalizeHost(host)] }

// OCILogin returns the login of the oci_credentials block with the longest prefix that matches a repository. It returns
// the zero value if no block matches.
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

// tokenVariables returns the tokens in TF_TOKEN_ variables, by host. In a variable's name, _ stands for a dot and __
// for a hyphen.
func tokenVariables(vars env.Vars) map[string]string {
	bySuffix, byHost := vars.WithPrefix("TF_TOKEN_"), map[string]string{}
	for _, encoded := range slices.Sorted(maps.Keys(bySuffix)) {
		host := normalizeHost(strings.NewReplacer("__", "-", "_", ".").Replace(encoded))
		byHost[host] = cmp.Or(byHost[host], bySuffix[encoded])
	}
	return byHost
}
