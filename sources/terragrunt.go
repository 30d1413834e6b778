package sources

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// withParentDirectories widens the files of a Terragrunt unit on disk to its whole checkout, or to the whole disk if
// there is no checkout. A unit usually includes files from the directories above it.
func withParentDirectories(unit tfconfig.Root) tfconfig.Root {
	disk, onDisk := unit.Files.(tree.Disk)
	absolute, err := filepath.Abs(filepath.Join(string(disk), unit.Dir))
	if !onDisk || err != nil {
		return unit
	}
	top := filepath.VolumeName(absolute) + string(filepath.Separator)
	checkout := git.FindCheckout(absolute, unit.Vars)
	if checkout != nil {
		top = checkout.Root
	}
	dir, _ := filepath.Rel(top, absolute) // cannot fail, since top contains the unit
	unit.Files, unit.Dir = tree.Disk(top), filepath.ToSlash(dir)
	return unit
}

// unitBackend returns the backend block that Terragrunt would give a unit on this machine, or nil.
func unitBackend(process environment, unit tfconfig.Root) (*tfconfig.BackendBlock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), process.network.IdleTimeout)
	defer cancel()
	in := tfeval.Input{Files: unit.Files, Dir: unit.Dir}
	account := sync.OnceValue(func() string { return awsAccount(ctx, process) })
	// Many units name their state bucket after an environment variable or the AWS account.
	in.Machine = func(function string, arguments []string) (string, bool) {
		switch {
		case function == "get_aws_account_id":
			return account(), account() != ""
		// The service's environment holds its secrets. An untrusted repository could leak one by putting it into an
		// address.
		case function != "get_env" || len(arguments) == 0 || unit.Untrusted:
			return "", false
		case process.env[arguments[0]] == "" && len(arguments) > 1:
			return arguments[1], true
		}
		return process.env[arguments[0]], process.env[arguments[0]] != ""
	}
	block, err := tfeval.UnitBackend(ctx, in)
	if err != nil {
		return nil, &evidence.Problem{
			Summary: "rollcall cannot work out where the Terragrunt unit keeps its state",
			Detail:  err.Error(),
			Hint: "Give rollcall the variables and the AWS credentials that Terragrunt has, " +
				"or run `terragrunt state pull | rollcall verify --state -`.",
		}
	}
	return block, nil
}

// awsAccount returns the ID of the account that this machine's AWS credentials belong to, or "" if that is not known.
func awsAccount(ctx context.Context, process environment) string {
	config, err := process.awsConfig(ctx)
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
