package sources

import (
	"context"
	"net/url"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/backend"
	"github.com/rollcall/rollcall/sources/internal/terraform/hcp"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// workspace is the result of reading the HCP Terraform workspace. When the state is kept elsewhere, it says so instead.
type workspace struct {
	evidence.Workspace
	// status says why the workspace's runs cannot be read, if they cannot.
	status evidence.ReadStatus
	// named means that the options or the configuration name a workspace. client is nil unless that workspace could be
	// read.
	named  bool
	client *hcp.Client
	// address is the HCP Terraform host, and token the credential for it. address is nil unless a workspace is named.
	address *url.URL
	token   string
	block   tfconfig.HCPSettings
	// backend is set when the state is in a backend that has no runs.
	backend *backend.Backend
	// variables holds the workspace's variables. They are optional, and are not read in local execution mode.
	variables evidence.Fetched[[]tfeval.WorkspaceVariable]
	// final means that reading the workspace again would not give a better answer.
	final bool
}

// workspaceFromSettings returns a workspace with only its settings: it has no client and no variables.
func workspaceFromSettings(settings evidence.Workspace) workspace {
	return workspace{Workspace: settings}
}

// namesWorkspace reports whether a workspace is identified, either by its name or by one of its runs.
func namesWorkspace(target hcp.Target, runID string) bool {
	return target.Address != nil && (target.Name != "" || runID != "")
}

// readWorkspace reads the workspace's settings and variables. It returns previous if that is final.
func readWorkspace(ctx context.Context, settings stateSettings, from stateSource, previous workspace) workspace {
	target := from.hcp
	switch {
	case previous.final:
		return previous
	case from.refused != nil:
		return workspace{status: evidence.ReadStatus{Problem: from.refused}, named: true, final: true}
	case settings.location != "":
		return withoutRuns("the state came from --state, which has no runs", from.backend)
	case from.backend != nil:
		return withoutRuns("the state came from a backend that has no runs", from.backend)
	case !namesWorkspace(target, settings.run):
		return withoutRuns("no workspace was given", nil)
	}
	settings.progress("reading the workspace")
	found := workspace{named: true, address: target.Address, token: target.Token(ctx), block: target.Block}
	client, err := hcp.Connect(ctx, target, found.token, settings.network, settings.hcpLimits)
	if err == nil {
		found.Workspace, err = client.Workspace(ctx, settings.run)
	}
	if err != nil {
		found.status.Problem = evidence.AsProblem(err)
		return found
	}
	found.client, found.final = client, true
	if settings.root.untrusted {
		// An untrusted cloud block may have chosen this workspace. Ignore the workspace's repository URL, because git
		// would send this machine's credentials to that host.
		found.RepoURL = ""
	}
	if found.Local {
		found.status.Skipped = "the workspace is in local execution mode, so it has state but no runs"
	} else {
		found.variables = evidence.Fetch(client.Variables(ctx, found.Workspace))
	}
	return found
}

// withoutRuns is the result when there is no workspace to read. from is the backend that holds the state, or nil.
func withoutRuns(reason string, from *backend.Backend) workspace {
	return workspace{status: evidence.ReadStatus{Skipped: reason}, backend: from, final: true}
}

// unreadable reports whether a workspace was asked for and could not be read.
func (w workspace) unreadable() bool { return w.named && w.client == nil }

// terraformName returns the value of terraform.workspace, or "" if neither the workspace nor the backend determines it.
func (w workspace) terraformName() string {
	switch {
	case w.backend != nil:
		return w.backend.Workspace
	// In local execution mode, the remote backend shows Terraform a short name: "default", or the name without the
	// prefix.
	case w.Local && w.block.Remote && w.block.Prefix == "":
		return "default"
	case w.Local && w.block.Remote:
		return strings.TrimPrefix(w.Name, w.block.Prefix)
	}
	return w.Name
}

// seesEnvironment reports whether Terraform's run sees this machine's TF_VAR_* and TF_CLI_ARGS variables. A run that a
// push started does not, and nor does a remote run of the remote backend, which sends no variables.
func (w workspace) seesEnvironment() bool { return !w.VCS && (w.Local || !w.block.Remote) }
