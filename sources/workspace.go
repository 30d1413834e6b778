package sources

import (
	"context"
	"errors"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/hcp"
	"github.com/rollcall/rollcall/sources/internal/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// workspace is the result of reading the HCP Terraform workspace.
type workspace struct {
	evidence.Workspace
	// link says why the workspace has no runs to read, if it has none.
	link evidence.Link
	// named means that the options name a workspace. client is nil unless it could be read.
	named  bool
	client *hcp.Client
	token  string
	// variables are not read for a workspace that makes no runs. We can do without them.
	variables evidence.Fetched[[]tfeval.WorkspaceVariable]
	// final means that reading it again would not help.
	final bool
}

// hcpWorkspace stands for a workspace of which only the settings are known.
func hcpWorkspace(settings evidence.Workspace) workspace { return workspace{Workspace: settings} }

// findWorkspace works out from the options and the files on disk which workspace is meant, if any.
func findWorkspace(options Options) (hcp.Target, error) {
	if options.State != "" {
		return hcp.Target{}, nil
	}
	// A file that does not parse matters only if the backend block is in it, which shows below.
	config, configErr := tfconfig.Load(tree.Disk(options.Dir), ".")
	target, err := hcp.Find(options.Workspace, options.Address, config.Backend(), options.Dir, options.Env)
	if err != nil && options.Run == "" {
		return target, err
	}
	if !namesWorkspace(options, target) && len(options.Releases) == 0 {
		return target, errors.Join(errNothingToVerify, configErr)
	}
	return target, nil
}

var errNothingToVerify = errors.New("there is nothing to verify: give --workspace, --state or --release, " +
	"or run in a Terraform root that has a cloud block")

func namesWorkspace(options Options, target hcp.Target) bool {
	return target.Address != nil && (target.Name != "" || options.Run != "")
}

func readWorkspace(ctx context.Context, options Options, target hcp.Target, previous workspace) workspace {
	switch {
	case previous.final:
		return previous
	case options.State != "":
		return workspace{link: evidence.Link{Skipped: "the state came from --state, which has no runs"}, final: true}
	case !namesWorkspace(options, target):
		return workspace{link: evidence.Link{Skipped: "no workspace was given"}, final: true}
	}
	options.Progress("reading the workspace")
	found := workspace{named: true, token: target.Token(ctx)}
	client, err := hcp.Connect(ctx, target, found.token, options.Network)
	if err == nil {
		found.Workspace, err = client.Workspace(ctx, options.Run)
	}
	if err != nil {
		found.link.Problem = evidence.AsProblem(err)
		return found
	}
	found.client, found.final = client, true
	if found.Local {
		found.link.Skipped = "the workspace is in local execution mode, so it has state but no runs"
	} else {
		found.variables = evidence.Fetch(client.Variables(ctx, found.Workspace))
	}
	return found
}

// unreadable reports whether a workspace was asked for and could not be read.
func (w workspace) unreadable() bool { return w.named && w.client == nil }
