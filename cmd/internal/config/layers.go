package config

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/sources"
)

// layer is one source of settings other than the command line: the environment variables, a .rollcall.yaml, or a target
// in the targets file.
type layer struct {
	File
	origin Origin
	// dir is the directory that the layer's paths are relative to. It is empty for variables, whose paths are used
	// unchanged.
	dir string
}

// WithVariables returns s with the settings that it does not have yet filled in from the ROLLCALL_* variables. A
// variable gives a list as one value on each line. An empty variable counts as unset, because that is how the Action
// passes a missing input.
func (s Settings) WithVariables(vars env.Vars) (Settings, error) {
	entries := map[string]Entry{}
	for _, setting := range s.settingsOfCommand() {
		if setting.isSecret && s.command&(Serve|serveTarget) != 0 {
			continue
		}
		var values []string
		for line := range strings.Lines(vars[setting.variable()]) {
			if strings.TrimSpace(line) != "" {
				values = append(values, strings.TrimSpace(line))
			}
		}
		entries[setting.flag] = Entry{Values: values}
	}
	return s.withLayer(layer{File: File{Flags: entries}, origin: operator})
}

// WithFile returns s with the settings that it does not have yet filled in from a .rollcall.yaml. The file's origin
// decides which keys it may set.
//
// Even when it returns an error, it also returns the settings that it could read, above all the environment's name. The
// caller has to post the error under that name, or the environment's gates would stay open.
func (s Settings) WithFile(name string, data []byte, origin Origin) (Settings, error) {
	mayName := !s.given["name"] && lookUp("name").mayBeSetBy(origin)
	file, err := Parse(data)
	if err != nil {
		if mayName {
			s.Policy.Name = nameIn(data)
		}
		return s, fmt.Errorf("%s: %w", name, err)
	}
	environment := s.Policy.Name
	if mayName {
		environment = file.name()
	}
	return s.withKeys(name, file.forEnvironment(environment), origin)
}

// withKeys is WithFile for the keys of a parsed file that apply to one environment or target.
func (s Settings) withKeys(name string, file File, origin Origin) (Settings, error) {
	varFiles := file.Flags["var-file"]
	if origin == ServedRepository && slices.ContainsFunc(varFiles.Values, isAbsolute) {
		return s, fmt.Errorf("%s: line %d: varFile must name a file in the repository", name, varFiles.Line)
	}
	filled, err := s.withLayer(layer{File: file, origin: origin, dir: filepath.Dir(name)})
	if filled.given["tfc-address"] && !s.given["tfc-address"] {
		filled.Sources.AddressInRepository = s.ConfigFile == ""
	}
	if err != nil {
		return filled, fmt.Errorf("%s: %w", name, err)
	}
	return filled, nil
}

func isAbsolute(name string) bool { return filepath.IsAbs(name) || path.IsAbs(name) }

// withLayer returns s with its unset settings filled in from a source of lower precedence. Every source except the
// command line is added by this method. An invalid value does not keep the valid values from being set, and only the
// first error is returned.
func (s Settings) withLayer(weaker layer) (Settings, error) {
	stronger := s.given
	s.given, s.IgnoredKeys = maps.Clone(stronger), nil
	var firstErr error
	for _, setting := range s.settingsOfCommand() {
		entry := weaker.Flags[setting.flag]
		hasAlternative := slices.ContainsFunc(setting.alternatives, func(flag string) bool { return stronger[flag] })
		switch {
		case len(entry.Values) == 0 || stronger[setting.flag]:
			// The layer has no value, or the setting already has one.
		case !setting.mayBeSetBy(weaker.origin):
			s.IgnoredKeys = append(s.IgnoredKeys, setting.key())
		case !hasAlternative:
			s.given[setting.flag] = true
			firstErr = cmp.Or(firstErr, weaker.set(setting, entry))
		}
	}
	// The "contexts" key chooses which clusters are read, so a file needs as much trust for it as for --context.
	if len(weaker.Contexts) > 0 && !lookUp("context").mayBeSetBy(weaker.origin) {
		weaker.Contexts, s.IgnoredKeys = nil, append(s.IgnoredKeys, "contexts")
	}
	slices.Sort(s.IgnoredKeys)
	// These two follow from other settings, so they are worked out again after each layer.
	s.Policy.OnlySomeReleases = len(s.Sources.Releases) > 0
	// --github posts on the commit, and --expect-rollout needs to know when the commit reached the branch.
	s.Sources.NeedsCommit = s.GitHub || len(s.Policy.ExpectRollout) > 0
	if firstErr != nil {
		return s, firstErr
	}
	s.rules = s.rules.mergedOver(weaker.Rules)
	s.Policy.Ignore, s.Policy.WarnOnly, s.Policy.GateGrace = s.rules.Ignore, s.rules.WarnOnly, s.rules.Gate.Grace
	s.GatePaths, s.Sources.Contexts = s.rules.Gate.Paths, s.rules.Contexts
	return s, nil
}

// set parses an entry's values into a setting, after resolving relative paths against the layer's directory. Its error
// names the variable, or else the line and the key in the file.
func (l layer) set(setting setting, entry Entry) error {
	values := slices.Clone(entry.Values)
	for i, value := range values {
		namesFile := setting.isPath && value != "-" && !sources.IsStateURL(value)
		if namesFile && l.dir != "" && !filepath.IsAbs(value) {
			values[i] = filepath.Join(l.dir, value)
		}
	}
	err := setting.value.setAll(values)
	switch {
	case err == nil:
		return nil
	case entry.Line == 0:
		return fmt.Errorf("%s: %w", setting.variable(), err)
	}
	return fmt.Errorf("line %d: %s: %w", entry.Line, setting.key(), err)
}
