package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
success is recorded. "started" closes the gates, and has verifications wait. It needs no cluster and no state.`,
		Example: `  rollcall record --dir infra --apply-result started    # before the apply
  rollcall record --dir infra --apply-result success    # after it, where the cluster cannot be reached`,
		Args: onlyFlags("--apply-result RESULT"),
		RunE: func(command *cobra.Command, _ []string) error { return s.record(command.Context(), command.Flags(), c) },
	}
	flags := command.Flags()
	flags.StringVar((*string)(&s.sources.ApplyResult), "apply-result", "", "the `result`: started, success, failure, cancelled or skipped")
	flags.StringVar(&s.sources.Commit, "commit", "", "the `SHA` or tag that was applied (default: the Actions event, else HEAD)")
	s.commonFlags(flags, true)
	// These are accepted, so that a job's commands can share their settings, and have nothing to act on.
	for _, name := range []string{"format", "output", "strict", "hide-values", "verbose"} {
		flags.Lookup(name).Hidden = true
	}
	return command
}

func (s *settings) record(ctx context.Context, flags *pflag.FlagSet, c *console) error {
	if err := applyEnvironment(flags, c.vars); err != nil {
		return err
	}
	root := s.findRoot(ctx, flags, c)
	defer root.close()
	// The record of a commit that breaks the file must still be posted.
	if _, err := root.loadConfig(s.sources.Dir); errors.Is(err, errConfig) {
		c.printError(err)
	} else if err != nil {
		return err
	}
	switch err := s.check(); {
	case err != nil:
		return err
	case s.sources.ApplyResult == "":
		return errors.New("give --apply-result: started, success, failure, cancelled or skipped")
	case !s.github:
		return errors.New("a record is a status on GitHub, so --github cannot be false")
	}
	g, err := s.newGate(c)
	if err != nil {
		return err
	}
	commit, err := sources.FindCommit(ctx, s.sourceOptions(c))
	var left evidence.GateRefresh
	if err == nil {
		left, err = g.Record(ctx, evidence.Record{Commit: commit, Result: s.sources.ApplyResult}, s.sources.Branch)
	}
	if err == nil {
		_, err = fmt.Fprintf(c.out, "Recorded %s for the apply of %s.\n", s.sources.ApplyResult, evidence.Short(commit))
	}
	s.endRefresh(c, left, err)
	return nil
}

// checkApplyResult refuses a word that is no result. A step's outcome is empty if no step has the given id.
func checkApplyResult(result evidence.ApplyResult) error {
	known := []evidence.ApplyResult{
		"", evidence.ApplyStarted, evidence.ApplySucceeded, evidence.ApplyFailed, evidence.ApplyCancelled, evidence.ApplySkipped,
	}
	if !slices.Contains(known, result) {
		return fmt.Errorf("--apply-result is %q, and must be success, failure, cancelled or skipped, or for `rollcall record`, started", result)
	}
	return nil
}
