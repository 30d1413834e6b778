package main

import (
	"cmp"
	"path/filepath"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
)

// settings holds the settings of the command that is running. Each command is a method of this type.
type settings struct{ config.Settings }

// loadVariables adds the ROLLCALL_* variables to the flags.
func (s *settings) loadVariables(c *console) (err error) {
	s.Settings, err = s.WithVariables(c.vars)
	return err
}

// check validates the settings, and sets up the HTTP transport and the process that renders charts.
func (s *settings) check(c *console) error {
	_, err := s.destinations()
	if err = cmp.Or(s.Validate(), err); err != nil {
		return err
	}
	if s.Sources.Renderer, err = ownRenderer(); err != nil {
		return err
	}
	s.Sources.Network, err = c.networks.get(s.Settings)
	return err
}

// networks holds a network for each combination of settings, so that targets share their connections.
type networks map[networkKey]httpx.Network

type networkKey struct {
	caFile  string
	timeout time.Duration
}

func (n *networks) get(s config.Settings) (httpx.Network, error) {
	key := networkKey{caFile: s.CAFile, timeout: s.RequestTimeout}
	if network, known := (*n)[key]; known {
		return network, nil
	}
	network, err := httpx.NewNetwork(s.CAFile, s.RequestTimeout)
	if *n == nil {
		*n = networks{}
	}
	if err == nil {
		(*n)[key] = network
	}
	return network, err
}

// sourceOptions returns the options for package sources: the settings, plus the process's standard input, environment
// variables and CI job.
func (s *settings) sourceOptions(c *console) sources.Options {
	options := s.Sources
	options.Stdin, options.Env, options.CacheDir = c.in, c.vars, cacheDir(options.CacheDir, c.vars)
	options.Job = c.job
	// If the job has failed so far, its apply may be what failed, unless --apply-result says that the apply succeeded.
	options.JobFailed = s.JobStatus != "" && s.JobStatus != "success" && options.ApplyResult != evidence.ApplySucceeded
	return options
}

// cacheDir returns the directory that was named, or else rollcall's directory in the user's cache. It returns "" for a
// user with no home directory.
func cacheDir(named string, vars env.Vars) string {
	if named == "" && vars.CacheHome() != "" {
		return filepath.Join(vars.CacheHome(), "rollcall")
	}
	return named
}
