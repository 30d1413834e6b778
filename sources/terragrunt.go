package sources

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// withParentDirectories returns a unit on disk as a directory of its repository, since it includes files
// from above itself.
func withParentDirectories(unit tfconfig.Root) tfconfig.Root {
	disk, onDisk := unit.Files.(tree.Disk)
	absolute, err := filepath.Abs(filepath.Join(string(disk), unit.Dir))
	if !onDisk || err != nil {
		return unit
	}
	top := filepath.VolumeName(absolute) + string(filepath.Separator)
	if checkout := git.FindCheckout(absolute, unit.Vars); checkout != nil {
		top = checkout.Root
	}
	dir, _ := filepath.Rel(top, absolute) // top is above it
	unit.Files, unit.Dir = tree.Disk(top), filepath.ToSlash(dir)
	return unit
}

// unitBackend returns the backend block that Terragrunt would give a unit on this machine, or nil.
func unitBackend(options Options, unit tfconfig.Root) (*tfconfig.BackendBlock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), options.Network.IdleTimeout)
	defer cancel()
	in := tfeval.Input{Files: unit.Files, Dir: unit.Dir}
	account := sync.OnceValue(func() string { return awsAccount(ctx, options) })
	// Many units name their bucket after a variable or the AWS account.
	in.Machine = func(function string, arguments []string) (string, bool) {
		switch {
		case function == "get_aws_account_id":
			return account(), account() != ""
		// The variables of the service hold its secrets, which a repository could put into an address.
		case function != "get_env" || len(arguments) == 0 || unit.Untrusted:
			return "", false
		case options.Env[arguments[0]] == "" && len(arguments) > 1:
			return arguments[1], true
		}
		return options.Env[arguments[0]], options.Env[arguments[0]] != ""
	}
	block, err := tfeval.UnitBackend(ctx, in)
	if err != nil {
		return nil, &evidence.Problem{
			Summary: "Where the Terragrunt unit keeps its state is not known",
			Detail:  err.Error(),
			Hint:    "Give rollcall the variables and the AWS credentials that Terragrunt has, or run `terragrunt state pull | rollcall verify --state -`.",
		}
	}
	return block, nil
}

// awsAccount returns the account of this machine's AWS credentials, or "".
func awsAccount(ctx context.Context, options Options) string {
	config, err := options.AWSConfig(ctx)
	if err != nil {
		return ""
	}
	identity, err := sts.NewFromConfig(config, func(o *sts.Options) {
		if o.Region == "" {
			o.Region = "us-east-1" // any region answers
		}
	}).GetCallerIdentity(ctx, nil)
	if err != nil {
		return ""
	}
	return aws.ToString(identity.Account)
}

// dependencyStates reads the outputs of the Terragrunt units that the root depends on.
//
// Where a unit keeps its state is read from the same files as for the root itself. So a pull request can
// name only the states of units that its base has.
type dependencyStates struct {
	options Options
	files   func() (tree.Tree, error)
	// client collects the credentials that are used.
	client *fetch.Client
	byUnit parallel.Memo[string, map[string]tfstate.Output]
}

func newDependencyStates(options Options, b *branch, client *fetch.Client) *dependencyStates {
	files := func() (tree.Tree, error) {
		switch {
		case options.RootFiles != nil:
			return options.RootFiles.files, nil
		case b.checkout != nil && options.Untrusted:
			return tree.Confined(b.checkout.Root), nil
		case b.checkout != nil:
			return tree.Disk(b.checkout.Root), nil
		}
		return b.repo.Snapshot(b.Tip)
	}
	// These name the root's own state.
	options.State, options.Workspace, options.Run, options.Releases = "", "", "", nil
	return &dependencyStates{options: options, files: files, client: client}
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
		options := d.options
		options.RootFiles = &RootFiles{files: files, dir: unit}
		from, err := findOrigin(options)
		if err != nil {
			return nil, err
		}
		workspace := readWorkspace(ctx, options, from, workspace{})
		found := readState(ctx, options, workspace, nil)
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
