package sources

import (
	"context"
	"errors"
	"strings"

	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// dependencyStates reads the outputs of the Terragrunt units that the root depends on, from their states.
//
// A dependency's backend is read from the same files as the root's own backend, which in a preview are the base
// branch's. So a pull request can reach only the states of units that its base branch already has.
type dependencyStates struct {
	settings stateSettings
	files    func() (tree.Tree, error)
	// client collects the credentials that are used, so that reports can redact them.
	client *fetch.Client
	byUnit parallel.Memo[string, map[string]tfstate.Output]
}

func newDependencyStates(settings stateSettings, b *branch, client *fetch.Client) *dependencyStates {
	files := func() (tree.Tree, error) {
		switch {
		case settings.root.rootFiles != nil:
			return settings.root.rootFiles.files, nil
		case b.checkout != nil && settings.root.untrusted:
			return tree.Confined(b.checkout.Root), nil
		case b.checkout != nil:
			return tree.Disk(b.checkout.Root), nil
		}
		return b.repo.Snapshot(b.Tip)
	}
	// These settings name the root's own state, so they must not apply to its dependencies.
	settings.location, settings.hcp.Workspace, settings.run, settings.optional = "", "", "", false
	settings.backendConfig = nil
	return &dependencyStates{settings: settings, files: files, client: client}
}

// outputs returns the outputs in the state of the unit in a directory. It is used as tfeval.Input.Outputs.
func (d *dependencyStates) outputs(ctx context.Context, unit string) (map[string]tfstate.Output, error) {
	return d.byUnit.Get(unit, func() (map[string]tfstate.Output, error) {
		files, err := d.files()
		if err != nil {
			return nil, err
		} else if !tfeval.IsUnit(files, unit) {
			return nil, errors.New("the deployed branch has no such unit")
		}
		settings := d.settings
		settings.root.rootFiles = &RootFiles{files: files, dir: unit}
		from, err := findStateSource(settings)
		if err != nil {
			return nil, err
		}
		workspace := readWorkspace(ctx, settings, from, workspace{})
		found := readState(ctx, settings, workspace, nil)
		d.client.AddSecrets(workspace.token)
		if from.backend != nil {
			d.client.AddSecrets(from.backend.Secrets()...)
		}
		if found.Problem != nil {
			return nil, errors.New(strings.TrimSuffix(found.Problem.Summary+". "+found.Problem.Hint, "."))
		}
		return found.outputs, nil
	})
}
