package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/server"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/textfile"
)

func serveCommand(c *console) *cobra.Command {
	s := &settings{}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Keep verifying several deployments, and decide their gates",
		Long: `Verify each target whenever its branch, its state or its cluster changes, and show the results on one page.

It needs no checkout, no workflow and no inbound connection. docs/serve.md describes the targets file.
With --once it exits with the worst verdict: 0 pass or warn, 1 fail, 2 unknown, 3 pending.`,
		Example: `  rollcall serve --targets targets.yaml
  rollcall serve --targets targets.yaml --once    # one table, for a terminal or a scheduled job`,
		Args: onlyFlags("--targets FILE"),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := s.loadVariables(c); err != nil {
				return err
			}
			return s.serve(command.Context(), c)
		},
	}
	s.AddFlags(command.Flags(), config.Serve)
	command.Flags().Lookup("verbose").Usage = "also log each change in a cluster, and each verdict that stays the same"
	return command
}

// serve runs `rollcall serve`.
func (s *settings) serve(ctx context.Context, c *console) error {
	options, err := s.serverOptions(c)
	if err != nil {
		return err
	}
	verifier, err := server.New(options)
	if err != nil {
		return err
	}
	if s.Service.Once {
		worst, err := verifier.Once(ctx, c.out)
		c.exit = worst.ExitCode()
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Service.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	return verifier.Serve(ctx, listener)
}

func (s *settings) serverOptions(c *console) (server.Options, error) {
	if s.Service.TargetsFile == "" {
		return server.Options{}, errors.New("serve needs --targets FILE")
	}
	renderer, err := ownRenderer()
	if err != nil {
		return server.Options{}, err
	}
	options, err := loadTargets(s.Service.TargetsFile, c.vars, renderer)
	if err != nil {
		return options, err
	}
	options.Vars = func() (env.Vars, error) { return s.serviceVariables(c) }
	options.Log = s.newLog(c.err)
	return options, options.CheckNotifyURLs()
}

// serviceVariables returns the service's variables as they are now. --notify-url takes the place of its variable.
func (s *settings) serviceVariables(c *console) (env.Vars, error) {
	vars, err := withSecrets(c.vars, s.Service.SecretsDir)
	if err != nil || s.NotifyURL == "" {
		return vars, err
	}
	all := env.Vars{}
	maps.Copy(all, vars)
	all[server.NotifyURLVariable] = s.NotifyURL
	return all, nil
}

func (s *settings) newLog(w io.Writer) *slog.Logger {
	level := slog.LevelInfo
	if s.Verbose {
		level = slog.LevelDebug
	} else if s.Service.Once {
		level = slog.LevelWarn // the table has the verdicts
	}
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level}))
}

// variableName matches the files in --secrets-dir that hold a variable. It leaves out entries such as ..data, which
// Kubernetes uses to update a mounted Secret.
var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// withSecrets returns the environment variables, overridden by the files in dir. Unlike environment variables, the
// files can change while the service runs.
func withSecrets(vars env.Vars, dir string) (env.Vars, error) {
	if dir == "" {
		return vars, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("--secrets-dir: %w", err)
	}
	all := env.Vars{}
	maps.Copy(all, vars)
	for _, entry := range entries {
		if entry.IsDir() || !variableName.MatchString(entry.Name()) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, fmt.Errorf("--secrets-dir: %w", err)
		}
		all[entry.Name()] = strings.TrimSpace(string(textfile.UTF8(data)))
	}
	return all, nil
}
