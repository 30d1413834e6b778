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

// Target is a deployment as a process with no checkout finds it: by the remote's branch, which it does
// not trust, and by the workspace. It is not safe for concurrent use.
type Target struct {
	// Options are the given ones, with the branch, the root and the workspace filled in. A Reader that
	// is opened with them must be closed before the site is.
	Options Options
	// Tip is empty if there is no repository, or if it is not known which branch is deployed.
	Tip string

	// given holds the options as the caller gave them, plus the workspace once that is known.
	given       Options
	base        *BaseBranch
	stateSource stateSource
	client      *hcp.Client
}

// OpenTarget needs Options.Shared. Even with an error it returns what it has found, which must be closed.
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

// Presumed returns the branch that the options name, else the remote's default, and its tip. It is for when
// the workspace cannot be asked which is deployed. Both are empty if git could not be read.
func (t *Target) Presumed() (branch, tip string) {
	if t.base == nil {
		return "", ""
	}
	return t.base.name, t.base.tip
}

// CheckWorkspace returns the error of usage, if any, in Options.Workspace and Options.Address.
func CheckWorkspace(workspace, address string) error {
	_, err := hcp.Find(hcp.Request{Workspace: workspace, Address: address}, nil, tfconfig.Root{})
	return err
}

func (t *Target) hasWorkspace() bool { return namesWorkspace(t.stateSource.hcp, t.Options.Run) }

// followWorkspace moves to the workspace's branch and root, where the options name none.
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

func (t *Target) openBase(ctx context.Context, workspace evidence.Workspace) (err error) {
	options := t.given
	t.Options, t.Tip = options.withDefaults(), ""
	if options.Repo == "" {
		return nil
	}
	if options.Branch == "" {
		options.Branch = workspace.Branch
	}
	// This only fills the mirror. The branch is asked for itself, and reports any error.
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

// Config is BaseBranch.Config. Without a repository there is no file.
func (t *Target) Config(name string) (data []byte, file string, err error) {
	if t.base == nil {
		return nil, "", nil
	}
	return t.base.Config(name)
}

// Admit waits until HCP Terraform's rate limit has room for a verification of the site.
func (t *Target) Admit(ctx context.Context) error {
	if !t.hasWorkspace() {
		return nil
	}
	return t.Options.Shared.limits.Admit(ctx, t.stateSource.hcp, t.Options.Network.Retry())
}

// Activity returns a text that changes when the state does, or when a run starts or moves on. It is cheap.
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
