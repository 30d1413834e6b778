package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/sources"
)

const rendererName = "render-worker"

// rendererCommand returns a hidden command that renders charts. The other commands start it as a child process,
// so that a template which never ends, or takes all the memory, can be stopped.
func rendererCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use: rendererName, Hidden: true, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return sources.ServeRenders(c.in, c.out) },
	}
}

// ownRenderer returns the command line that starts rendererCommand.
func ownRenderer() ([]string, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("rollcall cannot find its own program, which runs charts' templates: %w", err)
	}
	return []string{program, rendererName}, nil
}
