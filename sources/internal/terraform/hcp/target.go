// Package hcp reads the runs, state and variables of a workspace in HCP Terraform or Terraform Enterprise.
//
// Start at [Find], which works out the workspace and its host. [Target.Token] finds the token for that host, and
// [Connect] returns the [Client] that does the reading.
package hcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcli"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

const (
	defaultHost  = "app.terraform.io"
	europeanHost = "app.eu.terraform.io"
)

// Target is a workspace and the address that serves it.
type Target struct {
	Address            *url.URL
	Organization, Name string
	// Block holds the settings of the root's cloud or remote block. It is zero if there is none.
	Block tfconfig.HCPSettings
	// blockToken is the token written in the configuration, if that is for this address.
	blockToken string
	// ownsBareToken means that TFE_TOKEN and TF_API_TOKEN may be sent to this address. They are called bare tokens
	// because, unlike TF_TOKEN_ variables, their names do not say which host they are for.
	ownsBareToken bool
	vars          env.Vars
}

// Request holds the workspace and the address that the user asked for. Either may be empty.
type Request struct {
	Workspace, Address string
	// AddressInRepository means that Address comes from a file in the repository rather than from the operator.
	AddressInRepository bool
}

// Find works out the workspace from the request, the root's backend block and Terraform's environment variables.
// backend may be nil. The target's Organization and Name are empty if nothing names a workspace. The error is an
// *evidence.Problem if an untrusted block names a host that the operator has not named.
func Find(request Request, backend *tfconfig.HCPSettings, root tfconfig.Root) (Target, error) {
	workspace, address, vars := request.Workspace, request.Address, root.Vars
	block := cmp.Or(backend, &tfconfig.HCPSettings{})
	blockHost := cmp.Or(block.Hostname, vars["TF_CLOUD_HOSTNAME"])
	parsed, err := httpx.ParseService(cmp.Or(address, blockHost, hostOfBareToken(vars), defaultHost))
	if err != nil {
		return Target{}, fmt.Errorf("the address of HCP Terraform cannot be used: %w", err)
	}
	target := Target{Address: &url.URL{Scheme: parsed.Scheme, Host: parsed.Host}, Block: *block, vars: vars}
	if address == "" && block.Hostname != "" && !root.MayChoose(target.Address, namedHosts(vars)...) {
		return Target{}, &evidence.Problem{
			Summary: "The configuration names a host of HCP Terraform that the repository is not trusted to choose",
			Detail:  target.Address.String(),
			Hint:    "If the workspace is there, have rollcall's operator give that host as `tfcAddress`.",
		}
	}
	// Whoever can edit the repository must not be able to choose where the job's token goes.
	if request.AddressInRepository {
		address = ""
	}
	operatorsHost := cmp.Or(hostOfBareToken(vars), address, vars["TF_CLOUD_HOSTNAME"])
	switch {
	case operatorsHost != "":
		target.ownsBareToken = target.servedBy(operatorsHost)
	case !block.Partial:
		target.ownsBareToken = target.servedBy(defaultHost) || target.servedBy(europeanHost)
	}
	if target.servedBy(cmp.Or(blockHost, defaultHost)) {
		target.blockToken = block.Token
	}
	if workspace != "" {
		var ok bool
		target.Organization, target.Name, ok = strings.Cut(workspace, "/")
		if !ok || target.Organization == "" || target.Name == "" || strings.Contains(target.Name, "/") {
			return target, fmt.Errorf("--workspace must be ORG/NAME, not %q", workspace)
		}
		return target, nil
	}
	if backend == nil {
		return target, nil
	}
	target.Organization = cmp.Or(backend.Organization, vars["TF_CLOUD_ORGANIZATION"])
	selected := vars["TF_WORKSPACE"]
	switch {
	case backend.Workspace != "" && selected != "" && selected != backend.Workspace && selected != "default":
		return target, fmt.Errorf("TF_WORKSPACE is %q, but the configuration names workspace %q", selected, backend.Workspace)
	case backend.Workspace != "":
		target.Name = backend.Workspace
	default:
		selected = root.Selected()
		if selected != "" {
			target.Name = backend.Prefix + selected
		}
	}
	if target.Organization == "" || target.Name == "" {
		return target, errors.New("the configuration does not name one workspace; " +
			"give --workspace ORG/NAME, or set TF_CLOUD_ORGANIZATION and TF_WORKSPACE")
	}
	return target, nil
}

// namedHosts returns HCP Terraform's own hosts, and those that the operator's variables name.
func namedHosts(vars env.Vars) []string {
	return append(tfcli.HostsWithVariables(vars), defaultHost, europeanHost, vars["TF_CLOUD_HOSTNAME"], hostOfBareToken(vars))
}

// hostOfBareToken returns the host that the environment says TFE_TOKEN and TF_API_TOKEN are for, or "".
func hostOfBareToken(vars env.Vars) string {
	return cmp.Or(vars["TFE_ADDRESS"], vars["TFE_HOSTNAME"], vars["TF_HOSTNAME"])
}

func (t Target) servedBy(address string) bool {
	parsed, err := httpx.ParseService(address)
	return err == nil && strings.EqualFold(strings.TrimSuffix(parsed.Host, ":443"), strings.TrimSuffix(t.Address.Host, ":443"))
}
