package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/backend"
	"github.com/rollcall/rollcall/sources/internal/terraform/hcp"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// origin is where the state is kept: a workspace, another backend, or neither.
type origin struct {
	hcp hcp.Target
	// refused is why the workspace that the configuration names may not be asked.
	refused *evidence.Problem
	backend *backend.Backend
}

// IsStateURL reports whether a value of Options.State names a backend, and not a file.
func IsStateURL(state string) bool { return backend.IsURL(state) }

// DisplayState returns a value of Options.State without the credentials that a URL may hold.
func DisplayState(state string) string { return backend.Display(state) }

// RootFiles is a Terraform root as a commit has it.
type RootFiles struct {
	files tree.Tree
	dir   string
}

// RootFiles returns the Terraform root at the branch's tip, for Options.RootFiles. The branch must
// stay open until Open has returned.
func (b *BaseBranch) RootFiles() (*RootFiles, error) {
	files, err := b.history.repo.Snapshot(b.tip)
	if err != nil {
		return nil, err
	}
	return &RootFiles{files: files, dir: b.history.dir}, nil
}

// root returns the files whose cloud or backend block says where the state is.
func (o Options) root() tfconfig.Root {
	root := tfconfig.Root{Files: tree.Disk(o.Dir), Dir: ".", Vars: o.Env, Untrusted: o.Untrusted, TrustedHosts: o.TrustedHosts}
	root.Previewed = o.Preview != nil
	switch {
	case o.RootFiles != nil:
		root.Files, root.Dir = o.RootFiles.files, o.RootFiles.dir
	case o.NoCheckout:
		root.Files = tree.Memory{}
	case o.Untrusted:
		root.Files = tree.Confined(filepath.Clean(o.Dir))
		if checkout := git.FindCheckout(o.Dir, o.Env); checkout != nil {
			root.Files, root.Dir = tree.Confined(checkout.Root), rootIn(checkout, cmp.Or(o.Dir, "."), evidence.Workspace{})
		}
	}
	return root
}

// findOrigin works out from the options and the root's files which state is meant, if any.
func findOrigin(options Options) (origin, error) {
	if options.State != "" && !IsStateURL(options.State) {
		return origin{}, nil
	}
	root := options.root()
	access := backend.Access{Root: root, Network: options.Network, LoadAWS: options.AWSConfig, Kubeconfig: options.Kubeconfig, Context: options.Context}
	if options.State != "" {
		return origin{backend: backend.FromURL(options.State, access)}, nil
	}
	// A file that does not parse matters only if the backend block is in it, which shows below.
	block, configErr := tfconfig.ReadBackend(root.Files, root.Dir)
	isUnit := tfeval.IsUnit(root.Files, root.Dir)
	if isUnit {
		access.Root = withParentDirectories(root)
		block, configErr = unitBackend(options, access.Root)
	}
	settings, err := backend.HCP(block, root)
	if err != nil {
		return origin{refused: evidence.AsProblem(err)}, nil
	}
	target, err := hcp.Find(hcp.Request{Workspace: options.Workspace, Address: options.Address, AddressInRepository: options.AddressInRepository}, settings, root)
	if refused, isRefusal := errors.AsType[*evidence.Problem](err); isRefusal {
		return origin{refused: refused}, nil
	}
	if err != nil && options.Run == "" {
		return origin{}, err
	}
	// --release is enough by itself, and then asks for nothing but a kubeconfig.
	if namesWorkspace(options, target) || len(options.Releases) > 0 {
		return origin{hcp: target}, nil
	}
	switch {
	case block != nil:
	case isUnit && configErr != nil:
		return origin{backend: backend.Unusable("of the Terragrunt unit", configErr)}, nil
	case configErr != nil && !errors.Is(configErr, tfconfig.ErrNoFiles):
		return origin{}, errors.Join(errNothingToVerify, configErr)
	default:
		if found := backend.Default(access); configErr == nil && found != nil {
			return origin{backend: found}, nil
		}
		return origin{}, explainNoBackend(options, isUnit, configErr == nil)
	}
	found := backend.FromBlock(block, access)
	if found == nil {
		return origin{}, fmt.Errorf("there is nothing to verify: rollcall does not read the %q backend; "+
			"run `terraform state pull | rollcall verify --state -`", block.Type)
	}
	return origin{backend: found}, nil
}

var errNothingToVerify = errors.New("there is nothing to verify: give --workspace, --state or --release, " +
	"or run in a Terraform root or a Terragrunt unit")

// explainNoBackend tells a wrong directory from a root that does not say where its state is.
func explainNoBackend(options Options, isUnit, isRoot bool) error {
	if options.NoCheckout && options.RootFiles == nil {
		return errNothingToVerify
	}
	place := cmp.Or(options.Dir, "this directory")
	if options.RootFiles != nil {
		place = strconv.Quote(options.RootFiles.dir) + " on the deployed branch"
	}
	switch {
	case isUnit:
		return fmt.Errorf("there is nothing to verify: the Terragrunt unit in %s has no remote_state, and generates no backend block; "+
			"run `terragrunt state pull | rollcall verify --state -`", place)
	case isRoot:
		return fmt.Errorf("there is nothing to verify: the Terraform root in %s has no cloud or backend block, and no terraform.tfstate; "+
			"run rollcall where Terraform applied, or give --state, --workspace or --release", place)
	}
	return fmt.Errorf("there is nothing to verify: no Terraform files were found in %s; "+
		"point --dir at the Terraform root, or give --workspace, --state or --release", place)
}

// readBackend keeps a state until confirm has found it replaced, so that a poll asks the backend once.
func readBackend(ctx context.Context, options Options, from *backend.Backend, previous *state) *state {
	if previous != nil && previous.Problem == nil && !previous.replaced {
		return previous
	}
	options.Progress("reading the state " + from.Name)
	found := unusableState(from.Name, tfstate.ErrEmpty)
	version, err := from.Read(ctx, func(body io.Reader) { found = parseState(from.Name, body) })
	if err != nil {
		return new(state).withProblem(evidence.AsProblem(err))
	}
	found.stored, found.Written, found.Workspace = version, version.Written, from.Workspace
	return found
}

// confirmStored returns the state itself if its backend still has it.
func confirmStored(ctx context.Context, from *backend.Backend, s *state) *state {
	version, err := from.Current(ctx)
	if err != nil {
		return s.withProblem(evidence.AsProblem(err))
	}
	if version.Same(s.stored) {
		return s
	}
	copied := *s
	copied.replaced = true
	return &copied
}
