package hcp

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl"

	"github.com/rollcall/rollcall/internal/textfile"
)

// cliConfig is Terraform's own configuration, which is still in the first version of HCL.
type cliConfig struct {
	Credentials map[string]map[string]any `hcl:"credentials"`
	Helpers     map[string]*struct {
		Args []string `hcl:"args"`
	} `hcl:"credentials_helper"`
}

// Token finds the token for the target's host in Terraform's order, then in the variables of
// go-tfe and of HashiCorp's actions.
func (t Target) Token(ctx context.Context) string {
	token := cmp.Or(t.blockToken, t.fromEnvironment())
	if token == "" {
		token = t.fromCLIConfig(ctx) // this may run a helper, which may be slow or ask a person
	}
	if token != "" {
		return strings.TrimSpace(token)
	}
	if host := hostOfBareToken(t.vars); host != "" && !t.servedBy(host) {
		return ""
	}
	return strings.TrimSpace(cmp.Or(t.vars["TFE_TOKEN"], t.vars["TF_API_TOKEN"]))
}

// variable is the name of the variable that Terraform reads this host's token from.
func (t Target) variable() string {
	return "TF_TOKEN_" + strings.NewReplacer("-", "__", ".", "_").Replace(t.Address.Hostname())
}

// hostInVariable undoes how a host is spelled after TF_TOKEN_.
var hostInVariable = strings.NewReplacer("__", "-", "_", ".")

func (t Target) fromEnvironment() string {
	tokens := t.vars.WithPrefix("TF_TOKEN_")
	for _, encoded := range slices.Sorted(maps.Keys(tokens)) {
		token := tokens[encoded]
		// A shell cannot put a port in a variable's name, so the bare host serves every port.
		host := hostInVariable.Replace(encoded)
		if token != "" && (t.servedBy(host) || strings.EqualFold(host, t.Address.Hostname())) {
			return token
		}
	}
	return ""
}

func (t Target) fromCLIConfig(ctx context.Context) string {
	home := t.vars.Home()
	rc, dir := filepath.Join(home, ".terraformrc"), filepath.Join(home, ".terraform.d")
	if appData := t.vars["APPDATA"]; runtime.GOOS == "windows" {
		rc, dir = filepath.Join(appData, "terraform.rc"), filepath.Join(appData, "terraform.d")
	}
	var helper []string
	for _, file := range []string{cmp.Or(t.vars["TF_CLI_CONFIG_FILE"], rc), filepath.Join(dir, "credentials.tfrc.json")} {
		var config cliConfig
		if data, err := os.ReadFile(file); err != nil || hcl.Unmarshal(textfile.UTF8(data), &config) != nil {
			continue
		}
		for host, credentials := range config.Credentials {
			if token, _ := credentials["token"].(string); token != "" && t.servedBy(host) {
				return token
			}
		}
		for name, settings := range config.Helpers {
			programs, _ := filepath.Glob(filepath.Join(dir, "plugins", "terraform-credentials-"+name+"*"))
			if len(programs) > 0 && settings != nil {
				helper = append([]string{programs[0]}, settings.Args...)
			}
		}
	}
	if helper == nil {
		return ""
	}
	var answer struct{ Token string }
	command := exec.CommandContext(ctx, helper[0], append(helper[1:], "get", t.Address.Host)...)
	command.Env = t.vars.List()
	out, err := command.Output()
	if err != nil || json.Unmarshal(out, &answer) != nil {
		return ""
	}
	return answer.Token
}
