package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/server"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
)

// loadTargets reads the targets file. The ROLLCALL_* variables are defaults for every target.
func loadTargets(name string, vars env.Vars) (server.Options, error) {
	data, err := config.ReadFile(name)
	if err != nil {
		return server.Options{}, fmt.Errorf("--targets: %w", err)
	}
	file, err := config.ParseTargets(data)
	if err != nil {
		return server.Options{}, fmt.Errorf("%s: %w", name, err)
	}
	options := server.Options{Poll: file.Poll, Interval: file.Interval}
	type networkKey struct {
		caFile  string
		timeout time.Duration
	}
	networks := map[networkKey]httpx.Network{}
	for _, target := range file.Targets {
		s, err := targetSettings(target, filepath.Dir(name), vars)
		if err != nil {
			return server.Options{}, fmt.Errorf("%s: %w", name, err)
		}
		// Targets with the same network settings share their connections.
		key := networkKey{s.CAFile, s.RequestTimeout}
		if _, known := networks[key]; !known {
			networks[key] = s.Sources.Network
		}
		s.Sources.Network, s.Sources.CacheDir = networks[key], cacheDir(s.Sources.CacheDir, vars)
		options.Targets = append(options.Targets, server.Target{
			Name: s.Policy.Name, Sources: s.Sources, GitHubRepository: target.GitHubRepository,
			ConfigFile: s.ConfigFile, Configure: repositoryRules(s),
		})
	}
	return options, nil
}

// targetSettings returns the validated settings of one target. dir is the directory of the targets file.
func targetSettings(target config.Target, dir string, vars env.Vars) (config.Settings, error) {
	s, err := target.Settings(dir, vars)
	if err != nil {
		return s, err
	}
	if target.GitHubRepository != "" && s.Sources.Repo == "" {
		s.Sources.Repo = github.CloneURL(vars, target.GitHubRepository)
	}
	var networkErr error
	s.Sources.Network, networkErr = httpx.NewNetwork(s.CAFile, s.RequestTimeout)
	if err := cmp.Or(s.Validate(), networkErr, checkTarget(s)); err != nil {
		return s, fmt.Errorf("line %d: target %s: %w", target.Line, s.Policy.Name, err)
	}
	return s, nil
}

// checkTarget refuses settings that work for `rollcall verify`, but not in the service.
func checkTarget(s config.Settings) error {
	where := s.Sources
	needsGit := cmp.Or(where.Workspace, where.Dir, where.Branch, where.Commit, s.ConfigFile) != ""
	findsStateInGit := where.State == "" && len(where.Releases) == 0
	switch {
	case where.Repo == "" && (needsGit || findsStateInGit):
		return errors.New("it needs a repo key, since the service has no checkout")
	case where.State == "-":
		return errors.New("the service has no standard input to read the state from")
	case !filepath.IsLocal(cmp.Or(where.Dir, ".")) || !filepath.IsLocal(cmp.Or(s.ConfigFile, ".")):
		return errors.New("dir and config must be relative paths within the repository")
	}
	return sources.CheckWorkspace(where.Workspace, where.Address)
}

// repositoryRules returns the function that adds a repository's .rollcall.yaml to the operator's settings. A workflow
// may use the same file for `rollcall verify`, so keys that the file may not set here are ignored instead of refused.
func repositoryRules(operator config.Settings) func(name string, data []byte) (server.Rules, error) {
	return func(name string, data []byte) (server.Rules, error) {
		s, err := operator.WithFile(name, data, config.ServedRepository)
		if err != nil {
			return server.Rules{}, err
		}
		if err := s.Validate(); err != nil {
			return server.Rules{}, fmt.Errorf("%s: %w", name, err)
		}
		return server.Rules{
			Policy: s.Policy, Timeout: s.Timeout, Variables: s.Variables(), GatePaths: s.GatePaths, Ignored: s.IgnoredKeys,
			ShowsValues: s.HasHideValues() && !s.Policy.HideValues,
		}, nil
	}
}
