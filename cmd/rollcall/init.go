package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/cmd/internal/scaffold"
	"github.com/rollcall/rollcall/sources/layout"
)

func initCommand(c *console) *cobra.Command {
	var branch string
	var onlyRBAC bool
	command := &cobra.Command{
		Use:   "init",
		Short: "Write .rollcall.yaml and the workflows for this repository",
		Long: `Find this repository's Terraform roots, Terragrunt units and environments, and how they are applied. Write .rollcall.yaml
and the workflows that verify, preview and gate them, and print the RBAC and the steps that are left.

This command needs no credentials and no network, and never changes a file that exists.`,
		Example: `  rollcall init
  rollcall init --rbac | kubectl apply -n apps -f -`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if onlyRBAC {
				_, err := io.WriteString(c.out, scaffold.RBAC)
				return err
			}
			return initialize(command.Context(), c, branch)
		},
	}
	command.Flags().StringVar(&branch, "branch", "", "the deployed `branch` (default: the remote's default branch, else main or master)")
	command.Flags().BoolVar(&onlyRBAC, "rbac", false, "only print the RBAC, and write nothing")
	return command
}

// initialize runs `rollcall init`.
func initialize(ctx context.Context, c *console, branch string) error {
	repository, err := layout.Find(ctx, ".", c.vars)
	if err != nil {
		return err
	}
	plan, err := scaffold.New(repository, cmp.Or(branch, repository.DefaultBranch))
	if err != nil {
		return err
	}
	if plan.IsEmpty() {
		_, _ = io.WriteString(c.out, plan.Findings()) // the error below matters more
		return errors.New("no Terraform root or Terragrunt unit here is seen to deploy to a cluster, so nothing was written")
	}
	files, err := plan.Write()
	if err != nil {
		return err
	}
	// The RBAC is long, so it comes first, and the steps stay on the screen.
	_, err = fmt.Fprintf(c.out, "%s\n%s\n%s", scaffold.RBAC, plan.Findings(), plan.Summary(files))
	return err
}
