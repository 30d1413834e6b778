// Package config turns flags, environment variables and YAML files into one typed value, Settings.
//
// Start with table.go, which declares every setting: its flag, the field that it fills, and which files may set it. A
// command calls Settings.AddFlags to parse its command line, and then WithVariables and WithFile (layers.go). The first
// source to set a value wins, so a flag overrides a variable, and a variable overrides a file. The other files parse
// .rollcall.yaml and the targets file of `rollcall serve`.
package config

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/reporters/notify"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// Settings holds everything that flags, variables and files configure. Its With methods return a copy, so the same
// flags can be combined with several versions of a file, one after another.
type Settings struct {
	// Sources says what to read, and Policy how to judge it.
	Sources sources.Options
	Policy  verify.Policy
	Service Service

	ConfigFile, CAFile, JobStatus string
	Timeout, RequestTimeout       time.Duration
	Format                        string
	Outputs                       []string
	Verbose                       bool

	// GitHub is --github: post the result as a commit status and a comment on the pull request. For verify,
	// settings.request in cmd/rollcall acts on it, by giving the engine a gate to post through.
	GitHub bool
	// NotifyURL is the webhook that is told of each change of verdict. It is a secret.
	NotifyURL string
	// GatePaths are extra files for the gate to watch, besides the files that the Terraform root uses.
	GatePaths []string

	// Listing is zero unless these are the settings of one of the targets that a .rollcall.yaml lists.
	Listing Listing

	// DroppedStates are the values of --state that a later --state replaced.
	DroppedStates []string
	// IgnoredKeys are the keys that a file had and was not allowed to set, in alphabetical order.
	IgnoredKeys []string

	command Command
	// given holds the names of the flags that some source has set. A source of lower precedence cannot change them.
	given map[string]bool
	rules Rules
}

// Service holds the flags that only serve has.
type Service struct {
	TargetsFile, Listen, SecretsDir string
	Once                            bool
}

// Defaults returns the settings of a command before any source has been read.
func Defaults(command Command) Settings {
	s := Settings{command: command, given: map[string]bool{}}
	for _, setting := range s.settingsOfCommand() {
		if setting.initial != "" {
			_ = setting.value.set(setting.initial) // a test checks that every default parses
		}
	}
	return s
}

// HasHideValues reports whether --hide-values was set explicitly, to true or to false. If it was not, values are hidden
// when the repository is public.
func (s Settings) HasHideValues() bool { return s.given["hide-values"] }

// Variables returns the var files and variables that Terraform was given.
func (s Settings) Variables() evidence.Variables {
	return evidence.Variables{Files: s.Sources.VarFiles, Assignments: s.Sources.Vars}
}

// resourceAddress matches the start of a Terraform address that --expect-rollout accepts in place of NAMESPACE/NAME.
var resourceAddress = regexp.MustCompile(`^(module|kubernetes_\w+|kubectl_manifest|aws_eks_addon)\.`)

// applyResults are the values that --apply-result accepts. The empty value is allowed because GitHub Actions gives an
// empty outcome when no step has the id that the workflow refers to.
var applyResults = []evidence.ApplyResult{
	"", evidence.ApplyStarted, evidence.ApplySucceeded, evidence.ApplyFailed, evidence.ApplyCancelled, evidence.ApplySkipped,
}

// Validate refuses values and combinations that cannot work.
func (s Settings) Validate() error {
	switch {
	case s.Sources.State != "" && (s.Sources.Workspace != "" || s.Sources.Run != ""):
		return errors.New("--state cannot be combined with --workspace or --run")
	case s.Policy.Name != "" && !validName(s.Policy.Name):
		return errors.New("--name may have " + nameSyntax)
	case s.GitHub && len(s.Sources.Releases) > 0 && s.Policy.Name == "":
		return errors.New("--github with --release needs a --name, so that a partial result is not mistaken for a complete one")
	case s.Timeout < 0 || s.RequestTimeout <= 0 || s.Policy.Settle < 0 || s.Policy.NodeGrace < 0 || s.Sources.PullRequest < 0:
		return errors.New("--timeout, --settle, --node-grace and --pr cannot be negative, and --request-timeout must be above 0")
	case s.Policy.ApplyGrace < 0:
		return errors.New("--apply-grace cannot be negative")
	case !slices.Contains(applyResults, s.Sources.ApplyResult):
		return fmt.Errorf("--apply-result is %q, and must be success, failure, cancelled or skipped, or for `rollcall record`, started",
			s.Sources.ApplyResult)
	}
	// The service checks its own addresses, which may also come from --secrets-dir.
	if err := notify.CheckURL(s.NotifyURL); err != nil && s.NotifyURL != "" && s.command == Verify {
		return fmt.Errorf("--notify-url cannot be used: %w", err)
	}
	// --expect-rollout also accepts Terraform addresses, which are not checked here.
	expectedReleases := slices.DeleteFunc(slices.Clone(s.Policy.ExpectRollout), resourceAddress.MatchString)
	for _, pattern := range slices.Concat(s.Sources.Releases, expectedReleases) {
		if _, err := path.Match(pattern, ""); err != nil || strings.Count(pattern, "/") != 1 {
			return fmt.Errorf("%q is not NAMESPACE/NAME; either part may be a glob, as in */web", pattern)
		}
	}
	for i, assignment := range s.Sources.Vars {
		name, _, hasValue := strings.Cut(assignment, "=")
		if !hasValue || name == "" {
			return fmt.Errorf("--var number %d is not NAME=VALUE", i+1)
		}
	}
	return nil
}
