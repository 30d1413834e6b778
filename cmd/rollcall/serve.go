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

	"github.com/rollcall/rollcall/cmd/internal/server"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/textfile"
)

// service is the flags of serve.
type service struct {
	targets, listen, secretsDir string
	once, verbose               bool
}

func serveCommand(c *console) *cobra.Command {
	s := &service{}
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
			if err := applyEnvironment(command.Flags(), c.vars); err != nil {
				return err
			}
			return s.run(command.Context(), c)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.targets, "targets", "", "the `file` that lists what to verify")
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "the `address` of the page, the API, metrics and webhooks")
	flags.BoolVar(&s.once, "once", false, "verify each target once, print a table, and exit")
	flags.StringVar(&s.secretsDir, "secrets-dir", "", "a `directory` with a file for each variable, such as GITHUB_TOKEN, read at every use")
	flags.BoolVar(&s.verbose, "verbose", false, "also log each change in a cluster, and each verdict that stays the same")
	return command
}

func (s *service) run(ctx context.Context, c *console) error {
	options, err := s.options(c)
	if err != nil {
		return err
	}
	verifier, err := server.New(options)
	if err != nil {
		return err
	}
	if s.once {
		worst, err := verifier.Once(ctx, c.out)
		c.exit = worst.ExitCode()
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	return verifier.Serve(ctx, listener)
}

func (s *service) options(c *console) (server.Options, error) {
	if s.targets == "" {
		return server.Options{}, errors.New("serve needs --targets FILE")
	}
	renderer, err := ownRenderer()
	if err != nil {
		return server.Options{}, err
	}
	options, err := loadTargets(s.targets, c.vars)
	// A chart that never ends, or takes all memory, must not take the other targets with it.
	for i := range options.Targets {
		options.Targets[i].Sources.Renderer = renderer
	}
	options.Vars = func() (env.Vars, error) { return withSecrets(c.vars, s.secretsDir) }
	options.Log = s.newLog(c.err)
	return options, err
}

func (s *service) newLog(w io.Writer) *slog.Logger {
	level := slog.LevelInfo
	if s.verbose {
		level = slog.LevelDebug
	} else if s.once {
		level = slog.LevelWarn // the table has the verdicts
	}
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level}))
}

// variableName leaves out the directories and links with which Kubernetes swaps a Secret's files.
var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// withSecrets lays a directory's files over the variables. Unlike those, they can change while we run.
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
