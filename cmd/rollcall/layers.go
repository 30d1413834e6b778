package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

func variableOf(flag string) string {
	return "ROLLCALL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// fill gives values to the flags that no higher layer has set.
func fill(flags *pflag.FlagSet, values map[string][]string) (flag string, err error) {
	taken := func(name string) bool { return flags.Lookup(name) == nil || flags.Changed(name) }
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool {
		return taken(name) || slices.ContainsFunc(config.Rivals(name), flags.Changed)
	})
	for _, name := range names {
		if _, isList := flags.Lookup(name).Value.(pflag.SliceValue); len(values[name]) > 1 && !isList {
			return name, errors.New("it takes one value")
		}
		for _, value := range values[name] {
			if err := flags.Set(name, value); err != nil {
				return name, fmt.Errorf("%q is not a valid %s", value, flags.Lookup(name).Value.Type())
			}
		}
	}
	return "", nil
}

// applyEnvironment treats an empty variable as unset, which is how an Action passes a missing input.
func applyEnvironment(flags *pflag.FlagSet, vars env.Vars) error {
	values := map[string][]string{}
	flags.VisitAll(func(flag *pflag.Flag) {
		for line := range strings.Lines(vars[variableOf(flag.Name)]) {
			if line = strings.TrimSpace(line); line != "" {
				values[flag.Name] = append(values[flag.Name], line)
			}
		}
	})
	if flag, err := fill(flags, values); err != nil {
		return fmt.Errorf("%s: %w", variableOf(flag), err)
	}
	return nil
}

// vocabulary is what the configuration file may name. --dir and --config say where the file is,
// so they cannot be in it.
func vocabulary() config.Vocabulary {
	known := config.Vocabulary{Codes: verify.Codes()}
	for _, check := range verify.Checks() {
		known.Checks = append(known.Checks, string(check))
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(settings).verifyFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "dir" && flag.Name != "config" {
			known.Flags = append(known.Flags, flag.Name)
		}
	})
	return known
}

// fileFlags take a path, which in the configuration is relative to the file.
var fileFlags = []string{"state", "plan", "kubeconfig", "rancher-kubeconfig", "ca-file", "cache-dir"}

// besideFile returns a flag's value as a file in dir means it.
func besideFile(dir, flag, value string) string {
	isFile := slices.Contains(fileFlags, flag) && value != "-" && !sources.IsStateURL(value)
	if isFile && !filepath.IsAbs(value) {
		return filepath.Join(dir, value)
	}
	return value
}

var errConfig = errors.New("bad configuration")

// applyConfig takes a file's settings. With only, it sets no other flags.
func (s *settings) applyConfig(flags *pflag.FlagSet, name string, data []byte, only ...string) error {
	file, err := config.Parse(data, vocabulary())
	if err != nil {
		// The error must reach this environment's statuses, or its gates would stay open.
		if environment := config.NameIn(data); environment != "" && !flags.Changed("name") {
			s.policy.Name = environment
		}
		return fmt.Errorf("%w: %s: %w", errConfig, name, err)
	}
	environment := file.Name()
	if flags.Changed("name") {
		environment = s.policy.Name
	}
	file = file.For(environment)
	values := map[string][]string{}
	for flag, setting := range file.Flags {
		if len(only) > 0 && !slices.Contains(only, flag) {
			continue
		}
		for _, value := range setting.Values {
			values[flag] = append(values[flag], besideFile(filepath.Dir(name), flag, value))
		}
	}
	if values["tfc-address"] != nil && !flags.Changed("tfc-address") {
		s.sources.AddressInRepository = s.config == ""
	}
	if flag, err := fill(flags, values); err != nil {
		return fmt.Errorf("%w: %s: line %d: %s: %w", errConfig, name, file.Flags[flag].Line, config.Key(flag), err)
	}
	if len(only) == 0 {
		s.sources.Contexts = file.Contexts
	}
	s.policy.Ignore, s.policy.WarnOnly = file.Ignore, file.WarnOnly
	s.policy.GateGrace, s.gatePaths = file.Gate.Grace, file.Gate.Paths
	return nil
}

// loadConfig reads --config, or else the file in dir if there is one.
func (s *settings) loadConfig(flags *pflag.FlagSet, dir string) (found bool, err error) {
	name := s.config
	if name == "" {
		name = filepath.Join(dir, config.FileName)
	}
	file, err := os.Open(name)
	if s.config == "" && errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }()
	data, err := textfile.ReadAll(file, config.MaxSize)
	if err != nil {
		return false, fmt.Errorf("%s: %w", name, err)
	}
	return true, s.applyConfig(flags, name, data)
}
