package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/sources"
)

// errConfig marks a configuration file that was read and cannot be used.
var errConfig = errors.New("bad configuration")

// withFile calls config.Settings.WithFile, and wraps its error in errConfig.
func withFile(s config.Settings, name string, data []byte, origin config.Origin) (config.Settings, error) {
	s, err := s.WithFile(name, data, origin)
	if err != nil {
		return s, fmt.Errorf("%w: %w", errConfig, err)
	}
	return s, nil
}

// openIfNoCheckout opens the deployed branch in a CI job that has no checkout, so that the configuration file and the
// backend block can be read from the remote. Without them, the job would not know the environment's name, and would
// post under a name that its gates do not use.
//
// The branch is nil in any other situation. It is also nil if the remote cannot be read, in which case the command runs
// into the same error again and reports it.
func (s *settings) openIfNoCheckout(ctx context.Context, c *console) (branch *sources.BaseBranch, closeBranch func()) {
	branch = sources.OpenIfNotOnDisk(ctx, s.sourceOptions(c))
	if branch == nil {
		return nil, func() {}
	}
	s.Sources.RootFiles, _ = branch.RootFiles()
	return branch, branch.Close
}

// configFile is the content of a configuration file.
type configFile struct {
	name   string
	data   []byte
	origin config.Origin
}

// loadConfig adds the configuration file to the settings, if there is one.
func (s *settings) loadConfig(dir string, branch *sources.BaseBranch) (found bool, err error) {
	file, found, err := s.readConfig(dir, branch)
	if found {
		s.Settings, err = withFile(s.Settings, file.name, file.data, file.origin)
	}
	return found, err
}

// readConfig reads the file that --config names, or else .rollcall.yaml in dir if it exists. It looks on disk first, and
// then on the branch, which may be nil. A preview does not trust the checkout, so if the file's path is inside the
// checkout, it reads the branch's copy.
func (s *settings) readConfig(dir string, branch *sources.BaseBranch) (file configFile, found bool, err error) {
	file = configFile{name: cmp.Or(s.ConfigFile, filepath.Join(dir, config.FileName)), origin: config.TrustedFile}
	isOptional := s.ConfigFile == ""
	useBranch := s.Sources.Preview != nil && (isOptional || branch.InCheckout(file.name))
	if !useBranch {
		file.data, err = config.ReadFile(file.name)
		useBranch = branch != nil && isOptional && errors.Is(err, fs.ErrNotExist)
	}
	if useBranch {
		var nameOnBranch string
		file.data, nameOnBranch, err = branch.Config(file.name)
		if err != nil {
			err = fmt.Errorf("%s: %w", nameOnBranch, err)
		}
		if s.Sources.Untrusted {
			file.origin = config.UntrustedBase
		}
	}
	if isOptional && errors.Is(err, fs.ErrNotExist) {
		return file, false, nil
	}
	return file, err == nil, err
}
