package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/server"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources"
)

// oneRunFlags are the flags of verify that say something of one run, and so nothing of a target.
var oneRunFlags = []string{"run", "pr", "plan", "apply-result", "job-status", "github", "format", "output", "verbose"}

// policyFlags are those that a repository's file may set for the service. They say how evidence is
// judged, and cannot choose what is read or where a credential goes. A new flag is not among them
// until it is listed here.
var policyFlags = []string{"strict", "report-only", "hide-values", "settle", "node-grace", "timeout", "expect-rollout", "var", "var-file"}

func targetVocabulary() config.Vocabulary {
	known := vocabulary()
	known.Flags = slices.DeleteFunc(known.Flags, func(flag string) bool { return slices.Contains(oneRunFlags, flag) })
	known.Flags = append(known.Flags, "dir", "config")
	return known
}

// loadTargets reads the operator's file. The ROLLCALL_* variables are defaults for every target.
func loadTargets(name string, vars env.Vars) (server.Options, error) {
	input, err := os.Open(name)
	if err != nil {
		return server.Options{}, fmt.Errorf("--targets: %w", err)
	}
	defer func() { _ = input.Close() }()
	data, err := textfile.ReadAll(input, config.MaxSize)
	var file config.Targets
	if err == nil {
		file, err = config.ParseTargets(data, targetVocabulary())
	}
	if err != nil {
		return server.Options{}, fmt.Errorf("%s: %w", name, err)
	}
	defaults := maps.Clone(vars)
	for _, flag := range oneRunFlags {
		delete(defaults, variableOf(flag))
	}
	options := server.Options{Poll: file.Poll, Interval: file.Interval}
	type networkKey struct {
		caFile  string
		timeout time.Duration
	}
	networks := map[networkKey]httpx.Network{}
	for _, entry := range file.Targets {
		t := targetEntry{Target: entry, dir: filepath.Dir(name), defaults: defaults}
		s, _, err := t.settings()
		if err != nil {
			return server.Options{}, fmt.Errorf("%s: %w", name, err)
		}
		// Targets share their connections where they can.
		key := networkKey{s.caFile, s.requestTimeout}
		if _, known := networks[key]; !known {
			networks[key] = s.sources.Network
		}
		s.sources.Network, s.sources.Contexts, s.sources.CacheDir = networks[key], entry.Contexts, cacheDir(s.sources.CacheDir, vars)
		options.Targets = append(options.Targets, server.Target{
			Name: s.policy.Name, Sources: s.sources, GitHubRepository: entry.GitHubRepository, ConfigFile: s.config, Configure: t.rules,
		})
	}
	return options, nil
}

// targetEntry is one target of the operator's file, which is in dir.
type targetEntry struct {
	config.Target
	dir      string
	defaults env.Vars
}

// settings returns what the operator has said, and the flags that are bound to it. Its errors name a line.
func (t targetEntry) settings() (*settings, *pflag.FlagSet, error) {
	s, flags := &settings{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	s.verifyFlags(flags)
	values := map[string][]string{}
	for flag, setting := range t.Flags {
		for _, value := range setting.Values {
			values[flag] = append(values[flag], besideFile(t.dir, flag, value))
		}
	}
	if flag, err := fill(flags, values); err != nil {
		return nil, nil, fmt.Errorf("line %d: %s: %w", t.Flags[flag].Line, config.Key(flag), err)
	}
	if err := applyEnvironment(flags, t.defaults); err != nil {
		return nil, nil, err
	}
	if t.GitHubRepository != "" && s.sources.Repo == "" {
		web := strings.TrimRight(cmp.Or(t.defaults["GITHUB_SERVER_URL"], "https://github.com"), "/")
		s.sources.Repo = web + "/" + t.GitHubRepository + ".git"
	}
	if err := cmp.Or(s.check(), checkTarget(s)); err != nil {
		return nil, nil, fmt.Errorf("line %d: target %s: %w", t.Line, s.policy.Name, err)
	}
	return s, flags, nil
}

func checkTarget(s *settings) error {
	where := s.sources
	needsGit := cmp.Or(where.Workspace, where.Dir, where.Branch, where.Commit, s.config) != ""
	switch {
	case where.Repo == "" && (needsGit || where.State == "" && len(where.Releases) == 0):
		return errors.New("it needs a repo, since the service has no checkout")
	case where.State == "-":
		return errors.New("the service has no standard input to read the state from")
	case !filepath.IsLocal(cmp.Or(where.Dir, ".")) || !filepath.IsLocal(cmp.Or(s.config, ".")):
		return errors.New("dir and config are paths within the repository")
	}
	return sources.CheckWorkspace(where.Workspace, where.Address)
}

// rules lays the operator's settings over the policy in the repository's file. The same file may serve
// verify in a workflow, so its other keys are left out and not refused.
func (t targetEntry) rules(name string, data []byte) (server.Rules, error) {
	s, flags, err := t.settings()
	if err != nil {
		return server.Rules{}, err
	}
	file, err := config.Parse(data, vocabulary())
	if err != nil {
		return server.Rules{}, fmt.Errorf("%s: %w", name, err)
	}
	file = file.For(s.policy.Name)
	var ignored []string
	if len(file.Contexts) > 0 {
		ignored = append(ignored, "contexts")
	}
	values := map[string][]string{}
	for flag, setting := range file.Flags {
		if slices.Contains(policyFlags, flag) {
			values[flag] = setting.Values
		} else if !flags.Changed(flag) && !slices.Contains(oneRunFlags, flag) {
			ignored = append(ignored, config.Key(flag))
		}
	}
	if slices.ContainsFunc(values["var-file"], func(name string) bool { return filepath.IsAbs(name) || path.IsAbs(name) }) {
		return server.Rules{}, fmt.Errorf("%s: line %d: varFile must name a file in the repository", name, file.Flags["var-file"].Line)
	}
	if flag, err := fill(flags, values); err != nil {
		return server.Rules{}, fmt.Errorf("%s: line %d: %s: %w", name, file.Flags[flag].Line, config.Key(flag), err)
	}
	if err := s.check(); err != nil {
		return server.Rules{}, fmt.Errorf("%s: %w", name, err)
	}
	merged := t.Over(file)
	s.policy.Ignore, s.policy.WarnOnly, s.policy.GateGrace = merged.Ignore, merged.WarnOnly, merged.Gate.Grace
	slices.Sort(ignored)
	return server.Rules{
		Policy: s.policy, Timeout: s.timeout, GatePaths: merged.Gate.Paths, Ignored: ignored, ShowsValues: s.hideValues.Changed && !s.policy.HideValues,
		Variables: evidence.Variables{Files: s.sources.VarFiles, Assignments: s.sources.Vars},
	}, nil
}
