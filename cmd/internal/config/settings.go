// Package config turns flags, variables and YAML files into one typed value, Settings.
//
// table.go declares every setting and who may set it. layers.go fills a Settings from one source after another,
// strongest first. The other files parse .rollcall.yaml and the service's targets file.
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
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// Settings is everything that flags, variables and files decide. Its With methods return a copy, so the same
// flags can be combined with one version of a file after another.
type Settings struct {
	Sources sources.Options
	Policy  verify.Policy
	Service Service

	ConfigFile, CAFile, JobStatus string
	Timeout, RequestTimeout       time.Duration
	Format                        string
	Outputs                       []string
	GitHub, Verbose               bool
	// GatePaths are watched besides the files that the Terraform root uses.
	GatePaths []string

	// DroppedStates are the values of --state that a later --state replaced.
	DroppedStates []string
	// IgnoredKeys are the keys that a file had and was not allowed to set, in alphabetical order.
	IgnoredKeys []string

	command Command
	// given holds the flags that some source has set. A weaker source cannot change them.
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

// HasHideValues reports whether --hide-values was set either way. If not, it depends on whether the repository is public.
func (s Settings) HasHideValues() bool { return s.given["hide-values"] }

// Variables returns the var files and variables that Terraform was given.
func (s Settings) Variables() evidence.Variables {
	return evidence.Variables{Files: s.Sources.VarFiles, Assignments: s.Sources.Vars}
}

// resourceAddress matches the start of a Terraform address that --expect-rollout accepts in place of NAMESPACE/NAME.
var resourceAddress = regexp.MustCompile(`^(module|kubernetes_\w+|kubectl_manifest|aws_eks_addon)\.`)

// A step's outcome is empty if no step has the given id, so the empty result is allowed.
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
		return errors.New("--github with --release needs a --name, so that a partial result cannot pass for the whole")
	case s.Timeout < 0 || s.RequestTimeout <= 0 || s.Policy.Settle < 0 || s.Policy.NodeGrace < 0 || s.Sources.PullRequest < 0:
		return errors.New("--timeout, --settle, --node-grace and --pr cannot be negative, and --request-timeout must be above 0")
	case !slices.Contains(applyResults, s.Sources.ApplyResult):
		return fmt.Errorf("--apply-result is %q, and must be success, failure, cancelled or skipped, or for `rollcall record`, started",
			s.Sources.ApplyResult)
	}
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
