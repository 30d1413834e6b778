package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/sources"
)

// rootFiles is where the configuration file and the backend block are read: on disk or, in a job that has no checkout,
// on the deployed branch. Without them that job would post under another name than its gates have.
type rootFiles struct {
	settings *settings
	flags    *pflag.FlagSet
	// branch is nil if the files are on disk.
	branch *sources.BaseBranch
}

// findRoot leaves a remote that cannot be read to the command, which meets it again and reports it.
func (s *settings) findRoot(ctx context.Context, flags *pflag.FlagSet, c *console) rootFiles {
	root := rootFiles{settings: s, flags: flags}
	if root.branch = sources.OpenIfNotOnDisk(ctx, s.sourceOptions(c)); root.branch != nil {
		s.sources.RootFiles, _ = root.branch.RootFiles()
	}
	return root
}

func (r rootFiles) close() {
	if r.branch != nil {
		r.branch.Close()
	}
}

func (r rootFiles) loadConfig(dir string) (found bool, err error) {
	if found, err = r.settings.loadConfig(r.flags, dir); found || err != nil || r.branch == nil {
		return found, err
	}
	name := filepath.Join(dir, config.FileName)
	switch data, file, err := r.branch.Config(name); {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("%s: %w", file, err)
	default:
		return true, r.settings.applyConfig(r.flags, name, data)
	}
}
