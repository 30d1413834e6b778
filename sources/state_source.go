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

// stateSource is where the state is kept: a workspace, another backend, or neither.
type stateSource struct {
	hcp hcp.Target
	// refused is why the workspace that the configuration names may not be asked.
	refused *evidence.Problem
	backend *backend.Backend
}

// IsStateURL reports whether a value of Options.State names a backend, and not a file.
func IsStateURL(state string) bool { return backend.IsURL(state) }

// DisplayState returns a value of Options.State without the credentials that a URL may hold.
func DisplayState(state string) string { return backend.Display(state) }

// findStateSource works out from the options and the root's files which state is meant, if any.
func findStateSource(settings stateSettings) (stateSource, error) {
	if settings.location != "" && !IsStateURL(settings.location) {
		return stateSource{}, nil
	}
	root := settings.root.open()
	access := backend.Access{
		Root: root, Network: settings.network, LoadAWS: settings.awsConfig, Kubeconfig: settings.kubeconfig, Context: settings.context,
	}
	if settings.location != "" {
		return stateSource{backend: backend.FromURL(settings.location, access)}, nil
	}
	// A file that does not parse matters only if the backend block is in it, which shows below.
	block, configErr := tfconfig.ReadBackend(root.Files, root.Dir)
	isUnit := tfeval.IsUnit(root.Files, root.Dir)
	if isUnit {
		access.Root = withParentDirectories(root)
		block, configErr = unitBackend(settings.environment, access.Root)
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
	// --release is enough by itself, and then asks for nothing but a kubeconfig.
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

// explainNoBackend tells a wrong directory from a root that does not say where its state is.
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
