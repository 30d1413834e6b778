package sources

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/hcp"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

// Target is a deployment as seen by a process that has no checkout, such as the service. It is found from the branch on
// the git remote, whose files are not trusted, and from the workspace. It is not safe for concurrent use.
type Target struct {
	// Options holds the options that the target was opened with, with the branch, the root and the workspace filled in.
	// A Reader that is opened with them must be closed before the target is.
	Options Options
	// Tip is the deployed branch's newest commit. It is empty if there is no repository, or if it is not known which
	// branch is deployed.
	Tip string

	// given holds the options as the caller gave them, plus the workspace once that is known.
	given       Options
	base        *BaseBranch
	stateSource stateSource
	client      *hcp.Client
}

// OpenTarget finds a deployment's branch, Terraform root and state. Options.Shared must be set. Even with an error it
// returns a target with what it has found so far, which must be closed.
func OpenTarget(ctx context.Context, options Options) (*Target, error) {
	options.NoCheckout, options.Untrusted = true, true
	t := &Target{Options: options.withDefaults(), given: options}
	err := t.openBase(ctx, evidence.Workspace{})
	if err == nil {
		t.stateSource, err = findStateSource(newSettings(t.Options).state)
	}
	switch {
	case err != nil:
		return t, err
	case t.stateSource.refused != nil:
		return t, t.stateSource.refused
	case !t.hasWorkspace():
		return t, nil
	}
	found := t.stateSource.hcp
	t.given.Address, t.given.Workspace = found.Address.String(), found.Organization+"/"+found.Name
	t.Options.Address, t.Options.Workspace = t.given.Address, t.given.Workspace
	if t.base == nil || options.Branch != "" && options.Dir != "" {
		return t, nil
	}
	return t, t.followWorkspace(ctx)
}

// PreviewOptions returns Options for a preview against the target's branch. The caller adds the commit or the pull request.
func (t *Target) PreviewOptions() Options {
	options := t.Options
	options.Preview = &PreviewOptions{Base: t.base}
	return options
}

// CheckWorkspace returns a usage error if the values for Options.Workspace and Options.Address are not valid.
func CheckWorkspace(workspace, address string) error {
	_, err := hcp.Find(hcp.Request{Workspace: workspace, Address: address}, nil, tfconfig.Root{})
	return err
}

func (t *Target) hasWorkspace() bool { return namesWorkspace(t.stateSource.hcp, t.Options.Run) }

// followWorkspace switches to the branch and the working directory that the workspace is set to, unless the options
// name their own.
func (t *Target) followWorkspace(ctx context.Context) error {
	var workspace evidence.Workspace
	err := t.connect(ctx)
	if err == nil {
		workspace, err = t.client.Workspace(ctx, "")
	}
	if err != nil {
		t.Tip = ""
		return err
	}
	otherBranch := t.given.Branch == "" && workspace.Branch != "" && workspace.Branch != t.base.name
	if !otherBranch && locate(newSettings(t.given).repository, workspace).dir == t.base.history.dir {
		return nil
	}
	t.Close()
	return t.openBase(ctx, workspace)
}

// openBase opens the deployed branch, and fills in t.Options from it. workspace may be zero.
func (t *Target) openBase(ctx context.Context, workspace evidence.Workspace) (err error) {
	options := t.given
	t.Options, t.Tip = options.withDefaults(), ""
	if options.Repo == "" {
		return nil
	}
	if options.Branch == "" {
		options.Branch = workspace.Branch
	}
	// This call only fills the mirror. OpenBaseBranch asks the remote again, and reports any error.
	_, _ = options.Shared.Refs(ctx, options, time.Time{})
	if t.base, err = OpenBaseBranch(ctx, options, workspace); err != nil {
		return err
	}
	t.Tip, t.Options.Branch, t.Options.Dir = t.base.tip, t.base.name, t.base.history.dir
	t.Options.RootFiles, err = t.base.RootFiles()
	return err
}

func (t *Target) connect(ctx context.Context) (err error) {
	if t.client == nil {
		target := t.stateSource.hcp
		t.client, err = hcp.Connect(ctx, target, target.Token(ctx), t.Options.Network, t.Options.Shared.hcpLimits())
	}
	return err
}

// Config returns the branch's copy of a configuration file, as BaseBranch.Config does. It returns nothing if there is
// no repository.
func (t *Target) Config(name string) (data []byte, file string, err error) {
	if t.base == nil {
		return nil, "", nil
	}
	return t.base.Config(name)
}

// WaitForRateLimit waits until HCP Terraform's rate limit has room for a verification of the target.
func (t *Target) WaitForRateLimit(ctx context.Context) error {
	if !t.hasWorkspace() {
		return nil
	}
	return t.Options.Shared.limits.Admit(ctx, t.stateSource.hcp, t.Options.Network.Retry())
}

// Activity returns an opaque string that changes when the state changes, or when a run starts or makes progress. It is
// cheap enough to poll.
func (t *Target) Activity(ctx context.Context) (string, error) {
	switch {
	case t.hasWorkspace():
		if err := t.connect(ctx); err != nil {
			return "", err
		}
		return t.client.Activity(ctx)
	case t.stateSource.backend != nil:
		version, err := t.stateSource.backend.Current(ctx)
		version.Written = time.Time{} // only the content counts
		return fmt.Sprint(version), err
	case t.Options.State != "":
		info, err := os.Stat(t.Options.State)
		if err != nil {
			return "", err
		}
		return fmt.Sprint(info.Size(), info.ModTime()), nil
	}
	return "", nil
}

// Close removes the git cache.
func (t *Target) Close() {
	if t.base != nil {
		t.base.Close()
		t.base = nil
	}
}
