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

	base   *BaseBranch
	origin origin
	client *hcp.Client
}

// OpenTarget needs Options.Shared. Even with an error it returns what it has found, which must be closed.
func OpenTarget(ctx context.Context, options Options) (*Target, error) {
	options.NoCheckout, options.Untrusted = true, true
	s := &Target{Options: options.withDefaults()}
	err := s.openBase(ctx, options, evidence.Workspace{})
	if err == nil {
		s.origin, err = findOrigin(s.Options)
	}
	switch {
	case err != nil:
		return s, err
	case s.origin.refused != nil:
		return s, s.origin.refused
	case !s.hasWorkspace():
		return s, nil
	}
	options.Address, options.Workspace = s.origin.hcp.Address.String(), s.origin.hcp.Organization+"/"+s.origin.hcp.Name
	s.Options.Address, s.Options.Workspace = options.Address, options.Workspace
	if s.base == nil || options.Branch != "" && options.Dir != "" {
		return s, nil
	}
	return s, s.followWorkspace(ctx, options)
}

// Presumed returns the branch that the options name, else the remote's default, and its tip. It is for when
// the workspace cannot be asked which is deployed. Both are empty if git could not be read.
func (s *Target) Presumed() (branch, tip string) {
	if s.base == nil {
		return "", ""
	}
	return s.base.name, s.base.tip
}

// CheckWorkspace returns the error of usage, if any, in Options.Workspace and Options.Address.
func CheckWorkspace(workspace, address string) error {
	_, err := hcp.Find(hcp.Request{Workspace: workspace, Address: address}, nil, tfconfig.Root{})
	return err
}

func (s *Target) hasWorkspace() bool { return namesWorkspace(s.Options, s.origin.hcp) }

// followWorkspace moves to the workspace's branch and root, where the options name none.
func (s *Target) followWorkspace(ctx context.Context, options Options) error {
	var settings evidence.Workspace
	err := s.connect(ctx)
	if err == nil {
		settings, err = s.client.Workspace(ctx, "")
	}
	if err != nil {
		s.Tip = ""
		return err
	}
	otherBranch := options.Branch == "" && settings.Branch != "" && settings.Branch != s.base.name
	if !otherBranch && locate(options, settings).dir == s.base.history.dir {
		return nil
	}
	s.Close()
	return s.openBase(ctx, options, settings)
}

func (s *Target) openBase(ctx context.Context, options Options, settings evidence.Workspace) (err error) {
	s.Options, s.Tip = options.withDefaults(), ""
	if options.Repo == "" {
		return nil
	}
	if options.Branch == "" {
		options.Branch = settings.Branch
	}
	// This only fills the mirror. The branch is asked for itself, and reports any error.
	_, _ = options.Shared.Refs(ctx, options, time.Time{})
	if s.base, err = OpenBaseBranch(ctx, options, settings); err != nil {
		return err
	}
	s.Tip, s.Options.Branch, s.Options.Dir = s.base.tip, s.base.name, s.base.history.dir
	s.Options.RootFiles, err = s.base.RootFiles()
	return err
}

func (s *Target) connect(ctx context.Context) (err error) {
	if s.client == nil {
		target := s.origin.hcp
		s.client, err = hcp.Connect(ctx, target, target.Token(ctx), s.Options.Network, s.Options.hcpLimits())
	}
	return err
}

// Config is BaseBranch.Config. Without a repository there is no file.
func (s *Target) Config(name string) (data []byte, file string, err error) {
	if s.base == nil {
		return nil, "", nil
	}
	return s.base.Config(name)
}

// Admit waits until HCP Terraform's rate limit has room for a verification of the site.
func (s *Target) Admit(ctx context.Context) error {
	if !s.hasWorkspace() {
		return nil
	}
	return s.Options.Shared.limits.Admit(ctx, s.origin.hcp, s.Options.Network.Retry())
}

// Activity returns a text that changes when the state does, or when a run starts or moves on. It is cheap.
func (s *Target) Activity(ctx context.Context) (string, error) {
	switch {
	case s.hasWorkspace():
		if err := s.connect(ctx); err != nil {
			return "", err
		}
		return s.client.Activity(ctx)
	case s.origin.backend != nil:
		version, err := s.origin.backend.Current(ctx)
		version.Written = time.Time{} // only the content counts
		return fmt.Sprint(version), err
	case s.Options.State != "":
		info, err := os.Stat(s.Options.State)
		if err != nil {
			return "", err
		}
		return fmt.Sprint(info.Size(), info.ModTime()), nil
	}
	return "", nil
}

// Close removes the git cache.
func (s *Target) Close() {
	if s.base != nil {
		s.base.Close()
		s.base = nil
	}
}
