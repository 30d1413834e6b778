package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/spelling"
)

// explainFlagError adds to a flag's error the flag that was probably meant, or else a pointer to --help.
func explainFlagError(command *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		meant := spelling.Nearest(unknown.GetSpecifiedName(), names)
		if meant != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, meant)
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
}

// onlyFlags refuses positional arguments. Its error suggests the flag that the argument was most likely meant for.
func onlyFlags(likely string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return fmt.Errorf("%s takes only flags, such as %s, and not the argument %q", command.Name(), likely, args[0])
	}
}
