package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
)

func recordCommand(c *console) *cobra.Command {
	s := &settings{}
	command := &cobra.Command{
		Use:   "record",
		Short: "Record how the pipeline's apply of a commit ended",
		Long: `Record how the pipeline's apply of a commit ended, as the status rollcall/apply, and bring the gates up to date.

A success proves to any later verification that the commit was applied. A failure stands until a later
success is recorded. "started" closes the gates, and makes verifications wait for the result.
This command needs no access to the cluster or to the state.`,
		Example: `  rollcall record --dir infra --apply-result started    # before the apply
  rollcall record --dir infra --apply-result success    # after it, where the cluster cannot be reached`,
		Args: onlyFlags("--apply-result RESULT"),
		RunE: func(command *cobra.Command, _ []string) error { return s.record(command.Context(), c) },
	}
	flags := command.Flags()
	s.AddFlags(flags, config.Record)
	flags.Lookup("apply-result").Usage = "the `result`: started, success, failure, cancelled or skipped"
	flags.Lookup("commit").Usage = "the `SHA` or tag that was applied (default: the Actions event, else HEAD)"
	return command
}

// record runs `rollcall record`.
func (s *settings) record(ctx context.Context, c *console) error {
	if err := s.loadVariables(c); err != nil {
		return err
	}
	branch, closeBranch := s.openIfNoCheckout(ctx, c)
	defer closeBranch()
	targets, err := s.listedTargets(branch)
	if err == nil && targets == nil {
		_, err = s.loadConfig(s.Sources.Dir, branch)
	}
	// The record must be posted even for a commit that breaks the configuration file.
	if errors.Is(err, errConfig) {
		c.printError(err)
	} else if err != nil {
		return err
	}
	if err := s.check(c); err != nil {
		return err
	}
	switch {
	case s.Sources.ApplyResult == "":
		return errors.New("give --apply-result: started, success, failure, cancelled or skipped")
	case !s.GitHub:
		return errors.New("a record is a status on GitHub, so --github cannot be false")
	}
	if targets != nil {
		return targets.record(ctx, c)
	}
	g, err := s.newGate(c)
	if err != nil {
		return err
	}
	commit, err := sources.FindCommit(ctx, s.sourceOptions(c))
	var left evidence.GateRefresh
	if err == nil {
		left, err = g.Record(ctx, evidence.Record{Commit: commit, Result: s.Sources.ApplyResult}, s.Sources.Branch)
	}
	if err == nil {
		_, err = fmt.Fprintf(c.out, "Recorded %s for the apply of %s.\n", s.Sources.ApplyResult, evidence.Short(commit))
	}
	s.endRefresh(c, left, err)
	return nil
}
