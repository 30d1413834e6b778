package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/server"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/sources"
)

// loadTargets reads the targets file. The ROLLCALL_* variables are defaults for every target.
func loadTargets(name string, vars env.Vars, renderer []string) (server.Options, error) {
	data, err := config.ReadFile(name)
	if err != nil {
		return server.Options{}, fmt.Errorf("--targets: %w", err)
	}
	file, err := config.ParseTargets(data)
	if err != nil {
		return server.Options{}, fmt.Errorf("%s: %w", name, err)
	}
	options := server.Options{Poll: file.Poll, Interval: file.Interval}
	var shared networks
	for _, target := range file.Targets {
		s, err := targetSettings(target, filepath.Dir(name), vars, &shared)
		if err != nil {
			return server.Options{}, fmt.Errorf("%s: %w", name, err)
		}
		s.Sources.CacheDir = cacheDir(s.Sources.CacheDir, vars)
		// Render charts in a child process, so that a chart which never finishes, or uses all the memory, does not take the
		// other targets down with it.
		s.Sources.Renderer = renderer
		given := server.Target{
			Name: s.Policy.Name, Sources: s.Sources, GitHubRepository: target.GitHubRepository,
			ConfigFile: s.ConfigFile, Configure: repositoryRules(s), NotifyURL: s.NotifyURL,
			Preview: target.Previews.Enabled, PreviewForks: target.Previews.Forks,
		}
		if where := s.Sources; where.Repo != "" && cmp.Or(where.Dir, where.Workspace, where.State) == "" && len(where.Releases) == 0 {
			given.List = repositoryTargets(given, s)
		}
		options.Targets = append(options.Targets, given)
	}
	return options, nil
}

// targetSettings returns the validated settings of one target. dir is the directory of the targets file.
func targetSettings(target config.Target, dir string, vars env.Vars, shared *networks) (config.Settings, error) {
	s, err := target.Settings(dir, vars)
	if err != nil {
		return s, err
	}
	if target.GitHubRepository != "" && s.Sources.Repo == "" {
		s.Sources.Repo = github.CloneURL(vars, target.GitHubRepository)
	}
	var networkErr error
	s.Sources.Network, networkErr = shared.get(s)
	if err := cmp.Or(s.Validate(), networkErr, checkTarget(s), checkPreviews(target, s)); err != nil {
		return s, fmt.Errorf("line %d: target %s: %w", target.Line, s.Policy.Name, server.NameKeys(err))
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

// checkPreviews refuses a target whose previews could not be made or posted.
func checkPreviews(target config.Target, s config.Settings) error {
	switch previews := target.Previews; {
	case previews.Forks && !previews.Enabled:
		return errors.New("previewForks needs preview: true")
	case previews.Enabled && target.GitHubRepository == "":
		return errors.New("preview needs a githubRepository key, to find the pull requests and to post on them")
	case previews.Enabled && s.Sources.Commit != "":
		return errors.New("preview cannot be combined with commit, since a merge does not change such a target")
	}
	return nil
}

// repositoryTargets returns the function that turns the list in a repository's .rollcall.yaml into the service's targets. Each has the
// operator's settings, and takes only its name, its root and its policy from the file.
func repositoryTargets(parent server.Target, operator config.Settings) func(data []byte, branch string) (server.Listing, error) {
	file, gateRules := cmp.Or(operator.ConfigFile, config.FileName), config.Defaults(config.Gate)
	gateRules.ConfigFile, gateRules.Policy.ReportOnly = operator.ConfigFile, operator.Policy.ReportOnly
	return func(data []byte, branch string) (server.Listing, error) {
		listing := server.Listing{Gate: gateTargets(gateRules, "")}
		listed, err := listing.Gate(data)
		for _, each := range listed {
			if cmp.Or(each.Branch, branch) != branch {
				continue
			}
			own, target := operator, parent
			own.Policy.Name = each.Policy.Name
			target.Name, target.ListedAs, target.List = parent.Name+"/"+each.Policy.Name, each.Policy.Name, nil
			target.Sources.Dir, target.ConfigFile, target.Configure = filepath.ToSlash(each.Dir), file, listedRules(own)
			listing.Targets = append(listing.Targets, target)
		}
		return listing, err
	}
}

// listedRules is repositoryRules for a listed target. It refuses keys that say where the state is. Ignoring them would verify another
// state under this target's name.
func listedRules(operator config.Settings) func(name string, data []byte) (server.Rules, error) {
	return func(name string, data []byte) (server.Rules, error) {
		rules, err := repositoryRules(operator)(name, data)
		if at := slices.IndexFunc(rules.Ignored, config.SelectsState); at >= 0 {
			return rules, fmt.Errorf("%s: only the operator may set %s; add a target named %s to the targets file, with that key, "+
				"its dir and config: %s", name, rules.Ignored[at], operator.Policy.Name, config.FileName)
		}
		return rules, err
	}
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
