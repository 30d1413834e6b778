package sources

import (
	"context"
	"errors"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// dependencyStates reads the outputs of the Terragrunt units that the root depends on.
//
// Where a unit keeps its state is read from the same files as for the root itself. So a pull request can
// name only the states of units that its base has.
type dependencyStates struct {
	settings stateSettings
	files    func() (tree.Tree, error)
	// client collects the credentials that are used.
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
	// These name the root's own state.
	settings.location, settings.hcp.Workspace, settings.run, settings.optional = "", "", "", false
	return &dependencyStates{settings: settings, files: files, client: client}
}

// outputs is for tfeval.Input.Outputs.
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
