package sources

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/backend"
	"github.com/rollcall/rollcall/sources/internal/terraform/hcp"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// stateSource says where the state is kept: in an HCP Terraform workspace or in another backend. It is zero if the
// state comes from a file or from stdin.
type stateSource struct {
	hcp hcp.Target
	// refused is the reason why rollcall will not contact the workspace that the configuration names, or nil.
	refused *evidence.Problem
	backend *backend.Backend
}

// IsStateURL reports whether a value of Options.State names a backend, and not a file.
func IsStateURL(state string) bool { return backend.IsURL(state) }

// DisplayState returns a value of Options.State without the credentials that a URL may hold.
func DisplayState(state string) string { return backend.Display(state) }

// findStateSource works out which state to read, if any. --state comes first, then an HCP Terraform workspace, then the
// root's backend block, and last a local terraform.tfstate. It returns an error if there is nothing to verify.
func findStateSource(settings stateSettings) (stateSource, error) {
	if settings.location != "" && !IsStateURL(settings.location) {
		return stateSource{}, nil
	}
	root := settings.root.open()
	root.BackendConfig = settings.backendConfig
	access := backend.Access{
		Root: root, Network: settings.network, LoadAWS: settings.awsConfig, Kubeconfig: settings.kubeconfig, Context: settings.context,
	}
	if settings.location != "" {
		return stateSource{backend: backend.FromURL(settings.location, access)}, nil
	}
	// A parse error matters only if no backend block is found, so configErr is checked further down.
	block, configErr := root.Cache.ReadBackend(root.Files, root.Dir)
	isUnit := tfeval.IsUnit(root.Files, root.Dir)
	if isUnit {
		access.Root = withParentDirectories(root)
		block, configErr = unitBackend(settings.environment, access.Root)
	}
	block, err := backend.WithGivenConfig(block, access.Root)
	if err != nil {
		return stateSource{refused: evidence.AsProblem(err)}, nil
	}
	hcpBlock, err := backend.HCP(block, root)
	if err != nil {
		return stateSource{refused: evidence.AsProblem(err)}, nil
	}
	target, err := hcp.Find(settings.hcp, hcpBlock, root)
	if refused, isRefusal := errors.AsType[*evidence.Problem](err); isRefusal {
		return stateSource{refused: refused}, nil
	}
	if err != nil && settings.run == "" {
		return stateSource{}, err
	}
	// With --release and no workspace, the backend is not read. That mode needs nothing but a kubeconfig.
	if namesWorkspace(target, settings.run) || settings.optional {
		return stateSource{hcp: target}, nil
	}
	switch {
	case block != nil:
	case isUnit && configErr != nil:
		return stateSource{backend: backend.Unusable("of the Terragrunt unit", configErr)}, nil
	case configErr != nil && !errors.Is(configErr, tfconfig.ErrNoFiles):
		return stateSource{}, errors.Join(errNothingToVerify, configErr)
	default:
		found := backend.Default(access)
		if configErr == nil && found != nil {
			return stateSource{backend: found}, nil
		}
		return stateSource{}, explainNoBackend(settings.root, isUnit, configErr == nil)
	}
	found := backend.FromBlock(block, access)
	if found == nil {
		return stateSource{}, fmt.Errorf("there is nothing to verify: rollcall does not read the %q backend; "+
			"run `terraform state pull | rollcall verify --state -`", block.Type)
	}
	return stateSource{backend: found}, nil
}

var errNothingToVerify = errors.New("there is nothing to verify: give --workspace, --state or --release, " +
	"or run in a Terraform root or a Terragrunt unit")

// explainNoBackend returns the error for when no state was found. It distinguishes a directory that is not a Terraform
// root from a root that does not say where its state is.
func explainNoBackend(settings rootSettings, isUnit, isRoot bool) error {
	if settings.noCheckout && settings.rootFiles == nil {
		return errNothingToVerify
	}
	where := cmp.Or(settings.dir, "this directory")
	if settings.rootFiles != nil {
		where = strconv.Quote(settings.rootFiles.dir) + " on the deployed branch"
	}
	switch {
	case isUnit:
		return fmt.Errorf("there is nothing to verify: the Terragrunt unit in %s has no remote_state, and generates no backend block; "+
			"run `terragrunt state pull | rollcall verify --state -`", where)
	case isRoot:
		return fmt.Errorf("there is nothing to verify: the Terraform root in %s has no cloud or backend block, and no terraform.tfstate; "+
			"run rollcall where Terraform applied, or give --state, --workspace or --release", where)
	}
	return fmt.Errorf("there is nothing to verify: no Terraform files were found in %s; "+
		"point --dir at the Terraform root, or give --workspace, --state or --release", where)
}
