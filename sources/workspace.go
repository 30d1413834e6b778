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

// workspace is the result of reading the HCP Terraform workspace.
type workspace struct {
	evidence.Workspace
	// link says why the workspace has no runs to read, if it has none.
	status evidence.ReadStatus
	// named means that the options name a workspace. client is nil unless it could be read.
	named  bool
	client *hcp.Client
	// token is for address, which is nil unless a workspace is named.
	address *url.URL
	token   string
	block   tfconfig.Backend
	// backend is set when the state is in a backend that has no runs.
	backend *backend.Backend
	// variables are not read for a workspace that makes no runs. We can do without them.
	variables evidence.Fetched[[]tfeval.WorkspaceVariable]
	// final means that reading it again would not help.
	final bool
}

// workspaceFromSettings stands for a workspace of which only the settings are known.
func workspaceFromSettings(settings evidence.Workspace) workspace {
	return workspace{Workspace: settings}
}

func namesWorkspace(target hcp.Target, runID string) bool {
	return target.Address != nil && (target.Name != "" || runID != "")
}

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
		// The block may have chosen the workspace, and git sends its credentials to the remote's host.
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

// terraformName is terraform.workspace, or "" if neither the workspace nor the backend tells it.
func (w workspace) terraformName() string {
	switch {
	case w.backend != nil:
		return w.backend.Workspace
	// The remote backend has local names for its workspaces, which a run on this machine sees.
	case w.Local && w.block.Remote && w.block.Prefix == "":
		return "default"
	case w.Local && w.block.Remote:
		return strings.TrimPrefix(w.Name, w.block.Prefix)
	}
	return w.Name
}

// seesEnvironment is false for a run that a push started, and for one that the remote backend sent no variables with.
func (w workspace) seesEnvironment() bool { return !w.VCS && (w.Local || !w.block.Remote) }
