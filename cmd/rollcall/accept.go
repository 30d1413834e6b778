package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/yamledit"
	"github.com/rollcall/rollcall/verify"
)

// defaultAcceptDays is how long drift is accepted without --expires. It is enough to put a change into the configuration, and short
// enough that the reason is still remembered.
const defaultAcceptDays = 30

// terms is what every rule of one `rollcall accept` has in common.
type terms struct {
	reason  string
	expires time.Time
}

func acceptCommand(c *console) *cobra.Command {
	s := &settings{}
	var reason, expires string
	command := &cobra.Command{
		Use:   "accept --reason TEXT",
		Short: "Add ignore rules for today's drift, each pinned to today's value",
		Long: `Verify once, and add a rule to .rollcall.yaml for each difference that is drift.

A rule holds until it expires, or until the live or the declared value changes. A secret is never written: its rule
is pinned to who wrote the field and when. What is not drift gets no rule. Nothing is posted, and nothing is waited for.

The exit code is that of a verification with the new rules: 0 pass or warn, 1 fail, 2 unknown or bad usage, 3 pending.`,
		Example: `  rollcall accept --reason "Drift from before rollcall"
  rollcall accept --name prod --reason "Scaled for the sale" --expires 2027-01-31`,
		Args: onlyFlags("--reason TEXT"),
		RunE: func(command *cobra.Command, _ []string) error {
			agreed, err := parseTerms(reason, expires, time.Now())
			if err != nil {
				return err
			}
			return s.accept(command.Context(), c, agreed)
		},
	}
	flags := command.Flags()
	flags.StringVar(&reason, "reason", "", "the `text` that says why the drift is accepted (required)")
	flags.StringVar(&expires, "expires", "",
		fmt.Sprintf("the last `date` on which the rules hold, as 2027-01-31, in UTC (default: in %d days)", defaultAcceptDays))
	s.AddFlags(flags, config.Verify)
	// These are accepted only so that accept can be given the same flags as verify.
	for _, unused := range []string{"timeout", "settle", "github", "notify-url", "format", "output"} {
		flags.Lookup(unused).Hidden = true
	}
	return command
}

func parseTerms(reason, lastDay string, now time.Time) (terms, error) {
	lastDay = cmp.Or(lastDay, now.UTC().AddDate(0, 0, defaultAcceptDays).Format(time.DateOnly))
	expires, err := config.ParseExpiry(lastDay)
	switch reason = strings.TrimSpace(reason); {
	case reason == "":
		return terms{}, errors.New("give --reason, which tells the next reader why the drift was accepted")
	case err != nil:
		return terms{}, fmt.Errorf("--expires: %w", err)
	case !now.Before(expires):
		return terms{}, fmt.Errorf("--expires: %s has passed; it is %s in UTC", lastDay, now.UTC().Format(time.DateOnly))
	}
	return terms{reason: reason, expires: expires}, nil
}

// accept runs `rollcall accept`, for one root or for each listed target. A target that has an error holds up no other.
func (s *settings) accept(ctx context.Context, c *console, agreed terms) error {
	if err := s.loadVariables(c); err != nil {
		return err
	}
	list, err := s.listedTargets(nil)
	if err != nil {
		return err
	}
	targets := []*settings{s}
	if list != nil {
		targets = list.targets
	}
	var counted verify.Findings
	for _, target := range targets {
		verdict, err := target.acceptDrift(ctx, c, agreed)
		if err != nil {
			if target.Listing.File != "" {
				err = fmt.Errorf("%s: %w", target.Policy.Name, err)
			}
			c.printError(err)
		}
		if err != nil || !target.Policy.ReportOnly {
			counted = append(counted, verify.Finding{Verdict: verdict})
		}
	}
	if len(counted) > 0 {
		c.exit = counted.Verdict().ExitCode()
	}
	return nil
}

// configName returns the name of the configuration file for a root.
func (s *settings) configName(dir string) string {
	return cmp.Or(s.Listing.File, s.ConfigFile, filepath.Join(dir, config.FileName))
}

// acceptDrift verifies one root, adds the rules and prints the outcome. It returns the verdict with the new rules.
func (s *settings) acceptDrift(ctx context.Context, c *console, agreed terms) (verify.Verdict, error) {
	var name string
	verification, err := s.prepare(ctx, c, func(dir string) (found bool, err error) {
		name, found = s.configName(dir), true
		if s.Listing.File == "" {
			if found, err = s.loadConfig(dir, nil); errors.Is(err, fs.ErrNotExist) {
				found, err = true, nil // --config names a file to create
			}
		}
		// --github may show that the repository is public, so it is turned off only after that question.
		s.hideValuesIfPublic(ctx, c)
		s.GitHub, s.Timeout = false, 0
		return found, err
	})
	if err != nil {
		return verify.Unknown, err
	}
	defer verification.Close()
	added, after, err := s.addRules(name, verification.ReadToAccept(ctx), agreed)
	if err != nil {
		return verify.Unknown, fmt.Errorf("%s was not changed: %w", name, err)
	}
	return after.Verdict, printAcceptance(c.out, s.Policy.Name, name, added, after)
}

// addRules adds the rules that judge proposes to a file. It replaces the file only once the new text has been parsed, and its rules
// have been seen to leave nothing more to accept. It returns the new rules, and what is left with them.
func (s *settings) addRules(
	name string, judge func([]verify.IgnoreRule) verify.Acceptance, agreed terms,
) (added []verify.Proposal, after verify.Acceptance, err error) {
	// The file is read again, because it may have been edited while the cluster was read.
	data, err := config.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = []byte("version: 1\n"), nil
	}
	if err != nil {
		return nil, after, err
	}
	rules, list, err := s.RulesIn(data)
	if err != nil {
		return nil, after, err
	}
	before := judge(rules)
	if len(before.Proposed) == 0 {
		return nil, before, nil
	}
	var items []yamledit.Item
	for _, each := range before.Proposed {
		each.Rule.Reason, each.Rule.Expires = agreed.reason, agreed.expires
		added, items = append(added, each), append(items, each.Rule.YAML())
	}
	if data, err = yamledit.Append(data, list, items); err != nil {
		return nil, after, err
	}
	if rules, _, err = s.RulesIn(data); err != nil {
		return nil, after, fmt.Errorf("with the new rules it would not be valid: %w", err)
	}
	if after = judge(rules); len(after.Proposed) > 0 {
		return nil, after, fmt.Errorf("the new rule for %s %s would not cover it", after.Proposed[0].Object, after.Proposed[0].Path)
	}
	return added, after, yamledit.WriteFile(name, data)
}
